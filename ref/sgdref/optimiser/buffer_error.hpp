// The judge's bound on the error δ of a momentum's buffer M on a manifold. Bounds taken entry by entry would double
// at each projection, although a projection or a rotation lengthens no error. So δ is bounded in norm too, for each
// point of the state: a column on spheres, and all columns on the Stiefel manifold. Free rows need none of this.
#pragma once

#include "sgdref/linalg/tracked_matrix.hpp"
#include "sgdref/space/space.hpp"

namespace sgdref::stages {

class BufferError {
 public:
  BufferError() = default;
  BufferError(const Space& space, Retraction retraction, std::size_t rows, std::size_t columns)
      : space_(space), retraction_(retraction), columns_(columns) {
    const PointTest test = space.point_test(retraction);
    N_ = rows - test.free_rows;
    width_ = test.by_columns ? 1 : columns;
    tangent_.resize(columns / width_);
    fresh_.resize(columns / width_);
  }

  // M ← μM + G, with the given new errors: those of G and of this rounding.
  void blend(double mu, const Matrix<double>& new_errors) {
    for (std::size_t p = 0; p < fresh_.size(); ++p) {
      tangent_[p] *= mu;
      fresh_[p] = mu * fresh_[p] + norm_at(p, new_errors);
    }
  }

  // M, which was formed at X, is projected at Y.
  template <class V>
  void project(const Matrix<Tracked<V>>& X, const Matrix<Tracked<V>>& Y, Matrix<Tracked<V>>& M) {
    Matrix<Tracked<V>> projected = without_error(values(M));
    allow_error(projected, error_through_matrix(projected, Y), projected);  // as in the stage Project
    space_.transport(retraction_, X, {}, Y, projected);
    const Matrix<double> rounding = errors_of(projected);
    const Matrix<double> y = approx(Y);
    const Matrix<double> apart = y - approx(X);
    const double off_manifold = space_.distance(values(X));
    for (std::size_t p = 0; p < fresh_.size(); ++p) {
      // The projection takes Y·sym(Yᵀδ) from δ. For what is tangent at X, that is small when Y is near X.
      const double whole = tangent_[p] + fresh_[p];
      const double normal = std::min(1.0, norm_at(p, apart) + off_manifold) * tangent_[p] + fresh_[p];
      for (std::size_t i = 0; i < N_; ++i) {
        double row = 0;
        for (std::size_t j = first(p); j < first(p + 1); ++j) row += y(i, j) * y(i, j);
        for (std::size_t j = first(p); j < first(p + 1); ++j) {
          const double inherited = std::min(M(i, j).error + std::sqrt(row) * normal, whole);
          M(i, j) = projected(i, j);
          M(i, j).error += inherited;
        }
      }
      tangent_[p] = whole;
      fresh_[p] = norm_at(p, rounding);
    }
  }

  // M is turned by the Cayley map of the move U, which took X to Y.
  template <class V>
  void turn(const Matrix<Tracked<V>>& X, const Matrix<Tracked<V>>& U, const Matrix<Tracked<V>>& Y,
            Matrix<Tracked<V>>& M) {
    Matrix<V> turned = values(M);
    space_.transport(retraction_, values(X), values(U), values(Y), turned);
    Matrix<V> ours = values(X);
    space_.retract(retraction_, ours, values(U));
    const Matrix<double> missed = approx(values(Y) - ours);
    const Matrix<double> move = approx(U);
    const Matrix<double> buffer = approx(turned);
    const Matrix<double> bounds = errors_of(U);
    for (std::size_t p = 0; p < fresh_.size(); ++p) {
      const double length = norm_at(p, move);
      const double solving = factorisation_error() * std::max(1.0, length);
      // The program's rotation differs from ours by twice the error of its U. That error has a bound, but the bound
      // holds δ's and would feed it. Y shows it too, since the map's inverse has a slope of at most 1 + ‖U‖².
      const double shown = (1 + length * length) * (norm_at(p, missed) + solving * std::sqrt(width_));
      fresh_[p] += (2 * std::min(norm_at(p, bounds), shown) + solving) * norm_at(p, buffer);
      for (std::size_t j = first(p); j < first(p + 1); ++j) {
        for (std::size_t i = 0; i < N_; ++i) M(i, j) = {turned(i, j), 0, std::abs(buffer(i, j))};
      }
    }
    spread_over(M);
  }

  // For a test that asks only for the norm of these bounds: each entry of M gets an even share of δ's.
  template <class V>
  void spread_over(Matrix<Tracked<V>>& M) const {
    for (std::size_t j = 0; j < columns_; ++j) {
      const double share = (tangent_[j / width_] + fresh_[j / width_]) / std::sqrt(N_ * width_);
      for (std::size_t i = 0; i < N_; ++i) M(i, j).error = share;
    }
  }

 private:
  [[nodiscard]] std::size_t first(std::size_t point) const { return point * width_; }

  [[nodiscard]] double norm_at(std::size_t point, const Matrix<double>& A) const {
    double squares = 0;
    for (std::size_t j = first(point); j < first(point + 1); ++j) squares += dot(N_, A.column(j), A.column(j));
    return std::sqrt(squares);
  }

  Space space_;
  Retraction retraction_ = Retraction::polar;
  std::size_t N_ = 0;
  std::size_t columns_ = 0;
  std::size_t width_ = 1;        // of a point
  std::vector<double> tangent_;  // the norm of the part of δ that has been projected at the buffer's point
  std::vector<double> fresh_;    // and of the rest
};

}  // namespace sgdref::stages
