// A pair of neurons has the mean product Σ u_j ũ_j ρ^j, where ρ is the cosine of their directions. Only pairs that
// are nearly parallel, for which that series is too slow, need a double integral.
#include "sgdref/special/neuron_means.hpp"

#include "sgdref/special/hermite.hpp"

namespace sgdref {
namespace {

constexpr std::size_t neuron_terms = 256;
constexpr std::size_t most_double_integrals = 100'000;

// A neuron as a function of one standard normal variable z, without its weight.
struct ExpandedNeuron {
  const Neuron* neuron;
  double length;
  std::vector<double> cuts;  // in z
  std::vector<double> u;
  std::vector<double> rest;  // rest[j]² = Σ u_k² over all k ≥ j

  explicit ExpandedNeuron(const Neuron& n) : neuron(&n), length(norm(n.direction)), cuts(n.f->kinks()) {
    // A long neuron bends within a narrow range of z, which gets panels of its own.
    if (length > 1.5) cuts.insert(cuts.end(), {-4, -2, 0, 2, 4});
    for (double& cut : cuts) cut = (cut - n.shift) / std::max(length, 1e-100);
    // The last Hermite polynomial has the wavelength 0.4.
    std::vector<double> fine = cuts;
    for (int k = -32; k <= 32; ++k) fine.push_back(k * 0.375);
    const std::vector<Node<Lanes>> rule = rough_rule_in_lanes(fine);
    double square = 0;
    for (const auto& [z, weight] : rule) square += sum_of_lanes(weight * math::power((*this)(z), 2));
    for (const Lanes& sums : hermite_sums(rule, *this, neuron_terms)) {
      u.push_back(sum_of_lanes(sums));
      rest.push_back(std::sqrt(std::max(square, 0.0)));
      square -= u.back() * u.back();
    }
  }

  Lanes operator()(const Lanes& z) const { return (*neuron->f)(Lanes(length) * z + Lanes(neuron->shift)); }
};

// Nothing if the series is too slow. By Cauchy and Schwarz, the terms from j on add up to at most |ρ|^j times the
// two rests.
std::optional<double> by_series(const ExpandedNeuron& one, const ExpandedNeuron& other, double rho) {
  double series = 0;
  double power = 1;
  for (std::size_t j = 0; j < neuron_terms; ++j, power *= rho) {
    if (!(std::abs(power) * one.rest[j] * other.rest[j] > 1e-9 * one.rest[0] * other.rest[0]))
      return j == 0 ? one.rest[0] * other.rest[0] : series;  // 0 or NaN, if there is no term
    series += power * one.u[j] * other.u[j];
  }
  return {};
}

// If the two lists are one, each pair is taken once.
double sum_over_pairs(const std::vector<ExpandedNeuron>& ones, const std::vector<ExpandedNeuron>& others) {
  const bool same = &ones == &others;
  double sum = 0;
  std::vector<std::function<double()>> double_integrals;
  for (const ExpandedNeuron& one : ones) {
    poll();
    for (const ExpandedNeuron& other : others) {
      if (same && &other > &one) break;
      const double weight = (same && &other != &one ? 2 : 1) * one.neuron->weight * other.neuron->weight;
      const double lengths = one.length * other.length;
      const double rho =
          lengths > 0 ? std::clamp(dot(one.neuron->direction, other.neuron->direction) / lengths, -1.0, 1.0) : 0;
      if (const std::optional<double> series = by_series(one, other, rho)) {
        sum += weight * *series;
        continue;
      }
      double_integrals.emplace_back([&one, &other, rho, weight] {
        const auto product = [&](const Lanes& s, const Lanes& t, const Lanes& /*z*/) { return one(s) * other(t); };
        return weight * rough_pair_mean(product, rho, one.cuts, other.cuts);
      });
    }
    if (double_integrals.size() > most_double_integrals) {
      refuse("model: more than {} pairs of neurons are nearly parallel, which is the limit for the population loss",
             most_double_integrals);
    }
  }
  for (const auto& integral : double_integrals) sum += integral();
  return sum;
}

}  // namespace

double mean_square_of(std::span<const Neuron> neurons) {
  const std::vector<ExpandedNeuron> all(neurons.begin(), neurons.end());
  return sum_over_pairs(all, all);
}

double mean_product_of(std::span<const Neuron> first, std::span<const Neuron> second) {
  return sum_over_pairs({first.begin(), first.end()}, {second.begin(), second.end()});
}

}  // namespace sgdref
