// A sweep's folder. Each process appends finished runs to a journal of its own, so none waits for another, and a
// kill can tear only a journal's last line.
#pragma once

#include <fstream>

#include "sgdref/experiments/sweep_plan.hpp"
#include "sgdref/io/result_folder.hpp"

namespace sgdref {

inline constexpr std::uint64_t sweep_format = 1;

class SweepStore {
 public:
  // Creates the folder, or checks that it holds this very sweep, whose other shards alone may use it meanwhile.
  // `total` is the number of runs.
  SweepStore(fs::path folder, const Json& identity, std::uint64_t total);

  // By run number, from every journal.
  [[nodiscard]] std::vector<std::optional<Hit>> finished() const;
  void add(std::uint64_t number, const Hit& hit);

  // The share that this task of that job has drawn, or else the first from `wish` on that no other has.
  [[nodiscard]] std::uint64_t claim(const std::string& job, std::uint64_t shares, std::uint64_t task,
                                    std::uint64_t wish) const;
  // Whether the folder's sweep was begun when only the papers' chains existed.
  static bool has_papers_chains_only(const fs::path& folder);
  // The sweep that is asked for, with the meaning that the folder's was begun with.
  static Sweep with_stored_meaning(Sweep sweep, const fs::path& folder);

 private:
  fs::path folder_;
  GrowingFolder held_;
  std::uint64_t total_;
  std::ofstream journal_;
};

}  // namespace sgdref
