#include "sgdref/run/step_programs.hpp"

#include "sgdref/program/narrowing.hpp"

namespace sgdref {
namespace {

// With the roundings of a narrow part that lie between the stages.
void record_stages(const Training& training, Step& step) {
  using Part = Narrowing::Part;
  const Narrowing& narrowing = training.narrowing;
  const auto narrow_each = [&](Part part, Value Trained::*member) {
    for (Trained& p : step.parameters) {
      if (narrowing.part == part) p.*member = narrowed(p.*member, narrowing);
    }
  };
  step.in_one_piece = narrowing.is_scaled();
  narrow_each(Part::weights, &Trained::x);
  for (const Stage& stage : training.stages) {
    record_stage(stage, step);
    if (std::holds_alternative<stages::MeanGradient>(stage) || std::holds_alternative<stages::LookAhead>(stage))
      narrow_each(Part::gradients, &Trained::G);
  }
  narrow_each(Part::weights, &Trained::x);
  for (auto& [name, buffer] : step.buffers) {
    const std::string kind = narrowing.part == Part::buffers ? training.kind_of_buffer(name) : "";
    if (!kind.empty() && (narrowing.buffer[0] == 0 || kind == narrowing.buffer.data()))
      buffer.now = narrowed(buffer.now, narrowing);
  }
}

}  // namespace

const StepProgram& StepPrograms::at(const Occasion& occasion, Purpose purpose) {
  const auto holds_now = [&](const Guard& guard) { return guard.question(occasion) == guard.answer; };
  for (const StepProgram& step : recorded_) {
    if (step.purpose == purpose && std::ranges::all_of(step.guards, holds_now)) return step;
  }

  const Scoped<Recorder> settings(recorder, {.side_at_kinks = training.side_at_kinks});
  Step step(training.c, training.inputs, reader_, occasion);
  const Values before = step.all(&Trained::x);
  const bool is_skipped = step.samples(1) == 0;
  for (Trained& p : step.parameters) p.U = Value(0.0);
  if (!is_skipped) record_stages(training, step);

  Values outputs;
  const auto output = [&outputs](const Value& A, const Value& like) {
    outputs.push_back(broadcast(A, like.rows(), like.columns()));
    return outputs.size() - 1;
  };
  std::vector<StepProgram::Outputs> of_parameters;
  for (std::size_t k = 0; k < before.size(); ++k) {
    const Trained& p = step.parameters[k];
    StepProgram::Outputs& numbers = of_parameters.emplace_back();
    numbers.next = output(p.x, before[k]);
    numbers.test = p.test;
    if (purpose != Purpose::run || training.keeps_moves) numbers.move = output(p.U, before[k]);
    if (purpose != Purpose::run && p.test.compare != PointTest::Compare::entries)
      numbers.sum = output(before[k] + p.U, before[k]);
  }
  std::vector<std::pair<std::string, std::size_t>> buffers;
  for (const auto& [name, buffer] : step.buffers) buffers.emplace_back(name, output(buffer.now, buffer.before));
  if (training.narrowing) outputs = with_narrow_model(outputs, training.narrowing);
  return recorded_.emplace_back(
      StepProgram{{outputs, purpose}, of_parameters, buffers, purpose, std::move(step.guards), is_skipped});
}

}  // namespace sgdref
