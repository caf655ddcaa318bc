// BGJ Lemma A.1 bounds the moments of a·w, for a unit w, by a constant, given only that a is centred and its
// entries have bounded moments. That needs independent entries: with one sign ξ, a = ξ(1, …, 1) and w = (1, …,
// 1)/√N give E(a·w)² = N. For independent signs E(a·w)² = 1 and E(a·w)⁴ ≤ 3. The means run over every outcome, in
// rationals.
#include "kit/claim.hpp"

namespace sgdref::proofs::lemma_a_1 {

const Claim claim(__FILE__, Evidence::counterexample, "BGJ Lemma A.1",
                  "Printed: bounded moments of a's entries bound those of a·w. It needs independence");

// E(a·w)^power/‖w‖^power, for an even power.
Rational moment(const std::vector<int>& w, int power, bool independent) {
  const unsigned outcomes = independent ? 1U << w.size() : 2;
  Rational sum = 0, square = 0;
  for (const int entry : w) square += entry * entry;
  for (unsigned pattern = 0; pattern < outcomes; ++pattern) {
    int product = 0;
    for (std::size_t i = 0; i < w.size(); ++i)
      product += (pattern >> (independent ? i : 0) & 1) != 0 ? w[i] : -w[i];
    sum += math::power(Rational(product), power);
  }
  return sum / outcomes / math::power(square, power / 2);
}

bool is_bounded(bool independent) {
  std::vector<int> w(any_int(1, 9));
  for (int& entry : w) entry = any_int(-9, 9);
  w[0] = any_int(1, 9);
  return moment(w, 2, independent) == 1 && moment(w, 4, independent) <= 3;
}

RC_GTEST_PROP(lemma_a_1, TheCounterexampleGrowsWithN, ()) {
  const int N = any_int(1, 10000);
  RC_ASSERT(static_cast<bool>(moment(std::vector(N, 1), 2, false) == N));
}

RC_GTEST_PROP(lemma_a_1, IndependentEntries, ()) { RC_ASSERT(is_bounded(true)); }

TEST(lemma_a_1, WrongVersions) {
  reject("as printed, with one sign for all entries", always([] { return is_bounded(false); }));
}

}  // namespace sgdref::proofs::lemma_a_1
