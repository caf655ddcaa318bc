// A sweep: which cases, and how many seeds of each.
#pragma once

#include <nlohmann/json.hpp>

#include "sgdref/experiments/hitting.hpp"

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

  // Adds an axis.
  void add_varied(const std::string& key, std::vector<Json> its_values);
  [[nodiscard]] std::size_t second_count() const { return std::max<std::size_t>(second_values.size(), 1); }
  [[nodiscard]] std::size_t group_count() const { return std::max<std::size_t>(values.size(), 1) * second_count(); }
  // Where a best value is to be named, runs are followed beyond their arrival.
  [[nodiscard]] Following following() const;
  [[nodiscard]] bool follows_after_arrival() const {
    return following().extent == Following::Extent::after_arrival;
  }

  // All that determines the results.
  [[nodiscard]] Json identity() const;
};

struct SweepPoint {
  Case c;
  std::string value;  // of the varied field
  bool by_chain = false;
  std::string second_value;
};

// For each value, each second value, and for that each dimension. Run k of a point has the case's seed plus k.
// A sweep that was begun when only the papers' chains existed keeps to those.
std::vector<SweepPoint> sweep_points(const Sweep& sweep, bool papers_chains_only = false);

// Process `index` of `count` takes the runs whose number leaves that remainder.
struct Shard {
  std::uint64_t index = 0;
  std::uint64_t count = 1;
  std::string made_by;  // the variables that say so

  // "K/N", where K may count from 0 or from 1.
  static Shard parse(const std::string& text);
  // From the variables of mpirun or Slurm.
  // Slurm tells a task its place only in an array without gaps: a list, and a list mixed with strides, can have the
  // variables of one even stride. All other tasks draw their shares, by claim(name, shares, task, wish), which must
  // give each task of that name another one.
  using Claiming = std::function<std::uint64_t(const std::string& name, std::uint64_t shares, std::uint64_t task,
                                               std::uint64_t wish)>;
  static Shard from_environment(const Claiming& claim);
};

}  // namespace sgdref
