// The overlap chain on a grid. A move is spread over the three nodes nearest to its end by quadratic interpolation,
// which keeps its mean and its variance, however much shorter than a cell it is.
#pragma once

#include <span>

#include "sgdref/theory/overlap_moves.hpp"
#include "sgdref/theory/passage.hpp"

namespace sgdref {

// Equally likely overlaps at the start, in rising order. It must be random, or given by its overlap.
std::vector<double> start_overlaps_of(const Case& c);

class OverlapGrid {
 public:
  // Each grade has twice the nodes of the one before, and four times the points in its quadrature.
  enum class Grade { rough, coarse, fine };
  enum class Reach { to_the_level, past_the_level };

  // A finite chain on the nodes `first` to `last`, which also take whatever lies beyond them. The node −1 stands
  // for all below the grid, and the node size() for all above it.
  struct States {
    int first, last;
  };

  OverlapGrid(const Case& c, double level, Grade grade, Reach reach, const MeanSlope& slope);

  [[nodiscard]] int size() const { return static_cast<int>(m_.size()); }
  [[nodiscard]] double node(int i) const { return m_[i]; }
  [[nodiscard]] const std::vector<double>& starts() const { return starts_; }
  // What is compared with the level.
  [[nodiscard]] double gauge(double m) const { return both_signs_ ? std::abs(m) : m; }

  // The runway to the grid's end of that sign, over at most so many nodes. Only |m| has one to the bottom.
  [[nodiscard]] Runway runway(double sign, int most) const;
  // For Strides. If the ends are exits, no run leaves them.
  [[nodiscard]] Matrix<double> generator(States states, bool ends_are_exits) const;
  // The probabilities of the states, from some of the starts.
  [[nodiscard]] Matrix<double> at_start(States states, std::span<const double> some_starts) const;

 private:
  // These have two entries more than there are nodes: for what is above them, and for what is below.
  void spread(double m, double probability, std::span<double> on_nodes) const;
  [[nodiscard]] std::vector<double> row_of(std::size_t i) const;
  void gather(std::span<const double> on_nodes, States states, double* on_states) const;

  OverlapMoves step_;
  std::vector<double> starts_;
  bool both_signs_;  // |m| counts
  std::vector<double> m_;
};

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

}  // namespace sgdref
