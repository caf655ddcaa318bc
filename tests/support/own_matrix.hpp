// A plug-in model of spiked tensors, as docs/library.md describes one.
#pragma once

#include "sgdref/sgdref.hpp"

namespace sgdref::test {

// Y is a matrix, and the gradient of −2xᵀYx is written on scalars, so it cannot be recorded.
struct OwnMatrix {
  static constexpr std::string_view kind = "own-matrix";

  [[nodiscard]] static std::vector<SpikedNoise> tensors() { return {{2, {1}}}; }

  template <Scalar S>
  S loss(const Matrix<S>& x, const SampleOf<S>& sample) const {
    return S(0.5) * dot(x, gradient(x, sample));
  }

  template <Scalar S>
  Matrix<S> gradient(const Matrix<S>& x, const SampleOf<S>& sample) const {
    Matrix<S> Y = sample.arrays[0];
    Y.reshape(x.rows(), x.rows());
    return S(-2.0) * (Y * x + inner(Y, x));
  }
};

}  // namespace sgdref::test
