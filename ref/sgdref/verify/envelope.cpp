#include "sgdref/verify/envelope.hpp"

#include "sgdref/base/error.hpp"
#include "sgdref/linalg/factor.hpp"
#include "sgdref/sgd/run.hpp"
#include "sgdref/verify/fit.hpp"
#include "sgdref/verify/mistakes.hpp"

namespace sgdref {
namespace {

// A log may stray this many times as far as the farthest perturbed run, each of which has two to four bits fewer.
constexpr double envelope_factor = 8;
// Past this distance between states, errors no longer grow in proportion, and the envelope says nothing.
constexpr double widest_envelope = 0.02;

std::vector<std::unique_ptr<Path>> perturbed_paths(const Program& p) {
  std::vector<std::unique_ptr<Path>> paths;
  for (int k = 0; k < 6; ++k) {
    // Rounding to nearest loses small updates, as the candidate may. Stochastic rounding gives independent errors.
    const int fewer = k < 3 ? 2 + k : 2;
    Precision narrower = p.precision;
    for (Format* format : {&narrower.storage, &narrower.accumulator}) {
      format->digits = std::max(format->digits - fewer, 2);
      format->exponent_bits = std::min(format->exponent_bits, 10);
      if (k >= 3) format->rounding = Rounding::stochastic;
    }
    paths.push_back(p.precision.storage.digits > 53 ? Path::in_bits(111 - k, p.c, p.inputs)
                                                    : Path::in(narrower, p.c, p.inputs, k, true));
  }
  return paths;
}

// A state as the log holds it, flat and in quad.
Matrix<Quad> as_logged(const Program& p, const Log& log, const State& state) {
  const Matrix<Quad> X = state.as<Quad>();
  return log.holds == Log::Holds::states ? X : inner(rounded_to<Quad>(p.inputs.theta), X);
}

Matrix<Quad> logged_row(const Program& p, Log& log, std::uint64_t row) {
  State state;
  log.read(row, p.c, state);
  return (p.radius_sqrt_n ? 1 / math::sqrt(Quad(p.c.N())) : Quad(1)) * state.as<Quad>();
}

double apart(const Matrix<Quad>& A, const Matrix<Quad>& B) { return norm(approx(A - B)); }

std::unique_ptr<Path> centre_path(const Program& p) {
  const int digits = p.precision.storage.digits;
  return digits > 53 ? Path::in_bits(256, p.c, p.inputs)
                     : Path::in(digits > 24 ? binary128 : binary64, p.c, p.inputs, 0);
}

// The largest ratio of a mistaken program's distance, from the log or from the right path, over the first rows.
// Nothing for a mistake that a Path cannot run.
std::optional<double> worst_ratio_of(Program wrong, const Log& log, const std::vector<Matrix<Quad>>& rows,
                                     const std::vector<double>& envelope) {
  if (!wrong.retracts || !wrong.projects_noise || wrong.free_signs || wrong.grassmann || wrong.dropped.count != 0)
    return {};
  wrong.inputs.step_size = [eta = wrong.inputs.step_size, scale = wrong.step_scale](std::uint64_t t) {
    return scale * eta(t);
  };
  const auto path = centre_path(wrong);
  double worst = 0;
  try {
    for (std::uint64_t row = 0, t = 0; row < rows.size() && worst <= 2; ++row) {
      while (t < log.step_of(row)) path->step(++t);
      const double ratio = apart(as_logged(wrong, log, path->state()), rows[row]) / envelope[row];
      if (!(ratio <= worst)) worst = ratio;
    }
  } catch (const Breakdown&) {
    return std::numeric_limits<double>::infinity();
  }
  return worst;
}

// The least relative error of the step size, to a factor √2, that takes a run well outside the envelope.
std::optional<double> smallest_step_error(const Program& right, const Log& log,
                                          const std::vector<Matrix<Quad>>& rows,
                                          const std::vector<double>& envelope) {
  const auto shows = [&](int k) {
    Program wrong = right;
    for (const double sign : {1, -1}) {
      wrong.step_scale = 1 + sign * std::exp2(-0.5 * k);
      if (worst_ratio_of(wrong, log, rows, envelope) <= 2) return false;
    }
    return true;
  };
  int shown = 0;
  if (!shows(shown)) return {};
  for (int hidden = 105; hidden - shown > 1;) {
    const int middle = (shown + hidden) / 2;
    (shows(middle) ? shown : hidden) = middle;
  }
  return std::exp2(-0.5 * shown);
}

// Tries the known mistakes on the first rows: those that the log follows, or that stay inside the envelope.
void try_mistakes(const Program& right, const Log& log, const std::vector<Matrix<Quad>>& rows,
                  const std::vector<double>& envelope, Verdict& verdict) {
  const bool failed = verdict.outcome == Verdict::Outcome::fail;
  for (const Mistake& mistake : known_mistakes(right)) {
    const std::string& id = mistake.diagnosis.id;
    if (id == "radius" || (!failed && !mistake.counts_for_blindness)) continue;
    const auto ratio = worst_ratio_of(mistake.applied_to(right), log, rows, envelope);
    if (failed && ratio && *ratio <= 2 &&
        std::none_of(verdict.diagnosis.begin(), verdict.diagnosis.end(), [&](auto& d) { return d.id == id; })) {
      verdict.diagnosis.push_back(mistake.diagnosis);
    }
    if (!failed && (!ratio || *ratio <= 2)) verdict.admit(id);
  }
  if (!failed) verdict.blind_to.insert(verdict.blind_to.end(), {"norm-epsilon", "lower-precision"});
}

}  // namespace

Verdict judge_by_envelope(Program right, Log log, const Progress& progress) {
  const std::string& name = log.values.name();
  if (log.holds == Log::Holds::overlaps && right.inputs.theta.size() == 0)
    refuse("{}: holds overlaps, which need the folder's theta.npy", name);
  if (log.holds == Log::Holds::overlaps && right.radius_sqrt_n)
    refuse("{}: holds overlaps, and --radius is for states; give m for unit x and θ, and leave it out", name);
  const bool start_known = right.inputs.start.size() != 0;
  if (!start_known) {
    if (log.holds == Log::Holds::overlaps || log.step_of(0) != 0)
      refuse("{}: has no state at step 0, so the folder needs x.npy for the start", name);
    right.inputs.start = approx(logged_row(right, log, 0));
  } else if (log.step_of(0) == 0) {
    // The program may have normalised a start that was saved in a narrower format.
    const auto off = [&](const Matrix<double>& X) {
      return apart(as_logged(right, log, {X, {}}), logged_row(right, log, 0));
    };
    if (const Matrix<double> unit = polar_factor(right.inputs.start); off(unit) < off(right.inputs.start) / 8)
      right.inputs.start = unit;
  }

  const auto centre = centre_path(right);
  const auto perturbed = perturbed_paths(right);
  Verdict verdict{.evidence = Verdict::Evidence::envelope, .precision = right.precision};
  // The logged value is itself rounded, and an overlap is a sum of N terms.
  const double floor =
      2 * std::sqrt(right.c.model.rank) *
      norm_tolerance(right.precision, log.holds == Log::Holds::overlaps ? right.c.N() : std::sqrt(right.c.N()));
  const Matrix<Quad> first = as_logged(right, log, centre->state());
  std::vector<Matrix<Quad>> rows;
  std::vector<double> envelopes;
  double spread = 0;
  // The perturbed runs all use our factorisations. Another's, such as Cayley's N×N system, lose a further factor
  // ‖U‖.
  double condition = 1;
  bool moved = false;
  std::uint64_t row = 0;
  for (std::uint64_t t = 0; row < log.values.rows(); ++row) {
    try {
      for (; t < log.step_of(row); ++t) {
        centre->step(t + 1);
        if (factorises(right.c.model.manifold, right.c.update.retraction))
          condition = std::max(condition, norm(centre->update()));
        for (const auto& path : perturbed) path->step(t + 1);
        report(progress, static_cast<double>(t) / static_cast<double>(right.c.steps));
      }
    } catch (const Breakdown&) {
      break;
    }
    // Whole states are compared even for a log of overlaps: one number's errors can all be small by chance.
    const State exact = centre->state();
    for (const auto& path : perturbed) spread = std::max(spread, apart(path->state().as<Quad>(), exact.as<Quad>()));
    const double envelope = envelope_factor * condition * spread + floor;
    if (!(envelope <= widest_envelope)) break;

    const Matrix<Quad> expected = as_logged(right, log, exact);
    const Matrix<Quad> logged = logged_row(right, log, row);
    const double distance = apart(logged, expected);
    const bool outside = !(distance <= envelope);
    if (rows.size() < 256 && (rows.size() + 1) * logged.size() < (1 << 21)) {
      rows.push_back(logged);
      envelopes.push_back(envelope);
    }
    verdict.horizon = t;
    verdict.steps_judged = t;
    verdict.worst_ratio = outside ? distance / envelope : std::max(verdict.worst_ratio, distance / envelope);
    moved = moved || apart(first, expected) > 2 * envelope;
    if (outside) {
      verdict.outcome = Verdict::Outcome::fail;
      verdict.first_bad_step = t;
      verdict.horizon.reset();
      verdict.reason = fmt::format("step {}: the log is {:.3g} from the exact path, outside the envelope of {:.3g}",
                                   t, distance, envelope);
      if (t == 0)
        verdict.diagnosis.push_back(
            {"wrong-start", "row 0 is not the start; for a run from your own generator, use --law"});
      if (t > 0 && rows.size() == row + 1) try_mistakes(right, log, rows, envelopes, verdict);
      return verdict;
    }
  }

  for (std::uint64_t later = row; later < log.values.rows(); ++later) {
    const Matrix<double> logged = approx(logged_row(right, log, later));
    if (all_finite(logged)) continue;
    fail_at(verdict, right.c, log.step_of(later), {Finding::Test::not_finite, largest_entry(logged), INFINITY});
    return verdict;
  }
  if (row < log.values.rows()) {
    verdict.reason = fmt::format(
        "the log is within the envelope up to step {}; past that, rounding alone could have moved it anywhere. "
        "Log pairs of neighbouring states, which can be judged at any step",
        verdict.horizon.value_or(0));
  } else if (!moved) {
    verdict.reason = "the log is within the envelope, but a run that never moved would be too";
  } else {
    verdict.outcome = Verdict::Outcome::pass;
    verdict.smallest_step_error = smallest_step_error(right, log, rows, envelopes);
    if (!verdict.smallest_step_error) verdict.admit("step-scale");
    verdict.reason =
        fmt::format("all {} rows are within the envelope (worst ratio {:.2g})", row, verdict.worst_ratio);
  }
  try_mistakes(right, log, rows, envelopes, verdict);
  if (!start_known) verdict.blind_to.emplace_back("wrong-start");
  return verdict;
}

}  // namespace sgdref
