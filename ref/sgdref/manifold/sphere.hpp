// The unit sphere in R^N. The formulas are defined for any x, unit or not.
#pragma once

#include "sgdref/manifold/stiefel.hpp"

namespace sgdref {

struct Sphere {
  // G ← G − (G·x)x. With one column the canonical gradient is the same.
  template <Scalar S>
  static void project(Gradient kind, const Matrix<S>& x, Matrix<S>& G) {
    if (kind == Gradient::euclidean) return;
    G.assign([c = dot(G, x)](const S& Gi, const S& xi) { return Gi - c * xi; }, G, x);
  }

  template <Scalar S>
  static void retract(Retraction kind, Matrix<S>& x, const Matrix<S>& U) {
    if (kind == Retraction::cayley || kind == Retraction::cayley_plain) return Stiefel::retract(kind, x, U);
    if (kind == Retraction::exp) {
      // Along the great circle: x cos‖U‖ + U sin‖U‖/‖U‖.
      const S angle = norm(U);
      x.assign([c = math::cos(angle), s = math::sinc(angle)](const S& xi, const S& Ui) { return c * xi + s * Ui; },
               x, U);
      return;
    }
    // (x + U)/‖x + U‖. For a unit x and a tangent U the norm is √(1 + ‖U‖²), which polar-tangent takes on trust.
    x.assign([](const S& xi, const S& Ui) { return xi + Ui; }, x, U);
    const S r = kind == Retraction::polar_tangent ? math::sqrt(S(S(1.0) + dot(U, U))) : norm(x);
    if (math::approx(r) == 0) lose_rank();
    if (!std::isfinite(math::approx(r))) throw Breakdown("the run overflows");
    x.assign([r](const S& zi) { return zi / r; }, x);
  }
};

// f(Sphere{}) or f(Stiefel{}).
template <class F>
auto on(Manifold manifold, const F& f) {
  return manifold == Manifold::sphere ? f(Sphere{}) : f(Stiefel{});
}

}  // namespace sgdref
