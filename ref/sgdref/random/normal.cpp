// Wichura's algorithm AS241 (Applied Statistics 37, 1988) in double, and MPFR where that lands too near a midpoint
// of binary32. So the last bits of the approximation decide nothing, and it may use fused operations.
// tests/long/normal_scan.cpp shows for each of the 2³² words that the result is the defined one.
#include "sgdref/random/normal.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

#include "sgdref/base/simd.hpp"
#include "sgdref/scalar/real.hpp"

namespace sgdref {
namespace {

using Coefficients = std::array<double, 8>;

// Numerators and denominators, lowest power first.
constexpr Coefficients centre_p{3.3871328727963666080e0, 1.3314166789178437745e2, 1.9715909503065514427e3,
                                1.3731693765509461125e4, 4.5921953931549871457e4, 6.7265770927008700853e4,
                                3.3430575583588128105e4, 2.5090809287301226727e3};
constexpr Coefficients centre_q{1.0,
                                4.2313330701600911252e1,
                                6.8718700749205790830e2,
                                5.3941960214247511077e3,
                                2.1213794301586595867e4,
                                3.9307895800092710610e4,
                                2.8729085735721942674e4,
                                5.2264952788528545610e3};
constexpr Coefficients tail_p{1.42343711074968357734e0,  4.63033784615654529590e0, 5.76949722146069140550e0,
                              3.64784832476320460504e0,  1.27045825245236838258e0, 2.41780725177450611770e-1,
                              2.27238449892691845833e-2, 7.74545014278341407640e-4};
constexpr Coefficients tail_q{1.0,
                              2.05319162663775882187e0,
                              1.67638483018380384940e0,
                              6.89767334985100004550e-1,
                              1.48103976427480074590e-1,
                              1.51986665636164571966e-2,
                              5.47593808499534494600e-4,
                              1.05075007164441684324e-9};

template <bool Fused>
inline double estrin(const Coefficients& c, double t) {
  const auto axpy = [](double a, double x, double y) { return Fused ? std::fma(a, x, y) : a * x + y; };
  const double t2 = t * t;
  return axpy(axpy(axpy(c[7], t, c[6]), t2, axpy(c[5], t, c[4])), t2 * t2,
              axpy(axpy(c[3], t, c[2]), t2, axpy(c[1], t, c[0])));
}

// (w + ½)/2³² − ½, exactly.
inline double from_median(std::uint32_t w) { return (static_cast<std::int32_t>(w ^ 0x80000000U) + 0.5) * 0x1p-32; }

// −log p for p = 2ᵉf with f in [√½, √2), from log f = 2 atanh t, t = (f − 1)/(f + 1).
template <bool Fused>
inline double minus_log(double p) {
  const auto bits = std::bit_cast<std::uint64_t>(p);
  const std::uint64_t biased =
      (bits + (std::bit_cast<std::uint64_t>(1.0) - std::bit_cast<std::uint64_t>(std::numbers::sqrt2 / 2))) >> 52;
  const auto f = std::bit_cast<double>(bits - ((biased - 1023) << 52));
  const double e = std::bit_cast<double>(biased | std::bit_cast<std::uint64_t>(0x1p52)) - (0x1p52 + 1023);
  const double t = (f - 1) / (f + 1);
  const double t2 = t * t;
  constexpr Coefficients series{2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19};
  return -e * std::numbers::ln2 - (2 * t + t * t2 * (2.0 / 3 + t2 * estrin<Fused>(series, t2)));
}

// Whether z is within 128 of its own last places of a midpoint of binary32. The approximation errs by under 10.
inline bool near_midpoint(double z) {
  return ((std::bit_cast<std::uint64_t>(z) + 128 - (1U << 28)) & 0x1fffff00) == 0;
}

double settle(std::uint32_t w, double z) {
  const auto below = static_cast<float>(z - 0x1p-40 * std::abs(z));
  const auto above = static_cast<float>(z + 0x1p-40 * std::abs(z));
  const auto scope = with_bits(128);
  const Real twice_cdf = Real::of(mpfr_erfc, Real(-(double{below} + above) / 2) / math::sqrt(Real(2.0)));
  return twice_cdf > Real(2 * from_median(w) + 1) ? below : above;
}

constexpr std::size_t block = 1024;
constexpr std::uint32_t tail_words = 322122547;  // 0.075 · 2³², on each side

// For each byte, the positions of its set bits, as eight 16-bit numbers.
constexpr auto set_bits = [] {
  std::array<std::array<std::uint64_t, 2>, 256> table{};
  for (std::size_t byte = 0; byte < 256; ++byte) {
    for (std::uint64_t bit = 0, k = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) == 0) continue;
      table[byte][k / 4] |= bit << k % 4 * 16;
      ++k;
    }
  }
  return table;
}();

