// BGJ Proposition 2.1. With normal features and y = f(a·θ) + σε, the squared loss has the population loss
// φ(m) = 2 Σ_j u_j²(1 − m^j) + σ², where u_j are f's Hermite coefficients. So φ falls on (0, 1): Assumption A.
// The expected value is E(f(Z₁) − f(Z₂))² + σ² for a polynomial f, by Isserlis' theorem, and is exact in quad.
#include "kit/claim.hpp"
#include "sgdref/theory/landscape.hpp"

namespace sgdref::proofs::proposition_2_1 {

const Claim claim(__FILE__, Evidence::exact, "BGJ Proposition 2.1",
                  "Single-index models have φ = 2Σu_j²(1 − m^j) + σ², and Assumption A");

// E Z₁^a Z₂^b at correlation m.
Quad moment(int a, int b, Quad m) {
  if (a < 0 || b < 0) return 0;
  if (a == 0) return b == 0 ? 1 : moment(b, 0, m);
  return (a - 1) * moment(a - 2, b, m) + b * m * moment(a - 1, b - 1, m);
}

bool holds(double factor) {
  const std::vector<int> c{any_int(-3, 3), any_int(-3, 3), any_int(-3, 3), any_int(1, 3), any_int(-3, 3)};
  const double sigma = any_fraction(0, 2);
  const Quad m = any_fraction(-1, 1);
  Quad expected = sigma * sigma;
  for (int a = 0; a < 5; ++a) {
    for (int b = 0; b < 5; ++b) expected += 2 * c[a] * c[b] * (moment(a, b, 1) - moment(a, b, m));
  }
  const std::string f = fmt::format(R"({{"polynomial": [{}]}})", fmt::join(c, ","));
  const Model model = single_index(f, f, sigma);
  const std::vector<Estimate> u = model.hermite();
  Quad series = sigma * sigma;
  for (int j = 0; j < 5; ++j) series += factor * u[j].value * u[j].value * (1 - math::power(m, j));
  const Quad scale = 4 * 25 * 9 * 105;  // 25 terms, each at most 4·9·E Z⁸
  return equal(series, expected, scale) && equal(population_loss(model, m), expected, scale) &&
         landscape(model).rho == 1;
}

RC_GTEST_PROP(proposition_2_1, Holds, ()) { RC_ASSERT(holds(2)); }

TEST(proposition_2_1, WrongVersions) {
  reject("no factor 2", always([] { return holds(1); }));
}

}  // namespace sgdref::proofs::proposition_2_1
