// Hermite coefficients and K_fg: the series, two-dimensional quadrature and closed forms, each against a formula
// evaluated at 256 bits. An Estimate's error leaves out quad's rounding, for which `rounding` stands.
#include "sgdref/special/kernel.hpp"
#include "support/dice.hpp"
#include "support/exact.hpp"

namespace sgdref::test {
namespace {

using activations::Hinge;
using activations::Polynomial;

// A thousand of quad's roundoffs, relative to the L² norms: one for each term of a series that is not zero.
constexpr double rounding = 1e-31;
// What Kernel states for pair_mean, on the same scale.
constexpr double pair_error = 10 * quadrature_error;

double norms_of(const Kernel& K) {
  return std::sqrt(static_cast<double>(K.of_f().mean_square * K.of_g().mean_square));
}

bool within_its_error(const Estimate& estimate, const Real& exact, double scale) {
  return gap(estimate.value, exact) <= static_cast<double>(estimate.error) + rounding * scale;
}

// E Z₁^a Z₂^b, by Stein's identity.
Real joint_moment(int a, int b, const Real& m) {
  if (a < 0 || b < 0) return Real(0.0);
  if (a == 0) return b == 0 ? Real(1.0) : joint_moment(b, 0, m);
  return Real(a - 1.0) * joint_moment(a - 2, b, m) + Real(1.0 * b) * m * joint_moment(a - 1, b - 1, m);
}

Real polynomial_kernel(const Polynomial& f, const Polynomial& g, double m) {
  Real sum(0.0);
  for (int a = 0; a < std::ssize(f.c); ++a) {
    for (int b = 0; b < std::ssize(g.c); ++b) sum = sum + Real(f.c[a]) * Real(g.c[b]) * joint_moment(a, b, Real(m));
  }
  return sum;
}

// A hinge is right·relu(z) − left·relu(−z).
Real hinge_kernel(const Hinge& f, const Hinge& g, double m, int order) {
  const Real same = Real(f.right) * Real(g.right) + Real(f.left) * Real(g.left);
  const Real opposite = Real(f.right) * Real(g.left) + Real(f.left) * Real(g.right);
  return same * relu_kernel(Real(m), order) +
         Real(order == 0 ? -1.0 : 1.0) * opposite * relu_kernel(Real(-m), order);
}

double random_correlation(Dice& dice) {
  const double size = dice.among(std::array{dice.real(0, 1), 1 - dice.scale(1e-12, 0.1), 1.0});
  return dice.between(0, 1) == 0 ? size : -size;
}

Polynomial random_polynomial(Dice& dice) { return {dice.reals(dice.between(1, 7), -2, 2)}; }
Hinge random_hinge(Dice& dice) { return {dice.real(-2, 2), dice.real(-2, 2)}; }

RC_GTEST_PROP(Kernel, OfPolynomialsEqualsTheirJointMoments, ()) {
  Dice dice;
  const Polynomial f = random_polynomial(dice);
  const Polynomial g = random_polynomial(dice);
  const double m = random_correlation(dice);
  const Kernel K({f}, {g}, false);
  RC_ASSERT(gap(K(m).value, polynomial_kernel(f, g, m)) <= rounding * norms_of(K));
  RC_ASSERT(gap(K.of_f().mean_square, polynomial_kernel(f, f, 1)) <= rounding * math::approx(K.of_f().mean_square));
}

RC_GTEST_PROP(Kernel, OfHingesEqualsTheArcCosineKernel, ()) {
  Dice dice;
  const Hinge f = random_hinge(dice);
  const Hinge g = random_hinge(dice);
  const double m = random_correlation(dice);
  const Kernel K({f}, {g}, false);
  for (const int order : {0, 1}) {
    const Real exact = hinge_kernel(f, g, m, order);
    RC_ASSERT(gap(K(m, order).value, exact) <= rounding * norms_of(K));
    RC_ASSERT(within_its_error(K.series(m, order), exact, norms_of(K)));
  }
}

// One case each, since pair_mean takes seconds.
TEST(Kernel, QuadratureMeetsTheClosedFormOfPolynomials) {
  Dice dice(1);
  const Polynomial f{dice.reals(5, -2, 2)};
  const Polynomial g{dice.reals(4, -2, 2)};
  const Quad mean = pair_mean({Activation{f}, {}}, {Activation{g}, {}}, 0.625);
  EXPECT_LE(gap(mean, polynomial_kernel(f, g, 0.625)), pair_error * norms_of(Kernel({f}, {g}, false)));
}

TEST(Kernel, QuadratureMeetsTheClosedFormOfHingesNearTheEnd) {
  Dice dice(1);
  const Hinge f = random_hinge(dice);
  const Hinge g = random_hinge(dice);
  const double m = -1 + 0x1p-12;
  const Quad mean = pair_mean({Activation{f}, {0}}, {Activation{g}, {0}}, m);
  EXPECT_LE(gap(mean, hinge_kernel(f, g, m, 0)), pair_error * norms_of(Kernel({f}, {g}, false)));
}

// max(s − k, 0).
struct ShiftedRelu {
  double k;

