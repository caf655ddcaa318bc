// The emulated formats against MPFR, which rounds to any width and exponent range.
#include "sgdref/scalar/emulated.hpp"

#include <fmt/format.h>

#include "support/dice.hpp"
#include "support/statistics.hpp"

namespace sgdref::test {
namespace {

// The formats as their standards give them, so that a slip in the library's table shows too.
struct Layout {
  const char* name;
  int exponent_bits;
  int fraction_bits;
  bool ocp = false;  // E4M3: no infinity, and nothing above 448

  [[nodiscard]] int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  [[nodiscard]] int width() const { return 1 + exponent_bits + fraction_bits; }

  [[nodiscard]] double decode(std::uint64_t bits) const {
    const std::uint64_t one = std::uint64_t{1} << fraction_bits;
    const std::uint64_t fraction = bits % one;
    const auto field = static_cast<int>(bits / one % (1 << exponent_bits));
    double size = std::ldexp(static_cast<double>(fraction + (field > 0 ? one : 0)),
                             std::max(field, 1) - bias() - fraction_bits);
    if (ocp && size > 448) size = NAN;
    if (!ocp && field == 2 * bias() + 1) size = fraction == 0 ? INFINITY : NAN;
    return (bits >> (width() - 1) & 1) != 0 ? -size : size;
  }
};

constexpr Layout e4m3_layout{"e4m3", 4, 3, true};
constexpr Layout e5m2_layout{"e5m2", 5, 2};
constexpr Layout half_layout{"half", 5, 10};
constexpr Layout bfloat16_layout{"bfloat16", 8, 7};

// Does each operation in Emulated and in MPFR, and counts where they differ, in the sign of zero too.
class Referee {
 public:
  Referee(const Layout& layout, mpfr_rnd_t mode, bool flush = false)
      : layout_(layout),
        mode_(mode),
        smallest_(flush ? std::ldexp(1.0, 1 - layout.bias()) : 0),
        name_(std::string(layout.name) + (mode == MPFR_RNDZ ? ":toward-zero" : "") + (flush ? ":flush" : "")),
        format_(with_emulation(parse_precision(name_), 0)),
        bits_(with_bits(layout.fraction_bits + 1)) {
    mpfr_set_emin(2 - layout.bias() - layout.fraction_bits);
    mpfr_set_emax(layout.bias() + (layout.ocp ? 2 : 1));
  }
  ~Referee() {
    mpfr_set_emin(emin_);
    mpfr_set_emax(emax_);
    EXPECT_EQ(wrong_, 0) << name_ << ", first at " << first_;
  }

  void pair(std::uint64_t a_bits, std::uint64_t b_bits) {
    const Emulated a = load(a_bits, a_, x_);
    const Emulated b = load(b_bits, b_, y_);
    compare("+", a + b, mpfr_add(z_.get(), x_.get(), y_.get(), mode_));
    compare("-", a - b, mpfr_sub(z_.get(), x_.get(), y_.get(), mode_));
    compare("*", a * b, mpfr_mul(z_.get(), x_.get(), y_.get(), mode_));
    compare("/", a / b, mpfr_div(z_.get(), x_.get(), y_.get(), mode_));
  }

  void root(std::uint64_t bits) {
    const Emulated a = load(bits, a_, x_);
    compare("sqrt", math::sqrt(a), mpfr_sqrt(z_.get(), x_.get(), mode_));
  }

  void every_root() {
    for (std::uint64_t bits = 0; bits >> layout_.width() == 0; ++bits) root(bits);
  }

  // Every pair among the values at the ends of the range and beside 1, which random bits seldom give.
  void edge_pairs() {
    const std::uint64_t binade = std::uint64_t{1} << layout_.fraction_bits;
    std::vector<std::uint64_t> edges;
    for (const int field : {0, 1, layout_.bias(), 2 * layout_.bias(), 2 * layout_.bias() + 1}) {
      for (const std::uint64_t fraction : {std::uint64_t{0}, std::uint64_t{1}, binade / 2, binade - 1}) {
        edges.push_back(field * binade + fraction);
        edges.push_back(edges.back() | std::uint64_t{1} << (layout_.width() - 1));
      }
    }
    for (const std::uint64_t a : edges) {
      root(a);
      for (const std::uint64_t b : edges) pair(a, b);
    }
  }

