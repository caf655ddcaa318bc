// One scalar for every narrow format. Each operation is done exactly, as a pair of doubles, and rounded once.
#pragma once

#include <bit>
#include <cstdint>

#include "sgdref/base/scoped.hpp"
#include "sgdref/scalar/double_double.hpp"
#include "sgdref/scalar/format.hpp"

namespace sgdref {

// Rounds to one format.
class Rounder {
 public:
  Rounder() = default;
  Rounder(const Format& format, std::uint64_t seed)
      : format_(format),
        largest_(format.largest()),
        smallest_(std::ldexp(1.0, format.min_exponent())),
        state_(seed) {}

  [[nodiscard]] const Format& format() const { return format_; }

  double operator()(const DoubleDouble& exact) {
    const double size = std::abs(exact.high);
    if (format_.digits > 51 || !(size >= smallest_ && size < largest_)) return at_the_edges(exact);
    // In the normal range, rounding is a carry into the kept bits of the double. The low part only says on which
    // side of the high part the value lies, so it acts as one more, sticky, bit.
    const int dropped = 54 - format_.digits;
    const std::uint64_t mask = (std::uint64_t{1} << dropped) - 1;
    const double outward = std::signbit(exact.high) ? -exact.low : exact.low;
    std::uint64_t bits = 2 * std::bit_cast<std::uint64_t>(size) + (outward > 0 ? 1 : 0) - (outward < 0 ? 1 : 0);
    if (format_.rounding == Rounding::nearest) bits += mask / 2 + (bits >> dropped & 1);
    if (format_.rounding == Rounding::stochastic) {
      if (dropped < 24) return at_the_edges(exact);  // too few bits to weigh the low part fairly
      bits += random_bits() & mask;
    }
    const auto result = std::bit_cast<double>((bits & ~mask) / 2);
    return std::copysign(result < smallest_ ? at_the_edges(exact) : result, exact.high);
  }

 private:
  // The general rule, for subnormals, overflow and the widest formats.
  double at_the_edges(const DoubleDouble& exact);

  // SplitMix64. Stochastic rounding draws in the order of the operations, which the text fixes.
  std::uint64_t random_bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }

  Format format_;
  double largest_ = 0;
  double smallest_ = 0;
  std::uint64_t state_ = 0;
};

struct Emulation {
  Rounder store;
  Rounder accumulate;
};

inline thread_local constinit Emulation emulation;

[[nodiscard]] inline Scoped<Emulation> with_emulation(const Precision& precision, std::uint64_t seed) {
  return {emulation, {Rounder(precision.storage, seed), Rounder(precision.accumulator, ~seed)}};
}

class Emulated {
 public:
  Emulated() = default;
  explicit Emulated(double value) : Emulated(DoubleDouble(value)) {}
  explicit Emulated(const DoubleDouble& exact) : value_(emulation.store(exact)) {}

  [[nodiscard]] double value() const { return value_; }

  friend Emulated operator+(Emulated a, Emulated b) { return Emulated(DoubleDouble::sum(a.value_, b.value_)); }
  friend Emulated operator-(Emulated a, Emulated b) { return a + -b; }
  friend Emulated operator*(Emulated a, Emulated b) { return Emulated(exact_product(a, b)); }
  friend Emulated operator/(Emulated a, Emulated b) {
    const double q = a.value_ / b.value_;
    return Emulated(DoubleDouble(q, std::fma(-q, b.value_, a.value_) / b.value_));
  }
  friend Emulated operator-(Emulated a) {
    a.value_ = -a.value_;
    return a;
  }
  friend bool operator<(Emulated a, Emulated b) { return a.value_ < b.value_; }
  friend bool operator>(Emulated a, Emulated b) { return b < a; }

  static DoubleDouble exact_product(Emulated a, Emulated b) {
    return emulation.store.format().digits <= 26 ? DoubleDouble(a.value_ * b.value_)
                                                 : DoubleDouble::product(a.value_, b.value_);
  }

 private:
  double value_ = 0;
};

template <>
struct Adapter<Emulated> {
  static double approx(Emulated s) { return s.value(); }
  static long digits() { return emulation.store.format().digits; }
  static Emulated apply(Function f, Emulated s) {
    if (f != Function::sqrt) return Emulated(Adapter<DoubleDouble>::apply(f, DoubleDouble(s.value())));
    const double root = std::sqrt(s.value());
    return Emulated(DoubleDouble(root, root > 0 ? std::fma(-root, root, s.value()) / (2 * root) : 0));
  }
};

}  // namespace sgdref
