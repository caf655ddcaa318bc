#include "sgdref/random/chi_squared.hpp"

#include <cmath>

#include "sgdref/base/simd.hpp"
#include "sgdref/random/variates.hpp"

namespace sgdref {

// With d = ν/2 − ⅓ and w = x/√(9d), the variate 2d(1 + w)³ is accepted with the probability
// exp(3d(log(1 + w) − w + w²/2 − w³/3)), which is at least 1 − (3d/4)w⁴/min(1, 1 + w).
void to_chi_squared(double nu, std::span<double> x, const std::uint32_t* words, const Address& retry) {
  if (nu < 2) {
    for (double& value : x) value = nu * value * value;
    return;
  }
  const double d = nu / 2 - 1.0 / 3;
  const double c = 1 / std::sqrt(9 * d);
  const auto surely_accepted = [d](double w, double complement) {
    return complement * (w < 0 ? 1 + w : 1) > 0.75 * d * (w * w) * (w * w);
  };
  const auto complement_of = [](std::uint32_t word) {
    return (static_cast<std::int32_t>(word >> 1) + 0.5) * 0x1p-31;
  };

  const auto doubtful = simd::vectorised([&] {
    std::int64_t count = 0;
    for (std::size_t i = 0; i < x.size(); ++i) count += surely_accepted(c * x[i], complement_of(words[i])) ? 0 : 1;
    return count;
  });
  std::uint64_t used = 0;
  for (std::size_t i = 0; doubtful != 0 && i < x.size(); ++i) {
    for (double complement = complement_of(words[i]), w = c * x[i]; !surely_accepted(w, complement); w = c * x[i]) {
      if (w > -1 && std::log1p(-complement) < 3 * d * (std::log1p(w) - w + w * w / 2 - w * w * w / 3)) break;
      x[i] = draw_one(Law::normal, retry, used++);
      complement = complement_of(random_word(retry, used++));
    }
  }
  simd::vectorised([x, c, d] {
    for (double& value : x) value = 2 * d * (1 + c * value) * (1 + c * value) * (1 + c * value);
  });
}

}  // namespace sgdref
