// The variate is found by the first of three methods that leaves no doubt about its rounding: a table of cubics,
// which serves all but one word in a thousand; Wichura's AS241 (Applied Statistics 37, 1988); and MPFR. So the last
// bits of an approximation decide nothing. tests/long/normal_scan.cpp checks each of the 2³² words against the
// definition.
#include "sgdref/random/normal.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "sgdref/base/simd.hpp"
#include "sgdref/scalar/real.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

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

double horner(const Coefficients& c, double t) {
  double sum = 0;
  for (std::size_t k = c.size(); k-- > 0;) sum = sum * t + c[k];
  return sum;
}

// −Φ⁻¹(p) for 2⁻³³ ≤ p ≤ ½, to a few parts in 10¹⁶.
double wichura(double p) {
  const double q = 0.5 - p;
  if (q <= 0.425) return q * horner(centre_p, 0.180625 - q * q) / horner(centre_q, 0.180625 - q * q);
  const double t = std::sqrt(-std::log(p)) - 1.6;
  return horner(tail_p, t) / horner(tail_q, t);
}

// A word and its complement have opposite variates.
double folded(std::uint32_t w) { return std::min(w, ~w) + 0.5; }
double with_sign(std::uint32_t w, double size) { return w >> 31 != 0 ? size : -size; }

[[gnu::noinline]] double careful_variate(std::uint32_t w) {
  const double p = folded(w) * 0x1p-32;
  const double z = wichura(p);
  const auto below = static_cast<float>(z * (1 - 0x1p-44));
  const auto above = static_cast<float>(z * (1 + 0x1p-44));
  if (below == above) return with_sign(w, below);
  const auto scope = with_bits(128);
  const Real twice_tail = Real::of(mpfr_erfc, Real((double{below} + above) / 2) / math::sqrt(Real(2.0)));
  return with_sign(w, twice_tail > Real(2 * p) ? above : below);
}

// The folded word v lies in one of 32 binades, each cut into 128 pieces; its exponent and leading bits name the
// piece. On each, a cubic in v less the piece's start meets the quantile at four Chebyshev points.
constexpr int offset_bits = 52 - 7;
constexpr std::uint64_t first_piece = std::bit_cast<std::uint64_t>(0.5) >> offset_bits;
constexpr double cubic_error = 0x1p-37;  // the scan confirms that this bounds it

struct alignas(32) Cubic {
  std::array<double, 4> c;
};

const Cubic* cubics() {
  static const auto table = [] {
    constexpr std::array<double, 4> nodes{0.0380602337443566, 0.3086582838174551, 0.6913417161825449,
                                          0.9619397662556434};
    std::vector<Cubic> pieces;
    for (std::uint64_t piece = first_piece; piece < first_piece + 32 * 128; ++piece) {
      const auto start = std::bit_cast<double>(piece << offset_bits);
      const double width = std::bit_cast<double>((piece + 1) << offset_bits) - start;
      std::array<double, 4> c{};
      for (std::size_t i = 0; i < 4; ++i) c[i] = wichura((start + nodes[i] * width) * 0x1p-32);
      // Divided differences, and then Newton's form multiplied out.
      for (std::size_t k = 1; k < 4; ++k) {
        for (std::size_t i = 3; i >= k; --i) c[i] = (c[i] - c[i - 1]) / ((nodes[i] - nodes[i - k]) * width);
      }
      for (std::size_t k = 3; k-- > 0;) {
        for (std::size_t i = k; i < 3; ++i) c[i] -= nodes[k] * width * c[i + 1];
      }
      pieces.push_back({c});
    }
    return pieces;
  }();
  return table.data();
}

double tabled_variate(const Cubic* table, std::uint32_t w) {
  const std::uint64_t piece = std::bit_cast<std::uint64_t>(folded(w)) >> offset_bits;
  const double t = folded(w) - std::bit_cast<double>(piece << offset_bits);
  const auto& c = table[piece - first_piece].c;
  const double z = c[0] + t * (c[1] + t * (c[2] + t * c[3]));
  const auto below = static_cast<float>(z - cubic_error);
  return below == static_cast<float>(z + cubic_error) ? with_sign(w, below) : careful_variate(w);
}

