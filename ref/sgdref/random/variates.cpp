#include "sgdref/random/variates.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "sgdref/random/normal.hpp"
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

}  // namespace sgdref
