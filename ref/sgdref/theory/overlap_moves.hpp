// The law of one step of the overlap chain on the sphere, as a quadrature rule.
#pragma once

#include "sgdref/case/case.hpp"
#include "sgdref/theory/gradient_cloud.hpp"
#include "sgdref/theory/mean_slope.hpp"

namespace sgdref {

// The moves m′ − m from one overlap m, with their probabilities.
struct Moves {
  std::vector<double> weights;
  std::vector<double> sizes;
  double drift = 0;  // their mean
  double variance = 0;
  double third = 0;  // central moment
};

class OverlapMoves {
 public:
  // The case has a chain on the sphere. The number of points is a power of two.
  OverlapMoves(Case c, std::size_t points, MeanSlope slope);
  [[nodiscard]] Moves from(double m) const;

 private:
  [[nodiscard]] GradientCloud gradients_at(double m, double c) const;

  Case c_;
  MeanSlope slope_;
  std::vector<Lanes> s_, z_, e_;  // the nodes, sixteen at a time
  std::vector<double> weights_;
  std::vector<Node<double>> chi_;    // one for each point of a step's gradient
  std::optional<BatchMeans> batch_;  // of a ridge model. That of tensors only has less noise
};

}  // namespace sgdref
