// Expectations on Sobol's points, for integrands whose jumps lie on unknown curves. A product rule stalls at those.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "sgdref/special/gaussian.hpp"

namespace sgdref {

// The first `count` points in the unit cube of four dimensions, each in the middle of its cell.
std::vector<std::array<double, 4>> sobol_points(std::size_t count);

// The node of a standard normal variable at the quantile u of a wider one; `weight` takes the ratio of their
// densities. A polynomial's mean comes from the tails, where the wider law puts more nodes.
double normal_node(double u, double width, double& weight);

// Sixteen nodes for three independent standard normal variables.
struct ScatteredNodes {
  Lanes s, z, e, weight;
};

// There are so many rules, each complete in itself. Their spread shows their error.
inline constexpr std::size_t scattered_rules = 8;

// Visits the nodes of one rule. It is symmetric in s and in z, so what is odd in either has the mean 0 up to
// rounding. Each range of s between two cuts gets as many nodes as any other, however narrow it is.
void visit_scattered(std::size_t rule, std::vector<double> cuts,
                     const std::function<void(const ScatteredNodes&)>& visit);

// The mean of the rules' sums, within four of its standard errors.
Estimate pooled(const std::function<double(std::size_t rule)>& sum_of);

}  // namespace sgdref