  // Every other pair has close exponents: only those cancel, carry and tie. In wide formats a short fraction
  // makes exact results and ties common.
  void random_pairs(int count, bool with_roots) {
    std::mt19937_64 engine(1);
    const int f = layout_.fraction_bits;
    const std::uint64_t upper_exponent = ((std::uint64_t{1} << (layout_.exponent_bits - 3)) - 1) << (f + 3);
    for (int k = 0; k < count; ++k) {
      std::uint64_t a = engine();
      std::uint64_t b = engine();
      if (k % 2 == 1) b = (b & ~upper_exponent) | (a & upper_exponent);
      if (f > 10 && k % 3 == 0) {
        a &= ~std::uint64_t{0} << engine() % (f + 1);
        b &= ~std::uint64_t{0} << engine() % (f + 1);
      }
      pair(a, b);
      if (with_roots) root(a);
    }
  }

 private:
  [[nodiscard]] double flushed(double v) const { return std::abs(v) < smallest_ ? std::copysign(0.0, v) : v; }

  Emulated load(std::uint64_t bits, double& value, Real& exact) {
    value = flushed(layout_.decode(bits));
    mpfr_set_d(exact.get(), value, MPFR_RNDN);
    return Emulated(value);
  }

  void compare(const char* operation, Emulated result, int ternary) {
    mpfr_subnormalize(z_.get(), ternary, mode_);
    double expected = flushed(mpfr_get_d(z_.get(), MPFR_RNDN));
    if (layout_.ocp && std::abs(expected) > 448)
      expected = mode_ == MPFR_RNDZ && std::isfinite(expected) ? std::copysign(448.0, expected) : NAN;
    const double got = result.value();
    if (std::isnan(expected) ? std::isnan(got) : got == expected && std::signbit(got) == std::signbit(expected))
      return;
    if (wrong_++ == 0) first_ = fmt::format("{:a} {} {:a} = {:a}, not {:a}", a_, operation, b_, got, expected);
  }

