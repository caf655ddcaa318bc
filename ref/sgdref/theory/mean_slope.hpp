// φ'(m) in double, at little cost. It keeps its relative accuracy near the equator, where it may be as small as a
// power of 1/N.
#pragma once

#include "sgdref/model/model.hpp"
#include "sgdref/special/overlap_table.hpp"

namespace sgdref {

class MeanSlope {
 public:
  explicit MeanSlope(const Model& model);
  double operator()(double m) const;

  // The same, but off by its whole estimated error. What follows from the two differs by what that error does.
  [[nodiscard]] MeanSlope off_by_its_error() const;

 private:
  std::vector<Estimate> taylor_;
  int zeros_ = 0;       // of φ' at m = 0
  OverlapTable table_;  // of φ'/m^zeros
  double errors_ = 0;   // how many are added
};

// The model with φ' and V(m) at one dimension taken from tables, for the flow, which asks for hundreds of values.
Model tabulated(const Model& model, double N);

}  // namespace sgdref
