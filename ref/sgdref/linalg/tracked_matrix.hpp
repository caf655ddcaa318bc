// The parts of a matrix of error-carrying numbers.
#pragma once

#include "sgdref/linalg/matrix.hpp"
#include "sgdref/scalar/printing.hpp"

namespace sgdref {

// Exact numbers, such as a state that the judged program holds.
template <class V>
Matrix<Tracked<V>> without_error(const Matrix<V>& A) {
  return entrywise<Tracked<V>>([](const V& a) { return Tracked<V>(a, 0, std::abs(math::approx(a))); }, A);
}

template <class V>
Matrix<V> values(const Matrix<Tracked<V>>& A) {
  return entrywise<V>([](const Tracked<V>& a) { return a.value; }, A);
}

template <class V>
Matrix<double> errors_of(const Matrix<Tracked<V>>& A) {
  return entrywise<double>([](const Tracked<V>& a) { return a.error; }, A);
}

template <class V>
double error_norm(const Matrix<Tracked<V>>& A) {
  return norm(errors_of(A));
}

// The relative error of a factorisation, in norm: 32u in float and wider, measured. Narrower formats are factorised
// in float.
inline double factorisation_error() { return 8 * roundoff.u + 24 * roundoff.u_float + 4 * roundoff.u_cut; }

// Allows each entry of A a further error of `share` times the mass of the same entry of B.
template <class V>
void allow_error(Matrix<Tracked<V>>& A, double share, const Matrix<Tracked<V>>& B) {
  using T = Tracked<V>;
  A.assign([share](const T& a, const T& b) { return T(a.value, a.error + share * b.mass, a.mass); }, A, B);
}

// The errors that printing may have left in these numbers.
inline Matrix<double> printing_errors(const Printing& printing, Matrix<double> A) {
  for (std::size_t i = 0; i < A.size(); ++i) A[i] = printing.error_of(A[i]);
  return A;
}

template <class V>
void add_errors(Matrix<Tracked<V>>& A, const Matrix<double>& errors) {
  for (std::size_t i = 0; i < A.size(); ++i) A[i].error += errors[i];
}

// From here on each entry counts as one number, and no longer as a formula that a program might expand. The
// roundings that an expansion could cost, `share` times its mass, are charged now.
template <class V>
void count_as_numbers(Matrix<Tracked<V>>& A, double share) {
  using T = Tracked<V>;
  A.assign([share](const T& a) { return T(a.value, a.error + share * a.mass, a.size() + a.error); }, A);
}

// ‖A‖. Its error is at most the norm of A's errors, and its own rounding; squaring the bounds would lose that.
template <Scalar S>
S norm_of_computed(const Matrix<S>& A) {
  if constexpr (is_tracked<S>) {
    S length = norm(without_error(values(A)));
    length.error += error_norm(A) * (1 + roundoff.gamma(4 * std::sqrt(static_cast<double>(A.size()))));
    return length;
  } else {
    return norm(A);
  }
}

// The relative error of an entry that a program takes through a row of an N×N matrix, whose other terms are
// multiples of the products of a column of A with that of B.
template <class V>
double error_through_matrix(const Matrix<Tracked<V>>& A, const Matrix<Tracked<V>>& B) {
  const Matrix<double> a = approx(A);
  const Matrix<double> b = approx(B);
  double worst = 0;
  for (std::size_t j = 0; j < a.columns(); ++j)
    worst = std::max(error_beside_small_terms({a.column(j), a.rows()}, {b.column(j), b.rows()}), worst);
  return worst;
}

// The length of each row.
inline std::vector<double> row_norms(const Matrix<double>& X) {
  std::vector<double> lengths(X.rows());
  for (std::size_t j = 0; j < X.columns(); ++j) {
    for (std::size_t i = 0; i < X.rows(); ++i) lengths[i] += X(i, j) * X(i, j);
  }
  for (double& length : lengths) length = std::sqrt(length);
  return lengths;
}

// s = a·x for a program that may form the matrix aaᵀ. Its entries cost three more roundings; in a narrower format
// than the sum's, those stand in for the products' own. In xᵀ(aaᵀ)x the terms do not cancel before they are
// squared, so s weighs as much as its terms' norm.
template <class V>
Tracked<V> through_outer_product(Tracked<V> s, const Terms& terms) {
  s.error += 3 * roundoff.u_sum * terms.mass * uncancelled(terms, s.size());
  s.mass = std::max(s.mass, std::sqrt(terms.squares));
  return s;
}

}  // namespace sgdref
