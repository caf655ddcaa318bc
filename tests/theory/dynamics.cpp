// Population dynamics against the cases that have a closed form.
#include "sgdref/theory/population.hpp"
#include "sgdref/theory/spikes.hpp"
#include "support/cases.hpp"
#include "support/exact.hpp"

namespace sgdref::test {
namespace {

// The solver states 10⁻⁹ a step, and takes fewer than a hundred here.
constexpr double ode_error = 1e-7;

// In the plane of x and θ the step turns x by arctan(η|φ'| sin ψ), where m = cos ψ.
RC_GTEST_PROP(Population, TheMapIsATurnTowardsTheta, ()) {
  Dice dice;
  const int p = dice.between(1, 5);
  const double m = dice.real(-1, 1);
  const double eta = dice.scale(1e-6, 10);
  const Model model = model_of(fmt::format(R"({{"kind": "spiked-tensor", "order": {}, "snr": 1.5}})", p));
  const Real psi = Real::of(mpfr_acos, Real(m));
  const Real turn = math::atan(Real(eta) * Real(3.0 * p) * math::power(Real(m), p - 1) * math::sin(psi));
  // A dozen roundings of 10⁻³⁴, which a pull of up to 150 may magnify.
  RC_ASSERT(gap(population_step(model, m, eta), math::cos(psi - turn)) <= 2e-31);
}

// dm/dτ = 2λm(1 − m²): m² is logistic at the rate 4λ.
double logistic_overlap(double m0, double lambda, double tau) {
  return 1 / std::sqrt(1 + (1 / (m0 * m0) - 1) * std::exp(-4 * lambda * tau));
}

RC_GTEST_PROP(Population, TheFlowMeetsItsClosedForms, ()) {
  Dice dice;
  const double m0 = dice.scale(1e-4, 0.5);
  const double tau = dice.real(0.1, 3);
  const Model regression = model_of(R"({"kind": "linear-regression"})");
  const Model pca = model_of(R"({"kind": "online-pca", "snr": 1.5})");
  RC_ASSERT(std::abs(Flow{regression}.at(m0, {tau}).at(0) - std::tanh(2 * tau + std::atanh(m0))) <= ode_error);
  RC_ASSERT(std::abs(Flow{pca}.at(m0, {tau}).at(0) - logistic_overlap(m0, 1.5, tau)) <= ode_error);
  RC_ASSERT(Flow{pca}.plateau(m0) == 1.0);
  // time_to asks its quadrature for five digits.
  const double to_nine_tenths = std::log((1 / (m0 * m0) - 1) / (1 / 0.81 - 1)) / 6;
  RC_ASSERT(std::abs(Flow{pca}.time_to(m0, 0.9) / to_nine_tenths - 1) <= 1e-5);
}

// Noiseless regression has V = 8(1 − m) as N → ∞, so at δ = 2, dm/dτ = 2(1 − m)(1 − 3m).
TEST(Population, ShrinkageMeetsItsClosedForm) {
  const Model model = model_of(R"({"kind": "linear-regression"})");
  const Flow flow{model, 2, 1e12};
  const double six_digits = 1e-5;  // V's stated accuracy, on terms of size up to 10
  const double to_a_quarter = std::log(3.0) / 4;
  EXPECT_NEAR(flow.velocity(0.5), -0.5, six_digits);
  EXPECT_NEAR(flow.plateau(0), 1 / 3.0, six_digits);
  EXPECT_NEAR(flow.plateau(0.9), 1 / 3.0, six_digits);
  EXPECT_NEAR(flow.time_to(0, 0.25), to_a_quarter, six_digits);
  EXPECT_NEAR(flow.at(0, {to_a_quarter}).at(0), 0.25, six_digits);
  // The drift wins while δ < (1 + m)/2m.
  EXPECT_NEAR(largest_usable_delta(model, 1e12, 0.01, 0.5), 1.5, six_digits);
}

Matrix<double> two_by_two(double a, double b, double c, double d) {
  Matrix<double> M(2, 2);
  std::tie(M(0, 0), M(0, 1), M(1, 0), M(1, 1)) = std::tie(a, b, c, d);
  return M;
}

TEST(Spikes, ADiagonalStartGivesIndependentLogisticCurves) {
  const Matrix<double> M = spike_flow({2, {2, 1}}, two_by_two(0.01, 0, 0, 0.2), {0.5}).at(0);
  EXPECT_LE(norm(M - two_by_two(logistic_overlap(0.01, 4, 0.5), 0, 0, logistic_overlap(0.2, 1, 0.5))), ode_error);
}

TEST(Spikes, EarlyGrowthIsTheFlowWhileOverlapsAreSmall) {
  for (const int p : {2, 3, 4}) {
    const EarlyGrowth growth{p, 4, 0.005};
    const double tau = growth.time_to(0.01);
    EXPECT_NEAR(growth.at(tau), 0.01, 1e-16) << p;
    // The flow is slower by the factor 1 − m², so it lags by at most m²τ at a speed of 4p m^(p−1).
    const double lag = 1e-4 * tau * 4 * p * std::pow(0.01, p - 1);
    EXPECT_NEAR(spike_flow({p, {2}}, 0.005 * Matrix<double>::identity(1, 1), {tau}).at(0)[0], 0.01, lag) << p;
  }
}

TEST(Spikes, TheSelectionWeighsBySnrAndNamesTheEndOfTheFlow) {
  // λ_iλ_j m_ij is (0.004, 0.02; 0.006, 0.012), although m_22 is the largest overlap.
  const SpikedNoise spikes{3, {2, 1}};
  const Matrix<double> M0 = two_by_two(0.001, 0.01, 0.003, 0.012);
  const std::vector<Selection> order = greedy_selection(spikes, M0);
  EXPECT_EQ((std::array{order.at(0).spike, order[0].column, order.at(1).spike, order[1].column}),
            (std::array<std::size_t, 4>{0, 1, 1, 0}));
  EXPECT_EQ(recovery(spike_flow(spikes, M0, {500}).at(0)).word(), "permutation");
}

TEST(Spikes, RecoveryNamesWhatWasFound) {
  EXPECT_EQ(recovery(two_by_two(-0.99, 0, 0, 0.95)).word(), "exact");
  EXPECT_EQ(recovery(two_by_two(0, 0.99, 0.99, 0)).word(), "permutation");
  EXPECT_EQ(recovery(two_by_two(0.7, 0.7, -0.7, 0.7)).word(), "subspace");
  EXPECT_EQ(recovery(two_by_two(0.99, 0, 0, 0.1)).word(), "partial");
  EXPECT_EQ(recovery(two_by_two(0.1, 0, 0, 0.1)).word(), "none");
}

}  // namespace
}  // namespace sgdref::test
