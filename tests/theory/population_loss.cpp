// φ and its derivatives, against values computed with mpmath and against closed forms.
#include "sgdref/theory/landscape.hpp"
#include "support/cases.hpp"
#include "support/exact.hpp"

namespace sgdref::test {
namespace {

// The accuracy that the library promises in quad.
constexpr double promised = 1e-30;

TEST(PopulationLoss, MeetsTheReferenceValues) {
  const Json table = read_json(SGDREF_DATA "/reference-values.json");
  ASSERT_GE(table.size(), 14U);
  for (const Json& entry : table) {
    SCOPED_TRACE(entry["model"].dump());
    const Model model = model_of(entry["model"].dump());
    EXPECT_EQ(landscape(model).exponent.value_or(0), entry["information_exponent"].get<int>());
    for (const auto& [at, text] : entry["population_loss"].items()) {
      const double m = std::stod(at);
      const Real exact = from_decimal(text);
      const double size = std::abs(math::approx(exact));
      EXPECT_LE(gap(population_loss<Quad>(model, m), exact), promised) << m;
      // One more rounding: half an ulp.
      EXPECT_LE(gap(population_loss<double>(model, m), exact), promised + size * 0x1p-53) << m;
      EXPECT_LE(gap(population_loss(model, static_cast<float>(m)), exact), promised + size * 0x1p-24) << m;
    }
    for (std::size_t j = 0; entry.contains("hermite") && j < entry["hermite"].size(); ++j)
      EXPECT_LE(gap(model.hermite().at(j).value, from_decimal(entry["hermite"][j])), promised) << j;
  }
}

// Without noise φ(m) = 2(K(1) − K(m)).
TEST(PopulationLoss, MeetsTheClosedFormsUpToTheEnds) {
  const auto arcsin = [](const Real& m) { return Real::of(mpfr_asin, m); };
  const Real c = Real(2.0) / exact_pi();
  const std::vector<std::pair<const char*, std::function<Real(const Real&)>>> kernels{
      {"identity", [](const Real& m) { return m; }},
      {"relu", [](const Real& m) { return relu_kernel(m); }},
      {"abs", [&](const Real& m) { return c * (math::sqrt(Real(1.0) - m * m) + m * arcsin(m)); }},
      {"erf", [&](const Real& m) { return c * arcsin(Real(2.0) * m / Real(3.0)); }},
      {"square", [](const Real& m) { return Real(1.0) + Real(2.0) * m * m; }},
      {"cube", [](const Real& m) { return Real(9.0) * m + Real(6.0) * m * m * m; }},
      {"he5", [](const Real& m) { return Real(120.0) * math::power(m, 5); }},
  };
  for (const auto& [name, K] : kernels) {
    const Model model = model_of(fmt::format(R"({{"kind": "single-index", "activation": "{}"}})", name));
    for (const double size : {0.0, 0x1p-30, 0.3, 0.99, 1 - 0x1p-20, 1 - 0x1p-53, 1.0}) {
      for (const double m : {size, -size}) {
        EXPECT_LE(gap(population_loss<Quad>(model, m), Real(2.0) * (K(Real(1.0)) - K(Real(m)))), promised)
            << name << " at " << m;
      }
    }
  }
}

// A central difference errs by h²/6 = 1.5·10⁻¹⁹ times the derivative two orders up, which is under 10³ here, and by
// 10⁻³⁰/h = 10⁻²¹ from the values.
TEST(PopulationLoss, EachDerivativeIsTheSlopeOfTheOneBefore) {
  const Quad h = 0x1p-30;
  for (const std::string& text : every_model(Dice(1))) {
    const Model model = model_of(text);
    if (model.manifold == Manifold::stiefel) continue;
    for (const Quad m : {-0.6, 0.0, 0.35}) {
      for (int order = 0; order < 4; ++order) {
        const Quad slope = (population_loss(model, m + h, order) - population_loss(model, m - h, order)) / (2 * h);
        EXPECT_LE(gap(population_loss(model, m, order + 1), to_real(slope)), 2e-16) << text << ", order " << order;
      }
    }
  }
}

// φ = c − 2 Σ products[j] m^j.
Landscape landscape_of(const std::vector<double>& products) {
  return landscape(model_of(
      fmt::format(R"({{"kind": "single-index", "activation": {{"hermite": {}}}, "teacher": {{"hermite": {}}}}})",
                  list_text(std::vector(products.size(), 1.0)), list_text(products))));
}

RC_GTEST_PROP(Landscape, OfAMisspecifiedQuartic, ()) {
  using enum Landscape::Outcome;
  Dice dice;
  const double A = dice.between(-2, 6) / 4.0;
  const double B = dice.between(-8, 4) / 4.0;
  const Landscape found = landscape_of({0, 0, A, 0, B});
  const double leading = A != 0 ? A : B;
  RC_ASSERT(found.exponent.value_or(0) == (A != 0 ? 2 : B != 0 ? 4 : 0));
  RC_ASSERT(static_cast<double>(found.leading) == (A != 0 ? -4 * A : -48 * B));
  const auto expected = leading == 0 ? flat : leading < 0 ? none : B >= -A / 2 ? strong_recovery : stall;
  RC_ASSERT(static_cast<int>(found.outcome) == static_cast<int>(expected));
  // A simple zero is found as accurately as φ' is known.
  if (expected == stall) RC_ASSERT(gap(found.rho, math::sqrt(Real(A) / Real(-2 * B))) <= promised);
}

TEST(Landscape, FindsAZeroThatOnlyTouches) {
  // φ' = −6(m − a)². An error of 10⁻³⁰ in φ' moves a double zero by 10⁻¹⁵.
  const double a = 0.3125 + 0x1p-9;
  const Landscape found = landscape_of({0, 3 * a * a, -3 * a, 1});
  EXPECT_EQ(found.outcome, Landscape::Outcome::stall);
  EXPECT_NEAR(static_cast<double>(found.rho), a, 1e-15);
}

TEST(Landscape, TellsAnExactZeroFromANegligibleOne) {
  const Model mixture = model_of(R"({"kind": "mixture", "weight": 0.5})");
  EXPECT_EQ(landscape(mixture).exponent, 2);
  EXPECT_TRUE(is_even(mixture));
  EXPECT_FALSE(is_even(model_of(R"({"kind": "mixture", "weight": 0.75})")));
  // tanh is odd, but quadrature cannot prove that its u_2 is zero.
  const Landscape by_quadrature = landscape(
      model_of(R"({"kind": "single-index", "activation": "tanh", "teacher": {"hermite": [0, 0, 1, -1]}})"));
  EXPECT_EQ(by_quadrature.exponent, 3);
  EXPECT_EQ(by_quadrature.negligible, std::vector{2});
  const Landscape tiny = landscape_of({0, 1e-200, 0, 1});
  EXPECT_EQ(tiny.exponent, 1);
  EXPECT_TRUE(tiny.negligible.empty());
}

}  // namespace
}  // namespace sgdref::test
