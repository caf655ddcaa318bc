#include "sgdref/experiments/study_store.hpp"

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
    : folder_(std::move(folder)),
      held_(folder_, FolderLock::Use::alone),
      journal_(journal_path_, [this] { replace_own(journal_path_, opening_, belongs_to_study); }) {
  identity[meaning_key] = "float";
  opening_ = identity.dump() + '\n';
  const bool unfinished = fs::exists(journal_path_);
  const bool is_study = unfinished || fs::exists(folder_ / "study.json");
  for (const fs::path& entry : fs::directory_iterator(folder_)) {
    // A hidden name may be that of a file which was being written. It is left alone.
    if (!entry.filename().string().starts_with('.') && !(is_study && belongs_to_study(entry)))
      refuse_foreign_entry(folder_.string(), entry);
  }
  if (replace || !is_study) return;
  if (!unfinished)
    refuse("{}: holds results already; choose another folder, or replace them with --force", folder_.string());
  resume(identity);
}

void StudyStore::resume(const Json& identity) {
  bool is_earlier = false;
  bool is_this_study = true;
  const auto take = [&](const Field& line, bool is_first) {
    if (is_first) {
      Json stored = line.json();
      is_earlier = stored.emplace(meaning_key, "float").second;
      is_this_study = is_same_work(stored, identity);
    } else if (const Trial trial = trial_of(line); is_earlier && !is_unchanged(line["name"].text(), trial)) {
      ++outdated_;
    } else {
      trials_[{line["name"].text(), line["run"].integer(0, 1000)}] = trial;
      opening_ += line.json().dump() + '\n';
    }
    return is_this_study;
  };
  read_journal(journal_path_, take, "start again with --force", "delete that line");
  if (!is_this_study) {
    refuse(
        "{}: holds an unfinished study of another case, --runs or --until; choose another folder, or replace it "
        "with --force",
        folder_.string());
  }
  resumed_ = trials_.size();
}

bool StudyStore::has(const std::string& name, std::uint64_t run) const {
  const auto whole = uninterrupted();
  return trials_.contains({name, run});
}

Trial StudyStore::at(const std::string& name, std::uint64_t run) const {
  const auto whole = uninterrupted();
  return trials_.at({name, run});
}

void StudyStore::add(std::uint64_t run, const std::string& name, const Trial& trial) {
  Json line{{"name", name},
            {"run", run},
            {"breakdown", trial.breakdown},
            {"overlaps", trial.overlaps},
            {"errors", trial.errors}};
  for (const auto& [key, field] : trial_numbers) line[key] = trial.*field;
  const auto whole = uninterrupted();
  trials_[{name, run}] = trial;
  journal_.add(line);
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

void StudyStore::finish() const {
  if (belongs_to_study(journal_path_)) fs::remove(journal_path_);
}

}  // namespace sgdref
