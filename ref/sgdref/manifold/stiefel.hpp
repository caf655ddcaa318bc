// The Stiefel manifold: N×r matrices X with XᵀX = I. The formulas are defined for any X of full rank.
#pragma once

#include "sgdref/linalg/factor.hpp"
#include "sgdref/manifold/update.hpp"

namespace sgdref {

struct Stiefel {
  // G ← P_X(G) = G − ½X(XᵀG + GᵀX), or the canonical metric's G − XGᵀX.
  template <Scalar S>
  static void project(Gradient kind, const Matrix<S>& X, Matrix<S>& G) {
    if (kind == Gradient::euclidean) return;
    const Matrix<S> A = inner(G, X);
    G = G - X * (kind == Gradient::canonical ? A : S(0.5) * (A + transpose(A)));
  }

  template <Scalar S>
  static void retract(Retraction kind, Matrix<S>& X, const Matrix<S>& U) {
    const std::size_t r = X.columns();
    switch (kind) {
      case Retraction::polar:
        X = polar_factor(X + U);
        return;
      case Retraction::polar_tangent:
        // The polar factor of [I; U] is [I; U](I + UᵀU)^(−1/2), whose top block is the factor that is wanted.
        X = (X + U) * rows_of(polar_factor(above(Matrix<S>::identity(r, r), U)), 0, r);
        return;
      case Retraction::qr:
        X = q_factor(X + U);
        return;
      case Retraction::cayley:
        return turn(X, U - X * (S(0.5) * inner(X, U)));
      case Retraction::cayley_plain:
        return turn(X, U);
      case Retraction::exp:
        refuse("update.retraction: 'exp' is defined on the sphere only");
    }
  }

 private:
  // X ← (I − W/2)⁻¹(I + W/2)X for W = PXᵀ − XPᵀ. With W = ABᵀ, A = [P, X] and B = [X, −P], Woodbury's identity
  // makes it X + A(I − ½BᵀA)⁻¹BᵀX: a system of 2r equations in place of N.
  template <Scalar S>
  static void turn(Matrix<S>& X, const Matrix<S>& P) {
    const Matrix<S> A = beside(P, X);
    const Matrix<S> B = beside(X, S(-1.0) * P);
    const auto I = Matrix<S>::identity(A.columns(), A.columns());
    X = X + A * solve(I - S(0.5) * inner(B, A), inner(B, X));
  }
};

}  // namespace sgdref
