// The journal of a sweep or a study: a line of JSON for each piece of work, appended as soon as that is finished.
#pragma once

#include <fstream>
#include <nlohmann/json.hpp>

#include "sgdref/base/error.hpp"
#include "sgdref/io/result_folder.hpp"

namespace sgdref {

// Gives each line to `take`, for as long as that returns true. A damaged line is refused with the remedy for it.
inline void read_journal(const fs::path& path, const std::function<bool(const Field& line, bool is_first)>& take,
                         std::string_view remedy_for_first, std::string_view remedy) {
  std::ifstream journal(path);
  if (!journal) refuse("{}: cannot be read", path.string());
  std::string line;
  // A last line without its end was cut by a kill, or is being written.
  for (std::size_t number = 1; std::getline(journal, line) && !journal.eof(); ++number) {
    const std::string place = fmt::format("{}: line {}", path.string(), number);
    try {
      if (!take(Field(parse_json(line, place), place), number == 1)) return;
    } catch (const InputError& damage) {
      refuse("{}. To go on, {}", damage.what(), number == 1 ? remedy_for_first : remedy);
    }
  }
}

// The file appears with its first line. If it is to open with others, `begin` writes those at that moment.
class Journal {
 public:
  explicit Journal(fs::path path, std::function<void()> begin = {})
      : path_(std::move(path)), begin_(std::move(begin)) {}

  void add(const Json& line) {
    const auto whole = uninterrupted();  // which also keeps the threads apart
    if (!file_.is_open()) {
      if (begin_) begin_();
      file_.open(path_, std::ios::app);
    }
    if (!(file_ << line.dump() + '\n' << std::flush))
      refuse("{}: cannot be written: is the disk full?", path_.string());
  }

 private:
  fs::path path_;
  std::function<void()> begin_;
  std::ofstream file_;
};

// The order of a case's keys does not matter.
inline bool is_same_work(const Json& a, const Json& b) {
  return nlohmann::json::parse(a.dump()) == nlohmann::json::parse(b.dump());
}

}  // namespace sgdref
