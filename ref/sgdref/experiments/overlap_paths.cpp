#include "sgdref/experiments/overlap_paths.hpp"

#include <numeric>

#include "sgdref/base/limits.hpp"
#include "sgdref/base/parallel.hpp"
#include "sgdref/experiments/statistics.hpp"
#include "sgdref/theory/chain.hpp"

namespace sgdref {

OverlapPaths overlap_paths(const Case& c, const PathsRequest& request, const Progress& progress) {
  if (c.model.custom) refuse("{}: a custom model has no overlap; `sweep` and `study` follow its loss", c.name);
  if (c.model.teacher_rank == 0) refuse("{}: a network without a teacher has no overlap", c.name);
  if (request.runs == 0 || request.points == 0 || request.runs > limits::path_values / request.points)
    refuse("runs and points: each must be at least 1, and their product at most {}", limits::path_values);
  if (!std::ranges::all_of(request.quantiles, [](double q) { return q >= 0 && q <= 1; }))
    refuse("quantiles: each must lie between 0 and 1");
  OverlapPaths paths{!request.full && has_chain(c)};
  if (!paths.by_chain) require_room(c, sizeof(double));
  const std::uint64_t every = (c.steps + request.points - 1) / request.points;
  for (std::uint64_t t = 0; t < c.steps; t += every) paths.steps.push_back(t);
  paths.steps.push_back(c.steps);

  paths.gauges = Matrix<double>(request.runs, paths.steps.size());
  std::fill_n(paths.gauges.data(), paths.gauges.size(), NAN);
  const std::size_t width = runs_side_by_side(c, paths.by_chain);
  const auto trace = [&](std::size_t task, std::size_t /*thread*/, const Progress& own) {
    const std::size_t first = task * width;
    std::vector<std::uint64_t> seeds(std::min<std::size_t>(width, request.runs - first));
    std::iota(seeds.begin(), seeds.end(), c.seed + first);
    std::vector<std::size_t> points_done(seeds.size());
    const auto is_over = [&](std::size_t run, std::uint64_t t, std::span<const double> gauges) {
      for (std::size_t& k = points_done[run]; k < paths.steps.size() && paths.steps[k] < t + gauges.size(); ++k)
        paths.gauges(first + run, k) = gauges[paths.steps[k] - t];
      return points_done[run] == paths.steps.size();
    };
    follow_runs(c, paths.by_chain, seeds, /*by_cosines=*/true, is_over, own);
  };
  parallel_for((request.runs + width - 1) / width, request.threads, trace, progress);

  paths.bands = Matrix<double>(paths.steps.size(), request.quantiles.size());
  for (std::size_t k = 0; k < paths.steps.size(); ++k) {
    const auto found = sample_quantiles({paths.gauges.column(k), paths.gauges.column(k + 1)}, request.quantiles);
    for (std::size_t q = 0; q < found.size(); ++q) paths.bands(k, q) = found[q];
  }
  return paths;
}

}  // namespace sgdref
