// `run` and `golden`.
#include <fmt/ranges.h>

#include "sgdref/base/error.hpp"
#include "sgdref/commands/commands.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/report/results.hpp"
#include "sgdref/run/loss.hpp"
#include "sgdref/scalar/interval.hpp"
#include "sgdref/theory/spikes.hpp"

namespace sgdref {
namespace {

// Sends states to the output, and keeps the last one's overlaps and at most 400 others for a plot.
struct Recording {
  const Problem& problem;
  ArraySink* sink;
  std::optional<FolderWriter> folder;
  Observer record;
  std::vector<double> steps;
  std::vector<Matrix<double>> overlaps_seen;
  std::vector<Matrix<double>> cosines_seen;
  std::optional<BatchLoss> loss;  // of a custom model
  Series losses{"", Series::Style::line};

  Recording(const Problem& given, const Output& output, bool samples) : problem(given), sink(output.sink) {
    const Case& c = problem.c;
    const Inputs& inputs = problem.inputs;
    if (inputs.start.size() == 0) refuse("{}: a run on these samples needs x.npy for its start", c.name);
    if (inputs.theta.size() == 0 && c.model.teacher_rank > 0)
      refuse("{}: a run on these samples needs theta.npy", c.name);
    if (c.model.custom) loss.emplace(c, inputs);
    if (output.folder) sink = &folder.emplace(c, *output.folder, output.replace, recorded_bytes(c, true, samples));
    if (sink != nullptr) record = record_states(c, inputs, *sink);
  }

  bool operator()(std::uint64_t t, const State& state) {
    if (t == 0) steps = {}, overlaps_seen = {}, cosines_seen = {}, losses = {};
    if (record) record(t, state);
    if (t == 0 || t == problem.c.steps ||
        static_cast<double>(t) >= steps.back() + static_cast<double>(problem.c.steps) / 400) {
      steps.push_back(static_cast<double>(t));
      see(t, state);
    }
    return true;
  }

  // A state's loss is on the batch that comes next, and the last one's on the last batch.
  void see(std::uint64_t t, const State& state) {
    if (loss) return losses.add(static_cast<double>(t), (*loss)(state.x, std::min(t + 1, problem.c.steps)));
    overlaps_seen.push_back(overlaps(problem.inputs.theta, state));
    cosines_seen.push_back(cosines(problem.inputs.theta, state.x));
  }

