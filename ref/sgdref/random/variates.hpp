// Variates of every law, made from random words.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "sgdref/random/philox.hpp"

namespace sgdref {

// The first four have mean 0, variance 1 and binary32 values. `unit` is (w + ½)/2³² itself.
enum class Law { normal, rademacher, uniform, laplace, unit };
inline constexpr std::array<std::string_view, 4> law_names{"normal", "rademacher", "uniform", "laplace"};

// One variate from each word.
void variates(Law law, std::span<const std::uint32_t> words, double* out);

// Φ⁻¹(p), to a few parts in 10¹⁶.
double normal_quantile(double p);
// The normal variate of a word w is the binary32 value nearest to Φ⁻¹((w + ½)/2³²).
void normal_variates(std::span<const std::uint32_t> words, double* out);

// The variates of a row's words 0, 1, ….
void draw(Law law, const Address& address, std::span<double> out);

double draw_one(Law law, const Address& address, std::uint64_t index = 0);

// Turns each normal variate x[i], with a word of its own, into a χ² variate with ν degrees of freedom (a whole
// number), by Marsaglia and Tsang's method. A rejected attempt is repeated with words of the row `retry`. These
// serve the overlap chains, and promise a law, not particular bits.
void to_chi_squared(double nu, std::span<double> x, const std::uint32_t* words, const Address& retry);

}  // namespace sgdref
