// K_fg(m) = E f(Z₁)g(Z₂) = Σ u_j(f) u_j(g) m^j, for standard normals with correlation m.
// Its derivatives are those that a gradient feels. That sees f' alone, so they leave out the jumps of f, the
// student, and keep those of g, the teacher.
#pragma once

#include "sgdref/special/hermite.hpp"

namespace sgdref {

// The derivative of that order of m^j.
Quad power_derivative(Quad m, int j, int order);

class Kernel {
 public:
  // `same` says that g is f, which spares a second expansion.
  Kernel(Activation f, Activation g, bool same);

  // The derivative of that order, by the first of these that is accurate: a closed form, the series, quadrature.
  Estimate operator()(Quad m, int order = 0) const;

  // The series alone. Its error is the coefficients' and an estimate of the tail from the last terms.
  [[nodiscard]] Estimate series(Quad m, int order = 0) const;

  [[nodiscard]] const Expansion& of_f() const { return of_f_; }
  [[nodiscard]] const Expansion& of_g() const { return of_g_; }

 private:
  Activation f_;
  Activation g_;
  Expansion of_f_;
  Expansion of_g_;
  std::vector<Estimate> products_;       // u_j(f) u_j(g)
  std::vector<Estimate> felt_products_;  // the same without the jumps of f
};

}  // namespace sgdref
