#include "sgdref/commands/sweep.hpp"

#include "sgdref/base/error.hpp"
#include "sgdref/base/parallel.hpp"
#include "sgdref/experiments/sweep_store.hpp"
#include "sgdref/report/sweep_page.hpp"

namespace sgdref {
namespace {

using Hits = std::vector<std::optional<Hit>>;

void run_missing(const Sweep& sweep, const std::vector<SweepPoint>& points, SweepStore& store, const Shard& shard,
                 std::size_t threads, const Progress& progress) {
  const Hits done = store.finished();
  std::vector<std::vector<std::uint64_t>> batches;
  for (std::size_t p = 0; p < points.size(); ++p) {
    std::vector<std::uint64_t> missing;
    for (std::uint64_t number = p * sweep.runs; number < (p + 1) * sweep.runs; ++number) {
      if (!done[number] && number % shard.count == shard.index) missing.push_back(number);
    }
    const bool in_lanes = points[p].by_chain && !points[p].c.space().mixes_columns();
    const std::size_t width =
        in_lanes ? std::min(Lanes::count, (missing.size() - 1) / thread_count(threads) + 1) : 1;
    for (std::size_t k = 0; k < missing.size(); ++k)
      (k % width == 0 ? batches.emplace_back() : batches.back()).push_back(missing[k]);
  }
  const auto run_batch = [&](std::size_t task, std::size_t /*thread*/, const Progress& own) {
    const std::vector<std::uint64_t>& numbers = batches[task];
    const SweepPoint& point = points[numbers[0] / sweep.runs];
    std::vector<std::uint64_t> seeds = numbers;
    for (std::uint64_t& seed : seeds) seed = point.c.seed + seed % sweep.runs;
    hitting_times(
        point.c, point.by_chain, seeds, sweep.until,
        [&](std::size_t k, const Hit& hit) { store.add(numbers[k], hit); }, own, sweep.following());
  };
  parallel_for(batches.size(), threads, run_batch, progress);
}

Grid results_header(const Sweep& sweep) {
  Grid grid{{{"dimension", "varied", "step_size", "seed", "method", "status", "steps", "overlap"}}};
  if (!sweep.second_vary.empty()) grid.rows[0].emplace_back("second_varied");
  if (sweep.follows_after_arrival()) grid.rows[0].emplace_back("final_overlap");
  return grid;
}

bool is_sweep_page(const fs::path& file) { return is_own_page(file, sweep_page_title); }

Grid each_run(const SweepSummary& summary, const Hits& hits) {
  const Sweep& sweep = summary.sweep;
  const std::size_t n = sweep.dimensions.size();
  Grid grid = results_header(sweep);
  for (std::size_t number = 0; number < hits.size(); ++number) {
    const PointSummary& one = summary.groups[number / sweep.runs / n].points[number / sweep.runs % n];
    const Case& c = one.point.c;
    const Hit& hit = *hits[number];
    grid.rows.push_back({std::to_string(c.dimension), one.point.value, fmt::format("{}", c.step_size),
                         std::to_string(c.seed + number % sweep.runs), one.method(),
                         std::string(Hit::status_names.at(static_cast<std::size_t>(hit.status))),
                         std::to_string(hit.steps), fmt::format("{}", hit.overlap)});
    if (!sweep.second_vary.empty()) grid.rows.back().push_back(one.point.second_value);
    const double last = hit.status == Hit::Status::censored ? hit.overlap : hit.final_overlap;
    if (sweep.follows_after_arrival()) grid.rows.back().push_back(std::isnan(last) ? "" : fmt::format("{}", last));
  }
  return grid;
}

}  // namespace

Result sweep_command(const Sweep& request, const fs::path& folder, const std::optional<Shard>& asked,
                     std::size_t threads, const Progress& progress) {
  const Sweep sweep = SweepStore::with_stored_meaning(request, folder);
  const std::vector<SweepPoint> points = sweep_points(sweep, SweepStore::has_papers_chains_only(folder));
  SweepStore store(folder, sweep.identity(), points.size() * sweep.runs);
  require_replaceable(folder / "report.html", is_sweep_page);
  require_replaceable(folder / "results.csv",
                      [&](const fs::path& file) { return starts_with_text(file, results_header(sweep).csv()); });
  const Shard shard = asked ? *asked : Shard::from_environment(std::bind_front(&SweepStore::claim, &store));
  run_missing(sweep, points, store, shard, threads, progress);

  const Hits hits = store.finished();
  const auto finished = static_cast<std::size_t>(
      std::count_if(hits.begin(), hits.end(), [](const auto& hit) { return hit.has_value(); }));
  Result result{{{"complete", finished == hits.size()},
                 {"finished_runs", finished},
                 {"total_runs", hits.size()},
                 {"dimensions", sweep.dimensions}}};
  if (!sweep.recovery_is_staying) result.json["note"] = earlier_meaning_note;
  if (finished < hits.size()) {
    result.json["share_made_by"] = shard.made_by;
    result.text = fmt::format(
        "this shard is done, and {} of {} runs are finished; the last shard writes the results\n"
        "it did one share in {} because of {}; to do all that is left, add --shard 1/1\n",
        finished, hits.size(), shard.count, shard.made_by);
    if (!sweep.recovery_is_staying) result.text += fmt::format("{}\n", earlier_meaning_note);
    return result;
  }

  const SweepSummary summary = summarise_sweep(sweep, points, hits, threads);
  const Report page = sweep_page(summary);
  // The journals determine the table, so one that differs from it is not ours.
  replace_own(folder / "results.csv", each_run(summary, hits).csv(),
              [](const fs::path& /*file*/) { return false; });
  replace_own(folder / "report.html", page.html(), is_sweep_page);
  result.json.update(sweep_json(summary));
  result.text = fmt::format("{}\n{}{}wrote results.csv and report.html in {}\n", sweep_method(summary),
                            sweep_table(summary).text(), sweep_answer(summary), folder.string());
  result.warning = page.problem();
  return result;
}

}  // namespace sgdref
