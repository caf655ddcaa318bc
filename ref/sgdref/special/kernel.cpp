#include "sgdref/special/kernel.hpp"

#include <algorithm>
#include <limits>
#include <numbers>

namespace sgdref {
namespace {

// A pole at distance π/2, as in tanh, makes u_j fall like exp(−(π/2)√j). Two such factors reach 10⁻⁴³ at j = 1024;
// one alone, against a kink's j^(−5/4), needs 2048 terms for 10⁻³⁴.
std::size_t terms_needed(const Activation& f, const Activation& g) {
  if (is_polynomial(f) || is_polynomial(g)) return 65;
  return f.kinks().empty() && g.kinks().empty() ? 1024 : 2048;
}

// The kernel of |z|, (2/π)(c + m arcsin m) with c = √(1 − m²), and its derivatives (2/π) arcsin m, 2/(πc), ….
Quad abs_kernel(Quad m, int order) {
  const Quad c = math::sqrt((1 - m) * (1 + m));
  const Quad arcsin = 2 * math::atan(m / (1 + c));
  const Quad scale = 2 / math::pi<Quad>();
  if (order < 2) return scale * (order == 0 ? c + m * arcsin : arcsin);
  // y = 1/c obeys c² y^(n+1) = (2n + 1) m y^(n) + n² y^(n−1).
  Quad before = 0;
  Quad y = 1 / c;
  for (int n = 0; n < order - 2; ++n) before = std::exchange(y, ((2 * n + 1) * m * y + n * n * before) / (c * c));
  return scale * y;
}

struct Jump {
  double at;
  double size;
};

// Across a jump the difference stays as the two sides close in. Across a kink or a cusp it shrinks.
std::vector<Jump> jumps_of(const Activation& f) {
  std::vector<Jump> jumps;
  for (const double k : f.kinks()) {
    const auto across = [&](Quad h) { return f(k + h) - f(k - h); };
    // A kink is known to the digits of a double. The slopes beside it are taken out by extrapolation.
    const Quad size = 2 * across(0x1p-45) - across(0x1p-44);
    if (magnitude(size) > 1e-14 && magnitude(size) > magnitude(across(0x1p-25)) / 2)
      jumps.push_back({k, static_cast<double>(size)});
  }
  return jumps;
}

// Price's theorem, K_fg' = K_f'g', where a jump of g puts a point mass into g'. Predictions ask for it at many
// overlaps, and quad would take seconds for each.
double slope_by_quadrature(const Activation& f, const Activation& g, double m) {
  const auto slopes = [&](const Lanes& s, const Lanes& t, const Lanes& /*z*/) {
    return f.derivative(s) * g.derivative(t);
  };
  const std::vector<double> kinks = f.kinks();
  double sum = rough_pair_mean(slopes, m, kinks, g.kinks());
  const double c = std::max(std::sqrt((1 - m) * (1 + m)), 0x1p-30);
  for (const auto& [k, size] : jumps_of(g)) {
    std::vector<double> cuts = kinks;
    for (double& cut : cuts) cut = (cut - m * k) / c;
    const double mass = size * std::exp(-k * k / 2) / std::sqrt(2 * std::numbers::pi);
    for (const auto& [z, weight] : rough_rule(cuts)) sum += mass * weight * f.derivative(m * k + c * z);
  }
  return sum;
}

}  // namespace

Quad power_derivative(Quad m, int j, int order) {
  if (order > j) return 0;
  Quad value = math::power(m, j - order);
  for (int i = 0; i < order; ++i) value *= j - i;
  return value;
}

Kernel::Kernel(Activation f, Activation g, bool same)
    : f_(std::move(f)),
      g_(std::move(g)),
      of_f_(hermite_expansion(f_, terms_needed(f_, g_))),
      of_g_(same ? of_f_ : hermite_expansion(g_, terms_needed(f_, g_))) {
  for (std::size_t j = 0; j < of_f_.u.size(); ++j) products_.push_back(of_f_.u[j] * of_g_.u[j]);
  felt_products_ = products_;
  if (jumps_of(f_).empty()) return;
  // Without its jumps, f has the coefficients u_{j−1}(f')/√j.
  const Expansion of_slope =
      expansion_by_quadrature({[this](Quad z) { return f_.derivative(z); }, f_.kinks()}, products_.size());
  for (std::size_t j = 1; j < products_.size(); ++j)
    felt_products_[j] = of_slope.u[j - 1] * Estimate(1 / math::sqrt(Quad(j))) * of_g_.u[j];
}

Estimate Kernel::series(Quad m, int order) const {
  const std::vector<Estimate>& products = order == 0 ? products_ : felt_products_;
  Estimate sum;
  Quad factor = power_derivative(1, order, order);  // the derivative of m^j, for each j in turn
  Quad last = 0;
  for (std::size_t j = order; j < products.size() && factor != 0; ++j) {
    sum = sum + products[j] * Estimate(factor);
    if (j + 16 >= products.size()) last = std::max(last, magnitude(products[j].value * factor));
    factor *= order == 0 ? m : m * Quad(j + 1) / Quad(j + 1 - order);
  }
  // Terms that fall like j^(−3/2) or faster leave a tail under 2j times the last one.
  if (!of_f_.complete && !of_g_.complete) sum.error += 2 * Quad(products.size()) * last;
  return sum;
}

Estimate Kernel::operator()(Quad m, int order) const {
  const auto* f = f_.as<activations::Hinge>();
  const auto* g = g_.as<activations::Hinge>();
  if (f != nullptr && g != nullptr) {
    // Each is αz + β|z|, and an odd and an even function have the kernel 0.
    const Quad alphas = (Quad(f->right) + f->left) * (Quad(g->right) + g->left) / 4;
    const Quad betas = (Quad(f->right) - f->left) * (Quad(g->right) - g->left) / 4;
    return alphas * power_derivative(m, 1, order) + (betas == 0 ? 0 : betas * abs_kernel(m, order));
  }
  const Estimate sum = series(m, order);
  const Quad scale = math::sqrt(of_f_.mean_square * of_g_.mean_square);
  if (order > 1 || sum.error <= 100 * quadrature_error * scale || f_.kinks().empty() || g_.kinks().empty())
    return sum;
  if (order == 0) return {pair_mean({f_, f_.kinks()}, {g_, g_.kinks()}, m), 10 * quadrature_error * scale};
  if (sum.error <= 1e-6 * magnitude(sum.value)) return sum;
  const double slope = slope_by_quadrature(f_, g_, static_cast<double>(m));
  return {slope, 1e-6 * std::abs(slope) + 1e-12 * scale};
}

}  // namespace sgdref
