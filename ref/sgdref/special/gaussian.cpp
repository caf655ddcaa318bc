#include "sgdref/special/gaussian.hpp"

#include <boost/math/quadrature/gauss.hpp>
#include <boost/multiprecision/cpp_bin_float.hpp>

#include <algorithm>
#include <map>

#include "sgdref/base/progress.hpp"

namespace sgdref {
namespace {

// Boost's rule of so many points on [−1, 1].
template <class T, class BoostType, unsigned Points>
std::vector<Node<T>> legendre_rule() {
  using Rule = boost::math::quadrature::gauss<BoostType, Points>;
  const auto convert = [](const BoostType& q) {
    const Triple parts = split(q);
    return T(parts[0]) + parts[1] + parts[2];
  };
  std::vector<Node<T>> nodes;
  for (std::size_t i = 0; i < Rule::abscissa().size(); ++i) {
    nodes.push_back({convert(Rule::abscissa()[i]), convert(Rule::weights()[i])});
    nodes.push_back({-nodes.back().z, nodes.back().weight});
  }
  return nodes;
}

template <class T, class Density>
std::vector<Node<T>> composite_rule(const std::vector<Node<T>>& unit, double reach, int panels, std::vector<T> cuts,
                                    const Density& density) {
  std::erase_if(cuts, [&](T cut) { return !(cut > -reach && cut < reach); });
  for (int i = 0; i <= panels; ++i) cuts.push_back(reach * (2 * i - panels) / panels);
  std::sort(cuts.begin(), cuts.end());
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  std::vector<Node<T>> nodes;
  for (std::size_t i = 1; i < cuts.size(); ++i) {
    const T half = (cuts[i] - cuts[i - 1]) / 2;
    for (const auto& [x, weight] : unit) {
      const T z = cuts[i - 1] + half + half * x;
      nodes.push_back({z, half * weight * density(z)});
    }
  }
  return nodes;
}

Quad normal_density(Quad z) {
  static const Quad root_two_pi = math::sqrt(2 * math::pi<Quad>());
  return math::exp(-z * z / 2) / root_two_pi;
}

std::vector<Node<Quad>> quad_rule(double reach, int panels, const std::vector<Quad>& cuts,
                                  const std::function<Quad(Quad)>& density = normal_density) {
  static const auto unit = legendre_rule<Quad, boost::multiprecision::cpp_bin_float_quad, 30>();
  return composite_rule(unit, reach, panels, cuts, density);
}

// Where the outer integrand over s needs cuts. The inner mean smooths a kink k of t over a width c about s = k/m,
// so the panels shrink towards that point.
template <class T>
std::vector<T> outer_cuts(const std::vector<double>& kinks_in_s, const std::vector<double>& kinks_in_t, T m, T c) {
  std::vector<T> cuts(kinks_in_s.begin(), kinks_in_s.end());
  for (const double kink : kinks_in_t) {
    for (const int widths : {-14, -7, -3, 0, 3, 7, 14}) {
      if (m != 0 && c < 0.7) cuts.push_back((kink + widths * c) / m);
    }
  }
  return cuts;
}

template <class T>
std::vector<T> inner_cuts(const std::vector<double>& kinks_in_t, T ms, T c) {
  std::vector<T> cuts;
  for (const double kink : kinks_in_t) {
    if (c != 0) cuts.push_back((kink - ms) / c);
  }
  return cuts;
}

}  // namespace

// h_j times the density is below e^(−z²/4) for every j, which is 10⁻⁴³ at 20. A panel of ½ resolves h_2048.
std::vector<Node<Quad>> gaussian_rule(const std::vector<Quad>& kinks) { return quad_rule(20, 80, kinks); }

Quad gaussian_mean(const std::function<Quad(Quad)>& f, const std::vector<Quad>& kinks) {
  // Kahan's compensation: thousands of plain additions would cost two digits.
  Quad sum = 0;
  Quad lost = 0;
  for (const auto& [z, weight] : gaussian_rule(kinks)) {
    poll();
    const Quad term = weight * f(z) - lost;
    lost = ((sum + term) - sum) - term;
    sum += term;
  }
  return sum;
}

Quad pair_mean(const Piecewise& f, const Piecewise& g, Quad m) {
  const Quad c = math::sqrt((1 - m) * (1 + m));
  // The inner rules differ only in the panels that a kink cuts, and the density is the dearest part of a node.
  std::map<Quad, Quad> in_whole_panels;
  for (const auto& node : quad_rule(15, 20, {})) in_whole_panels[node.z] = normal_density(node.z);
  const auto density = [&](Quad z) {
    const auto known = in_whole_panels.find(z);
    return known == in_whole_panels.end() ? normal_density(z) : known->second;
  };
  Quad sum = 0;
  for (const auto& [s, outer] : quad_rule(15, 20, outer_cuts(f.kinks, g.kinks, m, c))) {
    poll();
    Quad inner = 0;
    for (const auto& [z, weight] : quad_rule(15, 20, inner_cuts(g.kinks, m * s, c), density))
      inner += weight * g.at(m * s + c * z);
    sum += outer * f.at(s) * inner;
  }
  return sum;
}

std::vector<Node<double>> rough_rule(const std::vector<double>& kinks) {
  static const auto unit = legendre_rule<double, double, 10>();
  return composite_rule(unit, 12, 12, kinks, [](double z) {
    return std::exp(-z * z / 2) / boost::math::constants::root_two_pi<double>();
  });
}

std::vector<Node<Lanes>> rough_rule_in_lanes(const std::vector<double>& kinks) {
  const std::vector<Node<double>> nodes = rough_rule(kinks);
  std::vector<Node<Lanes>> groups((nodes.size() + Lanes::count - 1) / Lanes::count);
  for (std::size_t k = 0; k < nodes.size(); ++k) {
    groups[k / Lanes::count].z[k % Lanes::count] = nodes[k].z;
    groups[k / Lanes::count].weight[k % Lanes::count] = nodes[k].weight;
  }
  return groups;
}

double rough_pair_mean(const std::function<Lanes(const Lanes&, const Lanes&, const Lanes&)>& F, double m,
                       const std::vector<double>& kinks_in_s, const std::vector<double>& kinks_in_t) {
  poll();
  const double c = std::sqrt((1 - m) * (1 + m));
  double sum = 0;
  for (const auto& [s, outer] : rough_rule(outer_cuts(kinks_in_s, kinks_in_t, m, c))) {
    for (const auto& [z, weight] : rough_rule_in_lanes(inner_cuts(kinks_in_t, m * s, c))) {
      const Lanes values = F(Lanes(s), Lanes(m * s) + Lanes(c) * z, z);
      for (std::size_t i = 0; i < Lanes::count; ++i) sum += outer * weight[i] * values[i];
    }
  }
  return sum;
}

}  // namespace sgdref
