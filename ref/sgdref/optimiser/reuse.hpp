// Each batch serves k steps in a row.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct Reuse {
  static Names keys() { return {"reuse"}; }

  std::uint64_t k = 1;

  static std::optional<Reuse> of(const Case& c, const Field& update) {
    if (c.reuse == 1) return {};
    if (c.dynamics.full_batch())
      update["reuse"].refuse("has no meaning with full-batch dynamics, which have one sample");
    return Reuse{c.reuse};
  }

  void record(Step& step) const { step.reuse = k; }
};

}  // namespace sgdref::stages
