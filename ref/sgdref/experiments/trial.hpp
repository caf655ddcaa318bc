// One seed of a case in one precision, studied on a grid of steps.
#pragma once

#include "sgdref/experiments/hitting.hpp"
#include "sgdref/run/run.hpp"

namespace sgdref {

// The widest exact path is taken at so many bits. While quad has not parted from it, it is right to 79 bits more
// than quad. Where quad parts, no format has a digit left to compare, and more bits would only draw another chaotic
// path.
inline constexpr long reference_bits = 192;

// Two states this far apart have parted.
inline constexpr double parting_distance = 0.1;

struct Trial {
  double start_overlap = 0;
  double final_overlap = 0;
  double hitting_time = INFINITY;
  double parts_at = INFINITY;
  double stalls_at = INFINITY;  // the state never changes from here on
  std::string breakdown;
  double breaks_at = INFINITY;
  double distance = 0;  // the largest from the manifold
  double lost = 0;      // the share of coordinates' updates that rounding loses
  // The distance between its displacement and that of the run in double, over the latter's length, and at most 1.
  // It is measured only where most updates are lost.
  double missed = 0;
  double growth = NAN;  // of the error, in bits for each step, until the paths part
  // At the steps where states are kept. A run that is its own exact path has no errors.
  std::vector<double> overlaps;
  std::vector<double> errors;
};

[[nodiscard]] inline bool loses_most_updates(const Trial& trial) { return trial.lost > 0.5; }

// What every trial of a study looks at. The case's record_every is the grid.
struct StudyGrid {
  StudyGrid(Case studied, std::uint64_t runs, double level);

  [[nodiscard]] bool keeps_state(std::uint64_t t) const {
    return t % (c.record_every * thinning) == 0 || t == c.steps;
  }

  Case c;
  Gauge gauge;  // which a Trial calls the overlap
  double until;
  std::uint64_t thinning = 1;
  std::vector<double> kept_steps;
};

// The progress of a part of the work, which lies between these two shares of the whole.
inline Progress part_of(const Progress& whole, double from, double to) {
  return [&whole, from, to](double share) { report(whole, std::lerp(from, to, share)); };
}

// It gets each trial as soon as that is done, with the name of its precision, or "exact".
using KeepTrial = std::function<void(const std::string& name, const Trial&)>;

// Tries one seed exactly, and in each precision below quad beside the exact path. Quad is a step towards that path,
// so it is asked for apart, and a chaotic path is tried in it in any case.
void try_seed(const StudyGrid& grid, std::uint64_t run, bool with_quad, const std::vector<Precision>& precisions,
              const KeepTrial& keep, const Progress& progress);

// Only the overlaps at both ends, the hitting time, and whether it moves.
Trial try_outcome(const StudyGrid& grid, std::uint64_t run, const Precision& precision, const Progress& progress);

}  // namespace sgdref
