#include "sgdref/verify/verify.hpp"

#include <fmt/ranges.h>

#include "sgdref/diagnosis/blind_spots.hpp"
#include "sgdref/diagnosis/diagnose.hpp"
#include "sgdref/diagnosis/explanation_wording.hpp"
#include "sgdref/diagnosis/observations.hpp"
#include "sgdref/judge/readings.hpp"

namespace sgdref {
namespace {

// From here on there is one thread, so the many trial programs share one reader and its buffers.
Claim sharing_reader(const Claim& claim) {
  Claim shared = claim;
  shared.inputs.sample = std::cref(claim.inputs.sample);
  shared.inputs.step_size = std::cref(claim.inputs.step_size);
  return shared;
}

// A start that was only drawn, beside samples of the user's own, is not one that the log must have.
Problem with_known_start(Problem problem) {
  if (!knows_the_start(problem)) problem.inputs.start = {};
  return problem;
}

void weigh_a_pass(Decision& decision, const VerifyOptions& options) {
  const Claim& claim = decision.claim;
  if (claim.is_built_in()) weigh(sharing_reader(claim), decision, options.must_see);
  if (!claim.is_built_in()) weigh_formulas(sharing_reader(claim), decision, options.diagnose);
  if (!decision.start_known) decision.verdict.admit("wrong-start");
  if (options.must_see) require_sight(*options.must_see, decision.verdict);
}

void explain_a_failure(const Problem& problem, const Log& log, Decision& decision, const VerifyOptions& options,
                       const Progress& progress) {
  const Claim right = sharing_reader(decision.claim);
  Verdict& verdict = decision.verdict;
  // A log that is only incomplete has its explanation already.
  if (!verdict.diagnosis.empty()) return;
  if (decision.steps && decision.steps->first_bad && right.bound == Bound::sharp && !decision.wrong_start) {
    Claim proved = right;
    proved.bound = Bound::worst_case;
    verdict.within_worst_case = !check_at(proved, decision.steps->transitions, *decision.steps->first_bad).fails();
  }
  verdict.diagnosis_skipped = !options.diagnose;
  if (verdict.diagnosis_skipped) return;
  if (options.announce) options.announce(verdict);
  const std::vector<Explanation> explanations =
      decision.steps ? diagnose(right, problem, decision, progress)
                     : diagnose_envelope(right, decision.envelope.value(), verdict, progress);
  const auto passes = [&](const Problem& other, const VerifyOptions& its_options) {
    Decision again = decide(with_known_start(other), log, its_options, progress);
    if (again.verdict.passed() && its_options.must_see) weigh_a_pass(again, its_options);
    return again.verdict.passed();
  };
  decision.steps.reset();  // its buffers are large
  word_explanations(explanations, problem, options, passes, verdict);
  if (verdict.observed.empty()) verdict.observed.push_back("At " + verdict.reason + ".");
}

// FP8 has many recipes: other scales, other products, other formats for gradients. A log that breaks only the one
// that sgdref defines is not shown to be wrong, unless an edit makes it follow that one.
bool another_recipe_may_explain(const Problem& problem, const Log& log, const Decision& decision,
                                VerifyOptions loose, const Progress& progress) {
  if (!decision.verdict.precision.narrowing.is_scaled()) return false;
  loose.precision = decision.claim.precision;
  loose.precision->narrowing.any_recipe = true;
  return decide(problem, log, loose, progress).verdict.outcome != Verdict::Outcome::fail;
}

void explain_or_withdraw_a_failure(const Problem& problem, const Log& log, Decision& decision,
                                   VerifyOptions options, const Progress& progress) {
  options.announce = {};
  options.diagnose = true;  // since the search decides the verdict
  explain_a_failure(problem, log, decision, options, progress);
  Verdict& verdict = decision.verdict;
  if (!verdict.diagnosis.empty() && std::ranges::count(verdict.diagnosis, "lower-precision", &Diagnosis::id) == 0)
    return;
  verdict = {
      .evidence = verdict.evidence,
      .precision = verdict.precision,
      .reason = fmt::format("the log does not follow {} as sgdref defines it ({}), but another recipe for FP8 "
                            "could explain that",
                            verdict.precision.name(), verdict.reason),
      .last_step = verdict.last_step,
      .read = verdict.read};
}

std::string what_was_read(const Case& c, const Log& log) {
  const std::uint64_t rows = log.values.rows();
  const bool states = log.holds == Log::Holds::states;
  const std::size_t first = log.row_added ? 1 : 0;
  const char* noun = !states ? "overlap" : log.next ? "pair" : "state";
  std::string text = fmt::format("{} {}{}", rows, noun, rows == 1 ? "" : "s");
  if (log.next) text += " of states";
  if (c.model.custom) text += " of " + c.parameters()[0].name;
  if (!c.model.custom && (states || c.model.has_columns))
    text += c.model.has_columns
                ? fmt::format(" of {}×{}", states ? c.dimension : c.model.teacher_rank, c.model.rank)
                : fmt::format(" of length {}", c.dimension);
  for (std::size_t k = 0; k < log.further.size(); ++k)
    text += (c.model.custom ? ", " : k == 0 ? " with " : " and ") + c.model.further[k].name;
  std::set<std::string> beside;
  for (const LoggedValue& value : log.beside) beside.insert(value.name.substr(value.name.find('.')));
  if (!beside.empty()) text += fmt::format(", with {} arrays of {}", log.beside.size(), fmt::join(beside, " and "));
  text += fmt::format(", from step {} to step {}", log.step_of(first), log.step_of(log.rows() - 1));
  return log.layout.empty() ? text : text + ", with " + log.layout;
}

}  // namespace

Verdict verify(const Problem& problem, const Log& log, const VerifyOptions& options, const Progress& progress) {
  return verify_among(problem, {log}, options, progress);
}

Verdict verify_among(const Problem& given, const std::vector<Log>& readings, const VerifyOptions& options,
                     const Progress& progress, bool explain) {
  if (options.must_see && !(*options.must_see > 0)) refuse("--must-see: must be positive");
  const Problem problem = with_known_start(given);
  auto [log, decision] = decide_among(problem, readings, options, progress);
  Verdict& verdict = decision.verdict;
  verdict.read = what_was_read(problem.c, log);
  const bool fails = verdict.outcome == Verdict::Outcome::fail;
  const bool in_doubt = fails && another_recipe_may_explain(problem, log, decision, options, progress);
  if (!explain && !in_doubt) return verdict;
  verdict.pictures.push_back(ratio_picture(decision));
  if (in_doubt) {
    explain_or_withdraw_a_failure(problem, log, decision, options, progress);
  } else if (fails) {
    explain_a_failure(problem, log, decision, options, progress);
  } else {
    weigh_a_pass(decision, options);
  }
  return verdict;
}

void require_sight(double must_see, Verdict& verdict) {
  const std::optional<double>& least = verdict.smallest_step_error;
  if (!verdict.passed() || (least && *least <= must_see)) return;
  verdict.outcome = Verdict::Outcome::undecided;
  verdict.reason += fmt::format(", but a relative error of {:.2g} in the step had to show, and {}", must_see,
                                least ? fmt::format("the least that would is {:.2g}", *least) : "it would not");
}

}  // namespace sgdref
