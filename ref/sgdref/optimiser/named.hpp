// An optimiser that a program has added to the library, and that a case names as update.optimiser.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref {

// It makes a parameter's direction p.G from its projected gradient, and may keep buffers for that.
using OptimiserRule = std::function<void(Step& step, Trained& p)>;

void register_optimiser(const std::string& name, OptimiserRule rule);

namespace stages {

struct NamedOptimiser {
  static constexpr bool remembers = true;

  OptimiserRule rule;

  static bool is_asked_by(const Field& update);
  static std::optional<NamedOptimiser> of(const Case& c, const Field& update);

  void record(Step& step) const {
    for (Trained& p : step.parameters) {
      // To an optimiser a gradient is numbers, and no formula that it might expand.
      p.G = allow(Allowance::counted_as_numbers, p.G, {}, {1});
      rule(step, p);
    }
  }
};

}  // namespace stages
}  // namespace sgdref
