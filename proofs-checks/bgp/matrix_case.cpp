// BGP, p = 2. With separated λ every |m_ii| tends to 1. With equal λ only the subspace is found: the eigenvalues of
// MᵀM tend to 1.
// Reading: from a uniform start, at τ = 12, above 0.95 with probability 0.9 or more, under each dynamics.
// False alarms: 10⁻⁶ for each comparison.
#include "bgp/race.hpp"
#include "kit/claim.hpp"

namespace sgdref::proofs::matrix_case {

const Claim claim(__FILE__, Evidence::statistical, "BGP, p = 2",
                  "Separated λ give each spike; equal λ give their subspace");

struct Outcomes {
  Tally spikes, subspace;
};

Outcomes outcomes(Dynamics::Kind kind, const Values& snrs) {
  Case c = spike_setting(kind, spikes(2, snrs), 0.01, 12);
  c.start.kind = Start::Kind::uniform;
  Outcomes result;
  for (int run = 0; run < sized(32, 128); ++run) {
    const Matrix<double> M = simulate(c, method_for(kind), run);
    result.spikes.add(std::min({std::abs(M(0, 0)), std::abs(M(1, 1)), std::abs(M(2, 2))}) >= 0.95);
    result.subspace.add(eigensystem(inner(M, M)).values[0] >= 0.95);
  }
  return result;
}

TEST(matrix_case, Holds) {
  for (const auto& [name, kind] : every_dynamics) {
    const Outcomes separated = outcomes(kind, {3, 2, 1}), same = outcomes(kind, {1, 1, 1});
    EXPECT_TRUE(separated.spikes.mostly()) << name;
    EXPECT_TRUE(same.subspace.mostly()) << name;
    reject("equal λ give each spike", same.spikes.mostly());
    note(fmt::format("{}: {} and {} of {}", name, separated.spikes.successes, same.subspace.successes,
                     same.subspace.trials));
  }
}

TEST(matrix_case, WrongVersions) {
  reject("the subspace in that time, however weak the spikes",
         outcomes(Dynamics::Kind::sgd, {0.1, 0.1, 0.1}).subspace.mostly());
}

}  // namespace sgdref::proofs::matrix_case
