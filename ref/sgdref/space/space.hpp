// Where a parameter lives. A kind of space is a struct with the members that Space forwards to; sphere.hpp is one.
#pragma once

#include <boost/mp11/algorithm.hpp>

#include <variant>
#include <vector>

#include "sgdref/base/fields.hpp"
#include "sgdref/space/euclidean.hpp"
#include "sgdref/space/sphere.hpp"
#include "sgdref/space/stiefel.hpp"

namespace sgdref {

// The table of spaces.
using SpaceKinds = std::variant<Sphere, Stiefel, Euclidean>;

class Space {
 public:
  Space() = default;
  template <class Kind>
  requires std::constructible_from<SpaceKinds, Kind>
  explicit Space(Kind kind) : kind_(kind) {}

  static std::vector<Space> all() {
    std::vector<Space> spaces;
    boost::mp11::mp_for_each<SpaceKinds>([&](auto kind) { spaces.emplace_back(kind); });
    return spaces;
  }

  bool operator==(const Space& other) const { return kind_.index() == other.kind_.index(); }

  [[nodiscard]] std::string_view name() const {
    return std::visit([](auto space) { return space.name; }, kind_);
  }

  // Whether there is anything to project on or to retract to.
  [[nodiscard]] bool constrained() const {
    return std::visit([](auto space) { return space.constrained; }, kind_);
  }

  // Whether all columns together are one point, as when they must be orthogonal.
  [[nodiscard]] bool mixes_columns() const {
    return std::visit([](auto space) { return space.mixes_columns; }, kind_);
  }
  [[nodiscard]] bool constrains_each_column() const { return constrained() && !mixes_columns(); }
  [[nodiscard]] std::size_t columns_of_a_point(std::size_t all) const { return mixes_columns() ? all : 1; }

  // Whether the gradient and the retraction have a meaning together here.
  [[nodiscard]] bool admits(const Update& update) const {
    return std::visit([&](auto space) { return space.has(update.retraction); }, kind_) &&
           (update.gradient != Gradient::euclidean || !needs_tangent_step(update.retraction));
  }

  [[nodiscard]] PointTest point_test(Retraction kind) const {
    return std::visit([&](auto space) { return space.point_test(kind); }, kind_);
  }

  // These five are parts of a step, and are recorded.

  // G's projection on the tangent space at x.
  [[nodiscard]] Value project(Gradient kind, const Value& x, const Value& G) const {
    return std::visit([&](auto space) { return space.project(kind, x, G); }, kind_);
  }

  // The point that the move U leads to.
  [[nodiscard]] Value retract(Retraction kind, const Value& x, const Value& U) const {
    return std::visit([&](auto space) { return space.retract(kind, x, U); }, kind_);
  }

  // M, carried along the move U, which went from x to y.
  [[nodiscard]] Value transport(Retraction kind, const Value& x, const Value& U, const Value& y,
                                const Value& M) const {
    return std::visit([&](auto space) { return space.transport(kind, x, U, y, M); }, kind_);
  }

  // The squared length of a tangent vector, for each point. Each free entry is a point of its own.
  [[nodiscard]] Value squared_length(Gradient metric, const Value& x, const Value& V) const {
    return std::visit([&](auto space) { return space.squared_length(metric, x, V); }, kind_);
  }

  // What the space's equations leave over at x, such as xᵀx − I.
  [[nodiscard]] Value defect(const Value& x) const {
    return std::visit([&](auto space) { return space.defect(x); }, kind_);
  }

  // The rest measure matrices that are at hand.

  // The norm of the defect.
  template <Scalar S>
  [[nodiscard]] double distance(const Matrix<S>& X) const {
    return std::visit([&](auto space) { return norm(approx(space.defect(X))); }, kind_);
  }

  template <Scalar S>
  [[nodiscard]] Matrix<S> nearest(const Matrix<S>& X) const {
    return std::visit([&](auto space) { return space.nearest(X); }, kind_);
  }

  // A ← its part that is tangent at X.
  void keep_tangent_part(const Matrix<double>& X, Matrix<double>& A) const {
    std::visit([&](auto space) { space.keep_tangent_part(X, A); }, kind_);
  }

  // The move from X to Y, apart from Y's length and basis. On the sphere, after a tangent move U and any
  // normalisation, it is U itself.
  [[nodiscard]] Matrix<double> move_between(const Matrix<double>& X, const Matrix<double>& Y) const {
    return std::visit([&](auto space) { return space.move_between(X, Y); }, kind_);
  }

 private:
  SpaceKinds kind_;
};

inline Space parse_space(const Field& field) {
  const std::vector<Space> spaces = Space::all();
  Names names;
  for (const Space& space : spaces) names.push_back(space.name());
  return spaces[field.index_in(names)];
}

}  // namespace sgdref
