#include "sgdref/experiments/overlap_paths.hpp"

#include <numeric>

#include "sgdref/base/limits.hpp"
#include "sgdref/base/parallel.hpp"
#include "sgdref/experiments/statistics.hpp"
#include "sgdref/theory/chain.hpp"

namespace sgdref {
namespace {

// The chain advances in whole blocks, as in a sweep, so that a seed has the same path in both.
void trace_lanes(const Case& c, std::size_t first, const Gauge& gauge, OverlapPaths& paths,
                 const Progress& progress) {
  std::vector<std::uint64_t> seeds(std::min(Lanes::count, paths.gauges.rows() - first));
  std::iota(seeds.begin(), seeds.end(), c.seed + first);
  SphereChains chains(c, seeds);
  std::span<const Lanes> block(&chains.m, 1);
  std::vector<Lanes> buffer;
  std::uint64_t block_start = 0;
  for (std::size_t k = 0; k < paths.steps.size(); ++k) {
    while (paths.steps[k] >= block_start + block.size()) {
      block_start += block.size();
      block = c.space().constrained() ? chains.advance() : advance_cosines(chains, buffer);
      report(progress, static_cast<double>(block_start) / static_cast<double>(c.steps));
    }
    for (std::size_t lane = 0; lane < seeds.size(); ++lane)
      paths.gauges(first + lane, k) = gauge(block[paths.steps[k] - block_start][lane]);
  }
}

void trace_one(const Case& c, std::size_t run, const Gauge& gauge, OverlapPaths& paths, const Progress& progress) {
  const auto next = gauged_run(c, paths.by_chain, c.seed + run, gauge);
  std::size_t k = 0;
  try {
    for (std::uint64_t t = 0; t <= c.steps; ++t) {
      if (const double m = next(t); t == paths.steps[k]) paths.gauges(run, k++) = m;
      report(progress, static_cast<double>(t) / static_cast<double>(c.steps));
    }
  } catch (const Breakdown&) {
    for (; k < paths.steps.size(); ++k) paths.gauges(run, k) = NAN;
  }
}

}  // namespace

OverlapPaths overlap_paths(const Case& c, const PathsRequest& request, const Progress& progress) {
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
  const Gauge gauge(c.model);
  const bool in_lanes = paths.by_chain && !c.space().mixes_columns();
  const std::size_t width = in_lanes ? Lanes::count : 1;
  const auto trace = [&](std::size_t task, std::size_t /*thread*/, const Progress& own) {
    (in_lanes ? trace_lanes : trace_one)(c, task * width, gauge, paths, own);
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
