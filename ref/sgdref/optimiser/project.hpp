// G ← its projection on the tangent space at x.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct Project {
  static Names keys() { return {"gradient"}; }

  Gradient kind = Gradient::riemannian;
  Retraction retraction = Retraction::polar;  // that follows

  static std::optional<Project> of(const Case& c, const Field& /*update*/) {
    return Project{c.update.gradient, c.update.retraction};
  }

  void record(Step& step) const {
    for (Trained& p : step.parameters) p.G = projected(p.space, p.x, p.G);
  }

  [[nodiscard]] Value projected(const Space& space, const Value& x, Value G) const {
    if (kind == Gradient::euclidean || !space.constrained()) return G;
    G = allow(Allowance::projector_as_matrix, G, {x}, {2});
    G = allow(Allowance::forms_off_manifold, G, {x, space.defect(x)});
    // No program expands G's formula inside ‖U‖². He₃'s formula cancels, and its mass is far larger than G.
    const PointTest test = space.point_test(retraction);
    const bool squared_later = test.keeps_drift && test.compare != PointTest::Compare::span;
    return space.project(kind, x, squared_later ? allow(Allowance::counted_as_numbers, G, {}, {2}) : G);
  }
};

}  // namespace sgdref::stages
