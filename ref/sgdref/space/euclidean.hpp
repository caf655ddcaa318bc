// No constraint: a parameter is any matrix, and a step is x ← x + U.
#pragma once

#include <string_view>

#include "sgdref/program/value.hpp"
#include "sgdref/space/point_test.hpp"
#include "sgdref/space/update.hpp"

namespace sgdref {

inline Value without_overflow(const Value& X) {
  return require(Condition::finite, X, [](double /*entry*/) { overflow(); });
}

struct Euclidean {
  static constexpr std::string_view name = "euclidean";
  static constexpr bool constrained = false;
  static constexpr bool mixes_columns = false;

  static bool has(Retraction /*kind*/) { return true; }
  static PointTest point_test(Retraction /*kind*/) { return {.compare = PointTest::Compare::entries}; }

  static Value project(Gradient /*kind*/, const Value& /*X*/, const Value& G) { return G; }
  static Value retract(Retraction /*kind*/, const Value& X, const Value& U) { return without_overflow(X + U); }
  static Value transport(Retraction /*kind*/, const Value& /*X*/, const Value& /*U*/, const Value& /*Y*/,
                         const Value& M) {
    return M;
  }

  static Value squared_length(Gradient /*metric*/, const Value& /*X*/, const Value& V) { return V * V; }

  // There are no equations to meet.
  static Value defect(const Value& /*X*/) { return Value(0.0); }
  template <Scalar S>
  static Matrix<S> defect(const Matrix<S>& /*X*/) {
    return {};
  }

  template <Scalar S>
  static Matrix<S> nearest(const Matrix<S>& X) {
    return X;
  }

  static void keep_tangent_part(const Matrix<double>& /*X*/, Matrix<double>& /*A*/) {}
  static Matrix<double> move_between(const Matrix<double>& X, const Matrix<double>& Y) { return Y - X; }
};

}  // namespace sgdref
