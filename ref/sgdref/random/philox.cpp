// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). The tests hold it to the authors' Random123, which itself is
// not used here because its rounds take one counter at a time, and many at once are several times as fast.
#include "sgdref/random/philox.hpp"

#include <algorithm>
#include <array>

#include "sgdref/base/simd.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace sgdref {
namespace {

constexpr int philox_rounds = 10;
constexpr std::uint64_t multiplier_0 = 0xD2511F53;
constexpr std::uint64_t multiplier_1 = 0xCD9E8D57;
constexpr std::uint32_t key_step_0 = 0x9E3779B9;
constexpr std::uint32_t key_step_1 = 0xBB67AE85;

std::uint32_t low_word(std::uint64_t n) { return static_cast<std::uint32_t>(n); }
std::uint32_t high_word(std::uint64_t n) { return static_cast<std::uint32_t>(n >> 32); }

std::array<std::uint32_t, 4> philox_block(const Address& address, std::uint64_t block) {
  std::array c{low_word(block), static_cast<std::uint32_t>(address.stream), low_word(address.row),
               high_word(address.row)};
  for (std::uint32_t round = 0; round < philox_rounds; ++round) {
    const std::uint64_t p0 = multiplier_0 * c[0];
    const std::uint64_t p1 = multiplier_1 * c[2];
    c = {high_word(p1) ^ c[1] ^ (low_word(address.seed) + round * key_step_0), low_word(p1),
         high_word(p0) ^ c[3] ^ (high_word(address.seed) + round * key_step_1), low_word(p0)};
  }
  return c;
}

#ifdef __x86_64__
// Each word sits in the low half of a 64-bit lane. Compilers do not find the instructions that multiply those
// halves and that interleave two vectors. Vectors go by reference, as the caller is written for no one width.
struct FourLanes {
  using Vector = __m256i;
  using Unsigned [[gnu::vector_size(32)]] = std::uint64_t;
  static constexpr Vector order{0, 2, 1, 3};  // of the counters; interleaving undoes it
  [[gnu::target("avx2")]] static void fill(Vector& w, std::uint32_t n) { w = Vector{} + n; }
  [[gnu::target("avx2")]] static void multiply(Vector& w, std::uint64_t m) {
    w = _mm256_mul_epu32(w, Vector{} + m);
  }
  [[gnu::target("avx2")]] static void interleave(const Vector& a, const Vector& b, std::uint32_t* out) {
    _mm256_storeu_si256(reinterpret_cast<Vector*>(out), _mm256_unpacklo_epi64(a, b));
    _mm256_storeu_si256(reinterpret_cast<Vector*>(out) + 1, _mm256_unpackhi_epi64(a, b));
  }
};
// With a full mask, since g++ 12 warns of the unmasked forms.
struct EightLanes {
  using Vector = __m512i;
  using Unsigned [[gnu::vector_size(64)]] = std::uint64_t;
  static constexpr Vector order{0, 4, 1, 5, 2, 6, 3, 7};
  [[gnu::target("avx512f")]] static void fill(Vector& w, std::uint32_t n) { w = Vector{} + n; }
  [[gnu::target("avx512f")]] static void multiply(Vector& w, std::uint64_t m) {
    w = _mm512_maskz_mul_epu32(0xff, w, Vector{} + m);
  }
  [[gnu::target("avx512f")]] static void interleave(const Vector& a, const Vector& b, std::uint32_t* out) {
    _mm512_storeu_si512(out, _mm512_maskz_unpacklo_epi64(0xff, a, b));
    _mm512_storeu_si512(out + 16, _mm512_maskz_unpackhi_epi64(0xff, a, b));
  }
};

// The same rounds on four vectors of counters at once.
template <class Lanes>
void philox_in_lanes(const Address& address, std::uint64_t block, std::span<std::uint32_t> words) {
  constexpr std::size_t lanes = sizeof(typename Lanes::Vector) / 8;
  using Vector = typename Lanes::Vector;
  using Unsigned = typename Lanes::Unsigned;
  Vector keys[philox_rounds][2];
  for (std::uint32_t round = 0; round < philox_rounds; ++round) {
    Lanes::fill(keys[round][0], low_word(address.seed) + round * key_step_0);
    Lanes::fill(keys[round][1], high_word(address.seed) + round * key_step_1);
  }
  std::array<std::uint32_t, 16 * lanes> spare;
  for (std::size_t done = 0; done < words.size(); done += spare.size()) {
    const bool whole = done + spare.size() <= words.size();
    Vector c[4][4];
    for (std::size_t k = 0; k < 4; ++k) {
      Lanes::fill(c[k][0], low_word(block + done / 4 + lanes * k));
      c[k][0] += Lanes::order;
      Lanes::fill(c[k][1], static_cast<std::uint32_t>(address.stream));
      Lanes::fill(c[k][2], low_word(address.row));
      Lanes::fill(c[k][3], high_word(address.row));
    }
#pragma GCC unroll 10
    for (const auto& key : keys) {
      for (auto& w : c) {
        Vector p0 = w[0];
        Vector p1 = w[2];
        Lanes::multiply(p0, multiplier_0);
        Lanes::multiply(p1, multiplier_1);
        w[0] = Vector(Unsigned(p1) >> 32) ^ (w[1] ^ key[0]);
        w[2] = Vector(Unsigned(p0) >> 32) ^ (w[3] ^ key[1]);
        w[1] = p1;
        w[3] = p0;
      }
    }
    for (std::size_t k = 0; k < 4; ++k) {
      Lanes::interleave((c[k][0] & 0xffffffff) | c[k][1] << 32, (c[k][2] & 0xffffffff) | c[k][3] << 32,
                        (whole ? &words[done] : spare.data()) + 4 * lanes * k);
    }
    if (!whole) std::copy_n(spare.data(), words.size() - done, &words[done]);
  }
}
#endif

}  // namespace

void random_words(const Address& address, std::uint64_t first, std::span<std::uint32_t> words) {
#ifdef __x86_64__
  if (words.size() > 64 && simd::width() == simd::Width::avx512)
    return simd::with_avx512([&] { philox_in_lanes<EightLanes>(address, first / 4, words); });
  if (words.size() >= 16 && simd::width() != simd::Width::baseline)
    return simd::with_avx2([&] { philox_in_lanes<FourLanes>(address, first / 4, words); });
#endif
  for (std::size_t done = 0; done < words.size(); done += 4) {
    std::copy_n(philox_block(address, (first + done) / 4).data(), std::min<std::size_t>(4, words.size() - done),
                &words[done]);
  }
}

std::uint32_t random_word(const Address& address, std::uint64_t index) {
  return philox_block(address, index / 4)[index % 4];
}

}  // namespace sgdref
