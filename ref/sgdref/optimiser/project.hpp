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
    for (Trained& p : step.parameters) {
      if (kind == Gradient::euclidean || !p.space.constrained()) continue;
      Value G = allow(Allowance::projector_as_matrix, p.G, {p.x}, {2});
      G = allow(Allowance::forms_off_manifold, G, {p.x, p.space.defect(p.x)});
      // No program expands G's formula inside ‖U‖². He₃'s formula cancels, and its mass is far larger than G.
      const PointTest test = p.space.point_test(retraction);
      const bool squared_later = test.keeps_drift && test.compare != PointTest::Compare::span;
      if (squared_later) G = allow(Allowance::counted_as_numbers, G, {}, {2});
      p.G = p.space.project(kind, p.x, G);
    }
  }
};

}  // namespace sgdref::stages
