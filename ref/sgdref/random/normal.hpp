// The normal variate of a word w: the binary32 value nearest to Φ⁻¹((w + ½)/2³²).
#pragma once

#include <cstdint>
#include <span>

namespace sgdref {

void normal_variates(std::span<const std::uint32_t> words, double* out);

}  // namespace sgdref
