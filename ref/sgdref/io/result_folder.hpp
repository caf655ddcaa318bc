// A folder of results belongs to one job at a time. The locks are the kernel's, so they end with their process.
#pragma once

#include "sgdref/io/own_files.hpp"

namespace sgdref {

// Makes the folder if need be, and locks it. Refuses one that another job holds, unless both share it.
class FolderLock {
 public:
  enum class Use { alone, shared };

  // `name` is for messages.
  FolderLock(const fs::path& folder, Use use, const std::string& name);

  [[nodiscard]] bool made_it() const { return made_it_; }

 private:
  std::optional<Descriptor> descriptor_;
  bool made_it_ = false;
};

// A folder that a job fills as it goes. If the job has made it and written nothing, it is removed again.
class GrowingFolder {
 public:
  GrowingFolder(const fs::path& folder, FolderLock::Use use);

 private:
  std::optional<FolderLock> lock_;
  std::optional<Cleanup> removal_;
};

// A folder that appears whole or not at all. It is written in a hidden folder, whose lock also reserves the
// target's name. What a killed job left there is removed by the next one.
class NewFolder {
 public:
  // Refuses a target that holds anything, unless `replace` is set and every entry is ours. `index` is the file by
  // which `ours` knows the others.
  NewFolder(const fs::path& target, bool replace, Ours ours, fs::path index);

  fs::path operator/(const fs::path& name) const { return aside_ / name; }
  [[nodiscard]] const fs::path& target() const { return target_; }
  void require_space(double bytes) const;
  // Whatever else has come into the target meanwhile stays. If it has the name of a result, nothing is changed.
  void commit();

 private:
  // Locks the target, and lists it with the index last.
  std::vector<fs::path> hold_target();
  [[nodiscard]] std::vector<fs::path> entries_of(const fs::path& folder) const;

  std::string name_;
  bool replace_;
  Ours ours_;
  fs::path index_;
  fs::path target_;
  fs::path aside_;
  bool renamed_ = false;  // the hidden name is then free for another job
  std::optional<FolderLock> aside_lock_;
  std::optional<FolderLock> target_lock_;
  std::optional<Cleanup> removal_;
};

[[noreturn]] void refuse_foreign_entry(const std::string& folder, const fs::path& entry);

}  // namespace sgdref
