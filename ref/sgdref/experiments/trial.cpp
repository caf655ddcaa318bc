#include "sgdref/experiments/trial.hpp"

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/experiments/hitting.hpp"
#include "sgdref/experiments/statistics.hpp"

namespace sgdref {
namespace {

// The share of the entries for which x + U rounds back to x. Nothing for a step that is zero throughout.
std::optional<double> lost_share(const Format& format, const Matrix<double>& x, const Matrix<double>& U,
                                 std::uint64_t seed) {
  if (norm(U) == 0) return {};
  Rounder round(format.digits > 53 ? binary64 : format, seed);
  double lost = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    lost += (format.digits > 53 ? Quad(x[i]) + U[i] == x[i] : round(DoubleDouble::sum(x[i], U[i])) == x[i]) ? 1 : 0;
  }
  return lost / static_cast<double>(x.size());
}

const char* breakdown_words(Breakdown::Cause cause) {
  switch (cause) {
    case Breakdown::Cause::overflow:
      return "overflows";
    case Breakdown::Cause::lost_rank:
      return "loses rank";
    case Breakdown::Cause::undefined:
      return "leaves its formula's domain";
  }
  unhandled_enumerator();
}

void note_breakdown(Trial& trial, std::uint64_t t, const Breakdown& breakdown) {
  trial.breakdown = breakdown_words(breakdown.cause());
  trial.parts_at = trial.breaks_at = static_cast<double>(t);
  trial.stalls_at = INFINITY;
}

void step_or_break(Path& path, std::uint64_t t, bool look) {
  if (t > 0) path.step(t);
  if (look && !all_finite(path.rounded())) overflow();
}

Training seeded(Case c, std::uint64_t run) {
  c.seed += run;
  return {c, drawn_inputs(c)};
}

}  // namespace

StudyGrid::StudyGrid(Case studied, std::uint64_t runs, double level) : c(std::move(studied)), until(level) {
  c.record_every = (c.steps + 499) / 500;
  const double bytes = 24 * c.N() * static_cast<double>(c.model.rank * c.recorded_rows() * runs);
  thinning = static_cast<std::uint64_t>(std::ceil(bytes / (256 * limits::mebibyte)));
}

std::vector<double> StudyGrid::kept_steps() const {
  std::vector<double> steps;
  for (std::uint64_t row = 0; row < c.recorded_rows(); ++row) {
    if (keeps_state(c.recorded_step(row))) steps.push_back(static_cast<double>(c.recorded_step(row)));
  }
  return steps;
}

SeedTrials::SeedTrials(const StudyGrid& grid, std::uint64_t run) : grid_(&grid), program_(seeded(grid.c, run)) {}

// A narrow format leaves the manifold, so the overlap is taken with each column's direction.
void SeedTrials::note_overlap(Trial& trial, std::uint64_t t, const Matrix<double>& x) const {
  trial.final_overlap = Gauge(program_.c.model)(cosines(program_.inputs.theta, x));
  if (t == 0) trial.start_overlap = trial.final_overlap;
  if (trial.final_overlap >= grid_->until)
    trial.hitting_time = std::min(trial.hitting_time, static_cast<double>(t));
  if (grid_->keeps_state(t)) trial.overlaps.push_back(trial.final_overlap);
}

void SeedTrials::note_motion(Trial& trial, const std::vector<double>& lost, const Matrix<double>& displacement,
                             const Progress& progress) const {
  trial.lost = lost.empty() ? 1 : mean_range(lost).value;
  if (!loses_most_updates(trial) || !trial.breakdown.empty()) return;
  const auto path = Path::in(binary64, program_, 0);
  try {
    for (std::uint64_t t = 1; t <= program_.c.steps; ++t) {
      path->step(t);
      report(progress, 1);
    }
  } catch (const Breakdown&) {
    trial.missed = 1;
    return;
  }
  const Matrix<double> way = path->rounded() - program_.inputs.start;
  const double gap = norm(displacement - way);
  trial.missed = gap < norm(way) ? gap / norm(way) : 1;
}

