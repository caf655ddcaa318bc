// BGJ Remark 1.8 says that for an even exponent the two half spheres mirror each other, and that for an odd one a
// start with m < 0 moves to the equator. But the exponent describes φ only near 0. The first needs an even φ, and
// the second needs φ' < 0 on (−1, 0), which an odd φ has by Assumption A. Sums of two tensors refute both:
//
//     φ = −2m² − 8m³ has k = 2, and a run from −0.3 stalls at −1/6, where one from 0.3 goes to 1;
//     φ = −2m − 4m² has k = 1, and a run from −½ goes to −1.
//
// Reading, with probability 0.9 or more at τ = 2: a run from −½ is above −0.15 (for k = 3 the flow is at −0.07),
// and a run that stalls is within 0.05 of −1/6. To mirror means that m_T from −m_0 has the law of −m_T from m_0.
// False alarms: 10⁻⁶ for each comparison.
#include "kit/claim.hpp"

namespace sgdref::proofs::remark_1_8 {

const Claim claim(
    __FILE__, Evidence::counterexample, "BGJ Remark 1.8",
    "Printed: for even k the half spheres mirror, and for odd k a negative start moves to the equator. "
    "That needs an even or an odd φ");

// φ = −2m^p − 2λm^q.
Model two_tensors(int p, int q, double lambda) {
  return model_of(fmt::format(R"("tensor-tensor", "orders": [{}, {}], "snrs": [1, {}])", p, q, lambda));
}

Values ends(const Model& model, double m0) {
  return last_overlaps(setting(model, sized(1024, 8192), 0.02, 100, m0), trials());
}

Tally leaves_the_lower_half(const Model& model) {
  return tally(ends(model, -0.5), [](double m) { return m > -0.15; });
}

bool mirrors(const Model& model, std::size_t runs) {
  Case below = setting(model, 16, 0.1, 2, -0.4);
  below.seed += runs;
  Values mirrored = last_overlaps(below, runs);
  for (double& m : mirrored) m = -m;
  return same_law(mirrored, last_overlaps(setting(model, 16, 0.1, 2, 0.4), runs));
}

TEST(remark_1_8, Even) {
  const std::size_t runs = sized(2000, 20000);
  for (const Model& model : {tensor(2), tensor(4), two_tensors(2, 4, 4)}) EXPECT_TRUE(mirrors(model, runs));
  note_strength(fmt::format("finds a gap of {:.3f} between distributions", same_law_resolution(runs)));

  const Model lopsided = two_tensors(2, 3, 4);
  EXPECT_TRUE(recovers_with_exponent(lopsided, 2));
  reject("as printed, φ = −2m² − 8m³ mirrors", mirrors(lopsided, runs));
  reject("k = 3 mirrors", mirrors(tensor(3), runs));
  const Values below = ends(lopsided, -0.3);
  expect_mostly(fmt::format("φ = −2m² − 8m³ stalls from −0.3, mean {:.3f}", mean(below)),
                tally(below, [](double m) { return std::abs(m + 1.0 / 6) <= 0.05; }));
  expect_mostly("it passes 0.9 from 0.3", tally(ends(lopsided, 0.3), [](double m) { return m >= 0.9; }));
}

TEST(remark_1_8, Odd) {
  for (const int k : {1, 3}) expect_mostly(fmt::format("tensor {} leaves −½", k), leaves_the_lower_half(tensor(k)));
  const Model lopsided = two_tensors(1, 2, 2);
  EXPECT_TRUE(recovers_with_exponent(lopsided, 1));
  reject("as printed, φ = −2m − 4m² moves to the equator", leaves_the_lower_half(lopsided).mostly());
  reject("k = 2 moves to the equator", leaves_the_lower_half(tensor(2)).mostly());
}

}  // namespace sgdref::proofs::remark_1_8
