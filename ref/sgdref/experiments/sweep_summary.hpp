// The statistics of a finished sweep, beside the exact law where there is one.
#pragma once

#include "sgdref/experiments/hitting.hpp"
#include "sgdref/experiments/statistics.hpp"
#include "sgdref/experiments/sweep_plan.hpp"
#include "sgdref/theory/hitting_law.hpp"

namespace sgdref {

struct PointSummary {
  SweepPoint point;
  std::vector<double> times;  // of each run; infinite if it is censored
  std::size_t reached = 0;
  std::size_t recovered = 0;  // of those, the ones that end at the level; all, where the end is not looked at
  Range median{};
  Range share{};
  Range recovered_share{};
  std::optional<HittingLaw> law;
  double law_median = NAN;
  double law_share = NAN;

  [[nodiscard]] const char* method() const;
};

// One value of each varied field, over all dimensions.
struct GroupSummary {
  std::string label;
  std::vector<PointSummary> points;
  Range slope{};
};

// At one dimension.
struct BestGroup {
  std::size_t group = 0;
  std::vector<std::size_t> rivals;  // whose intervals meet its own
};

struct SweepSummary {
  Sweep sweep;
  std::vector<GroupSummary> groups;
  std::vector<std::optional<BestGroup>> best;  // for each dimension, if a field is varied and some value will do
};

SweepSummary summarise_sweep(const Sweep& sweep, const std::vector<SweepPoint>& points,
                             const std::vector<std::optional<Hit>>& hits, std::size_t threads);

Json sweep_json(const SweepSummary& summary);

}  // namespace sgdref
