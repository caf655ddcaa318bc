// Random choices for tests. They owe nothing to the library's generator, or to a standard library's distributions.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>
#include <random>

#include "sgdref/testing/rapidcheck.hpp"

namespace sgdref::test {

class Dice {
 public:
  // Inside a property: RapidCheck makes each choice, and can shrink it.
  Dice() = default;
  // Anywhere: a fixed sequence.
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  int between(int least, int most) {
    if (engine_) return least + static_cast<int>((*engine_)() % static_cast<std::uint64_t>(most - least + 1));
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
  }
  // The length of a vector, which inside a property comes from the public generator.
  int size(int least, int most) { return engine_ ? between(least, most) : static_cast<int>(*sizes(least, most)); }
  int seed() { return between(0, 1 << 30); }
  // Dice for bulk data, which is not worth shrinking.
  Dice fork() { return Dice(seed()); }

  double real(double low, double high) {
    const double coarse = between(0, (1 << 26) - 1);
    return low + (high - low) * (coarse + (between(0, (1 << 26) - 1) + 0.5) * 0x1p-26) * 0x1p-26;
  }
  double scale(double low, double high) { return std::exp(real(std::log(low), std::log(high))); }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(real(0, 1)));
    return radius * std::cos(real(0, 2 * std::numbers::pi));
  }

  template <class List>
  typename List::value_type among(const List& list) {
    return list[between(0, static_cast<int>(list.size()) - 1)];
  }

  std::vector<double> reals(int count, double low, double high) {
    std::vector<double> values(count);
    for (double& value : values) value = real(low, high);
    return values;
  }

  Matrix<double> normals(std::size_t rows, std::size_t columns) {
    Dice bulk = fork();
    Matrix<double> Z(rows, columns);
    for (std::size_t i = 0; i < Z.size(); ++i) Z[i] = bulk.normal();
    return Z;
  }

  // Uniform among the matrices with orthonormal columns: Gram–Schmidt, twice over.
  Matrix<double> frame(std::size_t rows, std::size_t columns) {
    Matrix<double> Q(rows, 0);
    while (Q.columns() < columns) {
      Matrix<double> z = normals(rows, 1);
      for (int pass = 0; pass < 2 && Q.columns() > 0; ++pass) z = z - Q * inner(Q, z);
      Q = beside(Q, (1 / norm(z)) * z);
    }
    return Q;
  }

 private:
  std::optional<std::mt19937_64> engine_;
};

}  // namespace sgdref::test
