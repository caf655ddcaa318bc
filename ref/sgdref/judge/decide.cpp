#include "sgdref/judge/decide.hpp"

#include "sgdref/base/limits.hpp"
#include "sgdref/judge/heavy_ball.hpp"
#include "sgdref/judge/logged_values.hpp"

namespace sgdref {

Precision precision_of(const Log& log, const VerifyOptions& options) {
  const std::string& name = log.values.name();
  const ElementType& type = log.values.type();
  if (!options.precision && !log.format) {
    refuse("{}: {}", name,
           type.kind != 'V' ? "holds integers; a trajectory is saved in a float type"
           : type.bytes == 2
               ? "has NumPy's raw type V2; if it is bfloat16, declare it: --precision bfloat16+float, or bfloat16"
               : "has NumPy's raw type V1; if it is float8_e4m3fn, declare it: --precision e4m3+float");
  }
  const Precision precision = options.precision ? *options.precision : Precision(*log.format);
  if (precision.narrowing && !precision.narrowing.is_scaled())
    refuse("{}: the precision '{}' narrows one part, which only `run` and `study` take", name, precision.name());
  if (type.kind == 'V' && type.bytes == 2 && precision.storage.digits != bfloat16.digits) {
    refuse("{}: has NumPy's raw type V2, which is read only as bfloat16, but the declared precision is {}", name,
           precision.name());
  }
  if (!log.text && log.format && log.format->digits < precision.storage.digits) {
    refuse(
        "{}: holds {} values, which have too few digits for the declared {}; save the states in their own type{}",
        name, log.format->name(), precision.storage.name(),
        precision.storage.digits > 53 ? ", as text or as x and x_tail" : "");
  }
  for (const LoggedParameter& other : log.further) {
    const std::optional<Format> format = other.values.type().format();
    if (format && format->digits < std::min(precision.storage.digits, 53))
      refuse("{}: holds {} values, which have too few digits for {}; save all parameters in the run's own type",
             other.values.name(), format->name(), precision.storage.name());
  }
  return precision;
}

namespace {

// A loose test, for a state that no judged step has made.
Finding check_manifold(const Claim& claim, const Matrix<double>& X, bool radius_sqrt_n) {
  const double tolerance = limits::start_defect +
                           2 * static_cast<double>(X.columns()) * norm_tolerance(claim.precision, claim.c.N()) +
                           3 * norm(printing_errors(claim.printing, X));
  const double distance = claim.c.parameters().distance((radius_sqrt_n ? 1 / std::sqrt(claim.c.N()) : 1.0) * X);
  return {Finding::Test::norm, 0, distance, tolerance};
}

// The finding against row 0, where it is a state at step 0.
Finding judge_first_row(const Claim& claim, const Inputs& inputs, const State& row) {
  if (inputs.start.size() != 0) {
    Matrix<double> start = inputs.whole_start_known ? inputs.start : row.x;
    set_top(start, rows_of(inputs.start, 0, claim.c.dimension));
    return check_start(claim, start, row);
  }
  if (!all_finite(row.x)) return Judge::of(claim)->check(1, row, row);
  return {};
}

// Under a retraction that keeps a drift, rounding errors can grow until a right run is far from the manifold. Our
// own run in the same precision shows whether they do so here.
bool may_have_drifted(const Problem& problem, const Precision& precision, std::uint64_t step, double distance) {
  Inputs inputs = problem.inputs;
  if (inputs.start.size() == 0)
    inputs.start = with_further_starts(
        problem.c.model, problem.c.space().nearest(normal_matrix({}, problem.c.dimension, problem.c.model.rank)));
  const auto path = Path::in(precision, {problem.c, inputs}, 0);
  try {
    for (std::uint64_t t = 1; t <= step; ++t) {
      path->step(t);
      if (problem.c.parameters().distance(path->rounded()) > distance / 100) return true;
    }
  } catch (const Breakdown&) {
    return true;
  }
  return false;
}

// Spot checks judge x_next. Each x is a state of the run too: on the manifold, and the sequel of its neighbour.
void judge_departures(const Problem& problem, Log log, const VerifyOptions& options, Decision& decision,
                      const Progress& progress) {
  const Case& c = problem.c;
  const Claim& claim = decision.claim;
  const bool has_next = log.next.has_value();
  log.next.reset();
  // A pair's gradient leads to the next row's state.
  for (LoggedValue& value : log.beside) value.first_row = has_next && !value.next ? 1 : value.first_row;
  if (StepEvidence chained{{log, c}}; has_next && chained.transitions.size() > 0) {
    const Verdict verdict = judge_steps(claim, chained, options, progress);
    if (verdict.outcome == Verdict::Outcome::fail) {
      std::tie(decision.verdict, decision.steps) = std::tie(verdict, chained);
      return;
    }
  }
  State x;
  for (std::uint64_t row = 0; row < log.step.size(); ++row) {
    if (log.step[row] == 0 || (row > 0 && log.step[row - 1] + 1 == log.step[row])) continue;
    log.read(row, c, x);
    const Finding finding = check_manifold(claim, x.x, claim.radius_sqrt_n);
    // Between two retractions, and with an epsilon in the norm, a state is not meant to be on the manifold.
    const bool drifts = c.space().point_test(c.update.retraction).keeps_drift;
    if (!finding.fails() || !(drifts || claim.lands(log.step[row]))) continue;
    Verdict& verdict = decision.verdict;
    verdict = {.evidence = verdict.evidence, .precision = claim.precision, .manifold_distance = finding.error};
    decision.steps->telling.clear();
    if (drifts && may_have_drifted(problem, claim.precision, log.step[row], finding.error)) {
      verdict.reason = fmt::format(
          "at step {} the state is {:.2g} from the manifold. This retraction keeps a drift, so a right run might "
          "be too",
          log.step[row], finding.error);
    } else {
      fail_at(verdict, c, log.step[row], finding);
    }
    return;
  }
}

void judge_by_the_rule(const Problem& problem, const Log& log, const VerifyOptions& options, Decision& decision,
                       const Progress& progress) {
  Claim& claim = decision.claim;
  // The rule starts from the candidate's own states, and large ones should not be copied with each trial program.
  claim.inputs.start = {};
  if (!claim.c.model.label || claim.c.dimension > 100'000) claim.inputs.theta = {};
  const auto distance_of = [&](const Matrix<DoubleDouble>& X, const DoubleDouble& unit) {
    return std::min(claim.c.parameters().distance(unit * X), 2 * limits::start_defect);
  };
  Finding start;
  if (log.step_of(0) == 0) {
    State first;
    Log(log).read(0, problem.c, first);
    start = judge_first_row(claim, problem.inputs, first);
    if (start.fails() && all_finite(first.x)) decision.wrong_start = first;
    if (!start.fails()) claim.start_distance = distance_of(first.as<DoubleDouble>(), claim.to_unit<DoubleDouble>());
  } else if (problem.inputs.start.size() != 0) {
    claim.start_distance = distance_of(rounded_to<DoubleDouble>(problem.inputs.start), DoubleDouble(1));
  }
  decision.start_known = decision.start_known && log.step_of(0) == 0;
  Verdict& verdict = decision.verdict;
  verdict = judge_steps(claim, decision.steps.emplace(StepEvidence{{log, problem.c}}), options, progress);
  if (verdict.passed() || verdict.withheld) judge_departures(problem, log, options, decision, progress);
  if (!start.fails()) return;
  verdict = {.evidence = verdict.evidence, .precision = claim.precision, .ratios = verdict.ratios};
  fail_at(verdict, claim.c, 0, start);
  if (decision.wrong_start) verdict.manifold_distance = claim.c.parameters().distance(decision.wrong_start->x);
}

Decision decide_as(const Problem& problem, const Claim& claim, Log log, const VerifyOptions& options,
                   const Progress& progress) {
  const Format storage = claim.precision.storage;
  if (log.text && storage.digits <= 53) log.tail.reset();
  if (log.text && storage.digits < 53 && !claim.printing) log.rounds_to = storage.plain();
  Decision decision{.claim = claim, .start_known = problem.inputs.start.size() != 0};
  Decision by_rule = decision;
  if (const Transitions pairs(log, problem.c); log.holds == Log::Holds::states && pairs.size() > 0) {
    judge_by_the_rule(problem, log, options, by_rule, progress);
    // The two forms of momentum part only once a rounding of x has been carried on.
    const std::optional<Claim> heavy_ball =
        by_rule.verdict.first_bad_step > 1 ? as_heavy_ball(by_rule.claim, pairs, progress) : std::nullopt;
    if (heavy_ball) {
      by_rule.claim = *heavy_ball;
      judge_by_the_rule(problem, log, options, by_rule, progress);
      by_rule.verdict.reason += ", with the momentum taken from the last two states";
    }
    by_rule.verdict.bound = options.bound;
    if (pairs.cover_the_log() || by_rule.verdict.outcome == Verdict::Outcome::fail) return by_rule;
  }
  // Lone checkpoints need the envelope, but that weaker evidence must not hide what the pairs show.
  decision.verdict = judge_by_envelope(decision.claim, decision.envelope.emplace(Envelope{log}), progress);
  if (decision.verdict.passed() && by_rule.verdict.withheld) return by_rule;
  return decision;
}

// Pairs stand for every step if they have three quarters of those up to their last.
bool breaks_off(const Case& c, const Log& log) {
  if (log.next) return log.rows() > 1 && 4 * log.rows() >= 3 * (log.step.back() + 1);
  return log.step.empty() || was_to_go_on(log.step, c);
}

// Printed digits are one more rounding. But the shortest text that reads back right has a digit fewer than it might
// need, and a program may have read its inputs from the very table. So such numbers are first taken as exact.
Decision decide_printed(const Problem& problem, Claim claim, const Log& log, const VerifyOptions& options,
                        const Progress& progress) {
  const Printing& printing = log.values.printing;
  const Format& format = claim.precision.storage;
  const bool printed_inputs = problem.inputs.of_samples || problem.inputs.of_labels;
  const bool may_be_exact = Printing{printing.digits, {}, printing.digits}.lacks(format) <= 1;
  claim.inputs.of_samples = claim.inputs.of_labels = {};
  if (!may_be_exact) claim.printing = printing;
  Decision first = decide_as(problem, claim, log, options, progress);
  const bool more_to_allow = printed_inputs || (may_be_exact && printing.lacks(format) > 0);
  if (first.verdict.outcome != Verdict::Outcome::fail || !more_to_allow) return first;
  if (printed_inputs && first.envelope) {
    refuse(
        "{}: does not follow the inputs, but those are printed with too few digits to tell; print them with %.17g, "
        "or log every state",
        log.values.name());
  }
  if (printing.lacks(format) > 0) claim.printing = printing;
  claim.inputs = problem.inputs;
  return decide_as(problem, claim, log, options, progress);
}

void note_printing(const Claim& claim, Verdict& verdict) {
  const auto note = [&](const Printing& printing, const char* whose) {
    if (!printing) return;
    verdict.reason += fmt::format("; {} printed with {}, which counts as one more rounding", whose,
                                  printing.decimals && printing.fewest < printing.digits
                                      ? fmt::format("{} digits after the point", *printing.decimals)
                                      : fmt::format("{} significant digits", printing.digits));
  };
  note(claim.printing, "the log is");
  note(claim.inputs.of_samples ? claim.inputs.of_samples : claim.inputs.of_labels, "the inputs are");
}

}  // namespace

Decision decide(const Problem& problem, Log log, const VerifyOptions& options, const Progress& progress) {
  if (problem.c.shortcut)
    refuse("{}: shortcut: it has a law and no path, so there is nothing to verify against; use the dense tensor",
           problem.c.name);
  if (options.radius_sqrt_n && problem.c.model.custom) refuse("--radius: has no meaning with a custom model");
  if (options.radius_sqrt_n && !problem.c.model.further.empty())
    refuse("--radius: has no meaning with model.train; use model.input_scale for weights of another length");
  log.values.read_raw_as(options.precision);
  if (log.next) log.next->read_raw_as(options.precision);
  Claim claim{{problem.c, problem.inputs}, precision_of(log, options), options.radius_sqrt_n, options.bound};
  take_logged_values(log, claim);
  Decision decision = decide_printed(problem, claim, log, options, progress);
  // PyTorch's optimisers are given a gradient that has been clipped, and optax's chains clip what they are given.
  if (const auto& finding = decision.verdict.finding;
      finding && finding->part == Finding::Part::gradient && claim.find<stages::Clip>() != claim.stages.end()) {
    claim.logs_before_clipping = true;
    Decision other = decide_printed(problem, claim, log, options, progress);
    other.verdict.reason += ", with the logged gradients taken as not yet clipped";
    const Verdict& its = other.verdict;
    const bool gradient_is_right = its.finding && its.finding->part == Finding::Part::update;
    if (!its.first_bad_step || *its.first_bad_step + (gradient_is_right ? 1 : 0) > decision.verdict.first_bad_step)
      decision = other;
  }
  decision.verdict.by_shadows = claim.has_formulas() && options.bound == Bound::sharp && decision.steps;
  const std::uint64_t last = log.step_of(log.rows() - 1) + (log.next ? 1 : 0);
  if (log.cut_line != 0 && decision.verdict.first_bad_step == last)
    refuse("{}: line {}: the file ends inside its last number; is it still being written?", log.values.name(),
           log.cut_line);
  note_printing(decision.claim, decision.verdict);
  note_last_step(decision.verdict, problem.c, last, options.complete, breaks_off(problem.c, log));
  return decision;
}

}  // namespace sgdref
