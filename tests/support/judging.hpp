// From states in memory to a verdict.
#pragma once

#include "sgdref/sgd/run.hpp"
#include "sgdref/verify/verify.hpp"

namespace sgdref::test {

using Trajectory = std::vector<Matrix<double>>;

inline Trajectory library_run(const Problem& problem, const Precision& precision) {
  Trajectory states;
  run(problem.c, problem.inputs, precision, [&](std::uint64_t /*t*/, const State& state) {
    states.push_back(state.x);
    return true;
  });
  return states;
}

inline Verdict judged(const Problem& problem, const Trajectory& states, const Precision& precision,
                      std::size_t threads = 1) {
  std::vector<double> values;
  for (const Matrix<double>& X : states) {
    const Matrix<double> by_rows = transpose(X);
    values.insert(values.end(), by_rows.begin(), by_rows.end());
  }
  Arrays arrays;
  arrays.emplace("x", Array::of("states", {states.size(), states[0].rows(), states[0].columns()}, values));
  return verify(problem, make_log(problem.c, arrays), {.precision = precision, .threads = threads});
}

}  // namespace sgdref::test
