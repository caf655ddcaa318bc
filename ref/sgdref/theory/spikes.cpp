#include "sgdref/theory/spikes.hpp"

#include <set>

#include "sgdref/linalg/factor.hpp"
#include "sgdref/theory/ode.hpp"

namespace sgdref {
namespace {

Matrix<double> magnitudes(const Matrix<double>& M) {
  return entrywise<double>([](double m) { return std::abs(m); }, M);
}

}  // namespace

std::vector<Matrix<double>> spike_flow(const SpikedNoise& spikes, const Matrix<double>& M0,
                                       const std::vector<double>& times) {
  return solve_ode([&](const Matrix<double>& M) { return spike_velocity(spikes, M); }, M0, times);
}

double EarlyGrowth::at(double tau) const {
  return p == 2 ? m0 * std::exp(2 * weight * tau)
                : m0 * std::pow(1 - p * (p - 2) * strength() * tau, -1.0 / (p - 2));
}

double EarlyGrowth::time_to(double epsilon) const {
  if (std::abs(m0) >= epsilon) return 0;
  if (!(strength() > 0)) return std::numeric_limits<double>::infinity();
  if (p == 2) return std::log(epsilon / std::abs(m0)) / (2 * weight);
  return (1 - std::pow(std::abs(m0) / epsilon, p - 2)) / (p * (p - 2) * strength());
}

std::vector<Selection> greedy_maximum(const Matrix<double>& A) {
  constexpr double struck = -std::numeric_limits<double>::infinity();
  const std::size_t r = A.rows();
  Matrix<double> standing = A;
  std::vector<Selection> order;
  while (order.size() < r) {
    const std::size_t best = std::max_element(standing.begin(), standing.end()) - standing.begin();
    Selection chosen{best % r, best / r, std::exchange(standing[best], struck), struck};
    for (std::size_t k = 0; k < r; ++k) {
      chosen.runner_up = std::max(chosen.runner_up, std::exchange(standing(chosen.spike, k), struck));
      chosen.runner_up = std::max(chosen.runner_up, std::exchange(standing(k, chosen.column), struck));
    }
    order.push_back(chosen);
  }
  return order;
}

std::vector<Selection> greedy_selection(const SpikedNoise& spikes, const Matrix<double>& M0) {
  Matrix<double> A = M0;
  for (std::size_t j = 0; j < A.columns(); ++j) {
    for (std::size_t i = 0; i < A.rows(); ++i)
      A(i, j) = EarlyGrowth{spikes.order, spikes.snrs[i] * spikes.snrs[j], M0(i, j)}.strength();
  }
  return greedy_maximum(A);
}

std::string_view Recovery::word() const {
  return std::array{"exact", "permutation", "subspace", "partial", "none"}.at(static_cast<std::size_t>(kind));
}

Recovery recovery(const Matrix<double>& M, double threshold) {
  const std::size_t r = M.rows();
  Recovery result{Recovery::Kind::none, std::vector<std::optional<std::size_t>>(r)};
  std::size_t matched = 0;
  bool in_order = true;
  for (const Selection& pair : greedy_maximum(magnitudes(M))) {
    if (pair.strength < threshold) break;
    result.spike_of_column[pair.column] = pair.spike;
    in_order = in_order && pair.spike == pair.column;
    ++matched;
  }
  for (const double square : eigensystem(inner(M, M)).values)
    result.directions += square >= threshold * threshold ? 1 : 0;
  if (matched == r) {
    result.kind = in_order ? Recovery::Kind::exact : Recovery::Kind::permutation;
  } else if (matched > 0 || result.directions > 0) {
    result.kind = result.directions == r ? Recovery::Kind::subspace : Recovery::Kind::partial;
  }
  return result;
}

double least_overlap(const SpikedNoise& spikes, const Matrix<double>& M) {
  if (spikes.order == 2 && std::set(spikes.snrs.begin(), spikes.snrs.end()).size() < spikes.snrs.size()) {
    return std::sqrt(std::max(eigensystem(inner(M, M)).values[0], 0.0));
  }
  return greedy_maximum(magnitudes(M)).back().strength;
}

}  // namespace sgdref
