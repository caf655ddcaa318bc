#include "sgdref/experiments/hitting.hpp"

#include <numeric>

#include "sgdref/base/error.hpp"
#include "sgdref/run/loss.hpp"
#include "sgdref/run/run.hpp"
#include "sgdref/theory/chain.hpp"
#include "sgdref/theory/landscape.hpp"
#include "sgdref/theory/matrix_chain.hpp"
#include "sgdref/theory/spikes.hpp"

namespace sgdref {
namespace {

// Sees a run's gauge at each step in turn, and says when the run is over.
struct Watch {
  using Extent = Following::Extent;

  Gauge gauge;
  std::uint64_t last;
  double level;
  Extent extent;
  std::optional<Hit> arrival;
  double latest = 0;

  std::optional<Hit> see(std::uint64_t t, std::span<const double> gauges) {
    if (gauges.empty()) return broken(t, latest);
    for (const double m : gauges) {
      if (std::isnan(m)) return broken(t, 0);
      if (gauge.has_reached(m, level) && !arrival) {
        arrival = {Hit::Status::reached, t, m};
        if (extent == Extent::to_arrival) return arrival;
        if (extent == Extent::after_arrival) last = last_step_after(t, last);
      }
      if (t++ < last) continue;
      if (arrival && extent == Extent::after_arrival)
        return Hit{Hit::Status::reached, arrival->steps, arrival->overlap, m};
      return arrival && gauge.has_reached(m, level) ? Hit{Hit::Status::reached, arrival->steps, m}
                                                    : Hit{Hit::Status::censored, last, m};
    }
    latest = gauges.back();
    return {};
  }

