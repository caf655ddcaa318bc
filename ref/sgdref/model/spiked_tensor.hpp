// The spiked matrix and tensor (BGJ §2.5): Y = W + λθ^⊗p with W not symmetrised, loss −2⟨Y, x^⊗p⟩.
#pragma once

#include "sgdref/base/fields.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/model/model.hpp"
#include "sgdref/model/tensor.hpp"
#include "sgdref/special/kernel.hpp"

namespace sgdref {

struct SpikedTensor {
  static constexpr std::string_view kind = "spiked-tensor";
  static constexpr bool tensor_theory = true;

  int p = 2;
  double lambda = 1;
  Law law = Law::normal;
  std::size_t array = 0;  // which of a sample's tensors is this one
  double weight = 1;      // of its loss

  static SpikedTensor parse(const Field& model) {
    model.allow({"kind", "order", "snr", "law"});
    return {static_cast<int>(model["order"].integer(1, limits::tensor_order)), model["snr"].non_negative(),
            model.choice<Law>("law", law_names)};
  }

  [[nodiscard]] std::vector<SpikedNoise> tensors() const { return {{p, {lambda}, law, weight}}; }

  [[nodiscard]] Value loss(const Values& x, const Batch& batch) const {
    return -2 * weight * tensor_form(batch.arrays.at(array), p, x[0]);
  }

  [[nodiscard]] Value gradient_of_one(const Value& x, const Batch& batch) const {
    return -2 * weight * tensor_form_gradient(batch.arrays.at(array), p, x);
  }

  [[nodiscard]] Values gradient(const Values& x, const Batch& batch) const {
    return {batch.total(gradient_of_one(x[0], batch))};
  }

  // φ = −2λm^p.
  [[nodiscard]] Quad population(Quad m, int order) const {
    return -2 * Quad(weight) * Quad(lambda) * power_derivative(m, p, order);
  }

  // The drift, and a variance of 4p in each of the N − 1 tangent directions.
  [[nodiscard]] double noise(double m, double N) const {
    const auto drift = static_cast<double>(population(m, 1));
    return (drift * drift * (1 - m * m) + 4 * weight * weight * p * (N - 1)) / N;
  }
};

}  // namespace sgdref