#ifdef __x86_64__
constexpr std::size_t block = 256;

// The address that piece 0 would have.
std::int64_t origin(const Cubic* table) {
  return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(table) - first_piece * sizeof(Cubic));
}

// The same, four words at a time. Returns the number done.
[[gnu::target("avx2,fma")]] std::size_t tabled_in_fours(const Cubic* table, std::span<const std::uint32_t> words,
                                                        double* out) {
  const std::size_t count = std::min(block, words.size() / 4 * 4);
  std::array<std::uint8_t, block / 4> settled;  // four flags in each
  settled.fill(0x0f);
  alignas(32) std::array<double, block> offsets;
  alignas(32) std::array<const double*, block> pieces;
  for (std::size_t i = 0; i < count; i += 4) {
    const __m128i w = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&words[i]));
    const __m256d v = _mm256_cvtepi32_pd(w ^ _mm_srai_epi32(w, 31)) + 0.5;
    const __m256i piece = _mm256_srli_epi64(_mm256_castpd_si256(v), offset_bits);
    _mm256_store_pd(&offsets[i], v - _mm256_castsi256_pd(_mm256_slli_epi64(piece, offset_bits)));
    _mm256_store_si256(reinterpret_cast<__m256i*>(&pieces[i]), origin(table) + _mm256_slli_epi64(piece, 5));
  }
  for (std::size_t i = 0; i < count; i += 4) {
    // Loading halves and unpacking them transposes the four cubics; a gather is slower.
    const double* const* c = &pieces[i];
    const __m256d even_low = _mm256_loadu2_m128d(c[2], c[0]);
    const __m256d odd_low = _mm256_loadu2_m128d(c[3], c[1]);
    const __m256d even_high = _mm256_loadu2_m128d(c[2] + 2, c[0] + 2);
    const __m256d odd_high = _mm256_loadu2_m128d(c[3] + 2, c[1] + 2);
    const __m256d t = _mm256_load_pd(&offsets[i]);
    __m256d z =
        _mm256_fmadd_pd(_mm256_unpackhi_pd(even_high, odd_high), t, _mm256_unpacklo_pd(even_high, odd_high));
    z = _mm256_fmadd_pd(_mm256_fmadd_pd(z, t, _mm256_unpackhi_pd(even_low, odd_low)), t,
                        _mm256_unpacklo_pd(even_low, odd_low));
    // Rounding to binary32 is a carry into the kept bits.
    const __m256i below = (_mm256_castpd_si256(z - cubic_error) + 0x10000000) & ~0x1fffffffLL;
    const __m256i above = (_mm256_castpd_si256(z + cubic_error) + 0x10000000) & ~0x1fffffffLL;
    const __m256i sign =
        ~_mm256_cvtepi32_epi64(_mm_loadu_si128(reinterpret_cast<const __m128i*>(&words[i]))) & INT64_MIN;
    _mm256_storeu_pd(out + i, _mm256_castsi256_pd(below | sign));
    settled[i / 4] = static_cast<std::uint8_t>(_mm256_movemask_pd(_mm256_castsi256_pd(below == above)));
  }
  for (std::size_t first = 0; first < count; first += 32) {
    std::uint64_t masks = 0;
    std::memcpy(&masks, &settled[first / 4], sizeof masks);
    for (masks ^= 0x0f0f0f0f0f0f0f0f; masks != 0; masks &= masks - 1) {
      const std::size_t i = first + std::countr_zero(masks) / 8 * 4 + std::countr_zero(masks) % 8;
      out[i] = careful_variate(words[i]);
    }
  }
  return count;
}

