// A study's folder. Each finished trial is appended to a journal, from which the same command goes on after a kill.
// The journal is removed when the study is complete.
#pragma once

#include <fstream>
#include <map>
#include <mutex>

#include "sgdref/experiments/trial.hpp"
#include "sgdref/io/result_folder.hpp"

namespace sgdref {

inline constexpr const char* study_page_title = "sgdref precision study";

class StudyStore {
 public:
  // `identity` is all that a trial depends on. The folder is held by this job alone, and nothing is written
  // in it before the first trial is.
  StudyStore(fs::path folder, Json identity, bool replace);

  [[nodiscard]] std::optional<Trial> find(const std::string& name, std::uint64_t run) const;
  void add(const std::string& name, std::uint64_t run, const Trial& trial);
  [[nodiscard]] std::size_t resumed() const { return resumed_; }
  // Stored trials that had another meaning, and are done again.
  [[nodiscard]] std::size_t outdated() const { return outdated_; }

  // Returns `summary` as it is written, with the table's checksum.
  [[nodiscard]] Json write_results(Json summary, const std::string& table, const std::string& page) const;
  void finish();

 private:
  [[nodiscard]] fs::path journal_path() const { return folder_ / "trials.jsonl"; }
  bool read_journal();

  fs::path folder_;
  GrowingFolder held_;
  std::string identity_;  // the journal's first line
  std::map<std::pair<std::string, std::uint64_t>, Trial> trials_;
  std::size_t resumed_ = 0;
  std::size_t outdated_ = 0;
  std::string whole_lines_;  // of the trials that are resumed
  mutable std::mutex mutex_;
  std::ofstream journal_;
};

}  // namespace sgdref
