// Sums of products on planes: their values, nearly exactly, and what sum_error.hpp needs to know of their terms.
#pragma once

#include <functional>

#include "sgdref/bound/planes.hpp"

namespace sgdref {

// The m×q sums Σ_k A(i, k) B(k, j), with k < n. A is stored as m×n or, if it is `transposed`, as n×m.
struct ProductShape {
  std::size_t m = 1;
  std::size_t n = 1;
  std::size_t q = 1;
  bool transposed = true;
};

// The planes of a factor. Those that are empty are null.
struct Factor {
  explicit Factor(const Planes& planes, std::size_t first = 0);

  const double *high, *low, *error, *mass;
  const Real* wide;
};

// Sums that are under way. They lie in the planes of their result, whose `error` holds Terms::inherited meanwhile.
class OpenSums {
 public:
  // They start at zero.
  void open(Planes& result, std::size_t rows, std::size_t columns, bool wide);

  // Adds to the sums from entry `first` on. With `as_roundings`, as much of each factor's error as one rounding
  // counts as Terms::rounded, and so does the cut of a tensor core.
  void add(const ProductShape& shape, const Factor& A, const Factor& B, bool as_roundings, std::size_t first = 0);

  // The same for one sum that is still zero. Alone it is too thin for a matrix product to pay.
  void set_dot(std::size_t entry, std::size_t n, const View<DoubleDouble>& a, const View<DoubleDouble>& b);

  // Follows the range of the partial sums too, for the same terms in their order. A is not transposed.
  void follow_partial_sums(const ProductShape& shape, const Factor& A, const Factor& B);

  // Turn the sums into results with bounds. `look(i)` surveys the terms of entry i.
  void close(std::size_t n, bool through_matrix, const std::function<Survey(std::size_t)>& look);
  // For sums over a batch. Each term is a product that was rounded as `of_products` says, if that is given.
  void close_batch(double n, const Roundoff* of_products);

 private:
  void settle_values();

  Planes* result_ = nullptr;
  Matrix<double> squares_, rounded_;
  Matrix<double> partial_, least_, most_;
};

// AᵀB or AB, with its bound. With `groups`, so many such products lie one after another in all three arrays.
void multiply(const ProductShape& shape, const Planes& A, const Planes& B, Planes& result,
              bool through_matrix = false, std::size_t groups = 1);
// The dot product of each of `columns` columns of A with the same of B.
void multiply_columns(std::size_t columns, const Planes& A, const Planes& B, Planes& result);

// Σ a_k b_k, given Σ|a_k b_k| to within a tenth.
DoubleDouble nearly_exact_dot(std::size_t n, const double* a, const double* b, double mass);

// Numbers as a judged program gets them: it must round those that its format does not hold. They are not copied.
void set_given(Planes& planes, const Matrix<double>& entries, bool wide);

// AᵀB for such numbers, in pairs of doubles.
Planes inner_of_given(const Matrix<double>& A, const Matrix<double>& B);

}  // namespace sgdref
