// Floating-point formats, and the precision of a run: one format for storage and one for sums.
#pragma once

#include <cmath>
#include <string>
#include <string_view>

namespace sgdref {

enum class Rounding { nearest, toward_zero, stochastic };

struct Format {
  int digits = 53;  // of the significand, the hidden bit included
  int exponent_bits = 11;
  Rounding rounding = Rounding::nearest;
  bool flush = false;   // subnormal results become zero
  bool finite = false;  // as in OCP's E4M3: the top exponent holds numbers, and overflow gives NaN

  [[nodiscard]] int min_exponent() const { return 2 - (1 << (exponent_bits - 1)); }
  [[nodiscard]] double largest() const;
  // The largest relative error of one operation.
  [[nodiscard]] double roundoff() const { return std::ldexp(rounding == Rounding::nearest ? 1 : 2, -digits); }
  [[nodiscard]] std::string name() const;
  bool operator==(const Format&) const = default;
};

inline constexpr Format binary16{11, 5};
inline constexpr Format bfloat16{8, 8};
inline constexpr Format binary32{24, 8};
inline constexpr Format binary64{53, 11};
inline constexpr Format binary128{113, 15};

struct Precision {
  Format storage;
  Format accumulator;  // of dot products and tensor contractions

  Precision(Format both = binary64) : storage(both), accumulator(both) {}  // NOLINT(google-explicit-constructor)
  Precision(Format stored, Format summed) : storage(stored), accumulator(summed) {}

  [[nodiscard]] std::string name() const;
  bool operator==(const Precision&) const = default;
};

// "double", "e5m2", "p12:stochastic", "bfloat16+float", …; docs/precision.md has the grammar.
Precision parse_precision(std::string_view text);

}  // namespace sgdref
