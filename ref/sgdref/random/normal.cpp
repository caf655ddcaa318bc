// The variate is found by the first of three methods that leaves no doubt about its rounding: a table of cubics,
// which serves all but one word in a thousand; Boost's quantile in double; and MPFR. So the last bits of an
// approximation decide nothing. tests/long/normal_scan.cpp checks each of the 2³² words against the definition.
#include <boost/math/special_functions/erf.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "sgdref/random/kernels.hpp"
#include "sgdref/random/variates.hpp"
#include "sgdref/scalar/real.hpp"

namespace sgdref {
namespace {

using kernels::Cubic;

// A word and its complement have opposite variates.
double folded(std::uint32_t w) { return std::min(w, ~w) + 0.5; }
double with_sign(std::uint32_t w, double size) { return w >> 31 != 0 ? size : -size; }

// On each piece, the cubic that meets the quantile at four Chebyshev points. It is kept in powers of v itself,
// which saves a subtraction: no term exceeds 10, so rounding stays far below cubic_error.
const Cubic* cubics() {
  static const auto table = [] {
    using namespace kernels;
    constexpr std::array<double, 4> nodes{0.0380602337443566, 0.3086582838174551, 0.6913417161825449,
                                          0.9619397662556434};
    std::vector<Cubic> pieces;
    for (std::uint64_t piece = first_piece; piece < first_piece + piece_count; ++piece) {
      const auto start = std::bit_cast<double>(piece << bits_within_piece);
      const double width = std::bit_cast<double>((piece + 1) << bits_within_piece) - start;
      std::array<double, 4> v{};
      std::array<double, 4> c{};
      for (std::size_t i = 0; i < 4; ++i) {
        v[i] = start + nodes[i] * width;
        c[i] = -normal_quantile(v[i] * 0x1p-32);
      }
      // Divided differences, and then Newton's form multiplied out.
      for (std::size_t k = 1; k < 4; ++k) {
        for (std::size_t i = 3; i >= k; --i) c[i] = (c[i] - c[i - 1]) / (v[i] - v[i - k]);
      }
      for (std::size_t k = 3; k-- > 0;) {
        for (std::size_t i = k; i < 3; ++i) c[i] -= v[k] * c[i + 1];
      }
      pieces.push_back({c});
    }
    return pieces;
  }();
  return table.data();
}

double tabled_variate(const Cubic* table, std::uint32_t w) {
  using namespace kernels;
  const double v = folded(w);
  const auto& c = table[(std::bit_cast<std::uint64_t>(v) >> bits_within_piece) - first_piece].c;
  const double z = c[0] + v * (c[1] + v * (c[2] + v * c[3]));
  const auto below = static_cast<float>(z - cubic_error);
  return below == static_cast<float>(z + cubic_error) ? with_sign(w, below) : careful_variate(w);
}

}  // namespace

double normal_quantile(double p) {
  using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return -std::sqrt(2.0) * boost::math::erfc_inv(2 * p, InDouble());
}

double kernels::careful_variate(std::uint32_t w) {
  const double p = folded(w) * 0x1p-32;
  const double z = -normal_quantile(p);
  const auto below = static_cast<float>(z * (1 - 0x1p-44));
  const auto above = static_cast<float>(z * (1 + 0x1p-44));
  if (below == above) return with_sign(w, below);
  const auto scope = with_bits(128);
  const Real twice_tail = Real::of(mpfr_erfc, Real((double{below} + above) / 2) / math::sqrt(Real(2.0)));
  return with_sign(w, twice_tail > Real(2 * p) ? above : below);
}

void normal_variates(std::span<const std::uint32_t> words, double* out) {
  const Cubic* table = cubics();
  for (std::size_t i = kernels::normal(table, words, out); i < words.size(); ++i)
    out[i] = tabled_variate(table, words[i]);
}

}  // namespace sgdref
