// The noise that shadows have in place of a rounding.
#pragma once

#include "sgdref/bound/shadows.hpp"

namespace sgdref {

// Each shadow of entry i gains size[i]/2 · (ξ₁ + sign(v)(ξ₂ + ξ₃)), where v is the entry's value. ξ₁ is the entry's
// own. Values that round alike in so many digits share ξ₂, as equal neurons share their errors. ξ₃ is common to the
// array, as the error of a constant or of truncation is.
struct Noise {
  std::uint64_t seed = 0;
  int digits = 24;
  bool has_common_part = true;

  // Shadows that are empty start at zero.
  void add(const Matrix<double>& values, const Matrix<double>& sizes, Matrix<double>& shadows) const;
};

}  // namespace sgdref
