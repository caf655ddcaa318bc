// The two errors that all coordinates of a step share, the norm's and g's, as unknowns to be fitted.
// Are there κ and γ, with γ in a given range, such that |r_i + κ p_i + γ q_i| ≤ 1 for every i?
#pragma once

#include "sgdref/linalg/matrix.hpp"

namespace sgdref {

struct SharedErrors {
  struct Fit {
    double kappa = 0;
    double gamma = 0;
  };

  Matrix<double> r, p, q;
  double least_gamma = 0;
  double most_gamma = 0;

  [[nodiscard]] Fit least_squares() const;
  // A fit that meets every inequality with `level` in place of 1, if there is one; else some other.
  [[nodiscard]] Fit search(double level = 1) const;
  void apply(const Fit& fit);
};

// max |a_i|, and NaN if there is one.
double largest_magnitude(const Matrix<double>& a);
// Where that is.
std::size_t largest_entry(const Matrix<double>& a);

}  // namespace sgdref
