#include "sgdref/random/philox.hpp"

#include <Random123/philox.h>

#include <algorithm>

#include "sgdref/base/simd.hpp"

namespace sgdref {
namespace {

philox4x32_ctr_t philox_block(const Address& address, std::uint32_t block) {
  const auto low = [](std::uint64_t n) { return static_cast<std::uint32_t>(n); };
  const philox4x32_ctr_t counter{
      {block, static_cast<std::uint32_t>(address.stream), low(address.row), low(address.row >> 32)}};
  return philox4x32_R(10, counter, {{low(address.seed), low(address.seed >> 32)}});
}

}  // namespace

void random_words(const Address& address, std::uint64_t first, std::span<std::uint32_t> words) {
  const auto first_block = static_cast<std::uint32_t>(first / 4);
  const auto whole = static_cast<std::uint32_t>(words.size() / 4);
  simd::vectorised([address, first_block, whole, out = words.data()] {
    SGDREF_INDEPENDENT
    for (std::size_t b = 0; b < whole; ++b) {
      const philox4x32_ctr_t block = philox_block(address, first_block + static_cast<std::uint32_t>(b));
      for (std::size_t j = 0; j < 4; ++j) out[4 * b + j] = block.v[j];
    }
  });
  if (words.size() % 4 != 0) {
    std::copy_n(philox_block(address, first_block + whole).v, words.size() % 4, &words[4 * std::size_t{whole}]);
  }
}

std::uint32_t random_word(const Address& address, std::uint64_t index) {
  return philox_block(address, static_cast<std::uint32_t>(index / 4)).v[index % 4];
}

}  // namespace sgdref
