// BGP, p ≥ 3, for gradient flow and Langevin dynamics on the mean of n samples. With n of order N^(p−2) they follow
// the population dynamics, and so find the spikes that greedy selection names. Our copy of the talk gives that
// order and states no theorem.
//
// These need the dense tensor, so N stays small. There the population dynamics itself often departs from the
// selection, so each run is held against the population dynamics from its own start. The range of N is too short to
// measure the exponent of n.
//
// Reading, for p = 3, λ = (2, 1) and β = n, from a positive start and with probability 0.9 or more. With n = N
// some spike is found. With n = 4096N the same overlaps as in the population dynamics pass 0.9, in the same order.
// False alarms: 10⁻⁶ for each comparison.
#include "bgp/race.hpp"
#include "kit/claim.hpp"

namespace sgdref::proofs::fixed_tensor {

const Claim claim(__FILE__, Evidence::statistical, "BGP, p ≥ 3, flow and Langevin ‡",
                  "Our copy states no theorem. Tested in its place: from a multiple of N samples at p = 3, both "
                  "find what the population dynamics finds");

// The entries of M, in the order in which they first reach 0.9.
struct Found {
  std::vector<std::size_t> entries;

  void see(const Matrix<double>& M) {
    for (std::size_t k = 0; k < M.size(); ++k) {
      if (M[k] >= 0.9 && std::count(entries.begin(), entries.end(), k) == 0) entries.push_back(k);
    }
  }
};

struct Outcomes {
  Tally enough, as_population, as_selected, as_equal_spikes;
};

// A run ends once it has found `wanted` spikes, or has had the time for the weaker one to rise from 0.1/√N.
// `weaker` is λ_2, and λ_1 is twice that.
Outcomes outcomes(double N, const Dynamics& dynamics, std::size_t wanted, std::size_t runs, double weaker = 1) {
  const double h = 0.05 / (weaker * weaker);
  Case c = spike_setting(spikes(3, {2 * weaker, weaker}), N, h, 10 * std::sqrt(N) / (3 * weaker * weaker));
  c.dynamics = dynamics;
  const SpikedNoise& tensor = c.model.tensors[0];
  Outcomes result;
  for (std::uint64_t run = 0; run < runs; ++run) {
    Found found;
    Matrix<double> start;
    simulate(c, Method::full, run, [&](std::uint64_t t, const Matrix<double>& M) {
      if (t == 0) start = M;
      found.see(M);
      return found.entries.size() < wanted;
    });
    const auto population = [&](const SpikedNoise& spiked) {
      Found expected;
      Matrix<double> M = start;
      for (std::uint64_t t = 0; t < c.steps; ++t) expected.see(M = M + h * spike_velocity(spiked, M));
      return expected.entries;
    };
    std::vector<std::size_t> selected;
    for (const Selection& s : sgdref::greedy_selection(tensor, start)) selected.push_back(s.spike + 2 * s.column);
    result.enough.add(found.entries.size() >= wanted);
    result.as_population.add(found.entries == population(tensor));
    result.as_equal_spikes.add(found.entries == population({3, {2 * weaker, 2 * weaker}}));
    result.as_selected.add(found.entries == selected);
  }
  return result;
}

TEST(fixed_tensor, FindsASpikeInStrongNoise) {
  const double N = sized(24, 128);
  for (const auto& [name, kind] : fixed_tensor_dynamics) {
    expect_mostly(fmt::format("{}, N = {}, n = N, some spike", name, N),
                  outcomes(N, on_fixed_tensor(kind, N), 1, trials()).enough);
  }
  reject("the flow from n = N, however weak the spikes",
         outcomes(24, on_fixed_tensor(Dynamics::Kind::flow, 24), 1, 16, 1.0 / 32).enough.mostly());
  reject("Langevin dynamics at any temperature",
         outcomes(24, {Dynamics::Kind::langevin, 100000000, 1}, 1, 16).enough.mostly());
}

TEST(fixed_tensor, FollowsThePopulationDynamics) {
  const double N = sized(24, 64);
  for (const auto& [name, kind] : fixed_tensor_dynamics) {
    const Outcomes found = outcomes(N, on_fixed_tensor(kind, 4096 * N), 2, trials());
    expect_mostly(fmt::format("{}, N = {}, n = 4096N, as the population", name, N), found.as_population);
    note(fmt::format("the same as greedy selection, not judged: {}", found.as_selected.successes));
    reject("it follows them from n = N", outcomes(16, on_fixed_tensor(kind, 16), 2, 256).as_population.mostly());
  }
}

TEST(fixed_tensor, TellsTheSpikesApart) {
  for (const auto& [name, kind] : fixed_tensor_dynamics) {
    reject("the population dynamics with twice λ_2",
           outcomes(24, on_fixed_tensor(kind, 4096 * 24), 2, 256).as_equal_spikes.mostly());
  }
}

}  // namespace sgdref::proofs::fixed_tensor
