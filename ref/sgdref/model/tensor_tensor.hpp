// Two independent spiked tensors with the same θ (BGJ §2.5.2). The loss is a weighted sum of theirs.
#pragma once

#include "sgdref/model/spiked_tensor.hpp"

namespace sgdref {

struct TensorTensor {
  static constexpr std::string_view kind = "tensor-tensor";
  static constexpr bool tensor_theory = true;

  SpikedTensor first;
  SpikedTensor second;

  static TensorTensor parse(const Field& model) {
    model.allow({"kind", "orders", "snrs", "weights", "law"});
    const auto part = [&](std::size_t k) -> SpikedTensor {
      for (const char* key : {"orders", "snrs", "weights"}) {
        if (model.has(key) && model[key].list(2).size() != 2)
          model[key].refuse("must have two entries, one for each tensor");
      }
      return {static_cast<int>(model["orders"].list(2)[k].integer(1, limits::tensor_order)),
              model["snrs"].list(2)[k].non_negative(), model.choice<Law>("law", law_names), k,
              model.has("weights") ? model["weights"].list(2)[k].non_negative() : 1};
    };
    if (part(0).weight + part(1).weight == 0) model["weights"].refuse("must not both be zero");
    return {part(0), part(1)};
  }

  [[nodiscard]] std::vector<SpikedNoise> tensors() const { return {first.tensors()[0], second.tensors()[0]}; }

  [[nodiscard]] Value loss(const Values& x, const Batch& batch) const {
    return first.loss(x, batch) + second.loss(x, batch);
  }

  [[nodiscard]] Values gradient(const Values& x, const Batch& batch) const {
    return {batch.total(first.gradient_of_one(x[0], batch) + second.gradient_of_one(x[0], batch))};
  }

  [[nodiscard]] Quad population(Quad m, int order) const {
    return first.population(m, order) + second.population(m, order);
  }

  // The noises are independent, but the two drifts point the same way.
  [[nodiscard]] double noise(double m, double N) const {
    const auto drifts = static_cast<double>(first.population(m, 1) * second.population(m, 1));
    return first.noise(m, N) + second.noise(m, N) + 2 * drifts * (1 - m * m) / N;
  }
};

}  // namespace sgdref
