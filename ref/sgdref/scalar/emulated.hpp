// One scalar for every narrow format. Each operation is done exactly, as a pair of doubles, and rounded once.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "sgdref/base/scoped.hpp"
#include "sgdref/scalar/double_double.hpp"
#include "sgdref/scalar/format.hpp"

namespace sgdref {

// Rounds to one format.
class Rounder {
 public:
  // The common roundings also have forms without a branch, which vectorise. All but `rough` give the general rule's
  // bits. `narrow` is to nearest in at most 24 digits, and `single` is that in float itself.
  enum class Way { general, nearest, narrow, single, stochastic, rough };

  Rounder() = default;
  Rounder(const Format& format, std::uint64_t seed);

  [[nodiscard]] const Format& format() const { return format_; }
  [[nodiscard]] Way way() const { return way_; }

  // A stochastic draw is a function of the seed, the step, the value and, inside a sum, the term's number. A
  // sequence of draws would not do: C++ leaves the order of a formula's operations to the compiler.
  // "Step 0" is the rounding of the start.
  void begin_step(std::uint64_t t) { key_ = t == 0 ? seed_ : mix(seed_ + t); }

  double operator()(const DoubleDouble& exact, std::uint64_t term = 0) const {
    if (way_ == Way::rough) return roughly(exact.high);
    if (way_ == Way::stochastic) return stochastically(exact, term);
    return way_ == Way::general ? by_general_rule(exact, term) : to_nearest(exact);
  }

  // The same for a sum of two floats, or of narrower numbers. Since 53 ≥ 2·24 + 2, rounding it to double first does
  // not change the nearest float (Figueroa).
  [[nodiscard]] double of_sum(const DoubleDouble& exact, std::uint64_t term = 0) const {
    return way_ == Way::single ? static_cast<float>(exact.high) : (*this)(exact, term);
  }

  // And for their product, which double holds, or their quotient, which is on a midpoint of 25 bits or a relative
  // 2⁻⁴⁹ from it.
  [[nodiscard]] double of_product(const DoubleDouble& exact, std::uint64_t term = 0) const {
    return way_ == Way::narrow ? to_nearest(exact.high) : of_sum(exact, term);
  }

  // Pure, so that a loop which might call it still knows its way.
  [[nodiscard, gnu::pure]] double by_general_rule(DoubleDouble exact, std::uint64_t term = 0) const;

 private:
  // |exact| as a double, and the rest. Sizes far beyond the format's range are all alike.
  [[nodiscard]] DoubleDouble size_of(const DoubleDouble& exact) const {
    const double size = std::abs(exact.high);
    const std::uint64_t sign = bits_of(exact.high) & bits_of(-0.0);
    return DoubleDouble(size > far_ ? far_ : size, std::bit_cast<double>(bits_of(exact.low) ^ sign));
  }

  // Rounding to odd first, with two bits to spare, makes the second rounding that of the exact value. Adding a
  // large power of two then rounds to nearest on the format's grid, subnormal numbers included.
  [[nodiscard]] double to_nearest(const DoubleDouble& exact) const {
    const DoubleDouble size = size_of(exact);
    const std::uint64_t odd = truncated(size) | (std::abs(size.low) > 0 ? std::uint64_t{1} : 0);
    return on_the_grid(std::bit_cast<double>(odd), exact.high);
  }
  [[nodiscard]] double to_nearest(double exact) const {
    return on_the_grid(size_of(DoubleDouble(exact)).high, exact);
  }
  [[nodiscard]] double on_the_grid(double size, double sign) const {
    const double large = binade_at(bits_of(size)) * (spacing_ * 0x1p52);
    return within_range((size + large) - large, sign);
  }

  // Both cases of the general rule are computed, and one is chosen.
  [[nodiscard]] double stochastically(const DoubleDouble& exact, std::uint64_t term) const {
    const DoubleDouble size = size_of(exact);
    const double share = random_share(exact, term);
    const double quantum = quantum_at(truncated(size));
    const DoubleDouble moved = DoubleDouble::ordered_sum(size.high, size.low + share * quantum);
    const auto normal = std::bit_cast<double>(truncated(moved) & ~(mask_ >> 1));

    const auto per_quantum = std::bit_cast<double>(2 * bits_of(1.0) - bits_of(quantum));
    const double whole = std::floor(std::bit_cast<double>(truncated(size)) * per_quantum);
    const double part = size.high * per_quantum - whole + size.low * per_quantum;
    const double at_the_edge = (share < part ? whole + 1 : whole) * quantum;
    const double above_smallest = size.high > smallest_ ? normal : at_the_edge;
    return within_range(size.high < largest_ ? above_smallest : at_the_edge, exact.high);
  }

  // A carry into the kept bits. To nearest even, it is just under half of the last one, plus that bit. At random,
  // it is the value's own last kept bits, flipped by the step's key, so that it is uniform whatever the value.
  // Subnormal numbers are flushed, and nothing overflows.
  [[nodiscard]] double roughly(double value) const {
    const std::uint64_t bits = bits_of(value);
    const std::uint64_t carry = (((bits << carry_.up) ^ (key_ & carry_.of_key)) >> carry_.down) + carry_.fixed;
    return std::abs(value) < smallest_ ? 0 : std::bit_cast<double>((bits + carry) & ~(mask_ >> 1));
  }

