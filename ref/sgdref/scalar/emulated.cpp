#include "sgdref/scalar/emulated.hpp"

#include <algorithm>
#include <numbers>

namespace sgdref {

namespace {

// The bits of |exact|. The low part only says on which side of the high part the value lies, so it acts as one
// more, sticky, bit.
std::uint64_t sticky_bits(const DoubleDouble& exact) {
  const auto high = std::bit_cast<std::uint64_t>(exact.high);
  const std::uint64_t side = 1 - 2 * ((high ^ std::bit_cast<std::uint64_t>(exact.low)) >> 63);
  return (high << 1) + (exact.low != 0 ? side : 0);
}

Rounder::Way way_for(const Format& format) {
  if (format.digits > 51 || format.rounding == Rounding::toward_zero) return Rounder::Way::general;
  if (format.rough) return Rounder::Way::rough;
  if (format.rounding == Rounding::stochastic) return Rounder::Way::stochastic;
  if (format == binary32) return Rounder::Way::single;
  return format.digits <= binary32.digits ? Rounder::Way::narrow : Rounder::Way::nearest;
}

}  // namespace

Rounder::Rounder(const Format& format, std::uint64_t seed)
    : format_(format),
      way_(way_for(format)),
      largest_(format.largest()),
      far_(4 * largest_),
      beyond_(format.saturates ? largest_
              : format.finite  ? NAN
                               : INFINITY),
      smallest_(std::ldexp(1.0, format.min_exponent())),
      flushed_below_(format.flush ? smallest_ : 0),
      spacing_(std::ldexp(1.0, 1 - format.digits)),
      mask_((std::uint64_t{1} << std::max(54 - format.digits, 0)) - 1),
      seed_(mix(seed + 1)),
      key_(seed_) {
  if (way_ != Way::rough) return;
  const auto dropped = static_cast<std::uint64_t>(53 - format.digits);
  carry_ = format.rounding == Rounding::stochastic ? Carry{59 - dropped, 64 - dropped, ~std::uint64_t{0}, 0}
                                                   : Carry{63 - dropped, 63, 0, mask_ >> 2};
}

double Rounder::by_general_rule(DoubleDouble exact, std::uint64_t term) const {
  const double size = std::abs(exact.high);
  if (!(size > smallest_ && size < largest_)) return at_the_edges(exact, term);
  // In the normal range, rounding is a carry into the kept bits of the double.
  std::uint64_t bits = sticky_bits(exact);
  if (format_.rounding == Rounding::nearest) {
    if (format_.digits == 53) return exact.high;
    bits += mask_ / 2 + std::uint64_t{(bits & (mask_ + 1)) != 0};
  } else if (format_.rounding == Rounding::stochastic) {
    // Move outward by a random share of the grid's spacing, and then cut.
    const double quantum = std::copysign(std::bit_cast<double>(bits >> 53 << 52), exact.high) * spacing_;
    bits = sticky_bits(DoubleDouble::ordered_sum(exact.high, exact.low + random_share(exact, term) * quantum));
  }
  return std::copysign(std::bit_cast<double>((bits & ~mask_) >> 1), exact.high);
}

double Rounder::at_the_edges(const DoubleDouble& exact, std::uint64_t term) const {
  if (exact.high == 0 || std::isnan(exact.high)) return exact.high;
  // A finite quotient too large for a double leaves an infinite remainder; a true infinity leaves 0 or NaN.
  const bool saturates = std::isinf(exact.low) && format_.rounding == Rounding::toward_zero;
  if (std::isinf(exact.high)) return std::copysign(saturates ? largest_ : beyond_, exact.high);

  const double size = std::abs(exact.high);
  const double outward = std::signbit(exact.high) ? -exact.low : exact.low;
  // Just below a power of two the value belongs to the finer grid.
  const int binade = std::ilogb(outward < 0 ? std::nextafter(size, 0.0) : size);
  const int quantum = std::max(binade, format_.min_exponent()) - format_.digits + 1;

  // The value is (whole + part + rest) quanta, with part + rest in [0, 1).
  double whole = std::floor(std::ldexp(size, -quantum));
  double part = std::ldexp(size, -quantum) - whole;
  // A high part on the grid is the nearest already. The low part of a root can round to a tie that is not one.
  const double rest = part == 0 && format_.rounding == Rounding::nearest ? 0 : std::ldexp(outward, -quantum);
  if (part == 0 && rest < 0) {
    whole -= 1;
    part = 1;
  }
  if (format_.rounding == Rounding::nearest) {
    const double past_half = (part - 0.5) + rest;
    if (past_half > 0 || (past_half == 0 && std::fmod(whole, 2) == 1)) whole += 1;
  } else if (format_.rounding == Rounding::stochastic) {
    if (random_share(exact, term) < part + rest) whole += 1;
  }

  double result = std::ldexp(whole, quantum);
  if (result > largest_) result = format_.rounding == Rounding::toward_zero ? largest_ : beyond_;
  if (format_.flush && result < smallest_) result = 0;
  return std::copysign(result, exact.high);
}

Emulation::Emulation(const Precision& precision, std::uint64_t seed) : fast_math(precision.fast_math) {
  const auto flushed = [this](Format format) {
    format.flush = format.flush || (fast_math && format.plain() == binary32);
    return format;
  };
  store = Rounder(flushed(precision.storage), seed);
  accumulate = Rounder(flushed(precision.accumulator), ~seed);
  if (precision.operands) cut = Rounder(*precision.operands, seed);
  const Format& storage = precision.storage;
  const Format wide{std::max(storage.digits, binary32.digits),
                    std::max(storage.exponent_bits, binary32.exponent_bits)};
  if (wide != storage.plain()) constants = Rounder(wide, seed);
}

// The hardware's tables are not published. These have the documented size of its errors, and not its bits.
DoubleDouble like_intrinsic(Function f, double s) {
  const auto exact = [f](double at) { return Adapter<DoubleDouble>::apply(f, DoubleDouble(at)); };
  switch (f) {
    case Function::tanh:
      return DoubleDouble(Rounder(tf32, 0)(exact(s)));
    case Function::exp:
      // It is 2^t, with t = s·log₂e rounded to float.
      return exact(static_cast<float>(s * std::numbers::log2e) * std::numbers::ln2);
    case Function::log:
    case Function::sin:
    case Function::cos:
      return DoubleDouble(std::nearbyint(exact(s).high * 0x1p21) * 0x1p-21);
    case Function::sqrt:
    case Function::log1p:
    case Function::erf:
    case Function::atan:
      return exact(s);
  }
  unhandled_enumerator();
}

}  // namespace sgdref
