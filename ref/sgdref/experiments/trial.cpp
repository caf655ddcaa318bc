#include "sgdref/experiments/trial.hpp"

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"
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

// The value of Trial::missed.
double missed_share(const Training& training, const Matrix<double>& displacement, const Progress& progress) {
  const auto path = Path::in(binary64, training, 0);
  try {
    for (std::uint64_t t = 1; t <= training.c.steps; ++t) {
      path->step(t);
      report(progress, 1);
    }
  } catch (const Breakdown&) {
    return 1;
  }
  const Matrix<double> way = path->rounded() - training.inputs.start;
  const double gap = norm(displacement - way);
  return gap < norm(way) ? gap / norm(way) : 1;
}

Training seeded(Case c, std::uint64_t run) {
  c.seed += run;
  return {c, drawn_inputs(c)};
}

enum class Wanted { outcome, path };

struct Followed {
  Trial trial;
  std::vector<State> states;  // at the kept steps
};

// A path without a precision is an exact one, whose breakdown is passed on.
Followed follow(const StudyGrid& grid, const Training& training, const std::unique_ptr<Path>& path,
                const std::optional<Precision>& precision, Wanted wanted, const Progress& progress) {
  const Case& c = training.c;
  const Matrix<double> start = path->rounded();
  const auto gauge = grid.gauge.of_states(c, training.inputs);
  Followed run;
  Trial& trial = run.trial;
  std::vector<double> lost;
  State before;
  for (std::uint64_t t = 0; t <= c.steps; ++t) {
    const Matrix<double> x = c.records(t) ? path->rounded() : Matrix<double>();
    try {
      if (t > 0) path->step(t);
      if (precision && c.records(t) && !all_finite(path->rounded())) overflow();
      const double value = c.records(t) ? gauge(path->rounded()) : trial.final_overlap;
      if (grid.gauge.is_loss() && !std::isfinite(value)) overflow();
      trial.final_overlap = value;
    } catch (const Breakdown& breakdown) {
      if (!precision) throw;
      trial.breakdown = breakdown_words(breakdown.cause());
      trial.parts_at = trial.breaks_at = static_cast<double>(t);
      break;
    }
    report(progress, static_cast<double>(t) / static_cast<double>(c.steps));
    if (!c.records(t)) continue;

    if (t == 0) trial.start_overlap = trial.final_overlap;
    if (grid.gauge.has_reached(trial.final_overlap, grid.until))
      trial.hitting_time = std::min(trial.hitting_time, static_cast<double>(t));
    if (precision && t > 0) {
      if (const auto share = lost_share(precision->of_weights(), x, path->update(), t)) lost.push_back(*share);
    }
    if (wanted == Wanted::outcome) continue;

    const State state = path->state();
    if (grid.keeps_state(t)) {
      trial.overlaps.push_back(trial.final_overlap);
      run.states.push_back(state);
    }
    if (!precision) continue;
    trial.distance = std::max(trial.distance, state.has_tail() ? c.parameters().distance(state.as<Quad>())
                                                               : c.parameters().distance(state.as<DoubleDouble>()));
    trial.stalls_at = state == before
                          ? std::min(trial.stalls_at, static_cast<double>(t - 1 - (t - 1) % c.record_every))
                          : INFINITY;
    before = state;
  }
  // A stall is a long rest: with relu, a few steps on end may have no gradient.
  if (!trial.breakdown.empty() || trial.stalls_at + 32 > static_cast<double>(c.steps)) trial.stalls_at = INFINITY;
  if (precision) trial.lost = lost.empty() ? 1 : mean_range(lost).value;
  if (loses_most_updates(trial) && trial.breakdown.empty())
    trial.missed = missed_share(training, path->rounded() - start, progress);
  return run;
}

Followed follow_in(const Precision& precision, const StudyGrid& grid, const Training& training, Wanted wanted,
                   const Progress& progress) {
  return follow(grid, training, Path::in(precision, training, training.c.seed), precision, wanted, progress);
}

// The run's trial, with its errors against the exact states.
Trial beside(const StudyGrid& grid, const Followed& run, const std::vector<State>& exact) {
  Trial trial = run.trial;
  std::vector<double> steps;
  std::vector<double> bits;
  for (std::size_t row = 0; row < std::min(run.states.size(), exact.size()); ++row) {
    const double step = grid.kept_steps[row];
    const double error = distance_between(run.states[row], exact[row]);
    trial.errors.push_back(error);
    if (row > 0 && error > 0 && step <= trial.parts_at) {
      steps.push_back(step);
      bits.push_back(std::log2(error));
    }
    if (error > parting_distance) trial.parts_at = std::min(trial.parts_at, step);
  }
  trial.growth = fitted_slope(steps, bits);
  return trial;
}

