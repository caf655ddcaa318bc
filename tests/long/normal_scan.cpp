// Shows for each of the 2³² words that the variate is the binary32 value nearest to Φ⁻¹((w + ½)/2³²).
// It never inverts Φ. A value v is the nearest exactly when p lies between Φ of the midpoints on both sides of v;
// libm's erfc settles that with a margin of 10⁻¹³, a hundred times its error, and MPFR settles the rest.
// With an argument K, only every K-th block of words is scanned.
#include <atomic>
#include <cmath>
#include <iostream>
#include <numbers>
#include <numeric>

#include "sgdref/base/parallel.hpp"
#include "sgdref/base/simd.hpp"
#include "sgdref/random/variates.hpp"
#include "sgdref/scalar/real.hpp"

namespace {

using sgdref::Real;

// The sign of Φ(z) − p, for z < 0. Near the median it compares erf with 1 − 2p, which keeps the relative accuracy.
int side(double z, double p) {
  const double x = -z / std::numbers::sqrt2;
  const double gap = p > 0.25 ? 1 - std::erf(x) / (1 - 2 * p) : std::erfc(x) / (2 * p) - 1;
  if (std::abs(gap) > 1e-13) return gap > 0 ? 1 : -1;
  const Real exact = Real::of(mpfr_erfc, Real(-z) / sgdref::math::sqrt(Real(2.0)));
  return exact > Real(2 * p) ? 1 : -1;
}

double midpoint(double v, float towards) { return (v + std::nextafter(static_cast<float>(v), towards)) / 2; }

}  // namespace

int main(int argc, char** argv) {
  constexpr std::size_t block = 1 << 16;
  const std::size_t stride = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 1;
  std::atomic<std::uint64_t> wrong = 0;
  std::atomic<std::uint64_t> seen = 0;
  sgdref::parallel_for(
      (std::size_t{1} << 31) / block / stride, 0, [&](std::size_t task, std::size_t, const sgdref::Progress&) {
        std::vector<std::uint32_t> words(block);
        std::vector<double> lower(block);
        std::vector<double> upper(block);
        const std::size_t first = task * stride * block;
        std::iota(words.begin(), words.end(), first);
        sgdref::normal_variates(words, lower.data());
        for (std::uint32_t& word : words) word = ~word;
        sgdref::normal_variates(words, upper.data());
        for (std::size_t i = 0; i < block; ++i) {
          const double v = lower[i];
          const double p = (static_cast<double>(first + i) + 0.5) * 0x1p-32;
          // Within a run of equal values, only its ends can be wrong.
          bool right = v < 0 && v == static_cast<float>(v) && upper[i] == -v;
          if (i == 0 || lower[i - 1] != v) right = right && side(midpoint(v, -INFINITY), p) < 0;
          if (i + 1 == block || lower[i + 1] != v) right = right && side(midpoint(v, 0), p) > 0;
          if (!right && ++wrong <= 20)
            std::cout << "word " << first + i << " or its complement is wrong: " << std::hexfloat << v << '\n';
        }
        seen += 2 * block;
      });
  // The width in use, which is narrower than SGDREF_SIMD where the CPU lacks that one.
  std::cout << sgdref::simd::name(sgdref::simd::width()) << ": " << seen << " words scanned, " << wrong
            << " wrong\n";
  return wrong == 0 && seen > 0 ? 0 : 1;
}
