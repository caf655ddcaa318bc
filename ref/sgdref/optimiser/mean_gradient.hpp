// G ← the mean gradient of step t's batch, or the gradient on a flow's one fixed tensor.
#pragma once

#include "sgdref/base/progress.hpp"
#include "sgdref/linalg/batch_sum.hpp"
#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct MeanGradient {
  static constexpr std::array<std::string_view, 1> keys{"batch"};

  std::uint64_t batch = 1;
  bool full_batch = false;

  static std::optional<MeanGradient> of(const Case& c, const Field& /*update*/) {
    return MeanGradient{c.update.batch, c.dynamics.full_batch()};
  }

  template <Scalar S>
  void apply(Step<S>& step) const {
    Matrix<S>& G = step.G;
    const std::uint64_t first = full_batch ? 0 : step.batch_number * batch;
    const auto of_sample = [&](std::uint64_t k) {
      [[maybe_unused]] const auto settings = step.arithmetic.open(step.t, Part::model);
      const std::uint64_t row = step.inputs.row_of(k);
      if constexpr (std::is_same_v<S, Bounded>) {
        if (judges_given_samples(step.model, step.inputs))
          return gradient(step.model, step.x, step.samples.as_given(step.inputs, row), G);
      }
      gradient(step.model, step.x, step.samples.load(step.inputs, row), G);
    };
    of_sample(first);
    if (batch == 1) return;
    BatchSum<S> sum(G);
    for (std::uint64_t k = 1; k < batch; ++k) {
      poll();
      of_sample(first + k);
      sum.add(G);
    }
    const S count = math::constant<S>(static_cast<double>(batch));
    G.assign([count](const S& total) { return total / count; }, sum.result());
  }
};

}  // namespace sgdref::stages