  // Free weights have a large θᵀx as soon as they are long, wherever they point.
  [[nodiscard]] const std::vector<Matrix<double>>& shown() const {
    return problem.c.space().constrained() ? overlaps_seen : cosines_seen;
  }
};

Result custom_summary(const Case& c, const std::vector<double>& losses, const std::string& how) {
  std::size_t size = 0;
  for (const Parameter& p : c.parameters()) size += p.size();
  return {{{"steps", c.steps}, {"step_size", c.step_size}, {"start_loss", losses.front()}, {"loss", losses.back()}},
          fmt::format("custom, {} numbers: {} steps{}, {}\nloss: {:.6g} on the first batch at the start, {:.6g} on "
                      "the last at the end\n",
                      size, c.steps, c.step_size > 0 ? fmt::format(" of η = {:.6g}", c.step_size) : "", how,
                      losses.front(), losses.back())};
}

Result run_summary(const Case& c, const Recording& recording, const std::string& how) {
  if (recording.loss) return custom_summary(c, recording.losses.y, how);
  const Matrix<double>& M = recording.shown().back();
  const bool free = !c.space().constrained();
  Result result{{{"steps", c.steps},
                 {"dimension", c.dimension},
                 {"step_size", c.step_size},
                 {"start_overlap", matrix_json(recording.overlaps_seen[0], c.model)},
                 {"overlap", matrix_json(recording.overlaps_seen.back(), c.model)}},
                fmt::format("{}, N = {}: {} steps of η = {:.6g}, {}\n", c.model.kind, c.dimension, c.steps,
                            c.step_size, how)};
  if (free) result.json["cosine"] = matrix_json(M, c.model);
  const char* as = free ? ", as the cosine" : "";
  if (!c.model.has_columns) {
    result.text +=
        fmt::format("overlap{}: {:.6g} at the start, {:.6g} at the end\n", as, recording.shown()[0][0], M[0]);
    return result;
  }
  if (M.size() == 0) return result;
  result.text += fmt::format("overlaps at the end{} (rows are {}):\n", as,
                             c.model.labelled ? "the teacher's neurons" : "spikes");
  for (std::size_t i = 0; i < M.rows(); ++i)
    result.text += fmt::format("  {:9.5f}\n", fmt::join(rows_of(M, i, 1), " "));
  if (c.model.labelled) return result;
  const Recovery found = recovery(recording.cosines_seen.back());
  result.json["recovery"] = found.word();
  result.json["recovered_directions"] = found.directions;
  result.text += fmt::format("recovery: {} ({} of {} directions at {} or more)", found.word(), found.directions,
                             M.rows(), recovery_threshold);
  for (std::size_t j = 0; j < M.rows(); ++j) {
    const auto& spike = found.spike_of_column[j];
    result.json["permutation"].push_back(spike ? Json(*spike) : Json());
    if (spike) result.text += fmt::format("; x{} found v{}", j + 1, *spike + 1);
  }
  result.text += '\n';
  return result;
}

}  // namespace

Result run_command(const Problem& problem, const Precision& precision, const Output& output, bool samples,
                   const Progress& progress) {
  Case c = problem.c;
  // A folder without samples stands for those of its seed.
  samples = samples || (output.folder && !problem.inputs.drawn);
  if (samples && c.shortcut) refuse("{}: shortcut: it draws no tensors, so there are no samples to write", c.name);
  Recording recording(problem, output, samples);
  if (recording.sink == nullptr) c.record_every = c.steps;
  run(c, problem.inputs, precision, std::ref(recording), progress);

  Result result = run_summary(c, recording, "in " + precision.name());
  result.json["precision"] = precision.name();
  result.json["method"] = c.shortcut ? "shortcut" : "full";
  if (c.shortcut)
    result.text += "by the exact shortcut: this run shares the law of the dense tensor's, not its path\n";
  if (recording.sink != nullptr) record_inputs(c, problem.inputs, samples, *recording.sink, progress);
  if (auto& folder = recording.folder) {
    Report page(run_page_title, result.text.substr(0, result.text.find('\n')));
    if (c.model.teacher_rank > 0) page.plot(overlap_plot(c, recording.steps, recording.shown()));
    if (const Series& losses = recording.losses; recording.loss)
      page.plot({"The loss on each step's batch", "step", "loss", false, std::ranges::min(losses.y) > 0, {losses}});
    page.verbatim(result.text + "\n" + json_text(*c.json));
    write_file(folder->path_of("report.html"), page.html());
    result.warning = page.problem();
    folder->commit({{"kind", "run"}, {"precision", precision.name()}, {"proof", nullptr}});
    result.text += fmt::format("wrote {}\n", output.folder->string());
  }
  return result;
}

void require_room_for_golden(const Case& c) { require_room(c, sizeof(Interval) + 64); }

Result golden_command(const Problem& problem, std::optional<Proof> proof, const Output& output,
                      const Progress& progress) {
  const Case& c = problem.c;
  Recording recording(problem, output, true);
  const Settled settled = exact_run(c, problem.inputs, std::ref(recording), proof, progress);
  const Json facts{{"kind", "golden"},
                   {"proof", proof_names.at(static_cast<std::size_t>(settled.proof))},
                   {"bits", settled.bits}};

  Result result = run_summary(c, recording, "exactly");
  result.json.update(facts);
  result.text += settled.proof == Proof::interval
                     ? fmt::format("proof: interval. Every stored digit is proved, at {} bits\n", settled.bits)
                     : fmt::format(
                           "proof: agreement. Runs at {} and {} bits agree in every stored digit, which is "
                           "evidence and not proof\n",
                           settled.bits - 64, settled.bits);
  if (recording.sink != nullptr) record_inputs(c, problem.inputs, true, *recording.sink, progress);
  if (auto& folder = recording.folder) {
    folder->commit(facts);
    result.text += fmt::format("wrote {}\n", output.folder->string());
  }
  return result;
}

}  // namespace sgdref
