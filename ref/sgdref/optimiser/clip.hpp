// G ← G·min(1, limit/(‖G‖ + 10⁻⁶)), with the norm over all parameters. This is PyTorch's clip_grad_norm_.
#pragma once

#include "sgdref/linalg/tracked_matrix.hpp"
#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct Clip {
  static constexpr std::array<std::string_view, 1> keys{"clip"};

  double limit = 1;
  double epsilon = 1e-6;

  static std::optional<Clip> of(const Case& /*c*/, const Field& update) {
    return update.has("clip") ? std::optional(Clip{update["clip"].positive()}) : std::nullopt;
  }

  template <Scalar S>
  void apply(Step<S>& step) const {
    if constexpr (is_tracked<S>) count_as_numbers(step.G, spare_roundings * roundoff.u);
    const S most = math::constant<S>(limit);
    step.G = S(most / math::max(most, S(norm_of_computed(step.G) + math::constant<S>(epsilon)))) * step.G;
  }
};

}  // namespace sgdref::stages
