#include "sgdref/special/hermite.hpp"

#include <algorithm>

namespace sgdref {
namespace {

using activations::Hinge;

// The coefficients of a polynomial in the monic basis, by Horner's rule with s He_j = He_{j+1} + j He_{j−1}.
std::vector<Real> in_monic_basis(const std::vector<double>& c) {
  std::vector<Real> b(c.size() + 1, Real(0.0));
  for (std::size_t k = c.size(); k-- > 0;) {
    Real below(c[k]);
    for (std::size_t j = 0; j < c.size(); ++j)
      below = std::exchange(b[j], below + Real(static_cast<double>(j + 1)) * b[j + 1]);
  }
  return b;
}

std::vector<Estimate> polynomial_coefficients(const Activation& f) {
  if (const auto* series = f.as<activations::HermiteSeries>()) return {series->u.begin(), series->u.end()};
  // Doubles span 2098 bits and the integers here 200, so no operation rounds and a zero is a true zero.
  const auto scope = with_bits(2560);
  std::vector<Real> b;
  if (const auto* monic = f.as<activations::MonicHermite>()) {
    b.assign(monic->j, Real(0.0));
    b.emplace_back(1.0);
  } else {
    b = in_monic_basis(f.as<activations::Polynomial>()->c);
  }
  std::vector<Estimate> u;
  Real factorial(1.0);
  for (const Real& coefficient : b) {
    u.emplace_back(to_quad(coefficient * math::sqrt(factorial)));
    factorial = factorial * Real(static_cast<double>(u.size()));
  }
  return u;
}

// A hinge is αz + β|z|. For |z|: u_0 = √(2/π), and u_{j+2} = −u_j (j − 1)/√((j+1)(j+2)).
Expansion hinge_expansion(const Hinge& f, std::size_t count) {
  const Quad alpha = (Quad(f.right) + f.left) / 2;
  const Quad beta = (Quad(f.right) - f.left) / 2;
  Expansion result{std::vector<Estimate>(count), alpha * alpha + beta * beta, beta == 0};
  result.u[1] = alpha;
  Quad u = beta * math::sqrt(2 / math::pi<Quad>());
  for (std::size_t j = 0; j < count; j += 2) {
    result.u[j] = u;
    u *= (1 - Quad(j)) / math::sqrt(Quad((j + 1) * (j + 2)));
  }
  return result;
}

// From K(m) = (2/π) arcsin(2m/3): u_1² = 4/(3π), and u_{j+2} = −(2/3) u_j j/√((j+1)(j+2)).
Expansion erf_expansion(std::size_t count) {
  const Quad pi = math::pi<Quad>();
  Expansion result{std::vector<Estimate>(count), 2 / pi * math::atan(2 / math::sqrt(Quad(5))), false};
  Quad u = math::sqrt(4 / (3 * pi));
  for (std::size_t j = 1; j < count; j += 2) {
    result.u[j] = u;
    u *= -2 * Quad(j) / (3 * math::sqrt(Quad((j + 1) * (j + 2))));
  }
  return result;
}

}  // namespace

bool is_polynomial(const Activation& f) { return f.degree() && f.as<activations::Written>() == nullptr; }

Expansion expansion_by_quadrature(const Piecewise& f, std::size_t count) {
  const std::vector<Quad> kinks(f.kinks.begin(), f.kinks.end());
  Expansion result{{}, gaussian_mean([&](Quad z) { return math::power(f.at(z), 2); }, kinks), false};
  const Quad error = quadrature_error * math::sqrt(result.mean_square);
  for (const Quad u : hermite_sums(gaussian_rule(kinks), f.at, count))
    result.u.emplace_back(magnitude(u) > error ? u : 0, error);
  return result;
}

Expansion hermite_expansion(const Activation& f, std::size_t count) {
  if (const auto* hinge = f.as<Hinge>()) return hinge_expansion(*hinge, count);
  if (f.as<activations::Erf>() != nullptr) return erf_expansion(count);
  if (!is_polynomial(f)) return expansion_by_quadrature({f, f.kinks()}, count);

  Expansion result{polynomial_coefficients(f), 0, true};
  for (const Estimate& u : result.u) result.mean_square += u.value * u.value;
  result.u.resize(std::max(count, result.u.size()));
  return result;
}

}  // namespace sgdref
