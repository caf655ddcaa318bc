// A sweep: which cases, how many seeds of each, and the statistics of their hitting times.
#pragma once

#include <nlohmann/json.hpp>

#include "sgdref/experiments/hitting.hpp"
#include "sgdref/experiments/statistics.hpp"
#include "sgdref/io/files.hpp"
#include "sgdref/theory/hitting_law.hpp"

namespace sgdref {

struct Sweep {
  Json base;                              // the case
  std::string name;                       // of its file
  std::vector<std::uint64_t> dimensions;  // by default the case's
  std::uint64_t runs = 0;
  double until = 0.5;
  std::vector<std::pair<std::string, double>> scales;  // a field is multiplied by (N/the case's dimension)^exponent
  std::string vary;                                    // one more field, which takes each of `values`
  std::vector<Json> values;
  bool full = false;        // never use a chain
  std::string second_vary;  // and another, for each of those
  std::vector<Json> second_values;
  bool by_final_overlap = false;  // a run counts only if it ends at or above the level
  // False only for a stored sweep that was begun with another meaning: its overlap is θᵀx even for free weights,
  // and its best value is chosen by arrivals alone.
  bool recovery_is_staying = true;
  // A stored sweep keeps to the chains that there were when it was begun.
  enum class Chains { of_the_papers, of_vectors_and_spikes, of_matrices } chains = Chains::of_matrices;

  // Adds an axis.
  void add_varied(const std::string& key, std::vector<Json> its_values);
  [[nodiscard]] std::size_t second_count() const { return std::max<std::size_t>(second_values.size(), 1); }
  [[nodiscard]] std::size_t group_count() const { return std::max<std::size_t>(values.size(), 1) * second_count(); }
  // Where a best value is to be named, runs are followed beyond their arrival.
  [[nodiscard]] bool follows_after_arrival() const {
    return !by_final_overlap && recovery_is_staying && group_count() > 1;
  }

  // All that determines the results.
  [[nodiscard]] Json identity() const;
};

struct SweepPoint {
  Case c;
  bool by_chain = false;
  std::string value;  // of the varied field
  std::string second_value;
  std::string label;  // both, with their keys

  [[nodiscard]] const char* method() const { return by_chain ? "chain" : c.shortcut ? "shortcut" : "full"; }
};

// For each value, each second value, and for that each dimension. The points that differ only in their dimension
// are a group. Run k of a point has the case's seed plus k.
std::vector<SweepPoint> sweep_points(const Sweep& sweep);

// Process `index` of `count` takes the runs whose number leaves that remainder.
struct Shard {
  std::uint64_t index = 0;
  std::uint64_t count = 1;
  std::string made_by;  // the variables that say so

  // "K/N", where K may count from 0 or from 1.
  static Shard parse(const std::string& text);
  // From the variables of mpirun or Slurm.
  // Slurm tells a task its place only in an array without gaps: a list, and a list mixed with strides, can have the
  // variables of one even stride. All other tasks draw their shares from the sweep's folder.
  static Shard from_environment(const fs::path& folder);
};

// The sweep that is asked for, with the meaning that the folder's was begun with.
Sweep with_stored_meaning(Sweep sweep, const fs::path& folder);
// Makes an empty folder this sweep's, or checks that it holds this very sweep.
void begin_sweep(const Sweep& sweep, const fs::path& folder);

using Hits = std::vector<std::optional<Hit>>;  // by run number
Hits finished_runs(const Sweep& sweep, const fs::path& folder);
void run_missing(const Sweep& sweep, const std::vector<SweepPoint>& points, const fs::path& folder,
                 const Shard& shard, std::size_t threads, const Progress& progress);

// A point's runs and their statistics, beside the exact law where there is one.
struct PointSummary : SweepPoint {
  std::vector<Hit> hits;
  std::vector<double> times;  // of each run; infinite if it is censored
  std::size_t reached = 0;
  std::size_t recovered = 0;  // of those, the ones that end at the level; all, where the end is not looked at
  Range median{};
  Range share{};
  Range recovered_share{};
  std::optional<HittingLaw> law;
  double law_median = NAN;
  double law_share = NAN;
};

// At one dimension.
struct BestGroup {
  std::size_t group = 0;
  std::vector<std::size_t> rivals;  // whose intervals meet its own
};

struct SweepSummary : Sweep {
  std::vector<PointSummary> points;
  std::vector<Range> slopes;                   // for each group
  std::vector<std::optional<BestGroup>> best;  // for each dimension, if a field is varied and some value will do

  [[nodiscard]] std::span<const PointSummary> group(std::size_t k) const {
    return std::span(points).subspan(k * dimensions.size(), dimensions.size());
  }
};

// Every run must be finished.
SweepSummary summarise_sweep(const Sweep& sweep, const std::vector<SweepPoint>& points, const Hits& hits,
                             std::size_t threads);

Json sweep_json(const SweepSummary& sweep);

}  // namespace sgdref
