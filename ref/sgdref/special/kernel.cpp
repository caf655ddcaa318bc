#include "sgdref/special/kernel.hpp"

#include <algorithm>
#include <limits>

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
}

Estimate Kernel::series(Quad m, int order) const {
  Estimate sum;
  Quad factor = power_derivative(1, order, order);  // the derivative of m^j, for each j in turn
  Quad last = 0;
  for (std::size_t j = order; j < products_.size() && factor != 0; ++j) {
    sum = sum + products_[j] * Estimate(factor);
    if (j + 16 >= products_.size()) last = std::max(last, magnitude(products_[j].value * factor));
    factor *= order == 0 ? m : m * Quad(j + 1) / Quad(j + 1 - order);
  }
  // Terms that fall like j^(−3/2) or faster leave a tail under 2j times the last one.
  if (!of_f_.complete && !of_g_.complete) sum.error += 2 * Quad(products_.size()) * last;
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
  if (f_.kinks().empty() || g_.kinks().empty() || order > 1 || sum.error <= 100 * quadrature_error * scale)
    return sum;
  // Price's theorem: K_fg' = K_f'g'.
  const auto piece = [order](const Activation& a) -> Piecewise<Quad> {
    return {[&a, order](Quad z) { return order == 0 ? a(z) : a.derivative(z); }, a.kinks()};
  };
  return {pair_mean(piece(f_), piece(g_), m), 10 * quadrature_error * scale};
}

}  // namespace sgdref
