// One seed of a case in one precision, studied on a grid of steps.
#pragma once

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
  [[nodiscard]] std::vector<double> kept_steps() const;

  Case c;
  double until;
  std::uint64_t thinning = 1;
};

// The trials of one seed.
class SeedTrials {
 public:
  SeedTrials(const StudyGrid& grid, std::uint64_t run);

  // The overlaps at both ends, the hitting time, and whether it moves.
  [[nodiscard]] Trial outcome_in(const Precision& precision, const Progress& progress) const;

  // Takes the exact path. That is quad's if double stays near it, since quad is then right to 60 bits more than
  // double. Otherwise, or if quad itself is to be measured, it is the path at reference_bits.
  Trial take_exact_path(bool measure_quad, const Progress& progress);

  // Also its path, beside the exact one.
  [[nodiscard]] Trial compare(const Precision& precision, const Progress& progress) const;

 private:
  struct Followed {
    Trial trial;
    std::vector<State> states;
  };

  [[nodiscard]] Followed follow(Path& path, const std::optional<Format>& storage, const Progress& progress) const;
  [[nodiscard]] Followed follow(const Precision& precision, const Progress& progress) const;
  [[nodiscard]] Trial beside(const Followed& run, const std::vector<State>& exact) const;
  void note_motion(Trial& trial, const std::vector<double>& lost, const Matrix<double>& displacement,
                   const Progress& progress) const;
  void note_overlap(Trial& trial, std::uint64_t t, const Matrix<double>& x) const;

  const StudyGrid* grid_;
  Training program_;
  std::vector<State> exact_;
  Trial quad_;
};

}  // namespace sgdref
