// Several spikes (BGP): the r×r population dynamics of M = VᵀX in the time τ = η√N t, and what they recover.
#pragma once

#include <optional>
#include <string_view>

#include "sgdref/model/model.hpp"

namespace sgdref {

// Φ = −√N Σ_ij λ_i λ_j m_ij^p.
template <Scalar S>
S spike_loss(const SpikedNoise& spikes, double N, const Matrix<S>& M) {
  S sum(0.0);
  for (std::size_t j = 0; j < M.columns(); ++j) {
    for (std::size_t i = 0; i < M.rows(); ++i)
      sum = sum + S(spikes.snrs[i]) * S(spikes.snrs[j]) * math::power(M(i, j), spikes.order);
  }
  return -math::sqrt(S(N)) * sum;
}

// dM/dτ = D − ½M(MᵀD + DᵀM), with D_ij = p λ_i λ_j m_ij^(p−1).
template <Scalar S>
Matrix<S> spike_velocity(const SpikedNoise& spikes, const Matrix<S>& M) {
  Matrix<S> D = M;
  for (std::size_t j = 0; j < M.columns(); ++j) {
    for (std::size_t i = 0; i < M.rows(); ++i) {
      D(i, j) =
          S(1.0 * spikes.order) * S(spikes.snrs[i]) * S(spikes.snrs[j]) * math::power(M(i, j), spikes.order - 1);
    }
  }
  return D - M * (S(0.5) * (inner(M, D) + inner(D, M)));
}

std::vector<Matrix<double>> spike_flow(const SpikedNoise& spikes, const Matrix<double>& M0,
                                       const std::vector<double>& times);

// One overlap near the start, where dm/dτ = p λ_i λ_j m^(p−1).
struct EarlyGrowth {
  int p;
  double weight;  // λ_i λ_j
  double m0;

  // λ_i λ_j m_0^(p−2), by which the selection ranks.
  [[nodiscard]] double strength() const { return weight * math::power(m0, p - 2); }
  // m_0(1 − cτ)^(−1/(p−2)) with c = p(p − 2)·strength; m_0 exp(2λ_iλ_jτ) for p = 2.
  [[nodiscard]] double at(double tau) const;
  // When |m| reaches ε. Infinite if it does not grow.
  [[nodiscard]] double time_to(double epsilon) const;
};

struct Selection {
  std::size_t spike;   // i
  std::size_t column;  // j
  double strength;
  double runner_up;  // the largest rival in its row or column, among the entries still standing
};

// Takes the largest entry, strikes its row and column, and repeats.
std::vector<Selection> greedy_maximum(const Matrix<double>& A);

// The same on A_ij = λ_i λ_j m_ij(0)^(p−2).
std::vector<Selection> greedy_selection(const SpikedNoise& spikes, const Matrix<double>& M0);

struct Recovery {
  enum class Kind { exact, permutation, subspace, partial, none };

  Kind kind = Kind::none;
  std::vector<std::optional<std::size_t>> spike_of_column;
  std::size_t directions = 0;  // the singular values of M above the threshold

  [[nodiscard]] std::string_view word() const;
};

inline constexpr double recovery_threshold = 0.9;
Recovery recovery(const Matrix<double>& M, double threshold = recovery_threshold);

// How far the recovery has come, as one number: the least of the matched |m_ij|, or the least singular value of M
// where p = 2 and two λ are equal, so that only a subspace can be found.
double least_overlap(const SpikedNoise& spikes, const Matrix<double>& M);

}  // namespace sgdref