// And eight at a time; with a full mask, since g++ 12 warns of the unmasked forms.
[[gnu::target("avx512f,avx512dq")]] std::size_t tabled_in_eights(const Cubic* table,
                                                                 std::span<const std::uint32_t> words,
                                                                 double* out) {
  const std::size_t count = std::min(block, words.size() / 8 * 8);
  std::array<std::uint8_t, block / 8> unsettled{};
  alignas(64) std::array<double, block> offsets;
  alignas(64) std::array<const double*, block> pieces;
  for (std::size_t i = 0; i < count; i += 8) {
    const __m256i w = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(&words[i]));
    const __m512d v = _mm512_maskz_cvtepi32_pd(0xff, w ^ _mm256_srai_epi32(w, 31)) + 0.5;
    const __m512i piece = _mm512_castpd_si512(v) >> offset_bits;
    _mm512_store_pd(&offsets[i], v - _mm512_castsi512_pd(piece << offset_bits));
    _mm512_store_si512(&pieces[i], origin(table) + (piece << 5));
  }
  for (std::size_t i = 0; i < count; i += 8) {
    __m512d pairs[4];  // of cubics 0 and 2, 1 and 3, 4 and 6, 5 and 7
    for (std::size_t k = 0; k < 4; ++k) {
      const double* const* c = &pieces[i + k / 2 * 4 + k % 2];
      pairs[k] =
          _mm512_mask_broadcast_f64x4(_mm512_castpd256_pd512(_mm256_load_pd(c[0])), 0xf0, _mm256_load_pd(c[2]));
    }
    const __m512d even_front = _mm512_maskz_unpacklo_pd(0xff, pairs[0], pairs[1]);
    const __m512d even_back = _mm512_maskz_unpacklo_pd(0xff, pairs[2], pairs[3]);
    const __m512d odd_front = _mm512_maskz_unpackhi_pd(0xff, pairs[0], pairs[1]);
    const __m512d odd_back = _mm512_maskz_unpackhi_pd(0xff, pairs[2], pairs[3]);
    const __m512d t = _mm512_load_pd(&offsets[i]);
    __m512d z = _mm512_maskz_shuffle_f64x2(0xff, odd_front, odd_back, 0xdd);
    z = _mm512_fmadd_pd(z, t, _mm512_maskz_shuffle_f64x2(0xff, even_front, even_back, 0xdd));
    z = _mm512_fmadd_pd(z, t, _mm512_maskz_shuffle_f64x2(0xff, odd_front, odd_back, 0x88));
    z = _mm512_fmadd_pd(z, t, _mm512_maskz_shuffle_f64x2(0xff, even_front, even_back, 0x88));
    const __m512i below = (_mm512_castpd_si512(z - cubic_error) + 0x10000000) & ~0x1fffffffLL;
    const __m512i above = (_mm512_castpd_si512(z + cubic_error) + 0x10000000) & ~0x1fffffffLL;
    const __m512i sign =
        ~_mm512_maskz_cvtepi32_epi64(0xff, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(&words[i]))) &
        INT64_MIN;
    _mm512_storeu_si512(out + i, below | sign);
    unsettled[i / 8] = _mm512_cmpneq_epi64_mask(below, above);
  }
  for (std::size_t first = 0; first < count; first += 64) {
    std::uint64_t masks = 0;
    std::memcpy(&masks, &unsettled[first / 8], sizeof masks);
    for (; masks != 0; masks &= masks - 1) {
      const std::size_t i = first + std::countr_zero(masks);
      out[i] = careful_variate(words[i]);
    }
  }
  return count;
}
#endif

}  // namespace

void normal_variates(std::span<const std::uint32_t> words, double* out) {
  const Cubic* table = cubics();
  std::size_t done = 0;
#ifdef __x86_64__
  while (done + 8 <= words.size() && simd::width() == simd::Width::avx512)
    done += tabled_in_eights(table, words.subspan(done), out + done);
  while (done + 4 <= words.size() && simd::width() != simd::Width::baseline)
    done += tabled_in_fours(table, words.subspan(done), out + done);
#endif
  for (; done < words.size(); ++done) out[done] = tabled_variate(table, words[done]);
}

}  // namespace sgdref