// Errors grow alike in every format. So where double stays near a wider path, that one is right to as many more
// bits as it has.
bool double_stays_near(const StudyGrid& grid, const Training& training, const Followed& wide,
                       const Progress& progress) {
  const Followed run = follow_in(binary64, grid, training, Wanted::path, part_of(progress, 1, 1));
  return std::isinf(beside(grid, run, wide.states).parts_at);
}

// Pairs of doubles have 29 bits more than double even in elementary functions, and cost a twentieth of quad.
std::optional<Followed> exact_in_pairs(const StudyGrid& grid, const Training& training, const Progress& progress) {
  try {
    Followed pairs = follow(grid, training, Path::in_double_double(training), {}, Wanted::path, progress);
    if (double_stays_near(grid, training, pairs, progress)) return pairs;
  } catch (const Breakdown&) {
    return {};  // which may be the end of double's range
  }
  return {};
}

// The exact path is quad's if double stays near it, and else the path at reference_bits. That costs more than all
// the formats together, so quad's own error is measured on the first seed alone, unless the path is chaotic.
Followed exact_beside_quad(const StudyGrid& grid, const Training& training, bool is_first, const KeepTrial& keep,
                           const Progress& progress) {
  const double after_quad = is_first ? 0.4 : 1;
  Followed quad = follow_in(binary128, grid, training, Wanted::path, part_of(progress, 0, after_quad));
  if (const Trial own = quad.trial;
      !is_first && own.breakdown.empty() && double_stays_near(grid, training, quad, progress)) {
    keep("quad", own);
    quad.trial = {.final_overlap = own.final_overlap, .hitting_time = own.hitting_time, .overlaps = own.overlaps};
    return quad;
  }
  Followed wide = follow(grid, training, Path::in_bits(reference_bits, training), {}, Wanted::path,
                         part_of(progress, after_quad, 1));
  keep("quad", beside(grid, quad, wide.states));
  return wide;
}

}  // namespace

StudyGrid::StudyGrid(Case studied, std::uint64_t runs, double level)
    : c(std::move(studied)), gauge(c.model), until(level) {
  c.record_every = (c.steps + 499) / 500;
  const double bytes = 24 * (gauge.is_loss() ? c.state_entries() : c.N() * static_cast<double>(c.model.rank)) *
                       static_cast<double>(c.recorded_rows() * runs);
  thinning = static_cast<std::uint64_t>(std::ceil(bytes / (256 * limits::mebibyte)));
  for (std::uint64_t row = 0; row < c.recorded_rows(); ++row) {
    if (keeps_state(c.recorded_step(row))) kept_steps.push_back(static_cast<double>(c.recorded_step(row)));
  }
}

void try_seed(const StudyGrid& grid, std::uint64_t run, bool with_quad, const std::vector<Precision>& precisions,
              const KeepTrial& keep, const Progress& progress) {
  const Training training = seeded(grid.c, run);
  const double of_exact = with_quad ? 0.7 : 0.2;
  std::optional<Followed> exact;
  if (!with_quad) exact = exact_in_pairs(grid, training, part_of(progress, 0, of_exact));
  if (!exact)
    exact =
        exact_beside_quad(grid, training, run == 0, keep, part_of(progress, with_quad ? 0 : of_exact, of_exact));
  keep("exact", exact->trial);
  const auto after = [&](std::size_t done) {
    return std::lerp(of_exact, 1.0, static_cast<double>(done) / static_cast<double>(precisions.size()));
  };
  for (std::size_t k = 0; k < precisions.size(); ++k) {
    const Followed narrow =
        follow_in(precisions[k], grid, training, Wanted::path, part_of(progress, after(k), after(k + 1)));
    keep(precisions[k].name(), beside(grid, narrow, exact->states));
  }
}

Trial try_outcome(const StudyGrid& grid, std::uint64_t run, const Precision& precision, const Progress& progress) {
  return follow_in(precision, grid, seeded(grid.c, run), Wanted::outcome, progress).trial;
}

}  // namespace sgdref
