// The unit sphere in R^N. A state of several columns has each on a sphere of its own.
// The formulas are defined for any x, unit or not.
#pragma once

#include "sgdref/space/stiefel.hpp"

namespace sgdref {

struct Sphere {
  static constexpr std::string_view name = "sphere";
  static constexpr bool constrained = true;
  static constexpr bool mixes_columns = false;

  static bool has(Retraction /*kind*/) { return true; }

  static PointTest point_test(Retraction kind) {
    PointTest test = Stiefel::point_test(kind);
    test.by_columns = true;
    switch (kind) {
      case Retraction::polar:
      case Retraction::polar_tangent:
        test.compare = PointTest::Compare::direction_of_sum;
        break;
      case Retraction::exp:
        test.compare = PointTest::Compare::direction;
        test.or_normalised = true;  // as geoopt does at small steps
        break;
      case Retraction::keep_norm:
        test.compare = PointTest::Compare::direction_of_sum;
        test.keeps_drift = true;
        break;
      case Retraction::qr:
      case Retraction::qr_any_sign:
      case Retraction::cayley:
      case Retraction::cayley_plain:
        break;
    }
    return test;
  }

  // G − (G·x)x. The canonical gradient is the same.
  static Value project(Gradient kind, const Value& x, const Value& G) {
    return kind == Gradient::euclidean ? G : G - column_dots(G, x) * x;
  }

  static Value retract(Retraction kind, const Value& x, const Value& U) {
    const Value z = x + U;
    switch (kind) {
      case Retraction::polar:
      case Retraction::qr:
      case Retraction::qr_any_sign:
        return divided(z, column_norms(z));
      case Retraction::keep_norm:
        return divided(z, column_norms(z) / column_norms(x));
      case Retraction::polar_tangent:
        // For a unit x and a tangent U the norm of x + U is √(1 + ‖U‖²), which this map takes on trust.
        return divided(z, math::sqrt(Value(1.0) + column_dots(U, U)));
      case Retraction::cayley:
      case Retraction::cayley_plain:
        return from_columns(
            x.columns(), [&](std::size_t j) { return Stiefel::retract(kind, column_of(x, j), column_of(U, j)); });
      case Retraction::exp:
        // Along the great circle: x cos‖U‖ + U sin‖U‖/‖U‖.
        const Value angle = column_norms(U);
        return math::cos(angle) * x + math::sinc(angle) * U;
    }
    unhandled_enumerator();
  }

  static Value transport(Retraction kind, const Value& x, const Value& U, const Value& y, const Value& M) {
    if (!is_cayley(kind)) return project(Gradient::riemannian, y, M);
    return from_columns(x.columns(), [&](std::size_t j) {
      return Stiefel::transport(kind, column_of(x, j), column_of(U, j), column_of(y, j), column_of(M, j));
    });
  }

  static Value squared_length(Gradient /*metric*/, const Value& /*x*/, const Value& v) { return column_dots(v, v); }

  // ‖x‖² − 1, for each column.
  static Value defect(const Value& X) { return column_dots(X, X) - Value(1.0); }
  template <Scalar S>
  static Matrix<S> defect(const Matrix<S>& X) {
    Matrix<S> excess(X.columns());
    for (std::size_t j = 0; j < X.columns(); ++j) excess[j] = dot(X.rows(), X.column(j), X.column(j)) - S(1.0);
    return excess;
  }

  template <Scalar S>
  static Matrix<S> nearest(Matrix<S> X) {
    by_columns(
        [](Matrix<S>& x) {
          const S length = norm(x);
          if (math::approx(length) == 0) lose_rank();
          if (!std::isfinite(math::approx(length))) overflow();
          x.assign([length](const S& xi) { return xi / length; }, x);
        },
        X);
    return X;
  }

  static void keep_tangent_part(const Matrix<double>& X, Matrix<double>& A) {
    for (std::size_t j = 0; j < X.columns(); ++j) {
      const double* x = X.column(j);
      double* a = A.column(j);
      each<double>(X.rows(), [x, a, c = dot(X.rows(), a, x)](std::size_t i) { a[i] -= c * x[i]; });
    }
  }

  static Matrix<double> move_between(const Matrix<double>& X, Matrix<double> Y) {
    by_columns([](Matrix<double>& y, const Matrix<double>& x) { y = Stiefel::move_between(x, y); }, Y, X);
    return Y;
  }

 private:
  static Value divided(const Value& z, const Value& length) {
    return z / without_overflow(require(Condition::not_zero, length, [](double /*entry*/) { lose_rank(); }));
  }
};

}  // namespace sgdref
