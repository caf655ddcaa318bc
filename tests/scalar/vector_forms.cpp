// The forms of the primitives that vectorise, against the plain forms that they stand in for.
#include "sgdref/linalg/matrix.hpp"
#include "support/dice.hpp"

namespace sgdref::test {
namespace {

// On, beside or between the numbers of the format, from below its subnormals to beyond its range.
DoubleDouble near_the_grid(const Format& format, Dice& dice) {
  const int top = std::ilogb(format.largest());
  const int binade =
      dice.among(std::vector{dice.between(format.min_exponent() - format.digits - 2, format.min_exponent() + 1),
                             dice.between(format.min_exponent(), top), dice.between(top - 1, top + 3)});
  const int bits = dice.among(std::vector{0, 1, format.digits - 1, format.digits, dice.between(0, 52)});
  const double high = std::ldexp(std::floor(std::ldexp(dice.real(1, 2), bits)), binade - bits);
  const double low = dice.among(std::vector{0.0, std::ldexp(dice.real(-1, 1), binade - 54)});
  return dice.between(0, 1) == 0 ? DoubleDouble(high, low) : DoubleDouble(-high, -low);
}

TEST(VectorForms, RoundAsTheGeneralRuleDoes) {
  Dice dice(1);
  for (const std::string name :
       {"half", "bfloat16", "e4m3", "e5m2", "ocp-e2m1", "ocp-e3m2", "p2", "p24", "p51", "e10m50"}) {
    for (const char* options : {"", ":stochastic", ":flush", ":stochastic:flush"}) {
      const Format format = parse_precision(name + options).storage;
      const Rounder round(format, 7);
      ASSERT_NE(round.way(), Rounder::Way::general);
      std::vector values{DoubleDouble(0.0),
                         DoubleDouble(-0.0, NAN),
                         DoubleDouble(INFINITY, NAN),
                         DoubleDouble(-INFINITY),
                         DoubleDouble(INFINITY, -INFINITY),
                         DoubleDouble(NAN, NAN),
                         DoubleDouble(format.largest())};
      while (values.size() < 20'000) values.push_back(near_the_grid(format, dice));
      for (std::size_t k = 0; k < values.size(); ++k) {
        const double ours = round(values[k], k);
        const double plain = round.by_general_rule(values[k], k);
        ASSERT_TRUE(std::isnan(plain) ? std::isnan(ours)
                                      : ours == plain && std::signbit(ours) == std::signbit(plain))
            << name << options << std::hexfloat << ": " << values[k].high << " + " << values[k].low << " gives "
            << ours << ", not " << plain;
      }
    }
  }
}

// Operands have up to 24 digits, as the constants of a narrow run do.
TEST(VectorForms, RoundOneOperationAsTheGeneralRuleDoes) {
  Dice dice(2);
  const Rounder to_float(binary32, 0);
  for (const char* name : {"float", "p23", "half", "bfloat16", "e4m3"}) {
    const Format format = parse_precision(name).storage;
    const Rounder round(format, 0);
    for (int k = 0; k < 50'000; ++k) {
      const double a = to_float(near_the_grid(format, dice));
      const double b = to_float(near_the_grid(k % 2 == 0 ? format : binary32, dice));
      const DoubleDouble quotient(a / b, std::fma(-(a / b), b, a) / b);
      for (const auto& [ours, exact] :
           {std::pair{round.of_sum(DoubleDouble::sum(a, b)), DoubleDouble::sum(a, b)},
            {round.of_product(DoubleDouble::product(a, b)), DoubleDouble::product(a, b)},
            {round.of_product(quotient), quotient}}) {
        const double plain = round.by_general_rule(exact);
        ASSERT_TRUE(std::isnan(plain) ? std::isnan(ours) : ours == plain)
            << name << std::hexfloat << ": " << a << ", " << b;
      }
    }
  }
}

// A quarter of the way to the next number, a fair draw goes up in 2500 ± 43 of 10⁴ steps. Five deviations are a
// false alarm in 6·10⁻⁷ of all hashes, and they reject any share that is off by 0.04.
TEST(VectorForms, RoughRoundingIsToNearestEvenOrFair) {
  Dice dice(3);
  for (const int digits : {6, 22, 51}) {
    const Rounder nearest({.digits = digits, .exponent_bits = 8, .rough = true}, 0);
    for (int k = 0; k < 10'000; ++k) {
      const DoubleDouble value(near_the_grid({digits, 5}, dice).high);
      ASSERT_EQ(nearest(value), Rounder({digits, 8}, 0).by_general_rule(value));
    }
    Rounder random({.digits = digits, .exponent_bits = 8, .rounding = Rounding::stochastic, .rough = true}, 0);
    const double spacing = std::ldexp(2.0, -digits);
    double ups = 0;
    for (std::uint64_t t = 1; t <= 10'000; ++t) {
      random.begin_step(t);
      ASSERT_EQ(random(DoubleDouble(1.5)), 1.5);
      ups += (random(DoubleDouble(1.5 + spacing / 4)) - 1.5) / spacing;
    }
    EXPECT_NEAR(ups, 2500, 5 * 43.3);
  }
}

}  // namespace
}  // namespace sgdref::test
