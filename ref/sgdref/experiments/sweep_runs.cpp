// A sweep's folder, and the runs that fill it. Each process appends finished runs to a journal of its own, so none
// waits for another, and a kill can tear only a journal's last line.
#include <random>

#include "sgdref/base/limits.hpp"
#include "sgdref/base/parallel.hpp"
#include "sgdref/experiments/journal.hpp"
#include "sgdref/experiments/sweep.hpp"

namespace sgdref {

constexpr std::uint64_t sweep_format = 1;

Sweep with_stored_meaning(Sweep sweep, const fs::path& folder) {
  if (!fs::is_regular_file(folder / "sweep.json")) return sweep;
  const Json stored = read_json(folder / "sweep.json");
  sweep.recovery_is_staying = stored.contains(Json::json_pointer("/sweep/recovery"));
  sweep.chains = !stored.contains("chains")  ? Sweep::Chains::of_the_papers
                 : stored["chains"] == "all" ? Sweep::Chains::of_vectors_and_spikes
                                             : Sweep::Chains::of_matrices;
  return sweep;
}

void begin_sweep(const Sweep& sweep, const fs::path& folder) {
  const Json identity = sweep.identity();
  // Other ranks may be starting too. Each writes sweep.json first, under a hidden name, so look for it last.
  const bool used = std::any_of(fs::directory_iterator(folder), {},
                                [](const fs::path& entry) { return !entry.filename().string().starts_with('.'); });
  const fs::path file = folder / "sweep.json";
  if (!fs::exists(file)) {
    if (used) refuse("{}: holds files, and no sweep; choose another folder", folder.string());
    // Of sweeps that start together, the first to write has the folder.
    write_file(file, json_text({{"format", sweep_format}, {"sweep", identity}, {"chains", "matrices"}}),
               [] { return false; });
  }
  const Json json = read_json(file);
  const Field stored(json, file.string());
  if (stored["format"].integer(1, limits::steps) > sweep_format)
    stored["format"].refuse("is newer than this sgdref reads; upgrade it");
  for (const auto& item : stored["sweep"].json().items()) {
    if (!identity.contains(item.key()))
      refuse("{}: holds a different sweep, which has '{}'; choose another folder", folder.string(), item.key());
  }
  for (const auto& item : identity.items()) {
    if (!stored["sweep"].has(item.key()))
      refuse("{}: holds a different sweep, without '{}'; choose another folder", folder.string(), item.key());
    if (!is_same_work(json["sweep"][item.key()], item.value())) {
      refuse("{}: holds a different sweep: its '{}' is {:.200}; choose another folder", folder.string(), item.key(),
             json["sweep"][item.key()].dump());
    }
  }
  fs::create_directories(folder / "runs");
}

Hits finished_runs(const Sweep& sweep, const fs::path& folder) {
  Hits hits(sweep.group_count() * sweep.dimensions.size() * sweep.runs);
  const auto take = [&](const Field& run, bool /*is_first*/) {
    hits[run["number"].integer(0, hits.size() - 1)] = {
        static_cast<Hit::Status>(run["status"].index_in({Hit::status_names.begin(), Hit::status_names.end()})),
        run["steps"].integer(0, limits::steps), run["overlap"].number(),
        run.has("final_overlap") ? run["final_overlap"].number() : NAN};
    return true;
  };
  const char* remedy = "delete that line or that file; the same command then does its runs again";
  for (const fs::path& path : fs::directory_iterator(folder / "runs")) {
    if (path.extension() == ".jsonl") read_journal(path, take, remedy, remedy);
  }
  return hits;
}

void run_missing(const Sweep& sweep, const std::vector<SweepPoint>& points, const fs::path& folder,
                 const Shard& shard, std::size_t threads, const Progress& progress) {
  const Hits done = finished_runs(sweep, folder);
  std::vector<std::vector<std::uint64_t>> batches;
  for (std::size_t p = 0; p < points.size(); ++p) {
    std::vector<std::uint64_t> missing;
    for (std::uint64_t number = p * sweep.runs; number < (p + 1) * sweep.runs; ++number) {
      if (!done[number] && number % shard.count == shard.index) missing.push_back(number);
    }
    const std::size_t width = std::min(runs_side_by_side(points[p].c, points[p].by_chain),
                                       (missing.size() - 1) / thread_count(threads) + 1);
    for (std::size_t k = 0; k < missing.size(); ++k)
      (k % width == 0 ? batches.emplace_back() : batches.back()).push_back(missing[k]);
  }
  std::random_device entropy;
  Journal journal(folder / "runs" / fmt::format("{:08x}{:08x}.jsonl", entropy(), entropy()));
  using Extent = Following::Extent;
  const Extent extent = sweep.by_final_overlap          ? Extent::to_the_end
                        : sweep.follows_after_arrival() ? Extent::after_arrival
                                                        : Extent::to_arrival;
  const auto run_batch = [&](std::size_t task, std::size_t /*thread*/, const Progress& own) {
    const std::vector<std::uint64_t>& numbers = batches[task];
    const SweepPoint& point = points[numbers[0] / sweep.runs];
    std::vector<std::uint64_t> seeds = numbers;
    for (std::uint64_t& seed : seeds) seed = point.c.seed + seed % sweep.runs;
    const auto keep = [&](std::size_t k, const Hit& hit) {
      Json run{{"number", numbers[k]}, {"status", hit.word()}, {"steps", hit.steps}, {"overlap", hit.overlap}};
      if (std::isfinite(hit.final_overlap)) run["final_overlap"] = hit.final_overlap;
      journal.add(run);
    };
    hitting_times(point.c, point.by_chain, seeds, sweep.until, keep, own, {extent, sweep.recovery_is_staying});
  };
  parallel_for(batches.size(), threads, run_batch, progress);
}

}  // namespace sgdref
