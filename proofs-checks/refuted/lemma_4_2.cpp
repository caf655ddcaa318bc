// BGJ Lemma 4.2. Let δ be at most the δ̄ of (4.3), which is
//
//     a_1/(4K L̄) for k = 1,     a_k γ^(k−2)/(K L̄ N^((k−2)/2) log N) for k ≥ 2.
//
// The lemma bounds the term of second order by a share of the drift, for m < ½:
//
//     (4.13)   δ²m/N ≤ (δ/N) a_1/(4K L̄)                 for k = 1 and m ≥ 0,
//     (4.14)   δ²m/N ≤ (δ/N) a_k m^(k−1)/(K L̄ log N)    for k ≥ 2 and m ≥ γ/(2√N).
//
// The proof of (4.14) uses m ≥ γ/√N. For k ≥ 3 and δ = δ̄ it fails below that, by up to a factor 2^(k−2). It holds
// with γ/2 for γ in (4.3). N is a square and any positive number stands for log N, so all of this is rational.
#include "kit/claim.hpp"

namespace sgdref::proofs::lemma_4_2 {

const Claim claim(__FILE__, Evidence::counterexample, "BGJ Lemma 4.2",
                  "Printed: δ ≤ δ̄ keeps the term of second order below a share of the drift, down to m = γ/(2√N). "
                  "For k ≥ 3 it needs γ/2 for γ in δ̄");

struct Constants {
  Rational a = any_fraction(0.1, 8), K = any_fraction(0.1, 8), L_bar = any_fraction(1, 64);
  Rational gamma = any_fraction(0.1, 4), root_N = any_int(10, 1000), log_N = any_fraction(4, 14);

  [[nodiscard]] Rational lowest() const { return gamma / (2 * root_N); }
  // With `share` times γ in place of γ.
  [[nodiscard]] Rational largest_delta(int k, const Rational& share) const {
    if (k == 1) return a / (4 * K * L_bar);
    return a * math::power(Rational(share * gamma / root_N), k - 2) / (K * L_bar * log_N);
  }
  // The left side of (4.13) or (4.14) over its right side.
  [[nodiscard]] Rational ratio(int k, const Rational& delta, const Rational& m) const {
    if (k == 1) return delta * m * 4 * K * L_bar / a;
    return delta * m * K * L_bar * log_N / (a * math::power(m, k - 1));
  }
};

// At the lowest m, and at a drawn one.
bool holds(int k, const Rational& share, const Rational& step_factor = 1) {
  const Constants c;
  const Rational delta = step_factor * c.largest_delta(k, share);
  const Rational m = c.lowest() + Rational(any_fraction(0, 0.99)) * (Rational(0.5) - c.lowest());
  return c.ratio(k, delta, c.lowest()) <= 1 && c.ratio(k, delta, m) <= 1;
}

RC_GTEST_PROP(lemma_4_2, HoldsAsPrintedUpToExponentTwo, ()) { RC_ASSERT(holds(1, 1) && holds(2, 1)); }
RC_GTEST_PROP(lemma_4_2, TheCorrectedFormHolds, ()) { RC_ASSERT(holds(any_int(3, 6), 0.5)); }

RC_GTEST_PROP(lemma_4_2, ThePrintedFormMissesByAPowerOfTwo, ()) {
  const Constants c;
  const int k = any_int(3, 6);
  RC_ASSERT(cmp(c.ratio(k, c.largest_delta(k, 1), c.lowest()), 1 << (k - 2)) == 0);
}

TEST(lemma_4_2, WrongVersions) {
  reject("as printed, at k = 3", always([] { return holds(3, 1); }));
  reject("0.51γ for γ", always([] { return holds(3, 0.51); }));
  reject("1.01δ̄ at k = 2", always([] { return holds(2, 1, 1.01); }));
}

}  // namespace sgdref::proofs::lemma_4_2
