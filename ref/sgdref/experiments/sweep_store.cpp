#include "sgdref/experiments/sweep_store.hpp"

#include <nlohmann/json.hpp>

#include <random>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"

namespace sgdref {

SweepStore::SweepStore(fs::path folder, const Json& identity, std::uint64_t total)
    : folder_(std::move(folder)), held_(folder_, FolderLock::Use::shared), total_(total) {
  // Other ranks may be starting too. Each writes sweep.json first, under a hidden name, so look for it last.
  const bool used = std::any_of(fs::directory_iterator(folder_), {},
                                [](const fs::path& entry) { return !entry.filename().string().starts_with('.'); });
  const fs::path file = folder_ / "sweep.json";
  if (!fs::exists(file)) {
    if (used) refuse("{}: holds files, and no sweep; choose another folder", folder_.string());
    // Of sweeps that start together, the first to write has the folder.
    write_file(file, json_text({{"format", sweep_format}, {"sweep", identity}, {"chains", "all"}}),
               [] { return false; });
  }
  const Json json = read_json(file);
  const Field stored(json, file.string());
  if (stored["format"].integer(1, limits::steps) > sweep_format)
    stored["format"].refuse("is newer than this sgdref reads; upgrade it");
  for (const auto& item : stored["sweep"].json().items()) {
    if (!identity.contains(item.key()))
      refuse("{}: holds a different sweep, which has '{}'; choose another folder", folder_.string(), item.key());
  }
  for (const auto& item : identity.items()) {
    if (!stored["sweep"].has(item.key()))
      refuse("{}: holds a different sweep, without '{}'; choose another folder", folder_.string(), item.key());
    // The order of a case's keys does not matter.
    if (nlohmann::json::parse(stored["sweep"][item.key()].json().dump()) !=
        nlohmann::json::parse(item.value().dump())) {
      refuse("{}: holds a different sweep: its '{}' is {:.200}; choose another folder", folder_.string(),
             item.key(), json["sweep"][item.key()].dump());
    }
  }
  fs::create_directories(folder_ / "runs");
}

std::vector<std::optional<Hit>> SweepStore::finished() const {
  std::vector<std::optional<Hit>> hits(total_);
  for (const fs::path& path : fs::directory_iterator(folder_ / "runs")) {
    if (path.extension() != ".jsonl") continue;
    std::ifstream journal(path);
    if (!journal) refuse("{}: cannot be read", path.string());
    std::string line;
    // A last line without its end was cut by a kill, or is being written.
    for (std::size_t number = 1; std::getline(journal, line) && !journal.eof(); ++number) {
      const std::string place = fmt::format("{}: line {}", path.string(), number);
      try {
        const Json json = parse_json(line, place);
        const Field run(json, place);
        hits[run["number"].integer(0, total_ - 1)] = {
            static_cast<Hit::Status>(run["status"].index_in({Hit::status_names.begin(), Hit::status_names.end()})),
            run["steps"].integer(0, limits::steps), run["overlap"].number(),
            run.has("final_overlap") ? run["final_overlap"].number() : NAN};
      } catch (const InputError& damage) {
        refuse("{}. To go on, delete that line or that file; the same command then does its runs again",
               damage.what());
      }
    }
  }
  return hits;
}

// Making a link is atomic, on a network's file system too.
std::uint64_t SweepStore::claim(const std::string& job, std::uint64_t shares, std::uint64_t task,
                                std::uint64_t wish) const {
  for (std::uint64_t tried = 0; tried < shares; ++tried) {
    const std::uint64_t share = (wish + tried) % shares;
    const fs::path link = folder_ / "runs" / fmt::format(".share-{}-{}-of-{}", job, share, shares);
    std::error_code taken;
    fs::create_symlink(std::to_string(task), link, taken);
    if (fs::read_symlink(link) == std::to_string(task)) return share;
  }
  refuse("{}: all {} shares are taken by other tasks of Slurm's array; give --shard K/N", folder_.string(), shares);
}

bool SweepStore::has_papers_chains_only(const fs::path& folder) {
  return fs::is_regular_file(folder / "sweep.json") && !read_json(folder / "sweep.json").contains("chains");
}

Sweep SweepStore::with_stored_meaning(Sweep sweep, const fs::path& folder) {
  if (fs::is_regular_file(folder / "sweep.json"))
    sweep.recovery_is_staying = read_json(folder / "sweep.json").contains(Json::json_pointer("/sweep/recovery"));
  return sweep;
}

void SweepStore::add(std::uint64_t number, const Hit& hit) {
  Json run{{"number", number},
           {"status", Hit::status_names.at(static_cast<std::size_t>(hit.status))},
           {"steps", hit.steps},
           {"overlap", hit.overlap}};
  if (std::isfinite(hit.final_overlap)) run["final_overlap"] = hit.final_overlap;
  const auto whole = uninterrupted();  // which also keeps the threads apart
  if (!journal_.is_open()) {
    std::random_device entropy;
    journal_.open(folder_ / "runs" / fmt::format("{:08x}{:08x}.jsonl", entropy(), entropy()));
  }
  if (!(journal_ << run.dump() + '\n' << std::flush))
    refuse("{}: cannot be written: is the disk full?", (folder_ / "runs").string());
}

}  // namespace sgdref
