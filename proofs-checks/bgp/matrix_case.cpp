// BGP, p = 2. With separated λ every |m_ii| tends to 1. With equal λ only the subspace is found: the eigenvalues of
// MᵀM tend to 1.
//
// Reading: from a positive start, at τ = 12, above 0.95 with probability 0.9 or more. SGD runs by the chain at
// N = 10⁴. Gradient flow and Langevin dynamics need the dense matrix, which is the mean of 64 samples at any N.
// That noise alone holds the weakest overlap near 0.996. False alarms: 10⁻⁶ for each comparison.
#include "bgp/race.hpp"
#include "kit/claim.hpp"

namespace sgdref::proofs::matrix_case {

const Claim claim(__FILE__, Evidence::statistical, "BGP, p = 2",
                  "Separated λ give each spike and equal λ their subspace, under SGD, flow and Langevin dynamics");

struct Outcomes {
  Tally spikes, subspace;
};

Outcomes outcomes(const Case& c, std::size_t runs) {
  Outcomes result;
  for (std::uint64_t run = 0; run < runs; ++run) {
    const Matrix<double> M = simulate(c, c.dynamics.full_batch() ? Method::full : Method::chain, run);
    result.spikes.add(std::min({std::abs(M(0, 0)), std::abs(M(1, 1)), std::abs(M(2, 2))}) >= 0.95);
    result.subspace.add(eigensystem(inner(M, M)).values[0] >= 0.95);
  }
  return result;
}

void check(const std::string& name, double N, double h, const Dynamics& dynamics) {
  const auto found = [&](const Values& snrs) {
    Case c = spike_setting(spikes(2, snrs), N, h, 12);
    c.dynamics = dynamics;
    return outcomes(c, trials());
  };
  const Outcomes separated = found({3, 2, 1}), same = found({1, 1, 1});
  expect_mostly(fmt::format("{}, N = {}, each spike", name, N), separated.spikes);
  expect_mostly(fmt::format("{}, N = {}, the subspace", name, N), same.subspace);
  reject("equal λ give each spike", same.spikes.mostly());
}

TEST(matrix_case, Sgd) {
  check("SGD", 1e4, 0.01, {});
  reject("the subspace in that time at half the λ",
         outcomes(spike_setting(spikes(2, {0.5, 0.5, 0.5}), 1e4, 0.01, 12), 32).subspace.mostly());
}

TEST(matrix_case, OnAFixedMatrix) {
  const double N = sized(32, 256);
  for (const auto& [name, kind] : fixed_tensor_dynamics) {
    // Langevin's noise takes √N/(2β) from the weakest overlap.
    const Dynamics dynamics{kind, 64, kind == Dynamics::Kind::langevin ? 64 * std::sqrt(N) : INFINITY};
    check(name, N, 0.04, dynamics);
  }
}

}  // namespace sgdref::proofs::matrix_case
