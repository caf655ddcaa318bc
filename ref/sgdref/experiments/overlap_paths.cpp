#include "sgdref/experiments/overlap_paths.hpp"

#include <numeric>

#include "sgdref/base/limits.hpp"
#include "sgdref/base/parallel.hpp"
#include "sgdref/experiments/statistics.hpp"
#include "sgdref/run/run.hpp"
#include "sgdref/theory/chain.hpp"
#include "sgdref/theory/matrix_chain.hpp"
#include "sgdref/theory/mean_field.hpp"

namespace sgdref {
namespace {

// Some runs side by side. It is called with rising steps, and gives the overlaps of each run there.
using Runs = std::function<std::vector<Overlaps>(std::uint64_t t)>;

// On the sphere the chains advance in whole blocks, so that a seed has the same path whoever watches it.
Runs of_one_vector(const Case& c, const std::vector<std::uint64_t>& seeds) {
  return [&c, count = seeds.size(), chains = std::make_shared<SphereChains>(c, seeds), done = std::uint64_t{0},
          block = std::span<const Lanes>()](std::uint64_t t) mutable {
    while (done < t) done += (block = chains->advance(c.space().constrained() ? SphereChains::block : 1)).size();
    const Lanes& m = t == 0 ? chains->m : block[block.size() - 1 - (done - t)];
    std::vector<Overlaps> all(count, blank_overlaps(c));
    for (std::size_t lane = 0; lane < count; ++lane)
      std::tie(all[lane].M[0], all[lane].Q[0]) = std::pair(m[lane], math::power(chains->length[lane], 2));
    return all;
  };
}

Runs of_matrices(const Case& c, const std::vector<std::uint64_t>& seeds) {
  return [count = seeds.size(), chains = std::make_shared<MatrixChains>(c, seeds),
          done = std::uint64_t{0}](std::uint64_t t) mutable {
    for (; done < t; ++done) chains->step();
    std::vector<Overlaps> all(count);
    for (std::size_t lane = 0; lane < count; ++lane) all[lane] = chains->overlaps(lane);
    return all;
  };
}

Runs of_spikes(const Case& c, std::uint64_t seed) {
  return [&c, chain = SpikeChain(c, seed), done = std::uint64_t{0}](std::uint64_t t) mutable {
    for (; done < t; ++done) poll(), chain.step();
    return std::vector{Overlaps::orthonormal(c.model, chain.M())};
  };
}

Runs in_full(Case c, std::uint64_t seed) {
  c.seed = seed;
  Training program(c, drawn_inputs(c));
  program.keeps_moves = false;
  return [program, path = std::shared_ptr(Path::in(binary64, program, 0)),
          done = std::uint64_t{0}](std::uint64_t t) mutable {
    while (done < t) poll(), path->step(++done);
    return std::vector{Overlaps::of_state(program.c, program.inputs.theta, path->rounded())};
  };
}

}  // namespace

Overlaps blank_overlaps(const Case& c) {
  return Overlaps::orthonormal(c.model, Matrix<double>(c.model.teacher_rank, c.model.rank));
}

OverlapPaths overlap_paths(const Case& c, const PathsRequest& request, const Progress& progress) {
  if (c.model.custom) refuse("{}: a custom model has no overlap; `sweep` and `study` follow its loss", c.name);
  if (c.model.teacher_rank == 0) refuse("{}: a network without a teacher has no overlap", c.name);
  if (request.runs == 0 || request.points == 0 || request.runs > limits::path_values / request.points)
    refuse("runs and points: each must be at least 1, and their product at most {}", limits::path_values);
  if (!std::ranges::all_of(request.quantiles, [](double q) { return q >= 0 && q <= 1; }))
    refuse("quantiles: each must lie between 0 and 1");
  OverlapPaths paths{!request.full && (has_chain(c) || prefers_matrix_chain(c))};
  if (!paths.by_chain) require_room(c, sizeof(double));
  const std::uint64_t every = (c.steps + request.points - 1) / request.points;
  for (std::uint64_t t = 0; t < c.steps; t += every) paths.steps.push_back(t);
  paths.steps.push_back(c.steps);

  paths.gauges = Matrix<double>(request.runs, paths.steps.size());
  const std::size_t entries = blank_overlaps(c).flat().size();
  if (entries <= limits::path_values / paths.gauges.size()) paths.states.reshape(entries, paths.gauges.size());
  for (Matrix<double>* table : {&paths.gauges, &paths.states}) std::fill_n(table->data(), table->size(), NAN);
  const std::size_t width = runs_side_by_side(c, paths.by_chain);
  const Gauge gauge(c.model);
  // As `sweep` has it, to the bit.
  const auto has_length_one = [training = Training(c, {}),
                               known = c.space().constrained() && (!paths.by_chain || has_chain(c))](
                                  std::uint64_t t) { return known && training.lands(t); };
  const auto trace = [&](std::size_t task, std::size_t /*thread*/, const Progress& own) {
    const std::size_t first = task * width;
    std::vector<std::uint64_t> seeds(std::min<std::size_t>(width, request.runs - first));
    std::iota(seeds.begin(), seeds.end(), c.seed + first);
    const Runs runs = !paths.by_chain             ? in_full(c, seeds[0])
                      : !has_chain(c)             ? of_matrices(c, seeds)
                      : c.space().mixes_columns() ? of_spikes(c, seeds[0])
                                                  : of_one_vector(c, seeds);
    try {
      for (std::size_t k = 0; k < paths.steps.size(); ++k) {
        for (std::size_t run = first; const Overlaps& at : runs(paths.steps[k])) {
          const Matrix<double> cosines = has_length_one(paths.steps[k]) ? at.M : at.cosines();
          if (all_finite(cosines)) paths.gauges(run, k) = gauge(cosines);
          if (paths.states.size() != 0) std::ranges::copy(at.flat(), paths.states.column(k * request.runs + run));
          ++run;
        }
        report(own, static_cast<double>(k) / static_cast<double>(paths.steps.size()));
      }
    } catch (const Breakdown&) {
      return;  // and the rest of this run stays NaN
    }
  };
  parallel_for((request.runs + width - 1) / width, request.threads, trace, progress);

  paths.bands = Matrix<double>(paths.steps.size(), request.quantiles.size());
  for (std::size_t k = 0; k < paths.steps.size(); ++k) {
    const auto found = sample_quantiles({paths.gauges.column(k), paths.gauges.column(k + 1)}, request.quantiles);
    for (std::size_t q = 0; q < found.size(); ++q) paths.bands(k, q) = found[q];
  }
  return paths;
}

std::vector<double> losses_of(const Case& c, const Matrix<double>& states, std::size_t threads,
                              const Progress& progress) {
  constexpr std::size_t together = 2048;
  const Overlaps blank = blank_overlaps(c);
  std::vector<double> losses(states.columns());
  const auto task = [&](std::size_t number, std::size_t /*thread*/, const Progress& /*own*/) {
    const auto loss = loss_of_overlaps(c, 2048);
    for (std::size_t k = number * together; k < std::min((number + 1) * together, losses.size()); ++k)
      poll(), losses[k] = loss(blank.with(states.column(k)));
  };
  parallel_for((losses.size() + together - 1) / together, threads, task, progress);
  return losses;
}

}  // namespace sgdref
