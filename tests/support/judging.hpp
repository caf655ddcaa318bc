// From states in memory to a verdict.
#pragma once

#include "sgdref/judge/decide.hpp"
#include "sgdref/run/run.hpp"
#include "sgdref/verify/verdict_text.hpp"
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

inline Log log_of(const Problem& problem, const Trajectory& states) {
  const Case& c = problem.c;
  Arrays arrays;
  for (const Parameter& p : c.parameters()) {
    std::vector<double> values;
    for (const Matrix<double>& X : states) {
      const Matrix<double> by_rows = transpose(p.taken_from(X));
      values.insert(values.end(), by_rows.begin(), by_rows.end());
    }
    arrays.emplace(p.name, Array::of(p.name, {states.size(), p.rows, p.columns}, values));
  }
  return make_log(c, arrays);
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
