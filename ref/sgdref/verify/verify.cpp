#include "sgdref/verify/verify.hpp"

#include "sgdref/base/limits.hpp"
#include "sgdref/verify/diagnose.hpp"
#include "sgdref/verify/envelope.hpp"
#include "sgdref/verify/stepwise.hpp"

namespace sgdref {
namespace {

// So many decimal digits tell any two values of the format apart.
int digits_needed(const Format& format) { return static_cast<int>(std::ceil(format.digits * std::log10(2.0))) + 1; }

[[noreturn]] void blame_digits(const Log& log, std::string_view which, int digits, const Format& format) {
  refuse("{0}: {1} {2} significant digits, and {3} needs {4}; print with %.{4}g, or declare a narrower --precision",
         log.values.name(), which, digits, format.name(), digits_needed(format));
}

Precision precision_of(const Log& log, const VerifyOptions& options) {
  const std::string& name = log.values.name();
  if (!options.precision && !log.format) {
    refuse("{}: {}", name,
           log.values.type().kind == 'V'
               ? "has NumPy's raw type V2; if it is bfloat16, declare it: --precision bfloat16+float, or bfloat16"
               : "holds integers; a trajectory is saved in a float type");
  }
  const Precision precision = options.precision ? *options.precision : Precision(*log.format);
  if (log.values.type().kind == 'V' && precision.storage.digits != bfloat16.digits) {
    refuse("{}: has NumPy's raw type V2, which is read only as bfloat16, but the declared precision is {}", name,
           precision.name());
  }
  if (log.text_digits.most != 0) {
    // The shortest text that reads back right may have one digit fewer.
    if (log.text_digits.most < digits_needed(precision.storage) - 1)
      blame_digits(log, "the numbers have at most", log.text_digits.most, precision.storage);
  } else if (log.format && log.format->digits < precision.storage.digits) {
    refuse(
        "{}: holds {} values, which have too few digits for the declared {}; save the states in their own type{}",
        name, log.format->name(), precision.storage.name(),
        precision.storage.digits > 53 ? ", as text or as x and x_tail" : "");
  }
  return precision;
}

// A loose test, for a state that no judged step has made.
Finding check_manifold(const Program& program, const Matrix<double>& X, bool radius_sqrt_n) {
  const double tolerance = limits::start_defect +
                           2 * static_cast<double>(X.columns()) * norm_tolerance(program.precision, program.c.N());
  return {Finding::Test::norm, 0, norm(defect((radius_sqrt_n ? 1 / std::sqrt(program.c.N()) : 1.0) * X)),
          tolerance};
}

// The finding against row 0, where it is a state at step 0.
Finding judge_first_row(const Program& program, const Inputs& inputs, const State& row, const std::string& name) {
  if (inputs.start.size() != 0) return check_start(program, inputs.start, row);
  if (!all_finite(row.x)) return Judge::of(program)->check(1, row, row);
  if (check_manifold(program, row.x, false).fails() && check_manifold(program, row.x, true).fails()) {
    refuse("{}: row 0: the start is off the manifold: ‖XᵀX − I‖ = {:.3g}", name, norm(defect(row.x)));
  }
  return {};
}

// Spot checks judge x_next. Each x is a state of the run too: on the manifold, and the sequel of its neighbour.
void judge_departures(const Program& right, Log log, const VerifyOptions& options, Verdict& verdict,
                      const Progress& progress) {
  const bool has_next = log.next.has_value();
  log.next.reset();
  if (has_next && Transitions(log).size() > 0) {
    const Verdict chained = judge_steps(right, Transitions(log), true, options.ratios, options.threads, progress);
    if (chained.outcome == Verdict::Outcome::fail) {
      verdict = chained;
      return;
    }
  }
  State x;
  for (std::uint64_t row = 0; repairs(right.c.update.retraction) && row < log.step.size(); ++row) {
    if (log.step[row] == 0 || (row > 0 && log.step[row - 1] + 1 == log.step[row])) continue;
    log.read(row, right.c, x);
    const Finding finding = check_manifold(right, x.x, right.radius_sqrt_n);
    if (!finding.fails()) continue;
    verdict = {.evidence = verdict.evidence, .precision = right.precision, .manifold_distance = finding.error};
    fail_at(verdict, right.c, log.step[row], finding);
    return;
  }
}

Verdict judge_log(const Problem& problem, Log log, const VerifyOptions& options, const Progress& progress) {
  if (problem.c.shortcut)
    refuse("{}: shortcut: it has a law and no path, so there is nothing to verify against; use the dense tensor",
           problem.c.name);
  Program right{problem.c, problem.inputs, precision_of(log, options), options.radius_sqrt_n};
  const Format& storage = right.precision.storage;
  if (log.text_digits.most != 0 && storage.digits <= 53) {
    log.tail.reset();
    if (storage.digits < 53)
      log.rounds_to = Format{storage.digits, storage.exponent_bits, Rounding::nearest, false, storage.finite};
  }
  if (log.holds == Log::Holds::overlaps || !Transitions(log).cover_the_log())
    return judge_by_envelope(right, log, progress);

  // The rule starts from the candidate's own states, and large ones should not be copied with each trial program.
  right.inputs.start = {};
  if (!right.c.model.label || right.c.dimension > 100'000) right.inputs.theta = {};
  State first;
  Finding start;
  if (log.step_of(0) == 0) {
    Log(log).read(0, right.c, first);
    start = judge_first_row(right, problem.inputs, first, log.values.name());
  }
  if (!start.fails()) first = {};
  const bool start_known = problem.inputs.start.size() != 0 && log.step_of(0) == 0;
  Verdict verdict = judge_steps(right, Transitions(log), start_known, options.ratios, options.threads, progress);
  if (verdict.outcome == Verdict::Outcome::pass) judge_departures(right, log, options, verdict, progress);
  if (!start.fails()) return verdict;

  Verdict failed{.evidence = verdict.evidence, .precision = right.precision, .ratios = verdict.ratios};
  fail_at(failed, right.c, 0, start);
  if (!all_finite(first.x)) return failed;
  const Diagnosis cause = diagnose_start(right, problem.inputs.start, first);
  failed.manifold_distance = norm(defect(first.x));
  failed.diagnosis = verdict.diagnosis;
  // The steps' own account of the same cause says more.
  if (failed.diagnosis.empty() || failed.diagnosis[0].id != cause.id) {
    std::erase_if(failed.diagnosis, [&](const Diagnosis& d) { return d.id == cause.id; });
    failed.diagnosis.insert(failed.diagnosis.begin(), cause);
  }
  return failed;
}

}  // namespace

Verdict verify(const Problem& problem, const Log& log, const VerifyOptions& options, const Progress& progress) {
  Verdict verdict = judge_log(problem, log, options, progress);
  // Where some numbers lack digits, a failure no larger than that loss may be the printing's.
  const int fewest = log.text_digits.fewest;
  const int lacking = digits_needed(verdict.precision.storage) - fewest;
  if (verdict.outcome == Verdict::Outcome::fail && fewest != 0 && lacking > 0 &&
      verdict.worst_ratio < std::pow(10.0, lacking + 1)) {
    blame_digits(log, "the run cannot be judged: some numbers have only", fewest, verdict.precision.storage);
  }
  return verdict;
}

}  // namespace sgdref
