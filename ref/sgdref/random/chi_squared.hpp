// χ² variates for the overlap chains, by Marsaglia and Tsang's method. They promise a law, not particular bits.
#pragma once

#include <span>

#include "sgdref/random/philox.hpp"

namespace sgdref {

// Turns each normal variate x[i], with a word of its own, into a χ² variate with ν degrees of freedom (a whole
// number). A rejected attempt is repeated with words of the row `retry`.
void to_chi_squared(double nu, std::span<double> x, const std::uint32_t* words, const Address& retry);

}  // namespace sgdref
