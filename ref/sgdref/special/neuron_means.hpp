// Means of products of many neurons, under a standard normal input a. They have about six digits.
#pragma once

#include <span>

#include "sgdref/linalg/matrix.hpp"
#include "sgdref/special/activation.hpp"

namespace sgdref {

// It gives weight·f(a·direction + shift).
struct Neuron {
  const Activation* f;
  Matrix<double> direction;  // not a unit vector
  double shift;
  double weight;
};

// E (Σ neurons)².
double mean_square_of(std::span<const Neuron> neurons);

// E (Σ first)(Σ second).
double mean_product_of(std::span<const Neuron> first, std::span<const Neuron> second);

}  // namespace sgdref
