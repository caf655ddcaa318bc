// From states in memory to a verdict.
#pragma once

#include "sgdref/diagnosis/explain.hpp"
#include "sgdref/diagnosis/report.hpp"
#include "sgdref/sgd/run.hpp"
#include "sgdref/verify/decide.hpp"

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

inline Log log_of(const Problem& problem, const Trajectory& states) {
  std::vector<double> values;
  for (const Matrix<double>& X : states) {
    const Matrix<double> by_rows = transpose(X);
    values.insert(values.end(), by_rows.begin(), by_rows.end());
  }
  Arrays arrays;
  arrays.emplace("x", Array::of("states", {states.size(), states[0].rows(), states[0].columns()}, values));
  return make_log(problem.c, arrays);
}

inline Verdict judged(const Problem& problem, const Trajectory& states, const Precision& precision,
                      std::size_t threads = 1) {
  return verify(problem, log_of(problem, states), {.precision = precision, .threads = threads});
}

// The same outcome, without the search for an explanation.
inline Verdict decided(const Problem& problem, const Trajectory& states, const Precision& precision) {
  return decide(problem, log_of(problem, states), {.precision = precision, .threads = 1}, {}).verdict;
}

}  // namespace sgdref::test
