#include "sgdref/special/scattered.hpp"

#include <boost/random/sobol.hpp>

#include <algorithm>
#include <bit>
#include <numbers>
#include <numeric>

#include "sgdref/base/progress.hpp"
#include "sgdref/random/variates.hpp"

namespace sgdref {
namespace {

constexpr std::size_t lanes_per_rule = 128;

// Here s is uniform on (0, 1). Each point comes with its three mirror images.
std::vector<ScatteredNodes> unit_nodes() {
  std::vector<ScatteredNodes> nodes(scattered_rules * lanes_per_rule);
  std::size_t k = 0;
  for (const auto& u : sobol_points(nodes.size() * Lanes::count / 4)) {
    double weight = 1.5 * 1.3;
    const double z = normal_node(u[1], 1.5, weight);
    const double e = normal_node(u[2], 1.3, weight);
    for (int image = 0; image < 4; ++image, ++k) {
      ScatteredNodes& node = nodes[k / Lanes::count];
      const std::size_t lane = k % Lanes::count;
      node.s[lane] = image < 2 ? u[0] : 1 - u[0];
      node.z[lane] = image % 2 == 0 ? z : -z;
      node.e[lane] = e;
      node.weight[lane] = weight;
    }
  }
  return nodes;
}

}  // namespace

std::vector<std::array<double, 4>> sobol_points(std::size_t count) {
  boost::random::sobol sequence(4);
  std::vector<std::array<double, 4>> points(count);
  for (std::size_t k = 0; k < count; ++k) {
    // Boost leaves out the first point, which is the origin.
    for (double& u : points[k])
      u = (k == 0 ? 0 : std::ldexp(static_cast<double>(sequence()), -64)) + 0.5 / static_cast<double>(count);
  }
  return points;
}

double normal_node(double u, double width, double& weight) {
  const double w = normal_quantile(u);
  weight *= std::exp(w * w * (1 - width * width) / 2);
  return width * w;
}

void visit_scattered(std::size_t rule, std::vector<double> cuts,
                     const std::function<void(const ScatteredNodes&)>& visit) {
  static const std::vector<ScatteredNodes> unit = unit_nodes();
  std::erase_if(cuts, [](double cut) { return !(std::abs(cut) < 8); });
  cuts.insert(cuts.end(), {-8, -4, -2.5, -1.5, -0.75, 0, 0.75, 1.5, 2.5, 4, 8});
  std::ranges::sort(cuts);
  // Many ranges share the work of sixteen.
  const std::size_t count =
      std::clamp<std::size_t>(std::bit_floor(16 * lanes_per_rule / cuts.size()), 4, lanes_per_rule);
  for (std::size_t i = 1; i < cuts.size(); ++i) {
    poll();
    const double width = cuts[i] - cuts[i - 1];
    const double share = width / std::sqrt(2 * std::numbers::pi) / static_cast<double>(count * Lanes::count);
    for (std::size_t k = 0; k < count; ++k) {
      ScatteredNodes nodes = unit[rule * lanes_per_rule + k];
      nodes.s = Lanes(cuts[i - 1]) + Lanes(width) * nodes.s;
      nodes.weight = Lanes(share) * nodes.weight * math::exp(Lanes(-0.5) * nodes.s * nodes.s);
      visit(nodes);
    }
  }
}

Estimate pooled(const std::function<double(std::size_t rule)>& sum_of) {
  std::array<double, scattered_rules> sums{};
  for (std::size_t rule = 0; rule < sums.size(); ++rule) sums.at(rule) = sum_of(rule);
  constexpr double n = scattered_rules;
  const double mean = std::accumulate(sums.begin(), sums.end(), 0.0) / n;
  double squares = 0;
  for (const double sum : sums) squares += (sum - mean) * (sum - mean);
  return {mean, 4 * std::sqrt(squares / (n * (n - 1)))};
}

}  // namespace sgdref
