// Means of products of neurons, against the arc-cosine kernel and the moments of a normal variable.
#include "sgdref/special/neuron_means.hpp"

#include <gtest/gtest.h>

#include <numbers>

namespace sgdref::test {
namespace {

Matrix<double> in_the_plane(double length, double angle) {
  Matrix<double> w(2);
  w[0] = length * std::cos(angle);
  w[1] = length * std::sin(angle);
  return w;
}

// In a plane, some pairs are so nearly parallel that the series does not serve. Six digits are promised.
TEST(NeuronMeans, OfReluIsTheArcCosineKernel) {
  const Activation relu{activations::Hinge{0, 1}};
  std::vector<Neuron> neurons;
  neurons.reserve(30);
  for (int k = 0; k < 30; ++k) neurons.push_back({&relu, in_the_plane(0.25 * k, 0.1 * k), 0, k % 3 - 0.5});
  double square = 0;
  double mixed = 0;
  for (int i = 0; i < 30; ++i) {
    for (int j = 0; j < 30; ++j) {
      const double angle = 0.1 * std::abs(i - j);
      const double kernel =
          (std::sin(angle) + (std::numbers::pi - angle) * std::cos(angle)) / (2 * std::numbers::pi);
      const double term = neurons[i].weight * neurons[j].weight * 0.25 * i * 0.25 * j * kernel;
      square += term;
      mixed += i < 10 && j >= 10 ? term : 0;
    }
  }
  EXPECT_NEAR(mean_square_of(neurons) / square, 1, 1e-6);
  EXPECT_NEAR(mean_product_of(std::span(neurons).first(10), std::span(neurons).last(20)) / mixed, 1, 1e-6);
}

// E (2s + 1)²(t − 3)² = 5·10 + 4·(2·1)(1·−3)ρ + 2·4·ρ², for standard normal s and t with the correlation ρ.
TEST(NeuronMeans, OfShiftedSquares) {
  const Activation square{activations::Polynomial{{0, 0, 1}}};
  const std::vector<Neuron> first{{&square, in_the_plane(2, 0), 1, 1}};
  const std::vector<Neuron> second{{&square, in_the_plane(1, 1), -3, 1}};
  const double rho = std::cos(1.0);
  EXPECT_NEAR(mean_product_of(first, second) / (50 - 24 * rho + 8 * rho * rho), 1, 1e-6);
}

}  // namespace
}  // namespace sgdref::test
