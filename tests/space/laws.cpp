// One kit of laws for both manifolds and every retraction.
#include "sgdref/arithmetic/machine.hpp"
#include "sgdref/model/model.hpp"
#include "support/dice.hpp"
#include "support/exact.hpp"

namespace sgdref::test {
namespace {

using Mat = Matrix<double>;

// For N ≤ 12 and r ≤ 4, in Frobenius' norm and relative to the stated scale. Measured, not proved: 16u sufficed in
// 20,000 cases of each law.
constexpr double few_roundings = 64 * u_double;

struct Point {
  Manifold manifold;
  Mat X;

  static Point random(Dice& dice) {
    const auto manifold = static_cast<Manifold>(dice.between(0, 1));
    const int N = dice.between(2, 12);
    return {manifold, dice.frame(N, manifold == Manifold::sphere ? 1 : dice.between(1, std::min(N, 4)))};
  }

  [[nodiscard]] std::vector<Retraction> retractions() const {
    std::vector<Retraction> all;
    for (std::size_t k = 0; k < retraction_names.size(); ++k) all.push_back(static_cast<Retraction>(k));
    std::erase_if(all, [&](Retraction kind) { return !space_of(manifold).admits({Gradient::riemannian, kind}); });
    return all;
  }

  [[nodiscard]] Mat projected(const Mat& G, Gradient kind = Gradient::riemannian) const {
    return evaluate([&](const Value& x, const Value& g) { return space_of(manifold).project(kind, x, g); }, X, G);
  }

  [[nodiscard]] Mat moved(Retraction kind, const Mat& U) const {
    return evaluate([&](const Value& x, const Value& u) { return space_of(manifold).retract(kind, x, u); }, X, U);
  }

  // A tangent step. Its columns' sizes differ by up to `spread`, in a random basis, so a long one makes X + U
  // ill-conditioned.
  [[nodiscard]] Mat step(Dice& dice, double length, double spread = 1) const {
    Mat grading(X.columns(), X.columns());
    for (std::size_t j = 0; j < X.columns(); ++j) grading(j, j) = dice.scale(1, spread);
    const Mat U =
        projected(projected(dice.normals(X.rows(), X.columns()) * grading * dice.frame(X.columns(), X.columns())));
    return (length / norm(U)) * U;
  }

  [[nodiscard]] double off_tangent(const Mat& U) const { return norm(inner(X, U) + inner(U, X)); }

