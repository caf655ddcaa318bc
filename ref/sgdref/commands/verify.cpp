// `verify`, of one run or of several.
#include "sgdref/commands/commands.hpp"
#include "sgdref/diagnosis/explanation_wording.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/io/case_names.hpp"
#include "sgdref/io/run_axes.hpp"
#include "sgdref/judge/companions.hpp"
#include "sgdref/judge/decide.hpp"
#include "sgdref/judge/saved_inputs.hpp"
#include "sgdref/verify/matrix_law.hpp"

namespace sgdref {
namespace {

// The names of columns are part of `read` only where there was a choice, so that the same numbers get the same JSON
// however they are saved.
void name_the_source(const SavedArrays& saved, Verdict& verdict) {
  if (saved.chosen) verdict.read += ", from " + saved.source;
  if (!saved.chosen) verdict.source = saved.source;
}

// Overlaps that have other rows than the states are a log of their own.
void set_apart_other_overlaps(SavedArrays& saved) {
  const Arrays& arrays = saved.arrays;
  if (!arrays.contains("x") || !arrays.contains("overlap") || arrays.at("x").rows() == arrays.at("overlap").rows())
    return;
  saved.others.emplace_back().arrays.insert(saved.arrays.extract("overlap"));
}

Verdict verify_one(const Problem& problem, SavedArrays saved, VerifyRequest request, const Progress& progress,
                   bool explain) {
  request.steps.start_known = knows_the_start(problem);
  if (!request.options.precision) request.options.precision = saved.precision;
  if (!request.options.precision && saved.text)
    request.options.precision =
        saved.arrays.contains("x_tail") && !saved.arrays.at(saved.arrays.contains("x") ? "x" : "overlap").printing
            ? binary128
            : binary64;
  for (Arrays* arrays : {&saved.arrays, &saved.inputs}) {
    for (auto& entry : *arrays) entry.second.read_raw_as(request.options.precision);
  }
  set_apart_other_overlaps(saved);
  const std::vector<Log> readings = readings_of(problem.c, saved, request.steps);
  const Precision precision = precision_of(readings[0], request.options);
  require_fixed_parts(problem.c, saved.arrays, precision);
  // One of our own runs that took the same data in another order, or with other step sizes, is another program. So
  // its steps are judged first, and may fail.
  Arrays of_the_program;
  for (const char* role : {"rows", "step_size"}) {
    if (saved.has_manifest) of_the_program.insert(saved.inputs.extract(role));
  }
  require_same_inputs(problem, saved.inputs, readings, precision);
  if (saved.bare_line != 0) request.options.announce = {};
  Verdict verdict = verify_among(problem, readings, request.options, progress, explain);
  if (saved.bare_line != 0 && verdict.first_bad_step == 0) {
    refuse(
        "{}: line {}: has only separators, so it may be a state of NaN, and row 0 is not the start; delete the "
        "line, or give --no-start",
        readings[0].values.name(), saved.bare_line);
  }
  if (verdict.outcome != Verdict::Outcome::fail) require_same_inputs(problem, of_the_program, readings, precision);
  judge_companions(problem, readings, request.options, verdict);
  for (const SavedArrays& other : saved.others) {
    if (verdict.outcome == Verdict::Outcome::fail) break;
    VerifyRequest plain{{.precision = precision,
                         .threads = request.options.threads,
                         .bound = request.options.bound,
                         .diagnose = false}};
    const Array& values = other.arrays.at("overlap");
    plain.options.precision = other.text ? precision : precision_beside(precision, values);
    const Verdict its = verify_one(problem, other, plain, progress, false);
    if (its.passed() || (its.outcome == Verdict::Outcome::undecided && !verdict.passed())) continue;
    const std::string read = verdict.read;
    verdict = its;
    verdict.reason = "in the overlaps beside the states, " + verdict.reason;
    verdict.read = read + ", and " + its.read;
    verdict.diagnosis_skipped = verdict.outcome == Verdict::Outcome::fail;
  }
  name_the_source(saved, verdict);
  return verdict;
}

// The inputs beside a log are used where nothing else gives them. The rest stay with it, to be compared.
void use_saved_inputs(ProblemFiles& files, SavedArrays& saved) {
  const auto is_the_same_file = [&](const auto& entry) {
    const auto given = files.arrays.find(entry.first);
    return given != files.arrays.end() && entry.second.name().ends_with(".npy") &&
           given->second.name() == entry.second.name();
  };
  std::erase_if(saved.inputs, is_the_same_file);
  if (files.has_manifest || saved.text) return;
  if (files.c.model.custom) {
    // A step size that the case states is compared. So is all that the other files give.
    auto stated = files.c.step_size != 0 ? saved.inputs.extract("step_size") : Arrays::node_type();
    files.arrays.merge(saved.inputs);
    saved.inputs.insert(std::move(stated));
  } else if (files.arrays.contains("samples")) {
    for (const char* role : {"samples_2", "labels", "theta", "x", "step_size", "noise", "rows"}) {
      const bool in_the_case = (role == std::string("x") && files.c.start.kind == Start::Kind::given) ||
                               (role == std::string("step_size") && files.c.step_size != 0);
      if (!in_the_case && !files.arrays.contains(role)) files.arrays.insert(saved.inputs.extract(role));
    }
  } else if (saved.inputs.contains("samples")) {
    files.arrays.merge(saved.inputs);
  } else if (files.c.step_size == 0 && !files.arrays.contains("step_size")) {
    files.arrays.insert(saved.inputs.extract("step_size"));
  }
}

// What holds of every run: the worst ratio, the least strength, and each blind spot of any.
void merge_pass(const Verdict& one, Verdict& all) {
  if (one.worst_ratio > all.worst_ratio && one.outcome == all.outcome)
    std::tie(all.worst_ratio, all.pictures) = std::tie(one.worst_ratio, one.pictures);
  all.manifold_distance = std::max(all.manifold_distance, one.manifold_distance);
  all.smallest_step_error = all.smallest_step_error && one.smallest_step_error
                                ? std::max(all.smallest_step_error, one.smallest_step_error)
                                : std::nullopt;
  for (const std::string& id : one.blind_to) all.admit(id);
}

// The verdict is that of the first run that fails, or else of the first that is undecided.
Verdict verify_runs(ProblemFiles& files, const SavedArrays& saved, const VerifyRequest& request,
                    bool drops_short_batch, const Progress& progress) {
  using Outcome = Verdict::Outcome;
  const RunAxes axes(request.runs_axes, saved);
  const Case declared = files.c;
  const auto problem_of = [&](std::uint64_t run) {
    return make_problem(declared, axes.inputs_of(run, declared, files.arrays),
                        {.any_start = true, .drops_short_batch = drops_short_batch});
  };
  const auto log_of = [&](std::uint64_t run) {
    SavedArrays one = axes.log_of(run, saved);
    one.inputs = axes.inputs_of(run, files.c, saved.inputs);
    return one;
  };
  Verdict all;
  std::vector<Outcome> outcomes;
  std::uint64_t shown = 0;
  for (std::uint64_t run = 0; run < axes.count(); ++run) {
    const auto share = [&](double own) {
      report(progress, (static_cast<double>(run) + own) / static_cast<double>(axes.count()));
    };
    const Problem problem = problem_of(run);
    files.c = problem.c;
    const Verdict one = verify_one(problem, log_of(run), request, share, all.outcome != Outcome::fail);
    outcomes.push_back(one.outcome);
    if (all.outcome == Outcome::fail) continue;
    const Verdict before = all;
    if (run == 0 || one.outcome == Outcome::fail || (all.passed() && !one.passed()))
      std::tie(all, shown) = std::tie(one, run);
    if (run > 0 && all.outcome != Outcome::fail) merge_pass(shown == run ? before : one, all);
  }
  for (std::uint64_t run = 0; run < axes.count() && all.passes_with; ++run) {
    const auto passes = [&](const Problem& other, const VerifyOptions& options) {
      VerifyRequest again = request;
      again.options = options;
      return verify_one(other, log_of(run), again, progress, options.must_see.has_value()).passed();
    };
    if (!passes_under(*all.passes_with, problem_of(run), request.options, passes)) withdraw_advice(all);
  }
  const auto alike = static_cast<std::size_t>(std::ranges::count(outcomes, all.outcome));
  all.reason = all.passed()
                   ? fmt::format("all {} runs pass, with a worst ratio of {:.2g}; in run 0, {}", alike,
                                 all.worst_ratio, all.reason)
                   : fmt::format("run {} ({} of the {} runs {}): {}", axes.name_of(shown), alike, outcomes.size(),
                                 all.outcome == Outcome::fail ? (alike == 1 ? "fails" : "fail")
                                                              : (alike == 1 ? "is undecided" : "are undecided"),
                                 all.reason);
  all.read = fmt::format("{} runs, each with {}", outcomes.size(), all.read);
  all.runs = outcomes;
  return all;
}

// Whether the number of steps is to follow from samples that do not fill their last batch.
bool leaves_samples_over(const ProblemFiles& files, const SavedArrays& log, const VerifyRequest& request) {
  const Case& c = files.c;
  if (c.steps != 0 || c.update.batch == 1 || files.arrays.contains("rows")) return false;
  Arrays arrays =
      request.runs_axes.empty() ? files.arrays : RunAxes(request.runs_axes, log).inputs_of(0, c, files.arrays);
  return line_up_samples(c, arrays).value_or(0) % c.update.batch != 0;
}

std::optional<Verdict> unless_refused(const std::function<Verdict()>& work) {
  try {
    return work();
  } catch (const InputError&) {
    return {};
  }
}

bool gets_beyond(const Verdict& one, const Verdict& failed) {
  return one.outcome != Verdict::Outcome::fail || one.first_bad_step > failed.first_bad_step;
}

}  // namespace

Verdict verify_saved(const Problem& problem, SavedArrays saved, const VerifyRequest& request,
                     const Progress& progress) {
  if (!request.law) return verify_one(problem, std::move(saved), request, progress, true);
  require_theory(problem.c, "--law");
  if (request.runs_axes.size() > 1) refuse("--runs-axis: --law takes one axis of runs");
  const int runs_axis = request.runs_axes.empty() ? 1 : request.runs_axes[0];
  const bool of_matrices = needs_matrix_law(problem.c, saved);
  if (of_matrices && runs_axis != 0 && runs_axis != 1) refuse("--runs-axis: --law takes the axis 0 or 1 here");
  for (auto& [role, array] : saved.arrays) {
    if (of_matrices) break;
    const bool runs_first = runs_axis == 0 || runs_axis == -static_cast<int>(array.shape().size());
    // An overlap may be saved as a 1×1 matrix.
    Shape shape = array.shape();
    if (shape.size() > 2)
      shape.erase(std::remove(shape.begin() + (runs_first ? 2 : 1), shape.end(), 1), shape.end());
    if (shape != array.shape()) array = array.reshaped(shape);
    if (runs_first && role != "step" && shape.size() == 2) array = array.transposed();
  }
  // The law is that of the user's own samples, θ and start, so only their step size can be held to the case.
  std::erase_if(saved.inputs, [](const auto& entry) { return entry.first != "step_size"; });
  const Inputs constant{.step_size = [eta = problem.c.step_size](std::uint64_t /*t*/) { return eta; }};
  require_same_inputs({problem.c, constant}, saved.inputs, {}, request.options.precision.value_or(binary32));
  require_fixed_parts(problem.c, saved.arrays, request.options.precision.value_or(binary32));
  const LawOptions options{request.steps, request.false_alarm_rate, request.options};
  Verdict verdict = of_matrices ? judge_by_matrix_law(problem.c, saved, runs_axis == 0, options, progress)
                                : judge_by_law(problem.c, saved, options, progress);
  name_the_source(saved, verdict);
  return verdict;
}

Verdict verify_files(ProblemFiles& files, const SavedArrays& saved, const VerifyRequest& request,
                     const Progress& progress) {
  if (request.law) return verify_saved({files.c, {}}, saved, request, progress);
  SavedArrays log = saved;
  use_saved_inputs(files, log);
  files.require_samples();
  for (auto& entry : files.arrays) entry.second.read_raw_as(request.options.precision);
  if (!files.has_manifest) require_fixed_parts(files.c, files.arrays, request.options.precision.value_or(binary32));
  if (files.c.model.custom && !has_samples(files.arrays) && !files.arrays.contains("rows") && files.c.steps == 0 &&
      request.runs_axes.empty())
    files.c.steps = last_step_of(log.arrays, request.steps);
  const Case declared = files.c;
  const bool has_one_reading = !leaves_samples_over(files, log, request);
  // A fail that may not be the last word is not announced.
  VerifyRequest quietly = request;
  quietly.options.announce = {};
  const auto judged = [&](bool drops_short_batch) {
    files.c = declared;
    if (!request.runs_axes.empty()) return verify_runs(files, log, quietly, drops_short_batch, progress);
    const Problem problem =
        make_problem(declared, files.arrays, {.any_start = true, .drops_short_batch = drops_short_batch});
    files.c = problem.c;
    return verify_saved(problem, log, has_one_reading ? request : quietly, progress);
  };
  if (has_one_reading) return judged(false);
  // A loop may take the samples that are left over, or leave them. Its log shows which.
  try {
    Verdict without = judged(true);
    if (without.outcome != Verdict::Outcome::fail) return without;
    const Case shorter = files.c;
    if (const std::optional<Verdict> with = unless_refused([&] { return judged(false); });
        with && gets_beyond(*with, without))
      return *with;
    files.c = shorter;
    return without;
  } catch (const InputError&) {
    return judged(false);
  }
}

void add_inputs(ProblemFiles& files, const fs::path& inputs) {
  if (inputs.empty()) return;
  for (auto& [role, array] : open_inputs(inputs, files.c)) {
    if (!files.arrays.emplace(role, array).second)
      refuse("{}: is given twice, here and as {}", array.name(), files.arrays.at(role).name());
  }
}

ProblemFiles open_verify_files(const fs::path& path, const std::vector<std::string>& settings, Arrays arrays,
                               const fs::path& inputs, const VerifyRequest& request) {
  const auto affordable = [&](const Case& c) {
    require_room(c, sizeof(double));
    if (c.shortcut) return;  // which has a refusal of its own
    const Claim claim{{c, {}}, request.options.precision.value_or(binary64)};
    if (!has_room_to_judge(claim)) Judge::general(claim);
  };
  ProblemFiles files{load_case(fs::is_directory(path) ? path / "case.json" : path, settings, Needs::inputs_given),
                     std::move(arrays)};
  affordable(files.c);
  add_inputs(files, inputs);
  return open_files(path, settings, std::move(files.arrays), affordable);
}

Result verdict_result(const Verdict& verdict, const Case& c) {
  return {verdict_json(verdict, c), verdict_text(verdict), verdict.exit_status()};
}

}  // namespace sgdref