  Layout layout_;
  mpfr_rnd_t mode_;
  double smallest_;
  std::string name_;
  Scoped<Emulation> format_;
  Scoped<long> bits_;
  mpfr_exp_t emin_ = mpfr_get_emin();
  mpfr_exp_t emax_ = mpfr_get_emax();
  Real x_, y_, z_;
  double a_ = 0;
  double b_ = 0;
  long wrong_ = 0;
  std::string first_;
};

constexpr std::array directed_modes{MPFR_RNDN, MPFR_RNDZ};

TEST(Emulated, AgreesWithMpfrOnEveryEightBitPair) {
  for (const Layout& layout : {e4m3_layout, e5m2_layout}) {
    for (const mpfr_rnd_t mode : directed_modes) {
      for (const bool flush : {false, true}) {
        Referee referee(layout, mode, flush);
        referee.every_root();
        for (std::uint64_t bits = 0; bits < 65536; ++bits) referee.pair(bits / 256, bits % 256);
      }
    }
  }
}

void check_sixteen_bits(const Layout& layout) {
  for (const mpfr_rnd_t mode : directed_modes) {
    Referee referee(layout, mode);
    referee.every_root();
    referee.random_pairs(10'000'000, false);
  }
}

TEST(Emulated, AgreesWithMpfrOnTenMillionHalfPairs) { check_sixteen_bits(half_layout); }
TEST(Emulated, AgreesWithMpfrOnTenMillionBfloat16Pairs) { check_sixteen_bits(bfloat16_layout); }

// Products stop fitting a double at 27 bits, and at 53 no bit is left to drop.
TEST(Emulated, AgreesWithMpfrInWideFormatsAndWithFlush) {
  for (const Layout& layout : {half_layout, bfloat16_layout, Layout{"tf32", 8, 10}, Layout{"p26", 8, 25},
                               Layout{"p27", 8, 26}, Layout{"p30", 8, 29}, Layout{"p51", 8, 50},
                               Layout{"p52", 8, 51}, Layout{"p53", 8, 52}, Layout{"e10m52", 10, 52}}) {
    for (const mpfr_rnd_t mode : directed_modes) {
      for (const bool flush : {false, true}) {
        Referee referee(layout, mode, flush);
        referee.edge_pairs();
        referee.random_pairs(30'000, true);
      }
    }
  }
}

constexpr int rounding_trials = 200'000;

// How far the share of roundings away from zero is from `part`. A result that is no neighbour gives NaN.
template <class Round>
double rounding_bias(double below, double quantum, double part, Round round) {
  double away = 0;
  for (int k = 0; k < rounding_trials; ++k) {
    const double result = round(DoubleDouble::sum(below, part * quantum));
    away += result == below + quantum ? 1 : result == below ? 0 : NAN;
  }
  return std::abs(away / rounding_trials - part);
}

double bias_of_format(const std::string& name, double below, double quantum, double part) {
  const auto scope = with_emulation(parse_precision(name), 1);
  std::uint64_t t = 0;
  return rounding_bias(below, quantum, part, [&t](const DoubleDouble& exact) {
    emulation.store.begin_step(++t);
    return Emulated(exact).value();
  });
}

// 36 frequencies: a false alarm has probability under 4·10⁻⁸.
TEST(Emulated, StochasticRoundingIsUnbiased) {
  struct Gap {
    std::string format;
    double below, quantum;
  };
  for (const auto& [format, below, quantum] :
       {Gap{"bfloat16", 1.5, 0x1p-7}, Gap{"bfloat16", -3, -0x1p-6}, Gap{"half", 2 - 0x1p-10, 0x1p-10},
        Gap{"half", 5 * 0x1p-24, 0x1p-24}, Gap{"half", 0, 0x1p-24}, Gap{"e4m3", 416, 32}, Gap{"p30", 1, 0x1p-29},
        Gap{"p51", 1, 0x1p-50}, Gap{"p53", -1 + 0x1p-53, -0x1p-53}}) {
    for (const double part : {0.03, 0.3, 0.5, 0.9}) {
      EXPECT_LE(bias_of_format(format + ":stochastic", below, quantum, part), frequency_limit(rounding_trials))
          << format << " at " << below << " + " << part;
    }
    EXPECT_EQ(bias_of_format(format + ":stochastic", below, quantum, 0), 0) << format;
  }
}

TEST(Emulated, TheTestOfBiasRejectsBiasedRoundings) {
  const double limit = frequency_limit(rounding_trials);
  EXPECT_GT(bias_of_format("bfloat16", 1.5, 0x1p-7, 0.3), limit);
  EXPECT_GT(bias_of_format("bfloat16:toward-zero", 1.5, 0x1p-7, 0.3), limit);
  Dice dice(1);
  const auto with_four_random_bits = [&](const DoubleDouble& exact) {
    return std::floor(exact.high + dice.between(0, 15) / 16.0);
  };
  EXPECT_GT(rounding_bias(192, 1, 0.3, with_four_random_bits), limit);
}

TEST(Emulated, SumsAreKeptInTheAccumulatorsFormat) {
  // Each of the 16 lanes adds 512 ones, and in bfloat16 256 + 1 rounds back to 256.
  for (const auto& [name, expected] : {std::pair{"bfloat16+float", 8192.0}, std::pair{"bfloat16", 4096.0}}) {
    const auto scope = with_emulation(parse_precision(name), 0);
    const std::vector ones(8192, Emulated(1.0));
    EXPECT_EQ(dot(ones.size(), ones.data(), ones.data()).value(), expected) << name;
  }
}

}  // namespace
}  // namespace sgdref::test
