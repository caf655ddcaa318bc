// BGP, p ≥ 3. The selected overlaps rise one after another, in the order of the selection. Each suppresses the rest
// of its row and column before the next one rises. This holds for online SGD, gradient flow and Langevin dynamics.
//
// Reading, with probability 0.9 or more on the starts of race.hpp: when a selected overlap first reaches ½, the one
// before it is above 0.9, and that one's rivals are below 0.02, the least overlap at the start.
// False alarms: 10⁻⁶ for each comparison.
#include "bgp/race.hpp"
#include "kit/claim.hpp"

namespace sgdref::proofs::sequential_elimination {

const Claim claim(__FILE__, Evidence::statistical, "BGP, p ≥ 3",
                  "The spikes are found one after another, each suppressing its row and column first");

const Matrix<double>& when(const Race& race, const Selection& s, double level) {
  return *std::find_if(race.path.begin(), race.path.end() - 1,
                       [&](const Matrix<double>& M) { return M(s.spike, s.column) >= level; });
}

bool rivals_are_gone(const Matrix<double>& M, const Selection& s) {
  for (std::size_t k = 0; k < M.rows(); ++k) {
    if (k != s.column && !(std::abs(M(s.spike, k)) < 0.02)) return false;
    if (k != s.spike && !(std::abs(M(k, s.column)) < 0.02)) return false;
  }
  return true;
}

bool eliminates(const Race& race, const std::vector<Selection>& order) {
  for (std::size_t k = 0; k + 1 < order.size(); ++k) {
    const Matrix<double>& M = when(race, order[k + 1], 0.5);
    if (!(M(order[k + 1].spike, order[k + 1].column) >= 0.5 && M(order[k].spike, order[k].column) >= 0.9 &&
          rivals_are_gone(M, order[k])))
      return false;
  }
  return true;
}

TEST(sequential_elimination, Holds) {
  for (const auto& [name, kind] : every_dynamics) {
    Tally in_order, reversed, early;
    for (int run = 0; run < sized(32, 128); ++run) {
      const Race race(kind, {3, 2, 1}, run);
      in_order.add(eliminates(race, race.selected));
      reversed.add(eliminates(race, {race.selected.rbegin(), race.selected.rend()}));
      early.add(rivals_are_gone(when(race, race.selected[0], 0.2), race.selected[0]));
    }
    EXPECT_TRUE(in_order.mostly()) << name;
    reject("the weakest first", reversed.mostly());
    reject("the rivals are gone by m = 0.2", early.mostly());
    note(fmt::format("{}: {} of {}", name, in_order.successes, in_order.trials));
  }
}

TEST(sequential_elimination, TheStoredCaseShowsIt) {
  const Race race(stored_case("three-spikes.json"), Method::full, 0);
  EXPECT_TRUE(eliminates(race, {{0, 0}, {1, 1}, {2, 2}}));
  EXPECT_EQ(recovery(race.path.back()).kind, Recovery::Kind::exact);
  reject("the weakest first", eliminates(race, {{2, 2}, {1, 1}, {0, 0}}));
}

}  // namespace sgdref::proofs::sequential_elimination
