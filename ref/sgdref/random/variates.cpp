#include "sgdref/random/variates.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "sgdref/base/simd.hpp"
#include "sgdref/scalar/native.hpp"

namespace sgdref {
namespace {

double unit_variate(std::uint32_t w) { return (w + 0.5) * 0x1p-32; }

// The binary32 value nearest to the quantile. Any libm is far better than 2⁻⁴⁰; MPFR decides the rest.
double laplace_variate(std::uint32_t w) {
  const double p = unit_variate(w);
  const double tail = 2 * std::min(p, 1 - p);
  const double size = -std::log(tail) / std::numbers::sqrt2;
  auto rounded = static_cast<float>(size * (1 - 0x1p-40));
  if (rounded != static_cast<float>(size * (1 + 0x1p-40))) {
    rounded = static_cast<float>(-math::log(Quad(tail)) / math::sqrt(Quad(2)));
  }
  return p < 0.5 ? -rounded : rounded;
}

}  // namespace

void variates(Law law, std::span<const std::uint32_t> words, double* out) {
  const auto map = [&](auto f) { std::transform(words.begin(), words.end(), out, f); };
  switch (law) {
    case Law::normal:
      return normal_variates(words, out);
    case Law::rademacher:
      return map([](std::uint32_t w) { return w >> 31 != 0 ? 1.0 : -1.0; });
    case Law::uniform:
      return map(
          [](std::uint32_t w) { return static_cast<float>(std::numbers::sqrt3 * (2 * unit_variate(w) - 1)); });
    case Law::laplace:
      return map(laplace_variate);
    case Law::unit:
      return map(unit_variate);
  }
}

void draw(Law law, const Address& address, std::span<double> out) {
  std::array<std::uint32_t, 1024> buffer;  // small enough to stay in the first cache
  for (std::size_t first = 0; first < out.size(); first += buffer.size()) {
    const std::span words(buffer.data(), std::min(buffer.size(), out.size() - first));
    random_words(address, first, words);
    variates(law, words, &out[first]);
  }
}

double draw_one(Law law, const Address& address, std::uint64_t index) {
  const std::uint32_t word = random_word(address, index);
  double value = 0;
  variates(law, {&word, 1}, &value);
  return value;
}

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
