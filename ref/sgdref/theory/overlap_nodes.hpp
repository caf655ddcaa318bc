// Nodes for the overlap chain, and its moves between them. A move is spread over the three nodes nearest to its end
// by quadratic interpolation, which keeps its mean and its variance, however much shorter than a cell it is.
#pragma once

#include <span>

#include "sgdref/theory/overlap_moves.hpp"

namespace sgdref {

// Equally likely overlaps at the start, in rising order. It must be random, or given by its overlap.
std::vector<double> start_overlaps_of(const Case& c);

// Nodes crowd wherever the law changes on a small scale: about the equator, toward a pole, and before the level.
struct Spacing {
  Spacing(const Case& c, const OverlapMoves& step, std::span<const double> starts, double level);

  // The nodes are evenly spaced in this function of m.
  [[nodiscard]] double coordinate(double m) const;
  // Makes room for runs that linger about the level.
  void crowd_at_the_level();

  double level;
  double N;
  bool both_signs;  // |m| counts
  double at_equator;
  double at_level;
  double at_bottom;
};

class OverlapNodes {
 public:
  // About so many nodes, among which are these rising ones, the first and the last included.
  OverlapNodes(const Spacing& spacing, const std::vector<double>& fixed, std::size_t count);

  [[nodiscard]] std::size_t size() const { return m_.size(); }
  double operator[](std::size_t i) const { return m_[i]; }

  // These have two entries more than there are nodes: for what is above them, and for what is below.
  void spread(double m, double probability, std::span<double> on_nodes) const;
  [[nodiscard]] std::vector<double> row_of(std::size_t i, const Moves& moves) const;

 private:
  std::vector<double> m_;
  bool both_signs_;
};

}  // namespace sgdref
