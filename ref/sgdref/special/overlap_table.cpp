#include "sgdref/special/overlap_table.hpp"

#include <algorithm>
#include <memory>

namespace sgdref {
namespace {

// They are evenly spaced in 2 arsinh(½ artanh m), and the last is 3·10⁻¹³ from the pole.
constexpr int table_nodes = 72;
constexpr double table_spacing = 0.15;
constexpr double table_middle = (table_nodes - 1) / 2.0;

double overlap_of_node(int k) { return std::tanh(2 * std::sinh((k - table_middle) * table_spacing / 2)); }

double place_among_nodes(double m) {
  const double place = table_middle + 2 * std::asinh(std::atanh(std::clamp(m, -1.0, 1.0)) / 2) / table_spacing;
  return std::clamp(place, 0.0, table_nodes - 1.0);
}

}  // namespace

OverlapTable::OverlapTable(const std::function<Estimate(double)>& f) {
  const auto shared = std::make_shared<const std::function<Estimate(double)>>(f);
  for (int k = 0; k < table_nodes; ++k)
    values_.push_back(lazily([shared, k] { return (*shared)(overlap_of_node(k)); }));
}

// Lagrange's polynomial through the eight nearest nodes.
Estimate OverlapTable::operator()(double m) const {
  if (std::isnan(m)) return {m};
  const double place = place_among_nodes(m);
  const int first = std::clamp(static_cast<int>(place) - 3, 0, table_nodes - 8);
  Estimate sum;
  for (int k = first; k < first + 8; ++k) {
    double weight = 1;
    for (int j = first; j < first + 8; ++j) weight *= j == k ? 1 : (place - j) / (k - j);
    sum = sum + Estimate(weight) * values_[k].get();
  }
  return sum;
}

}  // namespace sgdref
