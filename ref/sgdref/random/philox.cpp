// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). The tests hold it to the authors' Random123, which itself is
// not used here because its rounds take one counter at a time, and sixteen at once are several times as fast.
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
// The same rounds on sixteen counters, each word in the low half of a 64-bit lane. Compilers do not find the one
// instruction that multiplies those halves.
[[gnu::target("avx2")]] void philox_in_lanes(const Address& address, std::uint64_t block,
                                             std::span<std::uint32_t> words) {
  using Four = __m256i;
  const Four zero{};
  Four keys[philox_rounds][2];
  for (std::uint32_t round = 0; round < philox_rounds; ++round) {
    keys[round][0] = zero + (low_word(address.seed) + round * key_step_0);
    keys[round][1] = zero + (high_word(address.seed) + round * key_step_1);
  }
  std::array<std::uint32_t, 64> spare;
  for (std::size_t done = 0; done < words.size(); done += spare.size()) {
    const bool whole = done + spare.size() <= words.size();
    Four c[4][4];
    for (std::size_t k = 0; k < 4; ++k) {
      c[k][0] = Four{0, 2, 1, 3} + low_word(block + done / 4 + 4 * k);  // the order that unpacking undoes
      c[k][1] = zero + static_cast<std::uint32_t>(address.stream);
      c[k][2] = zero + low_word(address.row);
      c[k][3] = zero + high_word(address.row);
    }
#pragma GCC unroll 10
    for (const auto& key : keys) {
      for (auto& w : c) {
        const Four p0 = _mm256_mul_epu32(w[0], zero + multiplier_0);
        const Four p1 = _mm256_mul_epu32(w[2], zero + multiplier_1);
        w[0] = _mm256_srli_epi64(p1, 32) ^ (w[1] ^ key[0]);
        w[2] = _mm256_srli_epi64(p0, 32) ^ (w[3] ^ key[1]);
        w[1] = p1;
        w[3] = p0;
      }
    }
    for (std::size_t k = 0; k < 4; ++k) {
      const Four front = _mm256_blend_epi32(c[k][0], _mm256_slli_epi64(c[k][1], 32), 0xaa);
      const Four back = _mm256_blend_epi32(c[k][2], _mm256_slli_epi64(c[k][3], 32), 0xaa);
      auto* out = reinterpret_cast<Four*>((whole ? &words[done] : spare.data()) + 16 * k);
      _mm256_storeu_si256(out, _mm256_unpacklo_epi64(front, back));
      _mm256_storeu_si256(out + 1, _mm256_unpackhi_epi64(front, back));
    }
    if (!whole) std::copy_n(spare.data(), words.size() - done, &words[done]);
  }
}
#endif

}  // namespace

void random_words(const Address& address, std::uint64_t first, std::span<std::uint32_t> words) {
#ifdef __x86_64__
  if (words.size() >= 16 && simd::width() != simd::Width::baseline)
    return simd::vectorised([&] { philox_in_lanes(address, first / 4, words); });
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
