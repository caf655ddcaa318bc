// One step, made to break kernels. A few small numbers decide it, so that a property test can shrink them.
#pragma once

#include "sgdref/verify/verify.hpp"

namespace sgdref {

// The simplest step has the least N, and 0 for all the rest.
struct StepChoices {
  enum class Values {
    normal,
    at_a_kink,  // x and the sample have no coordinate in common, so that s is exactly 0
    positive,   // so that no sum cancels
    alike,      // so that a sum's roundings all go one way
  };
  static constexpr std::array<std::string_view, 4> value_names{"normal", "at-a-kink", "positive", "alike"};
  static constexpr int most_scale = 20;
  static constexpr int most_length = 6;

  std::size_t N = 2;
  int scale = 0;   // the sample is multiplied by 2^scale
  int length = 0;  // the move is about 2^length/8 long
  Values values = Values::normal;
  std::uint64_t seed = 0;
};

// The least and the largest N for that model. The largest has a remainder for every block of up to 512.
std::pair<std::size_t, std::size_t> sizes_of_steps(const Json& model, const Json& update);

// One step of a case with that `model` and `update`, from inputs that the precision holds. Its scale and its length
// are lowered until a right program is far from overflow.
Problem step_example(const Json& model, const Json& update, StepChoices choices, const Precision& precision);

}  // namespace sgdref
