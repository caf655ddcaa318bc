// An array of error-carrying numbers (tracked.hpp), held as one plane of doubles for each of their fields.
#pragma once

#include <vector>

#include "sgdref/bound/tracked.hpp"
#include "sgdref/linalg/matrix.hpp"
#include "sgdref/scalar/printing.hpp"

namespace sgdref {

// A plane that is empty has its obvious value: `low` and `error` are 0, and `mass` is |high|. So a state or a
// sample, which is just data, takes one plane.
struct Planes {
  Matrix<double> own;
  const Matrix<double>* given = nullptr;  // where it is set, it stands for `own`
  Matrix<double> low;                     // the value is high + low
  Matrix<double> error;
  Matrix<double> mass;
  std::vector<Real> wide;  // in judging quad this is the value, and `high` is near it

  // Only a momentum's buffer on a manifold has these, and buffer_error.cpp explains them.
  std::vector<double> tangent;
  std::vector<double> fresh;
  // Only an array in a measured zone has these (shadows.hpp), and then no `error` or `mass`.
  Matrix<double> shadows;

  [[nodiscard]] const Matrix<double>& high() const { return given != nullptr ? *given : own; }
  [[nodiscard]] std::size_t size() const { return high().size(); }

  // Another shape of the same size.
  void reshape(std::size_t rows, std::size_t columns);
  // Room for a result. Its entries are those that were there, if there were as many.
  void make_room(std::size_t rows, std::size_t columns, bool is_wide);
  // Takes all of A but its shadows.
  void copy(const Planes& A);
  // The values, as a copy that can be changed.
  Matrix<double>& own_entries();
  // Fills `error` and `mass`, so that they can be changed.
  void spell_out_bounds();

  void set_exactly(const Matrix<double>& X);
  void set_exactly(const Matrix<DoubleDouble>& X);
  void set_exactly(const Matrix<Real>& X);
};

// work<V>(), with the V that stands in for exact arithmetic: pairs of doubles, or MPFR if the values are wide.
template <class Work>
auto in_exact_numbers(bool wide, const Work& work) {
  return wide ? work.template operator()<Real>() : work.template operator()<DoubleDouble>();
}

// At least so many zeros, which last as long as the thread.
const double* zeros(std::size_t count);

// Planes as an array of Tracked<V>. T is double, or const double for a view that only reads.
template <Scalar V, class T = const double>
struct View {
  static constexpr bool is_wide = std::is_same_v<V, Real>;

  T* high;
  std::conditional_t<is_wide, std::conditional_t<std::is_const_v<T>, const Real, Real>, T>*
      rest;  // `wide` or `low`
  T* error;
  T* mass;  // of either sign

  [[nodiscard]] V value(std::size_t i) const {
    if constexpr (is_wide) {
      return rest[i];
    } else {
      return V(high[i], rest[i]);
    }
  }

  Tracked<V> operator[](std::size_t i) const { return {value(i), error[i], std::abs(mass[i])}; }
  View operator+(std::size_t offset) const { return {high + offset, rest + offset, error + offset, mass + offset}; }

  friend void store(const View& out, std::size_t i, const Tracked<V>& s) requires(!std::is_const_v<T>) {
    out.high[i] = math::approx(s.value);
    if constexpr (is_wide) {
      out.rest[i] = s.value;
    } else {
      out.rest[i] = s.value.low;
    }
    out.error[i] = s.error;
    out.mass[i] = s.mass;
  }
};

inline const double* or_zeros(const Matrix<double>& plane, std::size_t size) {
  return plane.size() != 0 ? plane.data() : zeros(size);
}

inline const double* errors_of(const Planes& A) { return or_zeros(A.error, A.size()); }
inline const double* masses_of(const Planes& A) { return A.mass.size() != 0 ? A.mass.data() : A.high().data(); }
inline double error_norm(const Planes& A) { return norm(A.error); }

template <Scalar V>
View<V> view_of(const Planes& A) {
  if constexpr (View<V>::is_wide) {
    return {A.high().data(), A.wide.data(), errors_of(A), masses_of(A)};
  } else {
    return {A.high().data(), or_zeros(A.low, A.size()), errors_of(A), masses_of(A)};
  }
}

template <Scalar V>
View<V, double> room_in(Planes& A, std::size_t rows, std::size_t columns) {
  A.make_room(rows, columns, View<V>::is_wide);
  if constexpr (View<V>::is_wide) {
    return {A.own.data(), A.wide.data(), A.error.data(), A.mass.data()};
  } else {
    return {A.own.data(), A.low.data(), A.error.data(), A.mass.data()};
  }
}

template <Scalar V>
Matrix<V> values_of(const Planes& A) {
  Matrix<V> X;
  X.reshape(A.high().rows(), A.high().columns());
  fill_each(X.size(), X.data(), [view = view_of<V>(A)](std::size_t i) { return view.value(i); });
  return X;
}

// So many entries from `first` on, as one column.
Planes part_of(const Planes& A, std::size_t first, std::size_t count);

void add_errors(Planes& A, const Matrix<double>& errors);

// The errors that printing may have left in these numbers.
Matrix<double> printing_errors(const Printing& printing, Matrix<double> A);

}  // namespace sgdref
