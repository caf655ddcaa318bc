// BGP, p = 4. Greedy maximum selection ranks the entries λ_i λ_j m_ij(0)^(p−2). At p = 3 that power is 1, so it
// takes another order to test the exponent.
//
// Reading, for λ = (2, 1.5, 1) from a positive start: with probability 0.9 or more, the first two overlaps that
// reach 0.9 are selected ones. They fix the permutation, and the third can take far longer. A rule with another
// exponent mostly names the same permutation, so it is judged on the starts where it names another.
// False alarms: 10⁻⁶.
#include "bgp/race.hpp"
#include "kit/claim.hpp"

namespace sgdref::proofs::greedy_quartic {

const Claim claim(__FILE__, Evidence::statistical, "BGP, p = 4",
                  "At p = 4 greedy maximum selection, on λ_iλ_j m_ij(0)², names the permutation under SGD");

using Permutation = std::array<std::size_t, 3>;  // the spike of each column

Permutation permutation_of(const std::vector<Selection>& selected) {
  Permutation result{};
  for (const Selection& s : selected) result.at(s.column) = s.spike;
  return result;
}

int found_of(const Permutation& spike, const Matrix<double>& M) {
  int count = 0;
  for (std::size_t j = 0; j < spike.size(); ++j) count += std::abs(M(spike[j], j)) >= 0.9 ? 1 : 0;
  return count;
}

TEST(greedy_quartic, Holds) {
  const double N = sized(1e3, 1e4);
  const Case c = race_setting({2, 1.5, 1}, N, 1e-4, 4);
  const auto rule = [&](int exponent, const Matrix<double>& start) {
    SpikedNoise tensor = c.model.tensors[0];
    tensor.order = exponent + 2;
    return permutation_of(sgdref::greedy_selection(tensor, start));
  };
  Tally greedy;
  std::map<int, Tally> rivals;
  for (std::uint64_t run = 0; run < trials(128); ++run) {
    Matrix<double> start;
    const Matrix<double> end = simulate(c, Method::chain, run, [&](std::uint64_t t, const Matrix<double>& M) {
      if (t == 0) start = M;
      return std::count_if(M.begin(), M.end(), [](double m) { return std::abs(m) >= 0.9; }) < 2;
    });
    greedy.add(found_of(rule(2, start), end) >= 2);
    for (const int exponent : {1, 3}) {
      if (rule(exponent, start) != rule(2, start)) rivals[exponent].add(found_of(rule(exponent, start), end) >= 2);
    }
  }
  expect_mostly(fmt::format("N = {}, η = 0.0001/N^(3/2)", power_of_ten(N)), greedy);
  for (const int exponent : {1, 3}) {
    const Tally& rival = rivals[exponent];
    note(fmt::format("the exponent {}, where it differs: {} of {}", exponent, rival.successes, rival.trials));
    reject(fmt::format("the exponent {} for p − 2", exponent), rival.mostly());
  }
}

}  // namespace sgdref::proofs::greedy_quartic
