// Which column finds which spike, when there is noise.
#pragma once

#include "sgdref/theory/hitting_law.hpp"

namespace sgdref {

struct Permutation {
  std::vector<std::optional<std::size_t>> spike_of_column;  // none for a column that finds nothing
  double probability = 0;
  std::vector<double> times;  // the median steps of its first recovery, its second, and so on
};

// For p ≥ 3. Until one overlap is large, the r² overlaps barely interact, so each has a clock of its own: the law
// of entry (i, j) is laws[i + jr]. The first to arrive strikes its row and its column, and the others run on. This
// is an approximation, which gets better with N. The likeliest outcome comes first.
std::vector<Permutation> race_of_clocks(const std::vector<HittingLaw>& laws, std::size_t r);

// For any p, from so many runs of the exact chain. A column has found what it holds at the case's last step, and
// its time is the first at which that overlap reached the level.
std::vector<Permutation> sampled_permutations(const Case& c, double level, std::size_t runs);

}  // namespace sgdref