  template <Scalar S>
  S value(const S& s) const {
    return (s - S(k)) * derivative(s);
  }
  template <Scalar S>
  S derivative(const S& s) const {
    return math::by_sign(S(s - S(k)), 0, 1);
  }

  // f'' is a unit mass at k, so u_j = h_{j−2}(k) density(k)/√(j(j − 1)) from j = 2 on.
  [[nodiscard]] std::vector<Real> coefficients(int count) const {
    const Real at(k);
    const Real density = math::exp(-at * at / Real(2.0)) / math::sqrt(Real(2.0) * exact_pi());
    const Real tail = Real::of(mpfr_erfc, at / math::sqrt(Real(2.0))) / Real(2.0);
    std::vector u{density - at * tail, tail};
    Real before(0.0);
    Real h(1.0);
    for (double j = 2; j < count; ++j) {
      u.push_back(h * density / math::sqrt(Real(j * (j - 1))));
      before = std::exchange(h, (at * h - math::sqrt(Real(j - 2)) * before) / math::sqrt(Real(j - 1)));
    }
    return u;
  }
};

TEST(Kernel, OfACustomActivationWithAKinkOffZero) {
  const ShiftedRelu f{0.7};
  const Activation custom{activations::Custom(f, {f.k})};
  const Kernel K(custom, custom, true);
  const std::vector<Real> u = f.coefficients(10'000);  // 0.99^10000 < 10⁻⁴³
  for (std::size_t j = 0; j < K.of_f().u.size(); ++j) ASSERT_TRUE(within_its_error(K.of_f().u[j], u[j], 0)) << j;

  // At 0.99 the series is too slow, and the kernel has to turn to quadrature.
  for (const double m : {-0.9, 0.3, 0.99}) {
    Real exact(0.0);
    for (auto j = u.size(); j-- > 0;) exact = exact * Real(m) + u[j] * u[j];
    const Estimate best = K(m);
    EXPECT_TRUE(within_its_error(K.series(m), exact, norms_of(K))) << m;
    EXPECT_TRUE(within_its_error(best, exact, norms_of(K))) << m;
    EXPECT_LE(static_cast<double>(best.error), 1e-29) << m;
  }
  // At m = 1 the kernel is E f².
  const Real mean_square = u[1] - Real(f.k) * u[0];
  EXPECT_LE(gap(K.of_f().mean_square, mean_square), quadrature_error);
  EXPECT_TRUE(within_its_error(K.series(1), mean_square, norms_of(K)));
}

TEST(Hermite, TheBasisIsOrthonormal) {
  for (const std::size_t i : {0, 1, 2, 7, 32}) {
    std::vector<double> unit(i + 1);
    unit[i] = 1;
    const Expansion h = expansion_by_quadrature({Activation{activations::HermiteSeries{unit}}, {}}, 40);
    for (std::size_t j = 0; j < h.u.size(); ++j)
      EXPECT_LE(gap(h.u[j].value, Real(i == j ? 1.0 : 0.0)), quadrature_error) << i << ", " << j;
  }
}

// E f² less the sum of the squared coefficients.
double parseval_defect(const Activation& f, std::size_t count) {
  const Expansion expansion = hermite_expansion(f, count);
  Real rest = to_real(gaussian_mean([&](Quad z) { return math::power(f(z), 2); }, {0}));
  for (const Estimate& u : expansion.u) rest = rest - to_real(u.value) * to_real(u.value);
  return math::approx(rest);
}

TEST(Hermite, ParsevalHolds) {
  using namespace activations;
  // Each has E f² ≤ 6. One quadrature_error is for E f², two are for the squares.
  for (const Activation& f : {Activation{Sigmoid{}}, {Tanh{}}, {Erf{}}, {Softplus{}}, {Gelu{}}, {MonicHermite{3}}})
    EXPECT_LE(std::abs(parseval_defect(f, 1024)), 18 * quadrature_error) << f.form.index();
  // For |z|, Stirling's formula gives u_j² = (2/π)^(3/2) j^(−5/2)(1 + O(1/j)) at even j.
  const double tail = std::pow(2 / std::numbers::pi / 2048, 1.5) / 3;
  EXPECT_NEAR(parseval_defect({Hinge{-1, 1}}, 2048), tail, 10 * tail / 2048);
}

}  // namespace
}  // namespace sgdref::test
