// Expectations over standard normal variables, by Boost.Math's Gauss–Legendre rules on panels that end at the
// kinks. Gauss–Hermite rules would stall at a kink.
#pragma once

#include <functional>
#include <numeric>
#include <vector>

#include "sgdref/scalar/lanes.hpp"
#include "sgdref/scalar/native.hpp"

namespace sgdref {

// A number and how far it may be from the truth. An error of 0 means exact up to quad's rounding.
struct Estimate {
  Quad value = 0;
  Quad error = 0;

  Estimate(Quad exact = 0, Quad within = 0) : value(exact), error(within) {}  // NOLINT(google-explicit-constructor)
  [[nodiscard]] bool surely_not_zero() const { return magnitude(value) > error; }
  friend Estimate operator+(const Estimate& a, const Estimate& b) { return {a.value + b.value, a.error + b.error}; }
  friend Estimate operator*(const Estimate& a, const Estimate& b) {
    return {a.value * b.value, magnitude(a.value) * b.error + (magnitude(b.value) + b.error) * a.error};
  }
};

// The error of the quad rule below, relative to the integrand's L² norm. Measured: closed forms are met to 3e-33.
inline constexpr double quadrature_error = 1e-31;

// E f(Z) ≈ Σ weight · f(z).
template <class T>
struct Node {
  T z;
  T weight;
};

// For f analytic within π/2 of the real line between the kinks, and of at most exponential growth.
std::vector<Node<Quad>> gaussian_rule(const std::vector<Quad>& kinks = {});

Quad gaussian_mean(const std::function<Quad(Quad)>& f, const std::vector<Quad>& kinks = {});

// A function of one variable, and where it is not analytic.
struct Piecewise {
  std::function<Quad(const Quad&)> at;
  std::vector<double> kinks;
};

// E f(Z₁)g(Z₂) at correlation m, by direct two-dimensional quadrature.
Quad pair_mean(const Piecewise& f, const Piecewise& g, Quad m);

// A rule in double, to about six digits, and the same sixteen nodes at a time.
std::vector<Node<double>> rough_rule(const std::vector<double>& kinks);
std::vector<Node<Lanes>> rough_rule_in_lanes(const std::vector<double>& kinks);

inline double sum_of_lanes(const Lanes& v) { return std::accumulate(v.lane.begin(), v.lane.end(), 0.0); }

// E F(s, t, z) for independent s and z, t = ms + √(1 − m²)z, to about six digits.
double rough_pair_mean(const std::function<Lanes(const Lanes& s, const Lanes& t, const Lanes& z)>& F, double m,
                       const std::vector<double>& kinks_in_s, const std::vector<double>& kinks_in_t);

}  // namespace sgdref
