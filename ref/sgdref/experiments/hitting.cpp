#include "sgdref/experiments/hitting.hpp"

#include <numeric>

#include "sgdref/base/error.hpp"
#include "sgdref/run/run.hpp"
#include "sgdref/theory/chain.hpp"
#include "sgdref/theory/landscape.hpp"
#include "sgdref/theory/spikes.hpp"

namespace sgdref {
namespace {

using Found = std::function<void(std::size_t, const Hit&)>;

// Sees a run's gauge at each step in turn, and says when the run is over.
class Watch {
  using Extent = Following::Extent;

 public:
  Watch(const Case& c, double level, Extent extent) : last_(c.steps), level_(level), extent_(extent) {}

  // Whether the gauge m at step t changes anything.
  [[nodiscard]] bool minds(std::uint64_t t, double m) const {
    return t == last_ || (!(m < level_) && (!arrival_ || std::isnan(m)));
  }

  std::optional<Hit> see(std::uint64_t t, double m) {
    if (std::isnan(m)) return broken(t, 0);
    if (m >= level_ && !arrival_) {
      arrival_ = {Hit::Status::reached, t, m};
      if (extent_ == Extent::to_arrival) return arrival_;
      if (extent_ == Extent::after_arrival) last_ = last_step_after(t, last_);
    }
    if (t < last_) return {};
    if (arrival_ && extent_ == Extent::after_arrival)
      return Hit{Hit::Status::reached, arrival_->steps, arrival_->overlap, m};
    return arrival_ && m >= level_ ? Hit{Hit::Status::reached, arrival_->steps, m}
                                   : Hit{Hit::Status::censored, t, m};
  }

  [[nodiscard]] Hit broken(std::uint64_t t, double m) const {
    return arrival_ && extent_ == Extent::after_arrival ? *arrival_ : Hit{Hit::Status::broke_down, t, m};
  }

 private:
  std::uint64_t last_;
  double level_;
  Extent extent_;
  std::optional<Hit> arrival_;
};

Hit follow(const Case& c, Watch watch, const std::function<double(std::uint64_t)>& next, const Progress& progress) {
  double m = 0;
  for (std::uint64_t t = 0;; ++t) {
    try {
      m = next(t);
    } catch (const Breakdown&) {
      return watch.broken(t, m);
    }
    if (const std::optional<Hit> hit = watch.see(t, m)) return *hit;
    report(progress, static_cast<double>(t) / static_cast<double>(c.steps));
  }
}

void follow_lanes(const Case& c, std::span<const std::uint64_t> seeds, const Gauge& gauge, const Watch& fresh,
                  bool by_cosines, const Found& found, const Progress& progress) {
  SphereChains chains(c, {seeds.begin(), seeds.end()});
  std::vector<Watch> watches(seeds.size(), fresh);
  std::vector<std::size_t> running(seeds.size());
  std::iota(running.begin(), running.end(), 0);
  std::span<const Lanes> path(&chains.m, 1);
  std::vector<Lanes> buffer;
  const bool divides = by_cosines && !c.space().constrained();
  for (std::uint64_t first = 0; !running.empty();
       path = divides ? advance_cosines(chains, buffer) : chains.advance()) {
    const std::uint64_t count = std::min<std::uint64_t>(path.size(), c.steps + 1 - first);
    std::erase_if(running, [&](std::size_t lane) {
      for (std::uint64_t k = 0; k < count; ++k) {
        const double m = gauge(path[k][lane]);
        if (!watches[lane].minds(first + k, m)) continue;
        if (const std::optional<Hit> hit = watches[lane].see(first + k, m)) {
          found(lane, *hit);
          chains.retire(lane);
          return true;
        }
      }
      return false;
    });
    first += count;
    report(progress, std::max(static_cast<double>(first) / static_cast<double>(c.steps + 1),
                              1 - static_cast<double>(running.size()) / static_cast<double>(seeds.size())));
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

// With free weights the path does not depend on how many steps are asked for at a time.
std::span<const Lanes> advance_cosines(SphereChains& chains, std::vector<Lanes>& buffer) {
  buffer.resize(SphereChains::block);
  for (Lanes& cosine : buffer) {
    chains.advance(1);
    cosine = chains.m / chains.length;
  }
  return buffer;
}

Gauge::Gauge(const Model& model) : even_(is_even(model)) {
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

std::string Gauge::name() const {
  return neurons_  ? "each teacher neuron's largest |m|"
         : spikes_ ? "the least matched overlap"
         : even_   ? "|m|"
                   : "m";
}

std::function<double(std::uint64_t t)> gauged_run(const Case& c, bool by_chain, std::uint64_t seed,
                                                  const Gauge& gauge, bool by_cosines) {
  if (by_chain) {
    return [chain = SpikeChain(c, seed), gauge](std::uint64_t t) mutable {
      if (t > 0) chain.step();
      return gauge(chain.M());
    };
  }
  Case seeded = c;
  seeded.seed = seed;
  Training program(seeded, drawn_inputs(seeded));
  program.keeps_moves = false;
  const std::shared_ptr<Path> path = Path::in(binary64, program, 0);
  return [path, gauge, program, by_cosines, constrained = c.space().constrained()](std::uint64_t t) {
    if (t > 0) path->step(t);
    const Matrix<double>& theta = program.inputs.theta;
    const bool has_length_one = by_cosines && constrained && program.lands(t);
    return gauge(by_cosines && !has_length_one ? cosines(theta, path->rounded()) : inner(theta, path->rounded()));
  };
}

void hitting_times(const Case& c, bool by_chain, std::span<const std::uint64_t> seeds, double level,
                   const Found& found, const Progress& progress, const Following& following) {
  const Gauge gauge(c.model);
  const Watch watch(c, level, following.extent);
  if (by_chain && !c.space().mixes_columns()) {
    for (std::size_t first = 0; first < seeds.size(); first += Lanes::count) {
      const auto found_here = [&](std::size_t lane, const Hit& hit) { found(first + lane, hit); };
      follow_lanes(c, seeds.subspan(first, std::min(Lanes::count, seeds.size() - first)), gauge, watch,
                   following.by_cosines, found_here, progress);
    }
    return;
  }
  for (std::size_t k = 0; k < seeds.size(); ++k)
    found(k, follow(c, watch, gauged_run(c, by_chain, seeds[k], gauge, following.by_cosines), progress));
}

}  // namespace sgdref
