#include "sgdref/experiments/study_store.hpp"

#include <nlohmann/json.hpp>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"

namespace sgdref {
namespace {

// JSON has null for a number that is not finite, and such a field keeps its default.
constexpr std::array<std::pair<const char*, double Trial::*>, 10> trial_numbers{
    {{"start_overlap", &Trial::start_overlap},
     {"final_overlap", &Trial::final_overlap},
     {"hitting_time", &Trial::hitting_time},
     {"parts_at", &Trial::parts_at},
     {"stalls_at", &Trial::stalls_at},
     {"breaks_at", &Trial::breaks_at},
     {"distance", &Trial::distance},
     {"lost", &Trial::lost},
     {"missed", &Trial::missed},
     {"growth", &Trial::growth}}};

std::vector<double> numbers_or_none(const Field& list) {
  return list.is_list() && list.json().empty() ? std::vector<double>() : list.numbers(1000);
}

Trial trial_of(const Field& line) {
  Trial trial{.breakdown = line["breakdown"].text(),
              .overlaps = numbers_or_none(line["overlaps"]),
              .errors = numbers_or_none(line["errors"])};
  for (const auto& [key, field] : trial_numbers) {
    if (!line.json().value(key, Json()).is_null()) trial.*field = line[key].number();
  }
  return trial;
}

// Journals without this key were begun when narrow runs rounded the optimiser's numbers to their own format.
constexpr const char* meaning_key = "constants";

// Whether such a journal's trial would be the same today.
bool is_unchanged(const std::string& name, const Trial& trial) {
  if (name.starts_with("outcome in ") || loses_most_updates(trial)) return false;
  if (name == "exact") return true;
  const Format storage = parse_precision(name).storage;
  return storage.digits >= binary32.digits && storage.exponent_bits >= binary32.exponent_bits;
}

bool is_study_summary(const Json& json) {
  return json.contains("answer") && json.contains("digit_steps") && json.value("precisions", Json()).is_array() &&
         json.value("runs", Json()).is_number_unsigned();
}

bool is_study_table(const fs::path& file) {
  const Json summary = json_as_written(file.parent_path() / "study.json");
  if (!is_study_summary(summary)) return false;
  if (summary.contains("results_checksum")) return summary["results_checksum"] == "crc32:" + checksum(file);
  // A stored study may lack the checksum. Its table has a header, and a row for each trial.
  return starts_with_text(file,
                          "precision,seed,outcome,final_overlap,hitting_time,parts_at,growth_bits_per_step,"
                          "manifold_distance,lost_updates,stalls_at,breaks_at,breakdown\n") &&
         static_cast<std::size_t>(std::ranges::count(read_file(file, limits::text_bytes), '\n')) ==
             1 + summary["runs"].get<std::size_t>() * (1 + summary["precisions"].size());
}

bool belongs_to_study(const fs::path& entry) {
  const fs::path name = entry.filename();
  if (!fs::is_regular_file(fs::symlink_status(entry))) return false;
  if (name == "trials.jsonl") return starts_with_text(entry, R"({"format":1,"case":{)");
  if (name == "study.json") return is_study_summary(json_as_written(entry));
  if (name == "report.html") return is_own_page(entry, study_page_title);
  return name == "results.csv" && is_study_table(entry);
}

}  // namespace

StudyStore::StudyStore(fs::path folder, Json identity, bool replace)
    : folder_(std::move(folder)), held_(folder_, FolderLock::Use::alone) {
  identity[meaning_key] = "float";
  identity_ = identity.dump();
  const bool unfinished = fs::exists(journal_path());
  const bool is_study = unfinished || fs::exists(folder_ / "study.json");
  for (const fs::path& entry : fs::directory_iterator(folder_)) {
    // A hidden name may be that of a file which was being written. It is left alone.
    if (!entry.filename().string().starts_with('.') && !(is_study && belongs_to_study(entry)))
      refuse_foreign_entry(folder_.string(), entry);
  }
  if (replace || !is_study) return;
  if (!unfinished)
    refuse("{}: holds results already; choose another folder, or replace them with --force", folder_.string());
  if (!read_journal()) {
    refuse(
        "{}: holds an unfinished study of another case, --runs or --until; choose another folder, or replace it "
        "with --force",
        folder_.string());
  }
}

bool StudyStore::read_journal() {
  std::ifstream journal(journal_path());
  std::string line;
  bool is_earlier = false;
  // A last line without its end was cut by a kill.
  for (std::size_t number = 1; std::getline(journal, line) && !journal.eof(); ++number) {
    const std::string place = fmt::format("{}: line {}", journal_path().string(), number);
    try {
      const Json json = parse_json(line, place);
      const Field entry(json, place);
      if (number == 1) {
        // The order of a case's keys does not matter.
        auto stored = nlohmann::json::parse(line);
        is_earlier = stored.emplace(meaning_key, "float").second;
        if (stored != nlohmann::json::parse(identity_)) return false;
        continue;
      }
      const Trial trial = trial_of(entry);
      if (is_earlier && !is_unchanged(entry["name"].text(), trial)) {
        ++outdated_;
        continue;
      }
      trials_[{entry["name"].text(), entry["run"].integer(0, 1000)}] = trial;
    } catch (const InputError& damage) {
      refuse("{}. To go on, {}", damage.what(), number == 1 ? "start again with --force" : "delete that line");
    }
    whole_lines_ += line + '\n';
  }
  resumed_ = trials_.size();
  return true;
}

std::optional<Trial> StudyStore::find(const std::string& name, std::uint64_t run) const {
  const std::lock_guard lock(mutex_);
  const auto found = trials_.find({name, run});
  return found == trials_.end() ? std::nullopt : std::optional(found->second);
}

void StudyStore::add(const std::string& name, std::uint64_t run, const Trial& trial) {
  Json line{{"name", name},
            {"run", run},
            {"breakdown", trial.breakdown},
            {"overlaps", trial.overlaps},
            {"errors", trial.errors}};
  for (const auto& [key, field] : trial_numbers) line[key] = trial.*field;
  const std::lock_guard lock(mutex_);
  trials_[{name, run}] = trial;
  const auto whole = uninterrupted();
  if (!journal_.is_open()) {
    replace_own(journal_path(), identity_ + '\n' + whole_lines_, belongs_to_study);
    journal_.open(journal_path(), std::ios::app);
  }
  if (!(journal_ << line.dump() + '\n' << std::flush))
    refuse("{}: cannot be written: is the disk full?", journal_path().string());
}

Json StudyStore::write_results(Json summary, const std::string& table, const std::string& page) const {
  summary["results_checksum"] = "crc32:" + checksum_of_text(table);
  const auto whole = uninterrupted();
  for (const char* name : {"results.csv", "report.html", "study.json"})
    require_replaceable(folder_ / name, belongs_to_study);
  // The summary vouches for the table. So no table is there while the summary changes, in case of a kill.
  fs::remove(folder_ / "results.csv");
  replace_own(folder_ / "study.json", json_text(summary), belongs_to_study);
  replace_own(folder_ / "results.csv", table, belongs_to_study);
  replace_own(folder_ / "report.html", page, belongs_to_study);
  return summary;
}

void StudyStore::finish() {
  journal_.close();
  if (belongs_to_study(journal_path())) fs::remove(journal_path());
}

}  // namespace sgdref
