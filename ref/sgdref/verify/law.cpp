#include "sgdref/verify/law.hpp"

#include "sgdref/diagnosis/edit.hpp"
#include "sgdref/judge/independence.hpp"
#include "sgdref/judge/stray_rows.hpp"
#include "sgdref/run/run.hpp"
#include "sgdref/theory/chain.hpp"
#include "sgdref/verify/verify.hpp"

namespace sgdref {
namespace {

// Where there are several runs, the test of their independence has this share of the false alarms.
constexpr double share_of_independence = 0.2;

// The test of a log against the law of a case's chain.
struct LawTest {
  Case c;
  const OverlapLog& log;
  double rate;  // of false alarms
  const Progress& progress;

  [[nodiscard]] double ratio() const { return law_ratio(c, log, rate, progress); }

  [[nodiscard]] LawTest with_step_times(double factor) const {
    LawTest other = *this;
    other.c.step_size *= factor;
    return other;
  }

  // Whether a log like this one would fail, both with the one factor on its step size and with the other.
  [[nodiscard]] bool shows(double one, double other) const {
    return std::ranges::all_of(std::array{one, other}, [this](double factor) {
      const Case wrong = with_step_times(factor).c;
      return law_ratio(c, log, rate, progress, &wrong) > 1;
    });
  }
};

bool is_overlap(const Case& c, const OverlapLog& log, double m) {
  return c.space().constrained() ? std::abs(m) <= 1 + c.N() * log.blur : std::isfinite(m);
}

// The log's first runs, or the first rows of its first run: at most so many steps in all.
OverlapLog first_steps(const OverlapLog& log, double most) {
  OverlapLog part{{}, 1, {}, log.blur};
  part.runs =
      std::clamp<std::size_t>(static_cast<std::size_t>(most / static_cast<double>(log.step.back())), 1, log.runs);
  for (std::size_t row = 0; row < log.step.size() && static_cast<double>(log.step[row] - log.step[0]) <= most;
       ++row) {
    part.step.push_back(log.step[row]);
    for (std::size_t run = 0; run < part.runs; ++run) {
      part.m.push_back(log.at(row, run));
      if (row * log.runs + run < log.norm.size()) part.norm.push_back(log.norm[row * log.runs + run]);
    }
  }
  return part;
}

// The log that an edited program would have written from the same first overlaps. Nothing, if it breaks down.
std::optional<OverlapLog> own_log(Case c, const Precision& precision, const Edit& edit, OverlapLog log) {
  for (std::size_t run = 0; run < log.runs; ++run) {
    const double length = log.norm.empty() ? 1 : log.norm[run];
    c.seed = ~run;
    c.start = {Start::Kind::overlap,
               std::clamp(log.at(0, run) / length, -1.0, 1.0) * Matrix<double>::identity(1, 1)};
    Claim wrong = edited({{c, drawn_inputs(c)}, precision}, {edit});
    wrong.inputs.start = length * wrong.inputs.start;
    const auto path = Path::in(wrong.precision == precision ? binary64 : wrong.precision, wrong, 0);
    try {
      for (std::uint64_t row = 1, t = 0; row < log.step.size(); ++row) {
        while (t < log.step[row] - log.step[0]) path->step(++t);
        log.m[row * log.runs + run] = dot(wrong.inputs.theta, path->rounded());
        if (row * log.runs + run < log.norm.size()) log.norm[row * log.runs + run] = norm(path->rounded());
      }
    } catch (const Breakdown&) {
      return {};
    }
  }
  if (std::ranges::any_of(log.m, [&](double m) { return !is_overlap(c, log, m); })) return {};
  return log;
}

// Each mistake is tried once, on as much of the log as is affordable: by its chain if it has one, and else in full.
// So a mistake that only the whole of a long log would show is listed too.
void list_blind_spots(const LawTest& test, Verdict& verdict) {
  const Case& c = test.c;
  Case small = c;  // the edits are the same at any large N
  small.dimension = std::min<std::size_t>(c.dimension, c.model.tensors.empty() ? 100'000 : 16);
  const Claim right{{small, drawn_inputs(small)}, verdict.precision};
  const OverlapLog for_chains = first_steps(test.log, 1e5 / static_cast<double>(c.update.batch));
  const OverlapLog for_runs = first_steps(
      test.log, std::min(1e5, 2e7 / ((c.sample_entries() + 100) * static_cast<double>(c.update.batch))));
  const auto caught = [&](const Edit& edit) {
    std::optional<Case> changed = under(right, {edit}, [](const Claim& wrong) { return std::optional(wrong.c); });
    if (!changed) return true;
    changed->dimension = c.dimension;
    changed->step_size *= edit.step_factor;
    if (edit.in_the_case() && has_chain(*changed) && changed->space() == c.space() && for_chains.step.size() > 1)
      return law_ratio(c, for_chains, test.rate, test.progress, &*changed) > 1;
    if (for_runs.step.size() < 2) return false;
    const std::optional<OverlapLog> own = own_log(c, verdict.precision, edit, for_runs);
    return !own || law_ratio(c, *own, test.rate, test.progress) > 1;
  };
  for (const Edit& edit : possible_mistakes(right)) {
    const std::string& id = edit.diagnosis.id;
    // The verdict itself has tried the step's scale, and overlaps are those of unit vectors at any radius.
    if (id == "step-scale" || id == "radius" || verdict.is_blind_to(id)) continue;
    if (!caught(edit)) verdict.admit(id);
  }
  verdict.admit("wrong-start");  // each stretch starts from the log's own value
}

OverlapLog read_overlap_log(const Case& c, Arrays& arrays, StepOptions options) {
  Array& values = arrays.at(arrays.contains("overlap") ? "overlap" : "x");
  if (values.shape().empty() || values.shape().size() > 2 || values.rows() < 2 || values.row_size() == 0) {
    refuse(
        "{}: has the shape {}; overlaps are (K + 1,) for one run, or (K + 1, R) for R runs; if the runs come "
        "first, say so: --runs-axis 0",
        values.name(), shape_text(values.shape()));
  }
  // The chain is the same at every step, so it matters to free weights alone whether row 0 is the start.
  const bool needs_start = !c.space().constrained() && !arrays.contains("norm") && !arrays.contains("Q");
  options.start_known = !needs_start;
  Shape whole = values.shape();
  whole[0] = c.steps + 1;
  OverlapLog log{values.read_all(), values.row_size(), read_steps(c, arrays, values, whole, options)[0].of_row};
  for (const char* role : {"Q", "norm"}) {
    if (!arrays.contains(role)) continue;
    arrays.at(role).require_shape(values.shape(), "that of the overlaps");
    std::vector<double> given = arrays.at(role).read_all();
    if (!std::ranges::all_of(given, is_logged))
      refuse("{}: has empty cells; --law needs it in every row that has overlaps", arrays.at(role).name());
    for (double& value : given) value = role == std::string("Q") ? std::sqrt(value) : value;
    if (!c.space().constrained()) log.norm = given;
  }
  if (!needs_start) return log;
  if (log.step[0] != 0)
    refuse("{}: free weights need their overlap at step 0, or an array or column named norm that holds ‖x‖",
           values.name());
  log.norm.assign(log.runs, c.start.kind == Start::Kind::given ? norm(c.start.value) : 1);
  return log;
}

void diagnose_law(const LawTest& test, const VerifyOptions& options, Verdict& verdict) {
  const double moves = move_ratio(test.c, test.log);
  verdict.observed = {
      fmt::format("From one row to the next, the log's overlaps move {:.3g} times as far as the chain's, in the "
                  "root mean square.",
                  moves)};
  if (moves == 0) verdict.diagnosis = {{"frozen", "the overlap never moves"}};
  if (moves == 0) return;
  // The conventions that have a chain, and a step of half or twice the size. The closest fit comes first.
  Case small = test.c;
  small.dimension = std::min<std::size_t>(small.dimension, 16);
  const Claim right{{small, drawn_inputs(small)}, verdict.precision};
  std::multimap<double, Edit> fitting;
  for (const Edit& edit : known_edits(right)) {
    if (edit.slot == Slot::projection ? !edit.in_the_case() : edit.step_factor != 0.5 && edit.step_factor != 2)
      continue;
    const std::optional<Case> changed =
        under(right, {edit}, [](const Claim& wrong) { return std::optional(wrong.c); });
    if (!changed || !has_chain(*changed)) continue;
    LawTest other{*changed, test.log, test.rate, test.progress};
    std::tie(other.c.dimension, other.c.step_size) =
        std::pair(test.c.dimension, test.c.step_size * edit.step_factor);
    if (const double ratio = other.ratio(); ratio <= 1 && other.shows(0.5, 2)) fitting.emplace(ratio, edit);
  }
  for (const auto& [ratio, edit] : fitting) {
    Diagnosis found = edit.step_factor != 1 ? step_scale_diagnosis(edit.step_factor) : edit.diagnosis;
    if (std::ranges::count(verdict.diagnosis, found.id, &Diagnosis::id) > 0) continue;
    found.message += ". A test of the law cannot tell this from other mistakes that change the moves alike";
    found.explanation = static_cast<int>(verdict.diagnosis.size());
    verdict.diagnosis.push_back(found);
    if (options.must_see || options.complete || verdict.passes_with) continue;
    verdict.passes_with = edit.words;
    for (const std::string& setting : edit.settings)
      verdict.passes_with->insert(verdict.passes_with->end(), {"--set", setting});
  }
}

void fail_in_row(Verdict& verdict, std::uint64_t t, const std::string& cause) {
  verdict.outcome = Verdict::Outcome::fail;
  verdict.first_bad_step = t;
  verdict.worst_ratio = INFINITY;
  verdict.reason = fmt::format("step {}: {}", t, cause);
  verdict.observed = {"At " + verdict.reason + "."};
}

// Whether each number is one that a run could have. A norm is that of the sphere, or else at least |m|, and Q is
// its square. States beside the overlaps can only be held to being finite, since their θ is the user's own.
bool holds_a_run(const Case& c, const OverlapLog& log, Arrays& arrays, Verdict& verdict) {
  for (std::size_t i = 0; i < log.m.size(); ++i) {
    if (is_overlap(c, log, log.m[i])) continue;
    fail_in_row(verdict, log.step[i / log.runs],
                fmt::format("run {} has {}, which is no overlap", i % log.runs, log.m[i]));
    verdict.worst_ratio = std::abs(log.m[i]);
    return false;
  }
  for (const std::string role : {"norm", "Q"}) {
    if (!arrays.contains(role)) continue;
    Array& array = arrays.at(role);
    const std::vector<double> given = array.read_all();
    // That of a sum of N squares, in the worst case.
    const double u = std::max(log.blur / 8, array.type().format().value_or(binary64).roundoff());
    for (std::size_t i = 0; i < given.size(); ++i) {
      const double length = role == "Q" ? std::sqrt(given[i]) : given[i];
      const double tolerance = (c.N() + 8) * u + 2 * array.printing.error_of(given[i]) / std::abs(given[i]);
      const auto is_near = [&](double other) {
        return std::abs(length - other) <= tolerance * other || length == other;
      };
      if (std::isfinite(length) &&
          (c.space().constrained()
               ? is_near(1) || is_near(std::sqrt(c.N()))
               : length >= 0 && is_near(log.norm[i]) && std::abs(log.m[i]) <= length * (1 + tolerance) + log.blur))
        continue;
      fail_in_row(verdict, log.step[i / log.runs],
                  fmt::format("run {} has the {} {}, which its state cannot have", i % log.runs, role, given[i]));
      return false;
    }
  }
  if (!arrays.contains("x") || !arrays.contains("overlap")) return true;
  Array& states = arrays.at("x");
  Matrix<double> state;
  for (std::uint64_t row = 0; row < states.rows(); ++row) {
    read_matrix(states, row, states.row_size(), 1, state);
    if (all_finite(state)) continue;
    fail_in_row(verdict, log.step[states.rows() == log.step.size() ? row : log.step.size() - 1],
                fmt::format("row {} of the states holds NaN or infinity", row));
    return false;
  }
  return true;
}

void test_the_law(const Case& c, const OverlapLog& log, const LawOptions& options, Verdict& verdict,
                  const Progress& progress) {
  const LawTest test{c, log, options.false_alarm_rate * (log.runs > 1 ? 1 - share_of_independence : 1), progress};
  const auto repeated = repeated_run(log, options.false_alarm_rate);
  const std::string same =
      repeated ? fmt::format("runs {} and {} are the same in every row", repeated->first, repeated->second) : "";
  const auto fail = [&verdict](const std::string& finding, double ratio, const std::string& rate) {
    verdict.outcome = Verdict::Outcome::fail;
    verdict.worst_ratio = ratio;
    verdict.reason = fmt::format("{}: the statistic is {:.3g} times what chance exceeds with probability {}",
                                 finding, ratio, rate);
  };
  verdict.worst_ratio = test.ratio();
  if (verdict.worst_ratio > 1) {
    fail("the overlaps do not have the chain's law", verdict.worst_ratio, fmt::to_string(options.false_alarm_rate));
    verdict.diagnosis_skipped = !options.common.diagnose;
    if (options.common.diagnose) diagnose_law(test, options.common, verdict);
    if (repeated) verdict.reason += "; " + same + ", and the test takes them to be independent";
    return;
  }
  // The test of the law counts each run as new evidence, so it means nothing unless they are independent.
  if (log.runs > 1) {
    const double rate = options.false_alarm_rate - test.rate;
    const Dependence found = dependence_of(c, log, rate, progress);
    if (!(found.ratio <= 1)) {
      fail(found.runs + " are not independent, or not the chain's", found.ratio, fmt::format("{:.3g}", rate));
      verdict.observed = {
          "Their moves rank alike at the same steps, as they do when runs share a seed or their samples."};
      if (repeated) verdict.reason += "; " + same;
      return;
    }
  }
  if (repeated) {
    verdict.reason = same + ", so they are not independent; give each run a seed of its own";
    return;
  }
  if (test.shows(0.5, 2)) {
    verdict.outcome = Verdict::Outcome::pass;
    verdict.reason = fmt::format(
        "the overlaps fit the chain's law at a false-alarm rate of {}; half or twice the step would not have",
        options.false_alarm_rate);
    if (const std::optional<std::string> stray = stray_rows(c, log))
      verdict.withhold_pass({Doubt::Kind::unseen, *stray});
  } else {
    verdict.reason =
        "the overlaps fit the chain's law, but so would those of half or twice the step; log more runs, or more "
        "steps of each";
    if (log.norm.size() == log.runs) verdict.reason += "; for free weights, log ‖x‖ too, under the name norm";
    verdict.admit("step-scale");
  }
  list_blind_spots(test, verdict);
  if (const std::optional<double> error = options.common.must_see) {
    if (verdict.passed() && test.shows(1 + *error, 1 - *error)) verdict.smallest_step_error = error;
    require_sight(*error, verdict);
  }
}

}  // namespace

Verdict judge_by_law(Case c, SavedArrays saved, const LawOptions& options, const Progress& progress) {
  if (const std::optional<std::string> obstacle = chain_obstacle(c))
    refuse("{}: --law needs an exact chain of the overlap, and there is none: {}", c.name, *obstacle);
  const double rate = options.false_alarm_rate;
  if (!(rate > 0 && rate < 1)) refuse("--false-alarm: must lie strictly between 0 and 1");
  OverlapLog log = read_overlap_log(c, saved.arrays, options.steps);
  c.start = {};  // each stretch starts from the log
  const Array& values = saved.arrays.at(saved.arrays.contains("overlap") ? "overlap" : "x");
  Verdict verdict{.evidence = Verdict::Evidence::law,
                  .precision = options.common.precision.value_or(values.type().format().value_or(bfloat16)),
                  .steps_judged = log.step.back(),
                  .false_alarm_rate = rate};
  double largest = 0;
  for (const double m : log.m) largest = std::fmax(largest, std::abs(m));
  // A double file often holds a float run, and a rank does not need more.
  log.blur = std::max({8 * verdict.precision.storage.roundoff(), 0x1p-21, 2 * values.printing.error_of(largest)});
  verdict.read = fmt::format("{} overlaps{} of each of {} run{}, from step {} to step {}", log.step.size(),
                             log.norm.size() == log.m.size() ? " and norms" : "", log.runs,
                             log.runs == 1 ? "" : "s", log.step[0], log.step.back());

  if (holds_a_run(c, log, saved.arrays, verdict)) test_the_law(c, log, options, verdict, progress);
  note_last_step(verdict, c, log.step.back(), options.common.complete, was_to_go_on(log.step, c));
  return verdict;
}

}  // namespace sgdref
