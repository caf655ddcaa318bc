// Floating-point formats, and the precision of a run: one format for storage and one for sums.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sgdref {

enum class Rounding { nearest, toward_zero, stochastic };

struct Format {
  int digits = 53;  // of the significand, the hidden bit included
  int exponent_bits = 11;
  Rounding rounding = Rounding::nearest;
  bool flush = false;      // subnormal results become zero
  bool finite = false;     // as in OCP's E4M3: the top exponent holds numbers, and overflow gives NaN
  bool saturates = false;  // as in OCP's 4- and 6-bit formats, which are finite and lack NaN too
  bool rough = false;      // results are rounded to double first, which is faster. Only the envelope's runs do so

  [[nodiscard]] int min_exponent() const { return 2 - (1 << (exponent_bits - 1)); }
  [[nodiscard]] double largest() const;
  // The largest relative error of one operation.
  [[nodiscard]] double roundoff() const { return std::ldexp(rounding == Rounding::nearest ? 1 : 2, -digits); }
  [[nodiscard]] std::string name() const;
  // The same numbers, rounded to nearest and with subnormals.
  [[nodiscard]] Format plain() const {
    return {digits, exponent_bits, Rounding::nearest, false, finite, saturates};
  }
  // The number with this sign, exponent and fraction, for a format of 16 bits or fewer.
  [[nodiscard]] double decode(std::uint16_t bits) const;
  bool operator==(const Format&) const = default;
};

inline constexpr Format binary16{11, 5};
inline constexpr Format bfloat16{8, 8};
inline constexpr Format tf32{11, 8};
inline constexpr Format e5m2{3, 5};
inline constexpr Format binary32{24, 8};
inline constexpr Format binary64{53, 11};
inline constexpr Format binary128{113, 15};

// What a run in float rounds more coarsely. program/narrowing.hpp records those roundings as operations.
struct Narrowing {
  enum class Part { none, scaled_factors, weights, activations, gradients, buffers, sums };
  static constexpr std::array<std::string_view, 7> names{"",          "",        "weights", "activations",
                                                         "gradients", "buffers", "sums"};

  Part part = Part::none;
  Format format;
  std::array<char, 32> buffer{};  // the name of one buffer, or empty for all
  bool any_recipe = false;        // for the judge: scaled factors may be rounded otherwise than sgdref defines
  std::uint64_t seed = 0;         // of stochastic rounding

  explicit operator bool() const { return part != Part::none; }
  [[nodiscard]] bool is_scaled() const { return part == Part::scaled_factors; }
  bool operator==(const Narrowing&) const = default;
};

struct Precision {
  Format storage;
  Format accumulator;              // of dot products and tensor contractions
  std::optional<Format> autocast;  // of the model and its gradient, where that is not the storage
  std::optional<Format> operands;  // to which the factors of those sums are cut first
  bool fast_math = false;          // functions and division are CUDA's intrinsics
  Narrowing narrowing;

  constexpr Precision(Format both = binary64)
      : storage(both), accumulator(both) {}  // NOLINT(google-explicit-constructor)
  Precision(Format stored, Format summed) : storage(stored), accumulator(summed) {}

  // The precision in which the model's own formulas run.
  [[nodiscard]] Precision of_model() const;
  [[nodiscard]] const Format& of_weights() const {
    return narrowing.part == Narrowing::Part::weights ? narrowing.format : storage;
  }
  [[nodiscard]] std::string name() const;
  bool operator==(const Precision&) const = default;
};

// "double", "e5m2", "p12:stochastic", "bfloat16+float", "weights=half", …; docs/precision.md has the grammar.
Precision parse_precision(std::string_view text);

}  // namespace sgdref
