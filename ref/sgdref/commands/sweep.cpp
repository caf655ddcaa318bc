// `sweep`.
#include "sgdref/commands/commands.hpp"
#include "sgdref/report/results.hpp"

namespace sgdref {
namespace {

bool is_sweep_page(const fs::path& file) { return is_own_page(file, sweep_page_title); }

Grid each_run(const Sweep& sweep, const Gauge& gauge, const std::vector<PointSummary>& points) {
  Grid grid{{{"dimension", "varied", "step_size", "seed", "method", "status", "steps", gauge.noun()}}};
  if (!sweep.second_vary.empty()) grid.rows[0].emplace_back("second_varied");
  if (sweep.follows_after_arrival()) grid.rows[0].emplace_back("final_" + gauge.noun());
  for (const PointSummary& one : points) {
    std::uint64_t seed = one.c.seed;
    for (const Hit& hit : one.hits) {
      grid.rows.push_back({gauge.is_loss() ? "" : std::to_string(one.c.dimension), one.value,
                           fmt::format("{}", one.c.step_size), std::to_string(seed++), one.method(), hit.word(),
                           std::to_string(hit.steps), fmt::format("{}", hit.overlap)});
      if (!sweep.second_vary.empty()) grid.rows.back().push_back(one.second_value);
      const double last = hit.status == Hit::Status::censored ? hit.overlap : hit.final_overlap;
      if (sweep.follows_after_arrival())
        grid.rows.back().push_back(std::isnan(last) ? "" : fmt::format("{}", last));
    }
  }
  return grid;
}

}  // namespace

Result sweep_command(const Sweep& request, const fs::path& folder, const std::optional<Shard>& asked,
                     std::size_t threads, const Progress& progress) {
  const Sweep sweep = with_stored_meaning(request, folder);
  const std::vector<SweepPoint> points = sweep_points(sweep);
  const Gauge gauge(points[0].c.model);
  const GrowingFolder held(folder, FolderLock::Use::shared);  // with this sweep's other shards
  begin_sweep(sweep, folder);
  require_replaceable(folder / "report.html", is_sweep_page);
  require_replaceable(folder / "results.csv", [&](const fs::path& file) {
    return starts_with_text(file, each_run(sweep, gauge, {}).csv());
  });
  const Shard shard = asked ? *asked : Shard::from_environment(folder);
  run_missing(sweep, points, folder, shard, threads, progress);

  const Hits hits = finished_runs(sweep, folder);
  const std::size_t finished = std::ranges::count_if(hits, [](const auto& hit) { return hit.has_value(); });
  Result result{{{"complete", finished == hits.size()},
                 {"finished_runs", finished},
                 {"total_runs", hits.size()},
                 {"dimensions", sweep.dimensions}}};
  if (gauge.is_loss()) result.json["dimensions"] = nullptr;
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
  replace_own(folder / "results.csv", each_run(sweep, gauge, summary.points).csv(),
              [](const fs::path& /*file*/) { return false; });
  replace_own(folder / "report.html", page.html(), is_sweep_page);
  result.json.update(sweep_json(summary));
  result.text = fmt::format("{}\n{}{}wrote results.csv and report.html in {}\n", sweep_method(summary),
                            sweep_table(summary).text(), sweep_answer(summary), folder.string());
  result.warning = page.problem();
  return result;
}

}  // namespace sgdref
