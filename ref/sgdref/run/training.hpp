// A program: a case's model, its inputs, and the stages of its step. `advance` is the one text of a step. Runs,
// goldens, the judge and the envelope all call it, each in its own scalar.
#pragma once

#include "sgdref/optimiser/stage.hpp"

namespace sgdref {

struct Training {
  Case c;
  Inputs inputs;
  std::vector<Stage> stages;

  Training(const Case& described, Inputs given);

  // Whether step t depends on earlier steps through more than the state.
  [[nodiscard]] bool remembers() const;

  // Whether the state after step t is on the manifold, whatever the state before it was.
  [[nodiscard]] bool lands(std::uint64_t t) const {
    const auto* retract = std::get_if<stages::Retract>(&stages.back());
    return retract != nullptr && retract->lands(t);
  }

  // The first stage of that kind, or stages.end().
  template <class Kind>
  std::vector<Stage>::iterator find() {
    return std::ranges::find_if(stages, [](const Stage& stage) { return std::holds_alternative<Kind>(stage); });
  }
};

template <Scalar S>
void advance(const Training& program, Step<S>& step) {
  for (const Stage& stage : program.stages) apply_stage(stage, step);
}

// A program, with the settings and the buffers that it needs to run in S. Give each thread its own.
template <Scalar S>
class Stepper {
 public:
  explicit Stepper(Training program, const Arithmetic<S>& arithmetic = Arithmetic<S>())
      : program_(std::move(program)), arithmetic_(arithmetic) {}

  // Takes step t from x, and says how the new x is to be tested. A program that remembers takes them in order.
  PointTest step(Matrix<S>& x, std::uint64_t t) {
    [[maybe_unused]] const auto settings = arithmetic_.open(t);
    Step<S> step{program_.c.model, program_.inputs, arithmetic_, t, program_.inputs.step_size(t), x, U_, U_,
                 memory_,          samples_};
    advance(program_, step);
    return step.test;
  }

  [[nodiscard]] const Training& program() const { return program_; }
  Arithmetic<S>& arithmetic() { return arithmetic_; }
  // The U of the last step.
  [[nodiscard]] const Matrix<S>& update() const { return U_; }

 private:
  Training program_;
  Arithmetic<S> arithmetic_;
  SampleBuffer<S> samples_;
  Memory memory_;
  Matrix<S> U_;
};

// A step that is the papers' but for its conventions: the mean gradient, projected, scaled and retracted.
// Chains, predictions and the fast judge hold for such steps only, so any further stage turns them off.
struct PlainStep {
  Space space;
  Update update;
  bool full_batch = false;  // a flow, or Langevin dynamics
};
std::optional<PlainStep> as_plain_step(const std::vector<Stage>& stages);

// The same for a case, if it also runs on its model's own space and takes fresh samples.
std::optional<PlainStep> as_papers_step(const Case& c);

}  // namespace sgdref
