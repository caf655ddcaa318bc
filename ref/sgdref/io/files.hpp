// Reading files, and writing them so that nothing is lost: aside first, then a rename.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "sgdref/base/fields.hpp"

namespace sgdref {

namespace fs = std::filesystem;

// An open file, read at any offset from any thread.
class File {
 public:
  explicit File(const fs::path& path);
  // A nameless temporary file, gone when it is closed.
  File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  [[nodiscard]] std::uint64_t size() const { return size_; }
  void read(std::uint64_t offset, std::span<char> out) const;
  void append(std::span<const char> bytes);

 private:
  std::string name_;
  int descriptor_ = -1;
  std::uint64_t size_ = 0;
};

std::string read_file(const fs::path& path, std::size_t limit);
void write_file(const fs::path& path, std::string_view content);

// CRC-32, as zlib computes it, in eight hexadecimal digits.
std::string checksum(const fs::path& path);

// Comments are allowed; a repeated key, or nesting past the limit, is not.
Json parse_json(std::string_view text, const std::string& name);
Json read_json(const fs::path& path);
std::string json_text(const Json& json);

// A folder that appears whole or not at all.
class NewFolder {
 public:
  // Refuses a target that holds anything, unless `replace` is set and every entry is one that this command writes.
  NewFolder(const fs::path& target, bool replace, const std::function<bool(const fs::path& entry)>& ours);
  NewFolder(const NewFolder&) = delete;
  NewFolder& operator=(const NewFolder&) = delete;
  ~NewFolder();

  fs::path operator/(const fs::path& name) const { return aside_ / name; }
  void require_space(double bytes) const;
  void commit();

 private:
  fs::path target_;
  fs::path aside_;
  bool replace_;
};

// A folder for scratch files, removed with its contents.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  fs::path operator/(const fs::path& name) const { return path_ / name; }

 private:
  fs::path path_;
};

}  // namespace sgdref
