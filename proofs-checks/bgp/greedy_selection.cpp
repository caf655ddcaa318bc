// BGP, p ≥ 3. From a positive start, the overlaps that tend to 1 are those of the greedy maximum selection on
// λ_i λ_j m_ij(0)^(p−2): take the largest entry, strike its row and column, and repeat. This holds for online SGD,
// gradient flow and Langevin dynamics. Well separated λ give the identity.
// Reading: probability 0.9 or more, on the starts of race.hpp. False alarms: 10⁻⁶ for each comparison.
#include "bgp/race.hpp"
#include "kit/claim.hpp"

namespace sgdref::proofs::greedy_selection {

const Claim claim(
    __FILE__, Evidence::statistical, "BGP, p ≥ 3",
    "Greedy maximum selection names the spike that each column finds, under SGD, flow and Langevin dynamics");

bool ends_on(const Matrix<double>& M, const std::vector<Selection>& selected) {
  return std::all_of(selected.begin(), selected.end(),
                     [&](const Selection& s) { return M(s.spike, s.column) >= 0.9; });
}

TEST(greedy_selection, Holds) {
  for (const auto& [name, kind] : every_dynamics) {
    Tally greedy, unweighted;
    for (int run = 0; run < sized(48, 192); ++run) {
      const Race race(kind, {3, 2, 1}, run);
      greedy.add(ends_on(race.path.back(), race.selected));
      unweighted.add(ends_on(race.path.back(), greedy_maximum(race.path.front())));
    }
    EXPECT_TRUE(greedy.mostly()) << name;
    reject("selection without λ_iλ_j", unweighted.mostly());
    note(fmt::format("{}: {} of {}; without λ_iλ_j, {}", name, greedy.successes, greedy.trials,
                     unweighted.successes));
  }
}

TEST(greedy_selection, NeedsLittleNoise) {
  const auto selects = [](const Dynamics& dynamics) {
    Tally greedy;
    for (int run = 0; run < 16; ++run) {
      Case c = Race::drawn_case(dynamics.kind, {3, 2, 1}, run);
      c.dynamics = dynamics;
      const Race race(c, Method::full, run);
      greedy.add(ends_on(race.path.back(), race.selected));
    }
    return greedy.mostly();
  };
  reject("the flow on any number of samples", selects({Dynamics::Kind::flow, 1}));
  reject("Langevin dynamics at any temperature", selects({Dynamics::Kind::langevin, 100000000, 1}));
}

bool gives_the_identity(const Values& snrs) {
  Tally identity;
  for (int run = 0; run < 48; ++run)
    identity.add(ends_on(Race(Dynamics::Kind::sgd, snrs, run).path.back(), {{0, 0}, {1, 1}}));
  return identity.mostly();
}

TEST(greedy_selection, SeparatedSpikes) {
  EXPECT_TRUE(gives_the_identity({4, 1}));
  reject("the identity at equal λ", gives_the_identity({1, 1}));
}

}  // namespace sgdref::proofs::greedy_selection
