// The error of a factor that is scaled and rounded to FP8 (program/narrowing.hpp).
//
// As noise, a rounding to four bits would hide nearly any mistake. But a program that follows the definition rounds
// as we do, so the rounding is taken as a part of the exact step. Only an entry that lies within its own error of a
// midpoint may go either way.
#pragma once

#include "sgdref/bound/planes.hpp"

namespace sgdref {

struct ScaledFactor {
  // Of entries a, each with the error e.
  ScaledFactor(const Narrowing& narrowing, const Matrix<double>& a, const double* e);

  Matrix<double> values;
  Matrix<double> jumps;    // how far an entry is off if it goes the other way
  double scale_error = 0;  // relative, which all entries share
};

void bound_scaled_factor(const Narrowing& narrowing, const Planes& A, Planes& out);

}  // namespace sgdref
