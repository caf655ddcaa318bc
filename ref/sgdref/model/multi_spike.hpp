// Multi-spike tensor PCA (BGP): Y = W + √N Σ_i λ_i v_i^⊗p, loss −Σ_j λ_j ⟨Y, x_j^⊗p⟩, on the Stiefel manifold.
#pragma once

#include "sgdref/base/fields.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/model/tensor.hpp"
#include "sgdref/model/tensor_noise.hpp"

namespace sgdref {

struct MultiSpike {
  static constexpr std::string_view kind = "multi-spike";
  static constexpr bool tensor_theory = true;
  static constexpr Manifold manifold = Manifold::stiefel;

  int p = 2;
  std::vector<double> lambda;
  Law law = Law::normal;

  static MultiSpike parse(const Field& model) {
    model.allow({"kind", "order", "snrs", "law"});
    MultiSpike result{
        static_cast<int>(model["order"].integer(2, limits::tensor_order)), {}, model.choice<Law>("law", law_names)};
    for (const Field& snr : model["snrs"].list(limits::spikes)) result.lambda.push_back(snr.positive());
    return result;
  }

  [[nodiscard]] std::vector<SpikedNoise> tensors() const { return {{p, lambda, law}}; }

  [[nodiscard]] Value loss(const Values& X, const Batch& batch) const {
    return -product(tensor_form(batch.arrays[0], p, X[0]), column_from(lambda));
  }

  [[nodiscard]] Values gradient(const Values& X, const Batch& batch) const {
    const Value weights = column_weights({p, lambda}, manifold, lambda.size());
    return {batch.total(weights * tensor_form_gradient(batch.arrays[0], p, X[0]))};
  }
};

}  // namespace sgdref
