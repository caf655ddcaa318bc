// The Stiefel manifold: N×r matrices X with XᵀX = I. The formulas are defined for any X of full rank.
#pragma once

#include "sgdref/linalg/factor.hpp"
#include "sgdref/space/euclidean.hpp"

namespace sgdref {

struct Stiefel {
  static constexpr std::string_view name = "stiefel";
  static constexpr bool constrained = true;
  static constexpr bool mixes_columns = true;

  static bool has(Retraction kind) { return kind != Retraction::exp && kind != Retraction::keep_norm; }

  static PointTest point_test(Retraction kind) {
    return {.compare = PointTest::Compare::span,
            .keeps_drift = needs_tangent_step(kind),
            .solves_system = is_cayley(kind),
            .by_eigenvectors = kind == Retraction::polar || kind == Retraction::polar_tangent,
            .any_signs = kind == Retraction::qr_any_sign};
  }

  // P_X(G) = G − ½X(XᵀG + GᵀX), or the canonical metric's G − XGᵀX.
  static Value project(Gradient kind, const Value& X, const Value& G) {
    if (kind == Gradient::euclidean) return G;
    const Value A = inner(G, X);
    return G - product(X, kind == Gradient::canonical ? A : 0.5 * (A + transpose(A)));
  }

  static Value retract(Retraction kind, const Value& X, const Value& U) {
    const std::size_t r = X.columns();
    switch (kind) {
      case Retraction::polar:
        return polar_factor(X + U);
      case Retraction::polar_tangent:
        // The polar factor of [I; U] is [I; U](I + UᵀU)^(−1/2), whose top block is the factor that is wanted.
        return product(X + U, rows_of(polar_factor(above(identity(r), U)), 0, r));
      case Retraction::qr:
      case Retraction::qr_any_sign:
        return q_factor(X + U);
      case Retraction::cayley:
      case Retraction::cayley_plain:
        return turned(kind, X, U, X);
      case Retraction::exp:
      case Retraction::keep_norm:
        refuse("update.retraction: '{}' is defined on the sphere only", sgdref::name(kind));
    }
    unhandled_enumerator();
  }

  // M, carried along the step U, which went from X to Y. As in geoopt, a Cayley map turns M as it turned X, and
  // after any other retraction M is projected at Y.
  static Value transport(Retraction kind, const Value& X, const Value& U, const Value& Y, const Value& M) {
    return is_cayley(kind) ? turned(kind, X, U, M) : project(Gradient::riemannian, Y, M);
  }

  // The canonical metric counts the part within X's span half.
  static Value squared_length(Gradient metric, const Value& X, const Value& V) {
    const auto square = [](const Value& A) { return column_dots(flat(A), flat(A)); };
    return metric == Gradient::canonical ? square(V) - 0.5 * square(inner(X, V)) : square(V);
  }

  static Value defect(const Value& X) { return inner(X, X) - identity(X.columns()); }
  template <Scalar S>
  static Matrix<S> defect(const Matrix<S>& X) {
    return sgdref::defect(X);
  }

  template <Scalar S>
  static Matrix<S> nearest(const Matrix<S>& X) {
    return polar_factor(X);
  }

  static void keep_tangent_part(const Matrix<double>& X, Matrix<double>& A) {
    const Matrix<double> along = inner(A, X);
    A = A - X * (0.5 * (along + transpose(along)));
  }

  // Y(XᵀY)⁻¹XᵀX − X. With D = Y − X that is (D − X(XᵀX)⁻¹XᵀD)(XᵀY)⁻¹XᵀX, in which nothing cancels.
  static Matrix<double> move_between(const Matrix<double>& X, const Matrix<double>& Y) {
    const Matrix<double> D = Y - X;
    const Matrix<double> gram = inner(X, X);
    const Matrix<double> along = inner(X, D);
    return (D - X * solve(gram, along)) * solve(gram + along, gram);
  }

 private:
  static Value identity(std::size_t r) { return Value(Matrix<double>::identity(r, r)); }

  // (I − W/2)⁻¹(I + W/2)M for W = PXᵀ − XPᵀ, where P is U, or U − ½XXᵀU for `cayley`. With W = ABᵀ, A = [P, X] and
  // B = [X, −P], Woodbury's identity makes it M + A(I − ½BᵀA)⁻¹BᵀM: a system of 2r equations in place of N.
  static Value turned(Retraction kind, const Value& X, const Value& U, const Value& M) {
    const Value P = kind == Retraction::cayley ? U - product(X, 0.5 * inner(X, U)) : U;
    const Value A = beside(P, X);
    const Value B = beside(X, -P);
    return M + product(A, solve(identity(A.columns()) - 0.5 * inner(B, A), inner(B, M)));
  }
};

}  // namespace sgdref
