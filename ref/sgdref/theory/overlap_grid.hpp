// The overlap chain on a grid, up to the level.
#pragma once

#include "sgdref/theory/overlap_nodes.hpp"
#include "sgdref/theory/passage.hpp"

namespace sgdref {

// Takes the probabilities of a finite chain on by many steps at once.
class Strides {
 public:
  // Column i has the chances of the moves from state i. Its diagonal entry is not read.
  explicit Strides(Matrix<double> generator);

  [[nodiscard]] double steps() const { return steps_; }
  [[nodiscard]] Matrix<double> after_one(const Matrix<double>& p) const { return p + A_ * p; }
  // Doubles the stride, unless the chain has settled and would need 10⁹ times as long to change.
  bool lengthen();

 private:
  Matrix<double> A_;  // P^steps − I
  double steps_ = 1;
};

// A run leaves the grid at the top, and where |m| counts, at the bottom too. It does so at the level, or where a
// runway to the level begins.
class OverlapGrid {
 public:
  static constexpr std::array<double, 2> exit_signs{1, -1};

  OverlapGrid(const OverlapMoves& step, const Spacing& spacing, std::size_t nodes);

  // For Strides. The states are the nodes between the exits, and then the two exits.
  [[nodiscard]] const Matrix<double>& generator() const { return generator_; }
  [[nodiscard]] const Runway& runway(std::size_t exit) const { return runways_.at(exit); }
  // Adds to the probabilities p of the states that of being at m.
  void place(double m, double probability, Matrix<double>& p) const;

 private:
  [[nodiscard]] std::size_t state_of(std::size_t node) const;

  OverlapNodes m_;
  std::size_t first_ = 0, end_ = 0;  // of the nodes between the exits
  std::array<Runway, 2> runways_;
  Matrix<double> generator_;
};

}  // namespace sgdref