  [[nodiscard]] Hit broken(std::uint64_t t, double m) const {
    return arrival && extent == Extent::after_arrival ? *arrival : Hit{Hit::Status::broke_down, t, m};
  }
};

// One run, by the chain on the Stiefel manifold or else in full. Called with t = 0, 1, 2, …, it takes step t and
// gives the gauge.
std::function<double(std::uint64_t t)> single_run(Case c, bool by_chain, std::uint64_t seed, bool by_cosines) {
  const Gauge gauge(c.model);
  if (by_chain) {
    return [gauge, chain = SpikeChain(c, seed)](std::uint64_t t) mutable {
      if (t > 0) chain.step();
      return gauge(chain.M());
    };
  }
  c.seed = seed;
  Training program(c, drawn_inputs(c));
  program.keeps_moves = false;
  const std::shared_ptr<Path> path = Path::in(binary64, program, 0);
  if (gauge.is_loss()) {
    return [path, loss = gauge.of_states(c, program.inputs), every = steps_between_losses(c), last = c.steps,
            latest = 0.0](std::uint64_t t) mutable {
      if (t > 0) path->step(t);
      if (t % every == 0 || t == last) latest = loss(path->rounded());
      return std::isfinite(latest) ? latest : NAN;
    };
  }
  return [path, program, gauge, by_cosines, constrained = c.space().constrained()](std::uint64_t t) {
    if (t > 0) path->step(t);
    const Matrix<double>& theta = program.inputs.theta;
    const bool has_length_one = by_cosines && constrained && program.lands(t);
    return gauge(by_cosines && !has_length_one ? cosines(theta, path->rounded()) : inner(theta, path->rounded()));
  };
}

// The chains advance in whole blocks, so that a seed has the same path whoever watches it.
void follow_lanes(const Case& c, std::span<const std::uint64_t> seeds, bool by_cosines, const Watcher& is_over,
                  const Progress& progress) {
  const Gauge gauge(c.model);
  SphereChains chains(c, {seeds.begin(), seeds.end()});
  std::vector<std::size_t> running(seeds.size());
  std::iota(running.begin(), running.end(), 0);
  std::vector<Lanes> divided(by_cosines && !c.space().constrained() ? SphereChains::block : 0);
  std::array<double, SphereChains::block> gauges{};
  std::span<const Lanes> block(&chains.m, 1);
  for (std::uint64_t t = 0; !running.empty();) {
    std::erase_if(running, [&](std::size_t lane) {
      for (std::size_t k = 0; k < block.size(); ++k) gauges[k] = gauge(block[k][lane]);
      if (!is_over(lane, t, {gauges.data(), block.size()})) return false;
      chains.retire(lane);
      return true;
    });
    t += block.size();
    const double ended = 1 - static_cast<double>(running.size()) / static_cast<double>(seeds.size());
    report(progress, std::clamp(static_cast<double>(t) / static_cast<double>(c.steps + 1), ended, 1.0));
    // With free weights the path does not depend on how many steps are asked for at a time.
    for (Lanes& cosine : divided) {
      chains.advance(1);
      cosine = chains.m / chains.length;
    }
    block = divided.empty() ? chains.advance() : divided;
  }
}

void follow_matrices(const Case& c, std::span<const std::uint64_t> seeds, const Watcher& is_over,
                     const Progress& progress) {
  const Gauge gauge(c.model);
  MatrixChains chains(c, {seeds.begin(), seeds.end()});
  std::vector<std::size_t> running(seeds.size());
  std::iota(running.begin(), running.end(), 0);
  for (std::uint64_t t = 0; !running.empty(); ++t) {
    if (t > 0) chains.step();
    std::erase_if(running, [&](std::size_t lane) {
      const Matrix<double> M = chains.overlaps(lane).cosines();
      return all_finite(M) ? is_over(lane, t, std::array{gauge(M)}) : (is_over(lane, t, {}), true);
    });
    report(progress, static_cast<double>(t) / static_cast<double>(c.steps));
  }
}

}  // namespace

Matrix<double> cosines(const Matrix<double>& theta, const Matrix<double>& x) {
  Matrix<double> M = inner(theta, x);
  const std::size_t N = theta.rows();
  for (std::size_t j = 0; j < M.columns(); ++j) {
    double length = std::sqrt(dot(N, x.column(j), x.column(j)));
    if (std::isinf(length) || length == 0)  // the squares may be out of range where the length is not
      length =
          std::accumulate(x.column(j), x.column(j) + N, 0.0, [](double a, double b) { return std::hypot(a, b); });
    for (std::size_t i = 0; i < M.rows(); ++i) M(i, j) = length == 0 ? 0 : M(i, j) / length;
  }
  return M;
}

Gauge::Gauge(const Model& model) : loss_(model.custom != nullptr), even_(!loss_ && is_even(model)) {
  if (model.has_columns && !model.tensors.empty()) spikes_ = model.tensors[0];
  // PCA finds only the span, as spikes of order 2 with equal SNRs do.
  if (model.has_columns && model.kind == "online-pca") spikes_ = SpikedNoise{2, std::vector(model.rank, 1.0)};
  neurons_ = model.has_columns && !spikes_;
}

double Gauge::operator()(const Matrix<double>& M) const {
  if (neurons_) {
    double least = INFINITY;
    for (std::size_t l = 0; l < M.rows(); ++l) {
      double best = 0;
      for (std::size_t j = 0; j < M.columns(); ++j) best = std::max(best, std::abs(M(l, j)));
      least = std::min(least, best);
    }
    return least;
  }
  return spikes_ ? least_overlap(*spikes_, M) : (*this)(M[0]);
}

std::function<double(const Matrix<double>& x)> Gauge::of_states(const Case& c, const Inputs& inputs) const {
  if (loss_) return held_out_loss(c, inputs);
  // A narrow format leaves the manifold, so the overlap is taken with each column's direction.
  return [*this, theta = inputs.theta](const Matrix<double>& x) { return (*this)(cosines(theta, x)); };
}

void Gauge::require_level(double level) const {
  if (loss_ && !std::isfinite(level)) refuse("--until: must be a finite loss, not {}", level);
  if (!loss_ && !(level > 0 && level < 1)) refuse("--until: must lie strictly between 0 and 1, not {}", level);
}

std::string Gauge::name() const {
  return loss_      ? "the held-out loss"
         : neurons_ ? "each teacher neuron's largest |m|"
         : spikes_  ? "the least matched overlap"
         : even_    ? "|m|"
                    : "m";
}

std::size_t runs_side_by_side(const Case& c, bool by_chain) {
  return by_chain && !(has_chain(c) && c.space().mixes_columns()) ? Lanes::count : 1;
}

void follow_runs(const Case& c, bool by_chain, std::span<const std::uint64_t> seeds, bool by_cosines,
                 const Watcher& is_over, const Progress& progress) {
  const std::size_t width = runs_side_by_side(c, by_chain);
  for (std::size_t run = 0; run < seeds.size(); run += width) {
    if (width > 1) {
      const auto in_lane = [&](std::size_t lane, auto t, auto gauges) { return is_over(run + lane, t, gauges); };
      const auto some = seeds.subspan(run, std::min(width, seeds.size() - run));
      if (has_chain(c)) follow_lanes(c, some, by_cosines, in_lane, progress);
      if (!has_chain(c)) follow_matrices(c, some, in_lane, progress);
      continue;
    }
    const auto step = single_run(c, by_chain, seeds[run], by_cosines);
    std::uint64_t t = 0;
    try {
      for (; !is_over(run, t, std::array{step(t)}); ++t)
        report(progress, static_cast<double>(t) / static_cast<double>(c.steps));
    } catch (const Breakdown&) {
      is_over(run, t, {});
    }
  }
}

void hitting_times(const Case& c, bool by_chain, std::span<const std::uint64_t> seeds, double level,
                   const std::function<void(std::size_t, const Hit&)>& found, const Progress& progress,
                   const Following& following) {
  std::vector watches(seeds.size(), Watch{Gauge(c.model), c.steps, level, following.extent});
  const auto is_over = [&](std::size_t run, std::uint64_t t, std::span<const double> gauges) {
    const std::optional<Hit> hit = watches[run].see(t, gauges);
    if (hit) found(run, *hit);
    return hit.has_value();
  };
  follow_runs(c, by_chain, seeds, following.by_cosines, is_over, progress);
}

}  // namespace sgdref
