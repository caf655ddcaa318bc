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

}  // namespace
}  // namespace sgdref::test
