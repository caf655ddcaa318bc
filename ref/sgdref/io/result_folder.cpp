#include "sgdref/io/result_folder.hpp"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"

namespace sgdref {
namespace {

[[noreturn]] void refuse_busy(const std::string& name) {
  refuse("{}: is in use by another sgdref job; wait for that to end, or choose another folder", name);
}

// One path for all the ways to name a folder.
fs::path resolved_folder(const fs::path& given) {
  if (given.empty()) refuse("--out: the name is empty");
  const fs::path path = fs::weakly_canonical(fs::absolute(given));
  if (fs::exists(fs::symlink_status(path)) && !fs::is_directory(path))
    refuse("{}: exists and is not a folder", given.string());
  return path.has_filename() ? path : path.parent_path();
}

fs::path unfinished_beside(const fs::path& folder) {
  return folder.parent_path() / fmt::format(".{}.sgdref-unfinished", folder.filename().string());
}

// A file system without locks answers with another error. The checks of own_files.hpp still hold there.
bool is_held_by_another(int descriptor, int operation) {
  return flock(descriptor, operation | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool is_reserved(const fs::path& folder) {
  return is_held_by_another(Descriptor(open_folder(unfinished_beside(folder))), LOCK_SH);
}

bool is_still_at(int descriptor, const fs::path& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 && opened.st_dev == named.st_dev &&
         opened.st_ino == named.st_ino;
}

}  // namespace

void refuse_foreign_entry(const std::string& folder, const fs::path& entry) {
  refuse(
      "{}: exists, and holds {}, which is not a result of this command as it was written; move that, or choose "
      "another folder",
      folder, entry.filename().string());
}

FolderLock::FolderLock(const fs::path& folder, Use use, const std::string& name) {
  // The job that had the lock may have renamed or removed the folder just before it let go.
  for (int tries = 0; tries < 100; ++tries) {
    std::error_code problem;
    made_it_ = fs::create_directories(folder, problem);
    if (problem) refuse("{}: cannot be created: {}", name, problem.message());
    const int descriptor = descriptor_.emplace(open_folder(folder));
    if (descriptor < 0 && errno == ENOENT) continue;
    if (descriptor < 0) refuse("{}: cannot be opened: {}", name, std::strerror(errno));
    if (is_held_by_another(descriptor, use == Use::alone ? LOCK_EX : LOCK_SH)) break;
    if (is_still_at(descriptor, folder)) return;
    descriptor_.reset();
  }
  refuse_busy(name);
}

// This locks the folder and then looks at its reservation; a NewFolder does the reverse. So of two that start
// together at least one sees the other.
GrowingFolder::GrowingFolder(const fs::path& folder, FolderLock::Use use) {
  const fs::path path = resolved_folder(folder);
  const auto whole = uninterrupted();
  if (is_reserved(path)) refuse_busy(folder.string());
  if (lock_.emplace(path, use, folder.string()).made_it()) removal_.emplace([path] { rmdir(path.c_str()); });
  if (is_reserved(path)) refuse_busy(folder.string());
}

NewFolder::NewFolder(const fs::path& target, bool replace, Ours ours, fs::path index)
    : name_(target.string()),
      replace_(replace),
      ours_(std::move(ours)),
      index_(std::move(index)),
      target_(resolved_folder(target)) {
  // Nothing is written above the working folder, which need not be the user's.
  std::error_code absent;
  aside_ = unfinished_beside(fs::equivalent(target_, fs::current_path(), absent) ? target_ / "results" : target_);
  {
    const auto whole = uninterrupted();
    aside_lock_.emplace(aside_, FolderLock::Use::alone, name_);
    removal_.emplace([this] {
      if (!renamed_) remove_folder(aside_);
    });
  }
  for (const fs::path& left : entries_of(aside_)) fs::remove_all(left);
  if (!fs::exists(target_)) return;
  const std::vector<fs::path> entries = hold_target();
  for (const fs::path& entry : entries) {
    if (fs::is_symlink(entry) || !ours_(entry)) refuse_foreign_entry(name_, entry);
  }
  if (!entries.empty() && !replace)
    refuse("{}: holds results already; choose another folder, or replace them with --force", name_);
}

std::vector<fs::path> NewFolder::entries_of(const fs::path& folder) const {
  std::vector<fs::path> entries(fs::directory_iterator(folder), {});
  std::erase(entries, aside_);
  std::ranges::sort(entries, {},
                    [&](const fs::path& entry) { return std::pair(entry.filename() == index_, entry); });
  return entries;
}

std::vector<fs::path> NewFolder::hold_target() {
  target_lock_.emplace(target_, FolderLock::Use::alone, name_);
  return entries_of(target_);
}

void NewFolder::require_space(double bytes) const {
  const double room = std::min(limits::array_bytes, static_cast<double>(fs::space(aside_).available));
  if (bytes > room) {
    refuse(
        "{}: the folder would need {:.4g} GiB, and there is room for {:.4g}; take fewer steps or raise "
        "record_every",
        target_.string(), bytes * 0x1p-30, room * 0x1p-30);
  }
}

void NewFolder::commit() {
  if (!fs::exists(fs::symlink_status(target_))) {
    const auto whole = uninterrupted();
    fs::rename(aside_, target_);  // which fails if a file has come there
    renamed_ = true;
    return;
  }
  std::vector<fs::path> old = hold_target();
  std::erase_if(old, [&](const fs::path& entry) { return !replace_ || fs::is_symlink(entry) || !ours_(entry); });

  const auto whole = uninterrupted();
  const std::vector<fs::path> fresh = entries_of(aside_);
  for (const fs::path& entry : fresh) {
    const fs::path place = target_ / entry.filename();
    if (fs::exists(fs::symlink_status(place)) && std::ranges::count(old, place) == 0)
      refuse_foreign_entry(name_, place);
  }
  // The old index goes last and the new one comes first. So even after a kill, every result there is known as ours.
  const fs::path replaced = aside_ / ".replaced";
  fs::create_directory(replaced);
  for (const fs::path& entry : old) fs::rename(entry, replaced / entry.filename());
  std::for_each(fresh.rbegin(), fresh.rend(),
                [&](const fs::path& entry) { fs::rename(entry, target_ / entry.filename()); });
}

}  // namespace sgdref
