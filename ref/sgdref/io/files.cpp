#include "sgdref/io/files.hpp"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/file.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <random>
#include <set>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"

namespace sgdref {
namespace {

// A hidden name beside `path` that no other process, on this machine or another, will pick.
fs::path aside_of(const fs::path& path) {
  std::random_device entropy;
  return path.parent_path() / fmt::format(".{}.{:08x}{:08x}", path.filename().string(), entropy(), entropy());
}

bool is_aside_of(const fs::path& entry, const fs::path& path) {
  const std::string name = entry.filename().string();
  const std::string stem = fmt::format(".{}.", path.filename().string());
  return name.size() == stem.size() + 16 && name.starts_with(stem) &&
         name.find_first_not_of("0123456789abcdef", stem.size()) == std::string::npos;
}

// It refuses all but regular files, so it comes before the opening, which would wait for ever at a pipe.
std::uint64_t size_of(const fs::path& path) {
  std::error_code problem;
  const std::uint64_t size = fs::file_size(path, problem);
  if (problem) refuse("{}: cannot be read: {}", path.string(), problem.message());
  return size;
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

int open_folder(const fs::path& folder) {
  return open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

void remove_folder(const fs::path& folder) {
  std::error_code problem;
  for (int tries = 0; tries < 100 && fs::exists(folder, problem); ++tries) fs::remove_all(folder, problem);
}

ScratchFolder::ScratchFolder() {
  const fs::path stem = fs::temp_directory_path() / "sgdref";
  std::error_code problem;
  for (const fs::path& entry : fs::directory_iterator(stem.parent_path(), problem)) {
    // An empty one may have been made this moment, and not be locked yet.
    if (!is_aside_of(entry, stem) || fs::is_empty(entry, problem) || problem) continue;
    if (const Descriptor lock(open_folder(entry)); flock(lock, LOCK_EX | LOCK_NB) == 0)
      fs::remove_all(entry, problem);
  }
  path_ = aside_of(stem);
  const auto whole = uninterrupted();
  fs::create_directories(path_, problem);
  if (problem) refuse("the temporary folder: cannot be created: {}", problem.message());
  flock(lock_.emplace(open_folder(path_)), LOCK_EX | LOCK_NB);
  removal_.emplace([this] { remove_folder(path_); });
}

File::File(const fs::path& path)
    : name_(path.string()), size_(size_of(path)), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) refuse("{}: cannot be read: {}", name_, std::strerror(errno));
}

File::File()
    : name_((fs::temp_directory_path() / "sgdref-XXXXXX").string()),
      descriptor_(mkostemp(name_.data(), O_CLOEXEC)) {
  if (descriptor_ < 0) refuse("{}: cannot be created: {}", name_, std::strerror(errno));
  unlink(name_.c_str());
}

void File::read(std::uint64_t offset, std::span<char> out) const {
  while (!out.empty()) {
    const ssize_t got = pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
    if (got <= 0) refuse("{}: byte {}: {}", name_, offset, got == 0 ? "the file ends early" : std::strerror(errno));
    offset += got;
    out = out.subspan(got);
  }
}

std::string File::text(std::uint64_t offset, std::uint64_t most) const {
  std::string bytes(std::min(most, size_ - offset), '\0');
  read(offset, bytes);
  return bytes;
}

void File::append(std::span<const char> bytes) {
  if (write(descriptor_, bytes.data(), bytes.size()) != static_cast<ssize_t>(bytes.size())) {
    refuse("{}: cannot be written: is the disk full?", name_);
  }
  size_ += bytes.size();
}

std::string read_file(const fs::path& path, std::size_t limit) {
  const File file(path);
  if (file.size() > limit)
    refuse("{}: has {} bytes; the limit for this kind of file is {}", path.string(), file.size(), limit);
  return file.text(0, limit);
}

void refuse_unwritten(const fs::path& path) {
  refuse("{}: cannot be written: {}", path.string(), std::strerror(errno));
}

void write_file(const fs::path& path, std::string_view content, const std::function<bool()>& may_replace) {
  const auto whole = uninterrupted();
  const fs::path aside = aside_of(path);
  const Cleanup removal([&] { unlink(aside.c_str()); });
  std::ofstream out(aside, std::ios::binary);
  out << content;
  out.close();
  if (!out) refuse_unwritten(path);
  // Unlike a rename, a link never takes the place of a file, and that holds on a network's file system too.
  if (may_replace && link(aside.c_str(), path.c_str()) == 0) return;
  if (!may_replace || !fs::exists(fs::symlink_status(path)) || may_replace()) fs::rename(aside, path);
}

std::string checksum_of_text(std::string_view text) {
  return fmt::format("{:08x}", libdeflate_crc32(0, text.data(), text.size()));
}

std::string checksum(const fs::path& path) {
  const File file(path);
  std::vector<char> buffer(std::size_t{1} << 18);
  std::uint32_t crc = 0;
  for (std::uint64_t offset = 0; offset < file.size(); offset += buffer.size()) {
    buffer.resize(std::min<std::uint64_t>(buffer.size(), file.size() - offset));
    file.read(offset, buffer);
    crc = libdeflate_crc32(crc, buffer.data(), buffer.size());
  }
  return fmt::format("{:08x}", crc);
}

Json parse_json(std::string_view text, const std::string& name) {
  std::vector<std::set<std::string>> keys;
  std::size_t objects = 0;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > limits::json_depth) refuse("{}: is nested more than {} deep", name, limits::json_depth);
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) {
      keys.pop_back();
      // With a callback, the parser looks through an object's siblings each time that one ends.
      if (++objects > limits::json_objects) refuse("{}: has more than {} objects", name, limits::json_objects);
    }
    if (event == Json::parse_event_t::key) {
      if (!keys.back().insert(parsed.get<std::string>()).second)
        refuse("{}: the key '{:.60}' is given twice", name, parsed.get<std::string>());
      if (keys.back().size() > limits::json_keys)
        refuse("{}: an object has more than {} keys", name, limits::json_keys);
    }
    return true;
  };
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) refuse("{}: is UTF-16; save it as UTF-8", name);
  try {
    return Json::parse(text, check, true, true);
  } catch (const Json::exception& problem) {
    const std::string_view cause = problem.what();
    refuse("{}: is not valid JSON: {:.300}", name, cause.substr(cause.find("] ") + 2));
  }
}

Json read_json(const fs::path& path) { return parse_json(read_file(path, limits::json_bytes), path.string()); }

std::string json_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

}  // namespace sgdref
