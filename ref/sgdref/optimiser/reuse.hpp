// Each batch serves k steps in a row.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct Reuse {
  static constexpr std::array<std::string_view, 1> keys{"reuse"};

  std::uint64_t k = 1;

  static std::optional<Reuse> of(const Case& c, const Field& update) {
    if (c.reuse == 1) return {};
    if (c.dynamics.full_batch())
      update["reuse"].refuse("has no meaning with full-batch dynamics, which have one sample");
    return Reuse{c.reuse};
  }

  template <Scalar S>
  void apply(Step<S>& step) const {
    step.batch_number = (step.t - 1) / k;
  }
};

}  // namespace sgdref::stages
