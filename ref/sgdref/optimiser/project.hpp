// G ← its projection on the tangent space at x.
#pragma once

#include "sgdref/linalg/tracked_matrix.hpp"
#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct Project {
  static constexpr std::array<std::string_view, 1> keys{"gradient"};

  Space space;
  Gradient kind = Gradient::riemannian;
  bool squared_later = false;  // the retraction takes ‖U‖²

  static std::optional<Project> of(const Case& c, const Field& /*update*/) {
    const PointTest test = c.space().point_test(c.update.retraction);
    return Project{c.space(), c.update.gradient, test.keeps_drift && test.compare != PointTest::Compare::span};
  }

  template <Scalar S>
  void apply(Step<S>& step) const {
    space.project(kind, step.x, step.G);
  }

  template <class V>
  void allow(Step<Tracked<V>>& step) const {
    if (kind == Gradient::euclidean) return;
    // A program may apply I − xxᵀ as a matrix, and then G_i itself passes through a sum of N terms.
    allow_error(step.G, error_through_matrix(step.G, step.x) + 2 * roundoff.u_cut, step.G);
    if (roundoff.sums != Sums::sharp_floor) allow_other_forms(step);
    if (!squared_later) return;
    // No program expands G's formula inside ‖U‖². He₃'s formula cancels, and its mass is far larger than G.
    count_as_numbers(step.G, 2 * spare_roundings * roundoff.u);
  }

 private:
  // G − (G·x)x/(x·x) is the same on the sphere. Off it the two differ by the distance times the part along x.
  template <class V>
  void allow_other_forms(Step<Tracked<V>>& step) const {
    const Matrix<double> X = approx(step.x);
    const double off = std::min(space.distance(values(step.x)), roundoff.drift);
    const double along = off * norm(inner(X, approx(step.G)));
    const std::vector<double> rows = row_norms(X);
    for (std::size_t i = 0; i < X.size(); ++i) step.G[i].error += along * rows[i % X.rows()];
  }
};

}  // namespace sgdref::stages