// Leaves the approximations in z and their roundings in `out`, and says whether any is in doubt.
template <bool Fused>
bool normal_block(const std::uint32_t* words, std::size_t n, double* z, double* out) {
  SGDREF_INDEPENDENT
  for (std::size_t i = 0; i < n; ++i) {
    const double q = from_median(words[i]);
    const double t = 0.180625 - q * q;
    z[i] = q * estrin<Fused>(centre_p, t) / estrin<Fused>(centre_q, t);
  }

  // 15% of the words lie in a tail. Gathering them lets that formula fill whole vectors too.
  std::array<std::uint8_t, block + 64> in_tail;
  for (std::size_t i = 0; i < n; ++i) in_tail[i] = words[i] + tail_words < 2 * tail_words ? 1 : 0;
  std::fill_n(&in_tail[n], 8, 0);
  std::array<std::uint16_t, block + 8> place;
  std::size_t count = 0;
  for (std::size_t i = 0; i < n; i += 8) {
    std::uint64_t flags = 0;
    std::memcpy(&flags, &in_tail[i], 8);
    const auto& offsets =
        set_bits[flags * 0x0102040810204080 >> 56];  // the product packs the eight flags into one byte
    const auto spread = static_cast<std::uint64_t>(i) * 0x0001000100010001;
    const std::array<std::uint64_t, 2> places{offsets[0] + spread, offsets[1] + spread};
    std::memcpy(&place[count], places.data(), 16);
    count += flags * 0x0101010101010101 >> 56;
  }
  std::array<std::uint32_t, block> tail;
  std::array<double, block> t;
  for (std::size_t k = 0; k < count; ++k) tail[k] = words[place[k]];
  for (std::size_t k = 0; k < count; ++k) t[k] = minus_log<Fused>(0.5 - std::abs(from_median(tail[k])));
  for (std::size_t k = 0; k < count; ++k) t[k] = std::sqrt(t[k]) - 1.6;
  for (std::size_t k = 0; k < count; ++k)
    t[k] = std::copysign(estrin<Fused>(tail_p, t[k]) / estrin<Fused>(tail_q, t[k]), from_median(tail[k]));
  for (std::size_t k = 0; k < count; ++k) z[place[k]] = t[k];

  // Away from a midpoint, rounding to binary32 is a carry into the kept bits.
  std::int64_t doubtful = 0;
  SGDREF_INDEPENDENT
  for (std::size_t i = 0; i < n; ++i) {
    out[i] = std::bit_cast<double>((std::bit_cast<std::uint64_t>(z[i]) + (1U << 28)) & ~std::uint64_t{0x1fffffff});
    doubtful |= near_midpoint(z[i]) ? -1 : 0;
  }
  return doubtful != 0;
}

}  // namespace

void normal_variates(std::span<const std::uint32_t> words, double* out) {
  std::array<double, block> z;
  for (std::size_t first = 0; first < words.size(); first += block) {
    const std::size_t n = std::min(block, words.size() - first);
    const bool doubtful =
        simd::width() == simd::Width::baseline
            ? normal_block<false>(&words[first], n, z.data(), out + first)
            : simd::vectorised([&] { return normal_block<true>(&words[first], n, z.data(), out + first); });
    for (std::size_t i = 0; doubtful && i < n; ++i) {
      if (near_midpoint(z[i])) out[first + i] = settle(words[first + i], z[i]);
    }
  }
}

}  // namespace sgdref
