// Random words as a pure function of (seed, stream, row, index). docs/random.md is the definition.
#pragma once

#include <cstdint>
#include <span>

namespace sgdref {

// The numbers are part of the stored formats and never change.
enum class Stream : std::uint32_t {
  theta = 0,
  start = 1,
  sample = 2,    // the features, or the first tensor
  latent = 3,    // the one variate behind a label or a spike
  sample_2 = 4,  // the second tensor
  langevin = 5,
  chain = 6,
  chain_retry = 7,
  resampling = 8,
};

struct Address {
  std::uint64_t seed = 0;
  Stream stream = Stream::sample;
  std::uint64_t row = 0;
};

// Words first, first + 1, … of a row; `first` is a multiple of 4.
void random_words(const Address& address, std::uint64_t first, std::span<std::uint32_t> words);

std::uint32_t random_word(const Address& address, std::uint64_t index);

}  // namespace sgdref
