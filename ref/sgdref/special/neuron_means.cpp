// A pair of neurons has the mean product Σ u_j ũ_j ρ^j, where ρ is the cosine of their directions. Only pairs that
// are nearly parallel, for which that series is too slow, need a double integral.
#include "sgdref/special/neuron_means.hpp"

#include <numeric>

#include "sgdref/base/progress.hpp"
#include "sgdref/special/gaussian.hpp"

namespace sgdref {
namespace {

constexpr std::size_t neuron_terms = 256;
constexpr std::size_t most_double_integrals = 100'000;

// A neuron as a function of one standard normal variable z, without its weight.
struct ExpandedNeuron {
  const Neuron* neuron;
  double length;
  std::vector<double> cuts;  // in z
  std::vector<double> u = std::vector<double>(neuron_terms);
  std::vector<double> rest;  // rest[j]² = Σ u_k² over all k ≥ j

  explicit ExpandedNeuron(const Neuron& n) : neuron(&n), length(norm(n.direction)), cuts(n.f->kinks()) {
    poll();
    // A long neuron bends within a narrow range of z, which gets panels of its own.
    if (length > 1.5) cuts.insert(cuts.end(), {-4, -2, 0, 2, 4});
    for (double& cut : cuts) cut = (cut - n.shift) / std::max(length, 1e-100);
    double square = expand();
    for (const double coefficient : u) {
      rest.push_back(std::sqrt(std::max(square, 0.0)));
      square -= coefficient * coefficient;
    }
  }

  Lanes operator()(const Lanes& z) const { return (*neuron->f)(Lanes(length) * z + Lanes(neuron->shift)); }

 private:
  // Sets u, and returns E f². The last Hermite polynomial has the wavelength 0.4.
  double expand() {
    std::vector<double> fine = cuts;
    for (int k = -32; k <= 32; ++k) fine.push_back(k * 0.375);
    std::vector<Node<double>> nodes = rough_rule(fine);
    nodes.resize((nodes.size() + Lanes::count - 1) / Lanes::count * Lanes::count, {0, 0});
    std::vector<Lanes> sums(neuron_terms);
    double square = 0;
    for (std::size_t first = 0; first < nodes.size(); first += Lanes::count) {
      Lanes z;
      Lanes weight;
      for (std::size_t i = 0; i < Lanes::count; ++i)
        std::tie(z[i], weight[i]) = std::pair(nodes[first + i].z, nodes[first + i].weight);
      const Lanes f = (*this)(z);
      for (const double term : (weight * f * f).lane) square += term;
      Lanes before;
      Lanes current = weight * f;
      for (std::size_t j = 0; j < neuron_terms; ++j) {
        const auto k = static_cast<double>(j);
        sums[j] = sums[j] + current;
        before = std::exchange(current, (z * current - Lanes(std::sqrt(k)) * before) * Lanes(1 / std::sqrt(k + 1)));
      }
    }
    for (std::size_t j = 0; j < neuron_terms; ++j)
      u[j] = std::accumulate(sums[j].lane.begin(), sums[j].lane.end(), 0.0);
    return square;
  }
};

class PairSum {
 public:
  // By Cauchy and Schwarz, the terms from j on add up to at most |ρ|^j times the two rests.
  void add(const ExpandedNeuron& one, const ExpandedNeuron& other, double times) {
    const double weight = times * one.neuron->weight * other.neuron->weight;
    const double lengths = one.length * other.length;
    const double rho =
        lengths > 0 ? std::clamp(dot(one.neuron->direction, other.neuron->direction) / lengths, -1.0, 1.0) : 0;
    double series = 0;
    double power = 1;
    for (std::size_t j = 0; j < neuron_terms; ++j, power *= rho) {
      if (!(std::abs(power) * one.rest[j] * other.rest[j] > 1e-9 * one.rest[0] * other.rest[0])) {
        sum_ += weight * (j == 0 ? one.rest[0] * other.rest[0] : series);  // 0 or NaN, if there is no term
        return;
      }
      series += power * one.u[j] * other.u[j];
    }
    slow_.push_back({&one, &other, rho, weight});
    if (slow_.size() > most_double_integrals) {
      refuse("model: more than {} pairs of neurons are nearly parallel, which is the limit for the population loss",
             most_double_integrals);
    }
  }

  [[nodiscard]] double total() const {
    double sum = sum_;
    for (const Pair& pair : slow_) {
      const auto product = [&](const Lanes& s, const Lanes& t, const Lanes& /*z*/) {
        return (*pair.one)(s) * (*pair.other)(t);
      };
      sum += pair.weight * rough_pair_mean(product, pair.rho, pair.one->cuts, pair.other->cuts);
    }
    return sum;
  }

 private:
  struct Pair {
    const ExpandedNeuron* one;
    const ExpandedNeuron* other;
    double rho, weight;
  };
  double sum_ = 0;
  std::vector<Pair> slow_;
};

}  // namespace

double mean_square_of(std::span<const Neuron> neurons) {
  const std::vector<ExpandedNeuron> all(neurons.begin(), neurons.end());
  PairSum sum;
  for (std::size_t i = 0; i < all.size(); ++i) {
    poll();
    for (std::size_t j = 0; j <= i; ++j) sum.add(all[i], all[j], i == j ? 1 : 2);
  }
  return sum.total();
}

double mean_product_of(std::span<const Neuron> first, std::span<const Neuron> second) {
  const std::vector<ExpandedNeuron> ones(first.begin(), first.end());
  const std::vector<ExpandedNeuron> others(second.begin(), second.end());
  PairSum sum;
  for (const ExpandedNeuron& one : ones) {
    poll();
    for (const ExpandedNeuron& other : others) sum.add(one, other, 1);
  }
  return sum.total();
}

}  // namespace sgdref
