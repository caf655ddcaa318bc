// A dense matrix, stored by columns. A point of the sphere is a matrix of one column.
#pragma once

#include <boost/align/aligned_allocator_adaptor.hpp>
#include <boost/core/noinit_adaptor.hpp>

#include <bit>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "sgdref/linalg/primitives.hpp"

namespace sgdref {

template <class S>
class Matrix {
 public:
  Matrix() = default;
  explicit Matrix(std::size_t rows, std::size_t columns = 1)
      : rows_(rows), columns_(columns), entries_(rows * columns, S(0.0)) {}

  // A copy of so many entries, as one column.
  Matrix(const S* first, const S* last) : rows_(last - first), columns_(1), entries_(first, last) {}

  static Matrix identity(std::size_t rows, std::size_t columns) {
    Matrix result(rows, columns);
    for (std::size_t j = 0; j < std::min(rows, columns); ++j) result(j, j) = S(1.0);
    return result;
  }

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t columns() const { return columns_; }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  S* data() { return entries_.data(); }
  [[nodiscard]] const S* data() const { return entries_.data(); }
  S* column(std::size_t j) { return data() + j * rows_; }
  [[nodiscard]] const S* column(std::size_t j) const { return data() + j * rows_; }
  S& operator[](std::size_t i) { return entries_[i]; }
  const S& operator[](std::size_t i) const { return entries_[i]; }
  S& operator()(std::size_t i, std::size_t j) { return entries_[i + j * rows_]; }
  const S& operator()(std::size_t i, std::size_t j) const { return entries_[i + j * rows_]; }
  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }
  bool operator==(const Matrix&) const = default;

  // Gives the matrix a shape, without allocating if it has it already. The entries are then unspecified.
  void reshape(std::size_t rows, std::size_t columns) {
    rows_ = rows;
    columns_ = columns;
    if (entries_.size() != rows * columns) entries_.resize(rows * columns);
  }

  // Sets every entry to f of the same entry of the arguments, which may include this matrix.
  template <class F, class First, class... More>
  void assign(const F& f, const Matrix<First>& first, const Matrix<More>&... more) {
    reshape(first.rows(), first.columns());
    [&](S* out, const auto*... in) { fill_each(size(), out, [=](std::size_t i) { return f(in[i]...); }); }(
        data(), first.data(), more.data()...);
  }

 private:
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
  // A vector load that straddles two cache lines costs double. Room that is about to be filled is not cleared
  // first.
  std::vector<S, boost::noinit_adaptor<boost::alignment::aligned_allocator_adaptor<std::allocator<S>, 64>>>
      entries_;
};

template <class S, class F, class... Args>
Matrix<S> entrywise(const F& f, const Args&... args) {
  Matrix<S> result;
  result.assign(f, args...);
  return result;
}

template <class S>
Matrix<S> rounded_to(const Matrix<double>& A) {
  return entrywise<S>([](double a) { return S(a); }, A);
}

template <class S>
Matrix<double> approx(const Matrix<S>& A) {
  return entrywise<double>([](const S& a) { return math::approx(a); }, A);
}

template <class S>
Matrix<S> operator+(const Matrix<S>& A, const Matrix<S>& B) {
  return entrywise<S>([](const S& a, const S& b) { return a + b; }, A, B);
}

template <class S>
Matrix<S> operator-(const Matrix<S>& A, const Matrix<S>& B) {
  return entrywise<S>([](const S& a, const S& b) { return a - b; }, A, B);
}

template <class S>
Matrix<S> operator*(const S& c, const Matrix<S>& A) {
  return entrywise<S>([c](const S& a) { return c * a; }, A);
}

template <class S>
Matrix<S> operator*(const Matrix<S>& A, const Matrix<S>& B) {
  Matrix<S> C(A.rows(), B.columns());
  for (std::size_t j = 0; j < B.columns(); ++j)
    weighted_sum(A.columns(), A.rows(), B.column(j), A.data(), C.column(j));
  return C;
}

// AᵀB. Where B has more rows than A, the last ones are left out.
template <class S>
Matrix<S> inner(const Matrix<S>& A, const Matrix<S>& B) {
  Matrix<S> C(A.columns(), B.columns());
  for (std::size_t j = 0; j < B.columns(); ++j) {
    for (std::size_t i = 0; i < A.columns(); ++i) C(i, j) = dot(A.rows(), A.column(i), B.column(j));
  }
  return C;
}

// The sum of the products of all entries.
template <class S>
S dot(const Matrix<S>& A, const Matrix<S>& B) {
  return dot(A.size(), A.data(), B.data());
}

// Frobenius' norm.
template <class S>
S norm(const Matrix<S>& A) {
  return math::sqrt(dot(A, A));
}

template <class S>
Matrix<S> transpose(const Matrix<S>& A) {
  Matrix<S> T(A.columns(), A.rows());
  for (std::size_t j = 0; j < A.columns(); ++j) {
    for (std::size_t i = 0; i < A.rows(); ++i) T(j, i) = A(i, j);
  }
  return T;
}

// [A, B].
template <class S>
Matrix<S> beside(const Matrix<S>& A, const Matrix<S>& B) {
  Matrix<S> C(A.rows(), A.columns() + B.columns());
  std::copy(B.begin(), B.end(), std::copy(A.begin(), A.end(), C.data()));
  return C;
}

// [A; B].
template <class S>
Matrix<S> above(const Matrix<S>& A, const Matrix<S>& B) {
  return transpose(beside(transpose(A), transpose(B)));
}

template <class S>
Matrix<S> rows_of(const Matrix<S>& A, std::size_t first, std::size_t count) {
  if (count == A.rows()) return A;
  Matrix<S> B(count, A.columns());
  for (std::size_t j = 0; j < A.columns(); ++j) std::copy_n(A.column(j) + first, count, B.column(j));
  return B;
}

// The first rows of A become B.
template <class S>
void set_top(Matrix<S>& A, const Matrix<S>& B) {
  for (std::size_t j = 0; j < A.columns(); ++j) std::copy_n(B.column(j), B.rows(), A.column(j));
}

template <class S>
Matrix<S> column_of(const Matrix<S>& A, std::size_t j) {
  return {A.column(j), A.column(j + 1)};
}

// f(a, b, …) on each column a of A, which it may change, with the same column of B, ….
template <class F, class S, class... More>
void by_columns(const F& f, Matrix<S>& A, const More&... more) {
  if (A.columns() == 1) return f(A, more...);
  for (std::size_t j = 0; j < A.columns(); ++j) {
    Matrix<S> a = column_of(A, j);
    f(a, column_of(more, j)...);
    std::copy(a.begin(), a.end(), A.column(j));
  }
}

// AᵀA − I, which is zero on the manifold.
template <class S>
Matrix<S> defect(const Matrix<S>& A) {
  Matrix<S> E(A.columns(), A.columns());
  for (std::size_t j = 0; j < A.columns(); ++j) {
    for (std::size_t i = 0; i <= j; ++i)
      E(j, i) = E(i, j) = dot(A.rows(), A.column(i), A.column(j)) - S(i == j ? 1.0 : 0.0);
  }
  return E;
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

// The longest significand among the entries.
inline int significant_bits(const Matrix<double>& A) {
  std::uint64_t bits = std::uint64_t{1} << 52;
  for (const double a : A) bits |= std::bit_cast<std::uint64_t>(a);
  return 53 - std::countr_zero(bits);
}

template <class S>
bool all_finite(const Matrix<S>& A) {
  return std::all_of(A.begin(), A.end(), [](const S& a) { return std::isfinite(math::approx(a)); });
}

}  // namespace sgdref
