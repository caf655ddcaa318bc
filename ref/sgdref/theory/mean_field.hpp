// Means over a normal sample, as functions of the overlaps. Here t = Vᵀa, s = Xᵀa and g = ∂L/∂s, so ∇L = a gᵀ.
#pragma once

#include "sgdref/theory/overlaps.hpp"

namespace sgdref {

struct Means {
  double loss = 0;
  Matrix<double> tg, sg, gg;  // E t gᵀ, E s gᵀ and E g gᵀ
  Matrix<double> rest;        // the mean gradient of the further parameters
};

// Without the gradient, only the loss is filled in.
using MeansAt = std::function<Means(const Overlaps&, bool with_gradient)>;

// The model must have RidgeSamples. Give each thread its own.
class MeanField {
 public:
  static constexpr std::size_t most_neurons = 256;  // of the student and the teacher together

  // Where there is no closed form, the means are over so many of Sobol's points, in multiples of 1024. Fields with
  // different scrambles err independently.
  MeanField(const Model& model, std::size_t points, std::uint64_t scramble);

  // It has one for a committee of erf neurons without biases, under a squared loss.
  [[nodiscard]] bool has_closed_form() const { return closed_; }
  [[nodiscard]] Means operator()(const Overlaps& at) const { return means_(at, true); }
  [[nodiscard]] double loss(const Overlaps& at) const { return means_(at, false).loss; }

 private:
  MeansAt means_;
  bool closed_ = false;
};

// The population loss as a function of the overlaps, for any model that has one; and NaN for any other.
std::function<double(const Overlaps&)> loss_of_overlaps(const Case& c, std::size_t points,
                                                        std::uint64_t scramble = 0);

}  // namespace sgdref
