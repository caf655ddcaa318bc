// The two scalars that promise a bound, Interval and Tracked, on random expressions.
#include "sgdref/bound/tracked.hpp"
#include "sgdref/scalar/interval.hpp"
#include "support/dice.hpp"
#include "support/exact.hpp"
#include "support/statistics.hpp"

namespace sgdref::test {
namespace {

// Each operation takes two earlier values, and keeps its function's argument within the domain.
class Expression {
 public:
  explicit Expression(Dice dice) : inputs_(dice.reals(3, -3, 3)) {
    for (int known = 3; known < 13; ++known)
      operations_.push_back({dice.between(0, 16), dice.between(0, known - 1), dice.between(0, known - 1)});
  }

  template <Scalar S>
  [[nodiscard]] std::vector<S> values() const {
    std::vector<S> v(inputs_.begin(), inputs_.end());
    for (const auto& [kind, a, b] : operations_) v.push_back(operate(kind, v[a], v[b]));
    return v;
  }

 private:
  template <Scalar S>
  static S operate(int kind, const S& a, const S& b) {
    const S positive = S(0.25) + b * b;
    switch (kind) {
      // clang-format off
      case 0: return a + b;
      case 1: return a - b;
      case 2: return a * b;
      case 3: return a / positive;
      case 4: return math::sqrt(positive);
      case 5: return math::exp(S(S(2.0) - positive));
      case 6: return math::log(positive);
      case 7: return math::log1p(S(positive - S(1.0)));
      case 8: return math::tanh(a);
      case 9: return math::erf(a);
      case 10: return math::sin(a);
      case 11: return math::cos(a);
      case 12: return math::atan(a);
      case 13: return math::sigmoid(a);
      case 14: return math::softplus(a);
      case 15: return math::sinc(a);
      default: return a * math::by_sign(a, -0.3, 1);
        // clang-format on
    }
  }

  std::vector<double> inputs_;
  std::vector<std::array<int, 3>> operations_;
};

// Rounding is monotone and the ends are numbers of the finer precision, so no tolerance is needed.
RC_GTEST_PROP(Interval, EnclosesReal, ()) {
  Dice dice;
  const Expression expression(dice.fork());
  const auto fine = with_bits(512);
  const std::vector<Real> exact = expression.values<Real>();
  for (const long bits : {dice.between(40, 70), 200}) {
    const auto coarse = with_bits(bits);
    const std::vector<Interval> enclosures = expression.values<Interval>();
    for (std::size_t i = 0; i < exact.size(); ++i) {
      RC_ASSERT(mpfr_lessequal_p(enclosures[i].lower().get(), exact[i].get()) != 0);
      RC_ASSERT(mpfr_lessequal_p(exact[i].get(), enclosures[i].upper().get()) != 0);
      // An enclosure of everything would pass the lines above. Ten operations cannot lose half of 200 bits.
      if (bits == 200) RC_ASSERT(gap(enclosures[i].upper(), enclosures[i].lower()) < 0x1p-100);
    }
  }
}

TEST(Interval, AKinkInsideGivesBothSlopes) {
  const Interval slope = math::by_sign(Adapter<Interval>::widen(Interval(0.0), Interval(1e-9)), -0.25, 1);
  EXPECT_EQ(math::approx(slope.lower()), -0.25);
  EXPECT_EQ(math::approx(slope.upper()), 1);
}

// The largest error of a run in S over the bound for the declared precision.
template <Scalar S>
double worst_tracked_ratio(const Expression& expression, const Precision& declared) {
  const auto scope = with_roundoff(declared);
  const std::vector<S> computed = expression.values<S>();
  const std::vector<Real> exact = expression.values<Real>();
  const auto tracked = expression.values<Tracked<DoubleDouble>>();
  double worst = 0;
  // The verifier declines to judge once a bound is not finite.
  for (std::size_t i = 0; i < exact.size() && std::isfinite(tracked[i].error); ++i) {
    const Real centre = Real(tracked[i].value.high) + Real(tracked[i].value.low);
    // The value must be exact to within the margin that Roundoff keeps for it.
    const double error = worse(gap(Real(math::approx(computed[i])), centre), gap(centre, exact[i]) * 0x1p20);
    if (error != 0) worst = worse(worst, error / tracked[i].error);
  }
  return worst;
}

RC_GTEST_PROP(Tracked, BoundsTheErrorOfRandomExpressions, ()) {
  Dice dice;
  const Expression expression(dice.fork());
  RC_ASSERT(worst_tracked_ratio<float>(expression, binary32) <= 1.0);
  RC_ASSERT(worst_tracked_ratio<double>(expression, binary64) <= 1.0);
  for (const char* name : {"bfloat16", "p16:toward-zero", "p20:stochastic"}) {
    const auto scope = with_emulation(parse_precision(name), 1);
    RC_ASSERT(worst_tracked_ratio<Emulated>(expression, parse_precision(name)) <= 1.0);
  }
}

TEST(Tracked, TheBoundIsTooTightForOneBitFewer) {
  const auto scope = with_emulation(parse_precision("p23"), 0);
  double worst = 0;
  for (int seed = 0; seed < 50; ++seed)
    worst = worse(worst, worst_tracked_ratio<Emulated>(Expression(Dice(seed)), binary32));
  EXPECT_GT(worst, 1);
}

TEST(Tracked, TheBoundOfASumCoversItsWorstOrder) {
  // Added one by one to 1, each 2⁻²⁴ is lost: the error is (n − 1)u, which is the worst case.
  const auto scope = with_roundoff(binary32);
  using T = Tracked<DoubleDouble>;
  std::vector terms(1000, T(0x1p-24));
  terms[0] = T(1.0);
  const T sum = dot(terms.size(), terms.data(), std::vector(1000, T(1.0)).data());
  EXPECT_EQ(sum.value.high, 1 + 999 * 0x1p-24);
  EXPECT_GE(sum.error, 999 * 0x1p-24);
  EXPECT_LE(sum.error, 1010 * 0x1p-24);
}

}  // namespace
}  // namespace sgdref::test