  // The N×N matrix W of the Cayley maps.
  [[nodiscard]] Mat generator(Retraction kind, const Mat& U) const {
    const Mat Q = Mat::identity(X.rows(), X.rows()) - (kind == Retraction::cayley ? 0.5 : 0.0) * (X * transpose(X));
    return Q * U * transpose(X) - X * transpose(U) * Q;
  }
};

RC_GTEST_PROP(ManifoldLaws, TheProjectionIsTangentIdempotentAndOrthogonal, ()) {
  Dice dice;
  const Point at = Point::random(dice);
  const Mat G = dice.scale(1e-6, 1e6) * dice.normals(at.X.rows(), at.X.columns());
  const Mat P = at.projected(G);
  const double tolerance = few_roundings * norm(G);
  RC_ASSERT(at.off_tangent(P) <= tolerance);
  RC_ASSERT(norm(at.projected(P) - P) <= tolerance);
  // What is taken away is normal: X times a symmetric matrix.
  RC_ASSERT(norm(G - P - at.X * inner(G - P, at.X)) <= tolerance);
  RC_ASSERT(norm(at.projected(G, Gradient::euclidean) - G) == 0.0);

  // The canonical gradient represents G in the metric ⟨A, (I − ½XXᵀ)B⟩.
  const Mat C = at.projected(G, Gradient::canonical);
  const Mat U = at.step(dice, 1);
  RC_ASSERT(at.off_tangent(C) <= tolerance);
  RC_ASSERT(std::abs(dot(C, U) - dot(inner(at.X, C), inner(at.X, U)) / 2 - dot(G, U)) <= tolerance);
}

RC_GTEST_PROP(ManifoldLaws, AZeroStepStaysPut, ()) {
  Dice dice;
  const Point at = Point::random(dice);
  for (const Retraction kind : at.retractions())
    RC_ASSERT(norm(at.moved(kind, 0.0 * at.X) - at.X) <= few_roundings);
}

RC_GTEST_PROP(ManifoldLaws, TheResultIsOnTheManifold, ()) {
  Dice dice;
  const Point at = Point::random(dice);
  for (const double length : {dice.scale(1e-12, 1), dice.scale(1, 1e5)}) {
    const Mat U = at.step(dice, length, 1e8);
    for (const Retraction kind : at.retractions()) {
      // A retraction that does not repair trusts UᵀU or a system with those entries, which errs by u‖U‖².
      RC_ASSERT(norm(defect(at.moved(kind, U))) <=
                few_roundings * (needs_tangent_step(kind) ? 1 + length * length : 1));
    }
  }
}

// Y = polar(Z) or qr(Z) exactly when Y is orthonormal and Z = YR, with R positive definite or upper triangular.
RC_GTEST_PROP(ManifoldLaws, PolarAndQrFactorAnIllConditionedMatrix, ()) {
  Dice dice;
  const Point at = Point::random(dice);
  const std::size_t r = at.X.columns();
  Mat singular(r, r);
  for (std::size_t j = 0; j < r; ++j) singular(j, j) = dice.scale(1e-4, 1e4);
  const Mat U = dice.frame(at.X.rows(), r) * singular * dice.frame(r, r) - at.X;
  const Mat Z = at.X + U;
  const double tolerance = few_roundings * norm(Z);
  for (const Retraction kind : {Retraction::polar, Retraction::qr}) {
    const Mat Y = at.moved(kind, U);
    const Mat R = inner(Y, Z);
    RC_ASSERT(norm(defect(Y)) <= few_roundings);
    RC_ASSERT(norm(Y * R - Z) <= tolerance);
    for (std::size_t j = 0; j < r; ++j) {
      RC_ASSERT(R(j, j) > 0.0);
      for (std::size_t i = j + 1; i < r; ++i)
        RC_ASSERT(std::abs(R(i, j) - (kind == Retraction::polar ? R(j, i) : 0)) <= tolerance);
    }
    if (kind == Retraction::polar) RC_ASSERT(eigensystem(R + transpose(R)).values[0] > 0.0);
  }
}

RC_GTEST_PROP(ManifoldLaws, TheOtherRetractionsMeetTheirDefinitions, ()) {
  Dice dice;
  const Point at = Point::random(dice);
  const double length = dice.scale(1e-3, 30);
  const Mat U = at.step(dice, length, 100);
  const double tolerance = few_roundings * (1 + length * length);
  RC_ASSERT(norm(at.moved(Retraction::polar_tangent, U) - at.moved(Retraction::polar, U)) <= tolerance);
  for (const Retraction kind : {Retraction::cayley, Retraction::cayley_plain}) {
    const Mat Y = at.moved(kind, U);
    RC_ASSERT(norm(Y - at.X - at.generator(kind, U) * (0.5 * (at.X + Y))) <= tolerance * (1 + length));
  }
  if (at.manifold == Manifold::stiefel) return;
  const Mat on_great_circle = std::cos(length) * at.X + (std::sin(length) / length) * U;
  RC_ASSERT(norm(at.moved(Retraction::exp, U) - on_great_circle) <= tolerance);
}

// The distance from the geodesic's Taylor polynomial of degree two. The geodesic is the embedded metric's,
// Y'' = −Y Y'ᵀY', but for the Cayley maps the canonical metric's, exp(tW)X.
double gap_to_geodesic(const Point& at, Retraction kind, const Mat& U) {
  const Mat W = at.generator(kind, U);
  const Mat velocity = kind == Retraction::cayley_plain ? U + at.X * inner(at.X, U) : U;
  const Mat acceleration = is_cayley(kind) ? W * (W * at.X) : -1.0 * (at.X * inner(U, U));
  return norm(at.moved(kind, U) - at.X - velocity - 0.5 * acceleration);
}

// Every retraction is of second order, so the gap falls like t³, except QR with several columns.
TEST(ManifoldLaws, TheStatedOrdersHold) {
  Dice dice(1);
  for (const auto& [manifold, r] :
       {std::pair{Manifold::sphere, 1}, {Manifold::stiefel, 1}, {Manifold::stiefel, 3}}) {
    const Point at{manifold, dice.frame(8, r)};
    // The next term moves the exponent by O(t), and rounding by u/t³: about 10⁻³ and 10⁻⁶.
    const Mat U = at.step(dice, 0x1p-10);
    for (const Retraction kind : at.retractions()) {
      const double exponent = std::log2(gap_to_geodesic(at, kind, U) / gap_to_geodesic(at, kind, 0.5 * U));
      EXPECT_NEAR(exponent, (kind == Retraction::qr || kind == Retraction::qr_any_sign) && r > 1 ? 2 : 3, 0.01)
          << name(kind) << ", r = " << r;
    }
  }
}

RC_GTEST_PROP(ManifoldLaws, OneColumnIsTheSphere, ()) {
  Dice dice;
  const Point sphere{Manifold::sphere, dice.frame(dice.between(2, 12), 1)};
  const Point stiefel{Manifold::stiefel, sphere.X};
  const Mat G = dice.scale(1e-6, 10) * dice.normals(sphere.X.rows(), 1);
  for (const Gradient gradient : {Gradient::riemannian, Gradient::euclidean, Gradient::canonical}) {
    for (const Retraction kind : stiefel.retractions()) {
      if (!space_of(Manifold::stiefel).admits({gradient, kind})) continue;
      const Mat difference =
          sphere.moved(kind, sphere.projected(G, gradient)) - stiefel.moved(kind, stiefel.projected(G, gradient));
      RC_ASSERT(norm(difference) <= few_roundings * (1 + dot(G, G)));
    }
  }
}

RC_GTEST_PROP(ManifoldLaws, LossOfRankIsABreakdown, ()) {
  Dice dice;
  const Point at = Point::random(dice);
  // The last column of X + U is zero, or to within rounding a multiple of the first.
  Mat U = 0.0 * at.X;
  const std::size_t last = U.columns() - 1;
  const double multiple = last == 0 ? 0 : dice.between(-2, 2);
  for (std::size_t i = 0; i < U.rows(); ++i) U(i, last) = multiple * at.X(i, 0) - at.X(i, last);
  for (const Retraction kind : {Retraction::polar, Retraction::qr}) {
    RC_ASSERT_THROWS_AS(std::ignore = at.moved(kind, U), Breakdown);
    RC_ASSERT_THROWS_AS(std::ignore = at.moved(kind, 1e200 * at.X), Breakdown);
  }
}

}  // namespace
}  // namespace sgdref::test
