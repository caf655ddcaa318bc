// A costly function of the overlap, interpolated between values that are computed when first needed.
#pragma once

#include <functional>
#include <vector>

#include "sgdref/base/lazy.hpp"
#include "sgdref/special/gaussian.hpp"

namespace sgdref {

// The nodes follow artanh m, in which a power of 1 − m² is smooth. None is at m = 0. A polynomial of low degree is
// met to about six digits, and within 10⁻⁶ of a pole, a power of 1 − m² to two.
class OverlapTable {
 public:
  explicit OverlapTable(const std::function<Estimate(double m)>& f);

  // Its error is what those of the nodes add up to.
  Estimate operator()(double m) const;

 private:
  std::vector<Lazy<Estimate>> values_;
};

}  // namespace sgdref
