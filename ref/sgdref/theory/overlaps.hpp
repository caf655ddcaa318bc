// What is left of a state when the rotations that fix the teacher V are forgotten. With normal data, nothing else
// of it matters to a run.
#pragma once

#include "sgdref/case/case.hpp"

namespace sgdref {

struct Overlaps {
  Matrix<double> M;     // VᵀX, which is k×p
  Matrix<double> Q;     // XᵀX
  Matrix<double> rest;  // the entries of the further parameters, as one column

  // At M, with Q = I and the model's own start of the further parameters.
  static Overlaps orthonormal(const Model& model, Matrix<double> M);
  static Overlaps of_state(const Case& c, const Matrix<double>& V, const Matrix<double>& table);

  // All three in one column, and back in the shapes of this one.
  [[nodiscard]] Matrix<double> flat() const;
  [[nodiscard]] Overlaps with(const double* entries) const;

  // The symmetric root C of Q − MᵀM, so that [M; C] is a state with these overlaps.
  [[nodiscard]] Matrix<double> root() const;
  // M_lj/√Q_jj.
  [[nodiscard]] Matrix<double> cosines() const;
};

// A model whose loss sees a sample a only through Xᵀa and its label. The sample is standard normal but for its k
// components t along V.
struct RidgeSamples {
  std::size_t latents = 1;  // the variates e that a sample needs beside its normal ones
  Law law = Law::normal;    // of those
  // From standard normal t and from e, it makes the sample's own t, and returns its label.
  std::function<Lanes(Lanes* t, const Lanes* e)> complete;

  static std::optional<RidgeSamples> of(const Model& model);
};

}  // namespace sgdref
