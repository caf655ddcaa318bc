// An assertion for GoogleTest:  EXPECT_TRUE(sgdref::is_right_trajectory(problem, states));
#pragma once

#include <gtest/gtest.h>

#include <ranges>

#include "sgdref/sgdref.hpp"

namespace sgdref {

// `states` holds every state, the start first, in the order of a C array (T + 1, N) or (T + 1, N, r).
// An undecided verdict is a failure too. The message has the diagnosis.
template <std::ranges::contiguous_range States>
::testing::AssertionResult is_right_trajectory(const Problem& problem, const States& states,
                                               const VerifyOptions& options = {}) {
  using Value = std::ranges::range_value_t<States>;
  static_assert(std::is_same_v<Value, float> || std::is_same_v<Value, double>);
  const Case& c = problem.c;
  const std::uint64_t wanted = (c.steps + 1) * c.dimension * c.model.rank;
  if (std::ranges::size(states) != wanted) {
    return ::testing::AssertionFailure()
           << "the states have " << std::ranges::size(states) << " values, and the case needs " << wanted;
  }
  const Array x =
      Array::view("the states", state_shape(c, c.steps + 1), {'f', sizeof(Value)}, std::ranges::data(states));
  const Verdict verdict = verify(problem, make_log(c, {{"x", x}}), options);
  return (verdict.passed() ? ::testing::AssertionSuccess() : ::testing::AssertionFailure())
         << verdict_text(verdict);
}

}  // namespace sgdref
