// Spiked tensors: how they are drawn, and the exact shortcut that does without them.
#pragma once

#include "sgdref/model/model.hpp"

namespace sgdref {

// The factor of every spike beside its SNR.
inline double signal_scale(Manifold manifold, double N) {
  switch (manifold) {
    case Manifold::sphere:
      return 1;  // BGJ
    case Manifold::stiefel:
      return std::sqrt(N);  // BGP
  }
  unhandled_enumerator();
}

// The loss's weight on ⟨Y, x_j^⊗p⟩.
inline double column_weight(const SpikedNoise& tensor, Manifold manifold, std::size_t j) {
  switch (manifold) {
    case Manifold::sphere:
      return -2 * tensor.weight;
    case Manifold::stiefel:
      return -tensor.snrs[j];
  }
  unhandled_enumerator();
}

// The same for all r columns, as a row.
Value column_weights(const SpikedNoise& tensor, Manifold manifold, std::size_t r);

void draw_tensors(const std::vector<SpikedNoise>& tensors, Manifold manifold, const Source& source,
                  const Matrix<double>& V, Sample& sample);

// A matrix with the law of [∇⟨Y, x_j^⊗p⟩]_j after projection at X, from a standard normal N×r matrix Ξ, in O(Nr²).
// The signal's part is p Σ_i λ_i m_ij^(p−1) v_i. The noise's part may be replaced by √p Ξ, but for p = 2 the
// component A = XᵀΞ must first become (A + Aᵀ)/√2, because x_iᵀ(W + Wᵀ)x_j is symmetric.
Value gradient_in_law(const SpikedNoise& tensor, double scale, const Value& V, const Value& X, Value Xi);

// The model whose sample is Ξ and whose gradient is the one above. It shares the law of `dense`, not its path.
Model with_shortcut(const Model& dense, const Matrix<double>& V);

}  // namespace sgdref