  static std::uint64_t bits_of(double value) { return std::bit_cast<std::uint64_t>(value); }

  // The bits of the largest double that is not above a size.
  static std::uint64_t truncated(const DoubleDouble& size) {
    return bits_of(size.high) - (size.low < 0 ? std::uint64_t{1} : 0);
  }

  // The spacing of the format's grid at the size with these bits.
  [[nodiscard]] double quantum_at(std::uint64_t bits) const { return binade_at(bits) * spacing_; }
  [[nodiscard]] double binade_at(std::uint64_t bits) const {
    const auto binade = std::bit_cast<double>(bits & bits_of(INFINITY));
    return binade > smallest_ ? binade : smallest_;
  }

  [[nodiscard]] double within_range(double size, double sign) const {
    const double kept = size < flushed_below_ ? 0 : size;
    const double beyond = beyond_;  // read on both paths, which keeps the choice free of a branch
    return std::copysign(size > largest_ ? beyond : kept, sign);
  }

  // The general rule for subnormals and overflow.
  [[nodiscard]] double at_the_edges(const DoubleDouble& exact, std::uint64_t term) const;

  // Uniform on [0, 1), from 53 bits. Not every CPU has vectors that convert integers, so 52 become a fraction.
  [[nodiscard]] double random_share(const DoubleDouble& exact, std::uint64_t term) const {
    const std::uint64_t bits = mix(mix(key_ ^ bits_of(exact.high)) + term);
    const auto last_bit = std::bit_cast<double>(-(bits >> 11 & 1) & bits_of(0x1p-53));
    return std::bit_cast<double>(bits_of(1.0) | bits >> 12) - 1 + last_bit;
  }

  // SplitMix64's output function.
  static std::uint64_t mix(std::uint64_t z) {
    z *= 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }

  Format format_;
  Way way_ = Way::general;
  double largest_ = 0;
  double far_ = 0;
  double beyond_ = 0;    // what overflow gives
  double smallest_ = 0;  // normal number
  double flushed_below_ = 0;
  double spacing_ = 0;      // of the grid between 1 and 2
  std::uint64_t mask_ = 0;  // the dropped bits, and one more for the low part
  struct Carry {
    std::uint64_t up = 0, down = 0, of_key = 0, fixed = 0;
  } carry_;
  std::uint64_t seed_ = 0;
  std::uint64_t key_ = 0;
};

struct Emulation {
  Rounder store;
  Rounder accumulate;
  std::optional<Rounder> cut;        // the factors of a sum
  std::optional<Rounder> constants;  // where the storage has fewer digits or less range than float
  bool fast_math = false;

  Emulation() = default;
  Emulation(const Precision& precision, std::uint64_t seed);

  [[nodiscard]] Emulation at_step(std::uint64_t t) const {
    Emulation next = *this;
    next.store.begin_step(t);
    next.accumulate.begin_step(t);
    return next;
  }
};

inline thread_local constinit Emulation emulation;

[[nodiscard]] inline Scoped<Emulation> with_emulation(const Precision& precision, std::uint64_t seed) {
  return {emulation, Emulation(precision, seed)};
}

// f(s), with an error like that of CUDA's intrinsic for it.
DoubleDouble like_intrinsic(Function f, double s);

class Emulated {
 public:
  Emulated() = default;
  explicit Emulated(double value) : value_(emulation.store.of_product(DoubleDouble(value))) {}
  explicit Emulated(const DoubleDouble& exact) : value_(emulation.store(exact)) {}

  [[nodiscard]] double value() const { return value_; }

  friend Emulated operator+(Emulated a, Emulated b) {
    return held(emulation.store.of_sum(DoubleDouble::sum(a.value_, b.value_)));
  }
  friend Emulated operator-(Emulated a, Emulated b) { return a + -b; }
  friend Emulated operator*(Emulated a, Emulated b) {
    return held(emulation.store.of_product(exact_product(a, b)));
  }
  friend Emulated operator/(Emulated a, Emulated b) {
    if (emulation.fast_math) return Emulated(a.value_ * static_cast<float>(1 / b.value_));
    const double q = a.value_ / b.value_;
    return held(emulation.store.of_product(DoubleDouble(q, std::fma(-q, b.value_, a.value_) / b.value_)));
  }
  friend Emulated operator-(Emulated a) { return held(-a.value_); }
  friend bool operator<(Emulated a, Emulated b) { return a.value_ < b.value_; }
  friend bool operator>(Emulated a, Emulated b) { return b < a; }

  static DoubleDouble exact_product(Emulated a, Emulated b) { return DoubleDouble::product(a.value_, b.value_); }

 private:
  static Emulated held(double rounded) {
    Emulated s;
    s.value_ = rounded;
    return s;
  }

  double value_ = 0;
};

template <>
struct Adapter<Emulated> {
  static double approx(Emulated s) { return s.value(); }
  static long digits() { return emulation.store.format().digits; }
  static Emulated apply(Function f, Emulated s) {
    if (emulation.fast_math) return Emulated(like_intrinsic(f, s.value()));
    if (f != Function::sqrt) return Emulated(Adapter<DoubleDouble>::apply(f, DoubleDouble(s.value())));
    const double root = std::sqrt(s.value());
    return Emulated(DoubleDouble(root, root > 0 ? std::fma(-root, root, s.value()) / (2 * root) : 0));
  }
};

}  // namespace sgdref
