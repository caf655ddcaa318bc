// A study's folder. Each finished trial is appended to a journal, from which the same command goes on after a kill.
// The journal is removed when the study is complete.
#pragma once

#include <map>

#include "sgdref/experiments/journal.hpp"
#include "sgdref/experiments/trial.hpp"

namespace sgdref {

inline constexpr const char* study_page_title = "sgdref precision study";

class StudyStore {
 public:
  // `identity` is all that a trial depends on. The folder is held by this job alone, and nothing is written
  // in it before the first trial is.
  StudyStore(fs::path folder, Json identity, bool replace);

  // These three may be called from any thread.
  [[nodiscard]] bool has(const std::string& name, std::uint64_t run) const;
  [[nodiscard]] Trial at(const std::string& name, std::uint64_t run) const;
  void add(std::uint64_t run, const std::string& name, const Trial& trial);

  [[nodiscard]] std::size_t resumed() const { return resumed_; }
  // Stored trials that had another meaning, and are done again.
  [[nodiscard]] std::size_t outdated() const { return outdated_; }

  // Returns `summary` as it is written, with the table's checksum.
  [[nodiscard]] Json write_results(Json summary, const std::string& table, const std::string& page) const;
  void finish() const;

 private:
  void resume(const Json& identity);

  fs::path folder_;
  GrowingFolder held_;
  fs::path journal_path_ = folder_ / "trials.jsonl";
  Journal journal_;
  std::string opening_;  // the journal's first lines: the identity, and the trials that are resumed
  std::map<std::pair<std::string, std::uint64_t>, Trial> trials_;
  std::size_t resumed_ = 0;
  std::size_t outdated_ = 0;
};

}  // namespace sgdref
