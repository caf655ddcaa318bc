#include "sgdref/bound/shadow_noise.hpp"

#include "sgdref/random/variates.hpp"

namespace sgdref {
namespace {

constexpr std::size_t pool_size = 4096;
constexpr std::size_t run_length = 512;  // of entries whose ξ₁ are neighbours in the pool

// Each row is one ξ: a normal draw for each shadow, scaled to a mean square of 1.
const Matrix<double>& pool() {
  static const Matrix<double> draws = [] {
    Matrix<double> xi(pool_size, shadow_count);
    draw(Law::normal, {0, Stream::resampling, 0}, {xi.data(), xi.size()});
    const std::vector<double> lengths = row_norms(xi);
    for (std::size_t k = 0; k < xi.size(); ++k) xi[k] *= std::sqrt(shadow_count) / lengths[k % pool_size];
    return xi;
  }();
  return draws;
}

// Fibonacci hashing, twice, so that neighbouring keys are unrelated.
std::uint32_t place_for(std::uint64_t key, std::uint64_t places) {
  constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
  key *= golden;
  return ((key ^ key >> 32) * golden >> 32) * places >> 32;
}

}  // namespace

void Noise::add(const Matrix<double>& values, const Matrix<double>& sizes, Matrix<double>& shadows) const {
  const bool afresh = shadows.size() == 0;
  shadows.reshape(values.size(), shadow_count);
  const std::uint64_t own_seed = std::uint64_t{place_for(seed + 1, 1U << 31)} << 32;
  const std::size_t common = place_for(own_seed, pool_size);
  const int dropped = std::max(53 - digits, 1);
  std::array<std::uint32_t, run_length> alike{};
  std::array<double, run_length> signed_size{};
  for (std::size_t first = 0; first < values.size(); first += run_length) {
    const std::size_t n = std::min(run_length, values.size() - first);
    for (std::size_t i = 0; i < n; ++i) {
      const std::uint64_t rounded =
          ((std::bit_cast<std::uint64_t>(std::abs(values[first + i])) >> (dropped - 1)) + 1) / 2;
      alike[i] = place_for(own_seed + rounded, pool_size);
      signed_size[i] = std::copysign(sizes[first + i] / 2, values[first + i]);
    }
    const std::size_t start = place_for(own_seed + first + 1, pool_size - run_length);
    for (std::size_t k = 0; k < shadow_count; ++k) {
      double* d = shadows.column(k) + first;
      if (afresh) std::fill_n(d, n, 0.0);
      // ξ₁ is symmetric, so the sign may multiply it too.
      each<double>(n, [d, xi = pool().column(k), start, same = alike.data(), s = signed_size.data(),
                       third = has_common_part ? pool()(common, k) : 0](std::size_t i) {
        d[i] += s[i] * (xi[start + i] + xi[same[i]] + third);
      });
    }
  }
}

}  // namespace sgdref
