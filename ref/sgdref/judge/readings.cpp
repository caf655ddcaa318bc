#include "sgdref/judge/readings.hpp"

#include "sgdref/base/limits.hpp"

namespace sgdref {
namespace {

// Farther from the manifold than rounding explains, at the radius 1 and at √N.
bool is_not_normalised(const Case& c, const Matrix<double>& X, const Printing& printing) {
  const double rounding = std::ldexp(4.0 * static_cast<double>(c.model.rank), -std::max(significant_bits(X), 3));
  const double tolerance = limits::start_defect + std::min(rounding, 0.5) + 3 * norm(printing_errors(printing, X));
  return all_finite(X) && c.parameters().distance(X) > tolerance &&
         c.parameters().distance(1 / std::sqrt(c.N()) * X) > tolerance;
}

State rounded_state(const Matrix<Quad>& X, const Format& format) {
  if (format.digits > 53) return state_of(X);
  const Rounder round(format.plain(), 0);
  return {entrywise<double>([&](Quad x) { return round(DoubleDouble(static_cast<double>(x))); }, X), {}};
}

Log with_first_row(Log log, State row, bool added, const std::string& words) {
  log.first_row = std::move(row);
  log.row_added = added;
  if (added) log.step.insert(log.step.begin(), 0);
  log.layout += (log.layout.empty() ? "" : ", and ") + words;
  return log;
}

// A program that logs no start has rounded ours, and may have normalised it. One that logs a start which is not
// normalised may have done that before its first step.
std::vector<Log> with_starts(const Problem& problem, Log log, const VerifyOptions& options) {
  const Case& c = problem.c;
  if (log.holds != Log::Holds::states || log.next || log.step_of(0) > 1) return {log};
  log.values.read_raw_as(options.precision);
  const Format format = precision_of(log, options).storage;
  State first;
  Log(log).read(0, c, first);
  const auto normalised = [&](const Matrix<double>& X) { return c.parameters().nearest(rounded_to<Quad>(X)); };
  const Quad root = math::sqrt(Quad(c.N()));
  if (log.step_of(0) == 0) {
    if (!is_not_normalised(c, first.x, log.values.printing) || !can_be_normalised(c, first.x)) return {log};
    Log other = with_first_row(log, rounded_state((options.radius_sqrt_n ? root : 1) * normalised(first.x), format),
                               false, "row 0 normalised");
    other.only_if_it_passes = true;
    return {log, other};
  }
  const Matrix<double>& start = problem.inputs.start;
  if (start.size() == 0 || !problem.inputs.whole_start_known) return {log};
  const bool large = c.space().constrained() ? c.parameters().distance(1 / std::sqrt(c.N()) * first.x) <
                                                   c.parameters().distance(first.x)
                                             : options.radius_sqrt_n;
  const State given = rounded_state((large ? root : 1) * rounded_to<Quad>(start), format);
  const State unit = rounded_state((large ? root : 1) * normalised(start), format);
  std::vector<Log> logs{with_first_row(log, given, true, "the inputs' start put before them")};
  if (unit != given)
    logs.push_back(with_first_row(log, unit, true, "the inputs' start put before them, normalised"));
  if (logs.size() == 2 && is_not_normalised(c, start, {})) std::swap(logs[0], logs[1]);
  return logs;
}

bool gets_farther(const Verdict& one, const Verdict& other) {
  return one.first_bad_step != other.first_bad_step ? one.first_bad_step > other.first_bad_step
                                                    : one.worst_ratio < other.worst_ratio / 8;
}

// Whether a start off the manifold could be all that is wrong. There the forms of a projection differ, which spoils
// the first step, and later ones only if something carries the difference on. A step without a projection has one
// form.
bool may_come_from_the_start(const Case& c, const Decision& decision) {
  if (!decision.steps || c.space().point_test(c.update.retraction).keeps_drift) return true;
  if (c.update.gradient == Gradient::euclidean || decision.verdict.first_bad_step > 1) return false;
  return decision.claim.remembers() || !decision.claim.lands(1) || decision.steps->bad <= 1;
}

// Such a failure is none of the program's.
void blame_the_start(const Problem& problem, Log log, const Decision& decision) {
  const Case& c = problem.c;
  State first{problem.inputs.start, {}};
  const bool logged = log.holds == Log::Holds::states && log.step_of(0) == 0;
  if (logged) log.read(0, c, first);
  if (decision.wrong_start || first.x.size() == 0 || !may_come_from_the_start(c, decision) ||
      !is_not_normalised(c, first.x, log.values.printing))
    return;
  refuse(
      "{}: {}the start is off the manifold, with ‖XᵀX − I‖ = {:.3g}, and the run fails from it both as it is and "
      "normalised; normalise it first",
      log.values.name(), logged ? "row 0: " : "", c.parameters().distance(first.x));
}

}  // namespace

std::pair<Log, Decision> decide_among(const Problem& problem, const std::vector<Log>& readings,
                                      const VerifyOptions& options, const Progress& progress) {
  std::optional<std::pair<Log, Decision>> best;
  for (const Log& reading : readings) {
    for (const Log& log : with_starts(problem, reading, options)) {
      Decision decision = decide(problem, log, options, progress);
      const Verdict& verdict = decision.verdict;
      // A log that is only incomplete has no wrong step.
      const bool fits = verdict.outcome != Verdict::Outcome::fail || verdict.first_bad_step > verdict.last_step;
      const bool is_weak = verdict.outcome == Verdict::Outcome::undecided && !verdict.withheld;
      if (fits && !(log.only_if_it_passes && is_weak)) return {log, std::move(decision)};
      if (!best || (!log.only_if_it_passes && gets_farther(verdict, best->second.verdict)))
        best.emplace(log, std::move(decision));
    }
  }
  blame_the_start(problem, best.value().first, best->second);
  return std::move(*best);
}

}  // namespace sgdref
