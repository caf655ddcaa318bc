// Formulas, against a second evaluation that shares no code with them: Boost's autodiff in long double.
#include <boost/math/differentiation/autodiff.hpp>
#include <nlohmann/json.hpp>

#include "sgdref/scalar/interval.hpp"
#include "sgdref/special/formula_parser.hpp"
#include "support/dice.hpp"

namespace sgdref::test {
namespace {

using Jet = boost::math::differentiation::autodiff_fvar<long double, 1>;

struct Written {
  std::string text;
  Jet jet;  // the value and the derivative
};

Formula formula_of(const std::string& text) {
  const Json json = text;
  return parse_formula(Field(json, "test"), {"s"});
}

template <Scalar S>
S value_at(const Formula& formula, double s) {
  return formula(std::span<const S>(std::array{S(s)}));
}

// Every argument stays within its function's domain, and every value under 10⁴.
Written random_formula(Dice& dice, double s, int depth) {
  if (depth == 0) {
    const double number = dice.real(0.1, 2);
    if (dice.between(0, 2) == 0) return {fmt::format("{}", number), Jet(number)};
    return {"s", boost::math::differentiation::make_fvar<long double, 1>(s)};
  }
  const auto [A, a] = random_formula(dice, s, depth - 1);
  const auto [B, b] = random_formula(dice, s, dice.between(0, depth - 1));
  const Jet positive = 0.25 + b * b;
  const std::string P = "(0.25 + (" + B + ")^2)";
  const std::array<Written, 22> choices{
      {{A + " + " + B, a + b},
       {A + " - (" + B + ")", a - b},
       {"(" + A + ")*(" + B + ")", a * b},
       {"(" + A + ")/" + P, a / positive},
       {"-(" + A + ")**2", -(a * a)},
       {P + "^-1.5", 1 / (positive * sqrt(positive))},
       {P + "^tanh(" + A + ")", exp(tanh(a) * log(positive))},
       {"sqrt" + P, sqrt(positive)},
       {"exp(-" + P + ")", exp(-positive)},
       {"log" + P, log(positive)},
       {"log1p" + P, log(1 + positive)},
       {"erf(" + A + ")", erf(a)},
       {"sin(pi*(" + A + "))", sin(std::numbers::pi_v<long double> * a)},
       {"cos(" + A + ")", cos(a)},
       {"atan(" + A + ")", atan(a)},
       {"sigmoid(" + A + ")", 1 / (1 + exp(-a))},
       {"softplus(" + A + ")", log(1 + exp(a))},
       {"sinc" + P, sin(positive) / positive},
       {"gelu(" + A + ")", a * (1 + erf(a / sqrtl(2))) / 2},
       {"he3(cos(" + A + "))", cos(a) * (cos(a) * cos(a) - 3)},
       {"relu(" + A + ") + abs(s - 3)",
        (a > 0 ? a : Jet(0)) + 3 - boost::math::differentiation::make_fvar<long double, 1>(s)},
       {"max(" + A + ", 0.125) + min(" + B + ", 0.375)",
        (a > 0.125 ? a : Jet(0.125)) + (b < 0.375 ? b : Jet(0.375))}}};
  return dice.among(choices);
}

// Ours is taken in 256 bits. Boost's has some dozens of roundings of 10⁻¹⁹, which values of 10⁴ amplify; ours is
// then rounded to double. The tolerance is an estimate from these, not a proof.
bool agrees(const Real& ours, long double boosts) {
  return std::abs(math::approx(ours) - boosts) <= 1e-12 * (1 + std::abs(boosts));
}

RC_GTEST_PROP(Formula, TheValueAndTheDerivativeAreThoseOfAutodiff, ()) {
  Dice dice;
  for (int trial = 0; trial < 20; ++trial) {
    const double s = dice.real(-2, 2);
    const auto [text, jet] = random_formula(dice, s, dice.between(1, 3));
    const Formula formula = formula_of(text);
    if (!agrees(value_at<Real>(formula, s), jet.derivative(0)) ||
        !agrees(value_at<Real>(formula.derivative(0), s), jet.derivative(1)))
      RC_FAIL(fmt::format("{} at {}", text, s));
  }
}

RC_GTEST_PROP(Formula, IntervalsEncloseTheValueAndTheDerivative, ()) {
  Dice dice;
  const double s = dice.real(-2, 2);
  const Formula formula = formula_of(random_formula(dice, s, 3).text);
  for (const Formula& f : {formula, formula.derivative(0)}) {
    const auto fine = with_bits(512);
    const Real value = value_at<Real>(f, s);
    const auto coarse = with_bits(dice.between(60, 120));
    const auto interval = value_at<Interval>(f, s);
    RC_ASSERT(!(value < interval.lower()) && !(value > interval.upper()));
    RC_ASSERT(math::approx(interval.upper() - interval.lower()) < 1e-6 * (1 + std::abs(math::approx(value))));
  }
}

TEST(FormulaParser, BindsAsMathematicsDoes) {
  for (const auto& [text, value] :
       {std::pair{"-s^2", -9.0}, {"2^s^2", 512}, {"1-s-2", -4}, {"36/s/2", 6}, {"2*-s", -6}, {"2^-1+s*s", 9.5}})
    EXPECT_DOUBLE_EQ(math::approx(value_at<Real>(formula_of(text), 3)), value) << text;
}

RC_GTEST_PROP(FormulaParser, BlanksAndLetterCaseChangeNothing, ()) {
  Dice dice;
  const std::string text = random_formula(dice, 1, 3).text;
  std::string retyped;
  for (const char c : text) {
    if (c == '(' || c == ')' || c == ',') retyped.append(dice.between(0, 2), ' ');
    if (c != ' ') retyped += dice.between(0, 1) == 0 ? c : static_cast<char>(std::toupper(c));
  }
  RC_ASSERT(value_at<double>(formula_of(retyped), 0.7) == value_at<double>(formula_of(text), 0.7));
}

RC_GTEST_PROP(FormulaParser, AStrayCharacterIsMarkedWhereItStands, ()) {
  Dice dice;
  std::string text = random_formula(dice, 1, 2).text + ' ';
  const std::size_t place = text.find_first_of(" ()", dice.between(0, static_cast<int>(text.size()) - 1));
  text.insert(place, "$");
  std::string message;
  try {
    formula_of(text);
  } catch (const InputError& refusal) {
    message = refusal.what();
  }
  RC_ASSERT(message.find("⟨here⟩$") != std::string::npos);
}

}  // namespace
}  // namespace sgdref::test
