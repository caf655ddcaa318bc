#include "sgdref/judge/envelope.hpp"

#include <boost/mp11/algorithm.hpp>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/judge/envelope_parts.hpp"
#include "sgdref/judge/fit.hpp"
#include "sgdref/linalg/factor.hpp"

namespace sgdref {
namespace {

// A log may stray this many times as far as the farthest perturbed run, each of which has two to four bits fewer.
constexpr double envelope_factor = 8;
// Past this distance between states, errors no longer grow in proportion, and the envelope says nothing.
constexpr double widest_envelope = 0.02;

std::vector<std::unique_ptr<Path>> perturbed_paths(const Claim& p) {
  std::vector<std::unique_ptr<Path>> paths;
  for (int k = 0; k < 6; ++k) {
    // Rounding to nearest loses small updates, as the candidate may. Stochastic rounding gives independent errors.
    const int fewer = k < 3 ? 2 + k : 2;
    Precision narrower = p.precision;
    std::vector<Format*> formats{&narrower.storage, &narrower.accumulator};
    if (narrower.autocast) formats.push_back(&*narrower.autocast);
    if (narrower.operands) formats.push_back(&*narrower.operands);
    for (Format* format : formats) {
      format->digits = std::max(format->digits - fewer, 2);
      format->exponent_bits = std::min(format->exponent_bits, 10);
      format->rough = format->exponent_bits >= binary32.exponent_bits;
      if (k >= 3) format->rounding = Rounding::stochastic;
    }
    // At a kink itself libraries differ, so the runs take either slope there, or none.
    Training training = p;
    training.side_at_kinks = k % 3 - 1;
    training.keeps_moves = false;
    paths.push_back(p.precision.storage.digits > 53 ? Path::in_bits(111 - k, training)
                                                    : Path::in(narrower, training, k, true));
  }
  return paths;
}

Matrix<Quad> logged_row(const Claim& claim, Log& log, std::uint64_t row) {
  State state;
  log.read(row, claim.c, state);
  return claim.to_unit<Quad>() * state.as<Quad>();
}

double apart(const Matrix<Quad>& A, const Matrix<Quad>& B) { return norm(approx(A - B)); }

// Whether turning a column round changes nothing else in a run. The loss must be even in the column, and each stage
// must be known to turn with it. Noise, a buffer and a user's own text need not. A Custom stage is a mistake
// that a diagnosis tries, and that cannot make a log fail.
bool signs_are_free(const Claim& claim) {
  using namespace stages;
  using Harmless =
      boost::mp11::mp_list<Reuse, MeanGradient, LookAhead, Clip, WeightDecay, Project, Scale, Retract, Custom>;
  const auto is_harmless = []<class Kind>(const Kind& /*stage*/) {
    return boost::mp11::mp_contains<Harmless, Kind>::value;
  };
  if (!std::ranges::all_of(claim.stages, [&](const Stage& stage) { return std::visit(is_harmless, stage); }))
    return false;
  const Model& model = claim.c.model;
  return model.kind == "online-pca" ||
         (!model.tensors.empty() &&
          std::ranges::all_of(model.tensors, [](const SpikedNoise& Y) { return Y.order % 2 == 0; }));
}

// The logged value is itself rounded, and an overlap is a sum of N terms.
double rounding_of_logging(const Claim& claim, const Log& log, const State& state) {
  const double size = std::max(norm(state.x), std::sqrt(static_cast<double>(claim.c.model.rank)));
  const double of_state = 2 * size * norm_tolerance(claim.precision, std::sqrt(claim.c.N()));
  if (log.holds == Log::Holds::states) return of_state;
  const auto settings = with_roundoff(claim.precision, claim.sums());
  return of_state + error_norm(inner_of_given(claim.inputs.theta, rows_of(state.x, 0, claim.c.dimension)));
}

void settle_the_start(Claim& right, Log& log) {
  const std::string& name = log.values.name();
  if (log.holds == Log::Holds::overlaps && right.inputs.theta.size() == 0)
    refuse("{}: holds overlaps, which need the folder's theta.npy", name);
  if (log.holds == Log::Holds::overlaps && right.radius_sqrt_n)
    refuse("{}: holds overlaps, and --radius is for states; give m for unit x and θ, and leave it out", name);
  if (right.inputs.start.size() == 0) {
    if (log.holds == Log::Holds::overlaps || log.step_of(0) != 0)
      refuse("{}: has no state at step 0, so the folder needs x.npy for the start", name);
    if (right.printing)
      refuse("{}: its row 0 has too few digits to run from, so the folder needs x.npy for the start", name);
    right.inputs.start = approx(logged_row(right, log, 0));
  } else if (log.step_of(0) == 0) {
    // The program may have normalised a start that was saved in a narrower format.
    const auto off = [&](const Matrix<double>& X) {
      return apart(as_logged(right, log, {X, {}}), logged_row(right, log, 0));
    };
    const Matrix<double> unit = right.c.parameters().nearest(right.inputs.start);
    if (off(unit) < off(right.inputs.start) / 8) right.inputs.start = unit;
  } else if (right.c.parameters().distance(right.inputs.start) > limits::start_defect) {
    right.inputs.start = right.c.parameters().nearest(right.inputs.start);
  }
}

// Holds the companions of a row of overlaps to a state within `slack` of the exact one. Without that state they are
// held only to being finite.
bool companions_fit(const Claim& claim, Log& log, std::uint64_t row, const State* exact, double slack,
                    EnvelopeParts& parts, Verdict& verdict) {
  for (std::size_t k = 0; k < log.companions.size() && log.holds == Log::Holds::overlaps; ++k) {
    Companion& companion = log.companions[k];
    Matrix<double> logged;
    read_matrix(companion.layouts[0], row, companion.rows, companion.columns, logged);
    const auto within = [&](double distance) {
      return expected_of(claim, companion, exact->x, std::vector(claim.c.model.rank, distance));
    };
    const Expected expected = exact != nullptr ? within(slack) : Expected{logged, 0.0 * logged};
    if (claim.c.update.retraction == Retraction::qr_any_sign)
      logged.assign([](double q, double e) { return is_logged(q) ? std::copysign(q, e) : q; }, logged,
                    expected.value);
    if (const Finding finding = compare(logged, expected, companion.layouts[0].printing); finding.fails()) {
      fail_by_companion(verdict, companion, log.step_of(row), finding, "the exact path");
      return false;
    }
    // A trained part is stored as it is. The others come from a state that is on its manifold only to rounding.
    const bool trained = companion.role != "Q" && companion.role != "norm";
    if (exact != nullptr)
      parts.add_companion(k, log.step_of(row), logged,
                          within(trained ? 0 : rounding_of_logging(claim, log, *exact)));
  }
  return true;
}

}  // namespace

Matrix<Quad> as_logged(const Claim& claim, const Log& log, const State& state) {
  if (log.holds == Log::Holds::states) return state.as<Quad>();
  if (claim.precision.storage.digits > 53) return inner(rounded_to<Quad>(claim.inputs.theta), state.as<Quad>());
  return entrywise<Quad>([](const DoubleDouble& m) { return Quad(m.high) + m.low; },
                         inner(rounded_to<DoubleDouble>(claim.inputs.theta), state.as<DoubleDouble>()));
}

std::unique_ptr<Path> centre_path(const Claim& claim) {
  const int digits = claim.precision.storage.digits;
  if (digits > 53) return Path::in_bits(256, claim);
  return digits > 24 ? Path::in_double_double(claim) : Path::in(binary64, claim, 0);
}

Verdict judge_by_envelope(Claim& right, Envelope& kept, const Progress& progress) {
  Log& log = kept.log;
  settle_the_start(right, log);
  const bool factorises = right.c.space().point_test(right.c.update.retraction).compare == PointTest::Compare::span;
  Verdict verdict{.evidence = Verdict::Evidence::envelope, .precision = right.precision};
  if (right.precision.narrowing) {
    verdict.reason =
        "in FP8 one factor that rounds the other way moves a path far, so it has no envelope; log pairs of "
        "neighbouring states";
    return verdict;
  }
  const bool any_signs = right.c.update.retraction == Retraction::qr_any_sign;
  if (any_signs && !signs_are_free(right)) {
    verdict.reason =
        "under qr-any-sign this run's path depends on signs that the log does not have; log pairs of "
        "neighbouring states";
    return verdict;
  }
  const stages::Rule* rule = right.rule();
  if (rule != nullptr &&
      std::ranges::any_of(rule->recipes, [](const auto& recipe) { return recipe.lines->mentions("bfloat16"); })) {
    verdict.reason = "this optimiser works partly in bfloat16, which the envelope's runs do not; log every state";
    return verdict;
  }
  const auto centre = centre_path(right);
  const auto perturbed = perturbed_paths(right);
  const Matrix<Quad> first = as_logged(right, log, centre->state());
  EnvelopeParts parts(right, log, centre->state());
  double spread = 0;
  // The perturbed runs all use our factorisations. Another's, such as Cayley's N×N system, lose a further factor
  // ‖U‖.
  double condition = 1;
  bool moved = false;
  std::uint64_t row = 0;
  for (std::uint64_t t = 0; row < log.rows(); ++row) {
    try {
      for (; t < log.step_of(row); ++t) {
        centre->step(t + 1);
        if (factorises) condition = std::max(condition, norm(centre->update()));
        for (const auto& path : perturbed) path->step(t + 1);
        parts.step(t + 1);
        report(progress, static_cast<double>(t) / static_cast<double>(right.c.steps));
      }
    } catch (const Breakdown&) {
      break;
    }
    // Whole states are compared even for a log of overlaps: one number's errors can all be small by chance.
    const State exact = centre->state();
    for (const auto& path : perturbed) spread = std::max(spread, distance_between(path->state(), exact));
    Matrix<Quad> logged = logged_row(right, log, row);
    const double printed = right.to_unit<double>() *
                           norm(printing_errors(right.printing, (1 / right.to_unit<double>()) * approx(logged)));
    const double envelope = envelope_factor * condition * spread + rounding_of_logging(right, log, exact) + printed;
    if (!(envelope <= widest_envelope)) break;

    const Matrix<Quad> expected = as_logged(right, log, exact);
    if (any_signs)
      by_columns([](Matrix<Quad>& y, const Matrix<Quad>& e) { y = Quad(dot(y, e) < 0 ? -1 : 1) * y; }, logged,
                 expected);
    const double distance = apart(logged, expected);
    const bool outside = !(distance <= envelope);
    if ((kept.rows.size() + 1) * (logged.size() + 8) < (1 << 21)) {
      kept.rows.push_back(logged);
      kept.widths.push_back(envelope);
      kept.ratios.push_back(distance / envelope);
      kept.holds_the_failure = outside;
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
      if (!all_finite(logged)) verdict.reason = fmt::format("step {}: the log is NaN or infinite", t);
      return verdict;
    }
    parts.add_row(t, logged, expected, exact, envelope);
    if (!companions_fit(right, log, row, &exact, envelope, parts, verdict)) return verdict;
  }

  for (std::uint64_t later = row; later < log.rows(); ++later) {
    const Matrix<double> logged = approx(logged_row(right, log, later));
    if (all_finite(logged) && companions_fit(right, log, later, nullptr, 0, parts, verdict)) continue;
    if (all_finite(logged)) return verdict;
    fail_at(verdict, right.c, log.step_of(later), {Finding::Test::not_finite, largest_entry(logged), INFINITY});
    return verdict;
  }
  if (row < log.rows()) {
    verdict.reason = fmt::format(
        "the log is within the envelope up to step {}; past that, rounding alone could have moved it anywhere. "
        "Log pairs of neighbouring states, which can be judged at any step",
        verdict.horizon.value_or(0));
  } else if (!moved) {
    verdict.reason = "the log is within the envelope, but a run that never moved would be too";
  } else {
    verdict.outcome = Verdict::Outcome::pass;
    verdict.reason =
        fmt::format("all {} rows are within the envelope (worst ratio {:.2g})", row, verdict.worst_ratio);
    if (const std::optional<std::string> unseen = parts.unseen())
      verdict.withhold_pass({Doubt::Kind::unseen, *unseen});
  }
  return verdict;
}

}  // namespace sgdref
