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

// A file descriptor, which is closed at the end of its scope. It is −1 if the opening failed.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  operator int() const { return number_; }

 private:
  int number_;
};

// Opens a folder so that it can be locked. A link is not followed.
int open_folder(const fs::path& folder);

// An open file, read at any offset from any thread.
class File {
 public:
  explicit File(const fs::path& path);
  // A nameless temporary file, gone when it is closed.
  File();

  [[nodiscard]] std::uint64_t size() const { return size_; }
  void read(std::uint64_t offset, std::span<char> out) const;
  // At most so many bytes from that offset on.
  [[nodiscard]] std::string text(std::uint64_t offset, std::uint64_t most) const;
  void append(std::span<const char> bytes);

 private:
  std::string name_;
  std::uint64_t size_ = 0;
  Descriptor descriptor_;
};

std::string read_file(const fs::path& path, std::size_t limit);
// If there is such a file at the last moment, `may_replace` is asked. For the user's folders see own_files.hpp.
void write_file(const fs::path& path, std::string_view content, const std::function<bool()>& may_replace = {});
// For a write that has just failed, and has left its cause in errno.
[[noreturn]] void refuse_unwritten(const fs::path& path);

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
  std::optional<Descriptor> lock_;
  std::optional<Cleanup> removal_;
};

}  // namespace sgdref
