// G ← the mean gradient of step t's batch, or the gradient on a flow's one fixed tensor.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct MeanGradient {
  static Names keys() { return {"batch"}; }

  std::uint64_t batch = 1;
  bool full_batch = false;

  static std::optional<MeanGradient> of(const Case& c, const Field& /*update*/) {
    return MeanGradient{c.update.batch, c.dynamics.full_batch()};
  }

  void record(Step& step) const {
    const Model& model = step.c.model;
    const Values sums = [&] {
      const Scoped<bool> in_the_model(recorder.zone.model, true);
      return model.gradient(step.all(&Trained::x),
                            model.custom ? step.whole_batch() : step.batch(batch, full_batch));
    }();
    const std::uint64_t count = model.custom ? 1 : step.samples(batch);
    for (std::size_t k = 0; k < step.parameters.size(); ++k) {
      Trained& p = step.parameters[k];
      p.G = broadcast(sums.at(k), p.rows, p.columns);
      if (count > 1) p.G = p.G / constant(static_cast<double>(count));
    }
  }
};

}  // namespace sgdref::stages