Trial SeedTrials::outcome_in(const Precision& precision, const Progress& progress) const {
  const Case& c = program_.c;
  const auto path = Path::in(precision, program_, c.seed);
  const Matrix<double> start = path->rounded();
  Trial trial;
  std::vector<double> lost;
  for (std::uint64_t t = 0; t <= c.steps; ++t) {
    const Matrix<double> x = c.records(t) ? path->rounded() : Matrix<double>();
    try {
      step_or_break(*path, t, c.records(t));
    } catch (const Breakdown& breakdown) {
      note_breakdown(trial, t, breakdown);
      break;
    }
    report(progress, static_cast<double>(t) / static_cast<double>(c.steps));
    if (!c.records(t)) continue;
    note_overlap(trial, t, path->rounded());
    if (const auto share = t > 0 ? lost_share(precision.storage, x, path->update(), t) : std::nullopt)
      lost.push_back(*share);
  }
  note_motion(trial, lost, path->rounded() - start, progress);
  trial.overlaps.clear();
  return trial;
}

// Without a storage it is the exact path, whose breakdown is the case's fault.
SeedTrials::Followed SeedTrials::follow(Path& path, const std::optional<Format>& storage,
                                        const Progress& progress) const {
  const Case& c = program_.c;
  const Matrix<double> start = path.rounded();
  Followed run;
  Trial& trial = run.trial;
  std::vector<double> lost;
  State before;
  for (std::uint64_t t = 0; t <= c.steps; ++t) {
    const Matrix<double> x = c.records(t) ? path.rounded() : Matrix<double>();
    try {
      step_or_break(path, t, storage && c.records(t));
    } catch (const Breakdown& breakdown) {
      if (!storage) throw;
      note_breakdown(trial, t, breakdown);
      break;
    }
    report(progress, static_cast<double>(t) / static_cast<double>(c.steps));
    if (!c.records(t)) continue;
    const State state = path.state();
    note_overlap(trial, t, state.x);
    if (grid_->keeps_state(t)) run.states.push_back(state);
    if (!storage) continue;
    trial.distance = std::max(trial.distance, state.has_tail() ? c.parameters().distance(state.as<Quad>())
                                                               : c.parameters().distance(state.as<DoubleDouble>()));
    trial.stalls_at = state == before
                          ? std::min(trial.stalls_at, static_cast<double>(t - 1 - (t - 1) % c.record_every))
                          : INFINITY;
    before = state;
    if (const auto share = t > 0 ? lost_share(*storage, x, path.update(), t) : std::nullopt) lost.push_back(*share);
  }
  // A stall is a long rest: with relu, a few steps on end may have no gradient.
  if (trial.stalls_at + 32 > static_cast<double>(c.steps)) trial.stalls_at = INFINITY;
  if (storage) note_motion(trial, lost, path.rounded() - start, progress);
  return run;
}

SeedTrials::Followed SeedTrials::follow(const Precision& precision, const Progress& progress) const {
  return follow(*Path::in(precision, program_, program_.c.seed), precision.storage, progress);
}

Trial SeedTrials::beside(const Followed& run, const std::vector<State>& exact) const {
  Trial trial = run.trial;
  const std::vector<double> kept = grid_->kept_steps();
  std::vector<double> steps;
  std::vector<double> bits;
  for (std::size_t row = 0; row < std::min(run.states.size(), exact.size()); ++row) {
    const double error = distance_between(run.states[row], exact[row]);
    trial.errors.push_back(error);
    if (row > 0 && error > 0 && kept[row] <= trial.parts_at) {
      steps.push_back(kept[row]);
      bits.push_back(std::log2(error));
    }
    if (error > parting_distance) trial.parts_at = std::min(trial.parts_at, kept[row]);
  }
  trial.growth = fitted_slope(steps, bits);
  return trial;
}

Trial SeedTrials::take_exact_path(bool measure_quad, const Progress& progress) {
  const double in_quad = measure_quad ? 0.4 : 1;
  Followed quad = follow(binary128, [&](double share) { report(progress, in_quad * share); });
  const Progress waiting = [&](double /*share*/) { report(progress, in_quad); };
  quad_ = quad.trial;
  if (!measure_quad && quad_.breakdown.empty() &&
      std::isinf(beside(follow(binary64, waiting), quad.states).parts_at)) {
    exact_ = std::move(quad.states);
    return {.final_overlap = quad_.final_overlap, .hitting_time = quad_.hitting_time, .overlaps = quad_.overlaps};
  }
  Followed wide = follow(*Path::in_bits(reference_bits, program_), {},
                         [&](double share) { report(progress, std::lerp(in_quad, 1, share)); });
  exact_ = std::move(wide.states);
  quad_ = beside(quad, exact_);
  return wide.trial;
}

Trial SeedTrials::compare(const Precision& precision, const Progress& progress) const {
  return precision == binary128 ? quad_ : beside(follow(precision, progress), exact_);
}

}  // namespace sgdref
