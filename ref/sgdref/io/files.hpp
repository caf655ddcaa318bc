// Reading files, and writing them so that nothing is lost: aside first, then a rename.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "sgdref/base/cleanup.hpp"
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
// If there is such a file at the last moment, `may_replace` is asked. For the user's folders see own_files.hpp.
void write_file(const fs::path& path, std::string_view content, const std::function<bool()>& may_replace = {});

// CRC-32, as zlib computes it, in eight hexadecimal digits.
std::string checksum(const fs::path& path);
std::string checksum_of_text(std::string_view text);

// Comments are allowed; a repeated key, or nesting past the limit, is not.
Json parse_json(std::string_view text, const std::string& name);
Json read_json(const fs::path& path);
std::string json_text(const Json& json);

// Removes a folder in which another thread or process may still be making files.
void remove_folder(const fs::path& folder);

// A folder for scratch files, removed with its contents. It is locked while it is in use. So one that is not locked
// was left by a command that was killed, and the next scratch folder removes it.
class ScratchFolder {
 public:
  ScratchFolder();

  [[nodiscard]] const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

 private:
  fs::path path_;
  std::optional<Cleanup> removal_;
};

}  // namespace sgdref
