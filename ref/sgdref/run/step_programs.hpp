// A training's step as programs. Most have one. Where the stages branch, as on the first step, each way is recorded
// when it is first taken.
#pragma once

#include <deque>

#include "sgdref/optimiser/training.hpp"
#include "sgdref/program/program.hpp"

namespace sgdref {

struct StepProgram {
  // The numbers of one parameter's outputs. Only the judge has `sum`, which is x + U, and only where its test needs
  // it.
  struct Outputs {
    std::size_t next = 0;
    std::optional<std::size_t> move, sum;
    PointTest test;
  };

  Program program;
  std::vector<Outputs> parameters;
  std::vector<std::pair<std::string, std::size_t>> buffers;  // each one's name and output
  Purpose purpose;
  std::vector<Guard> guards;
  bool is_skipped = false;  // it changes nothing
};

class StepPrograms {
 public:
  explicit StepPrograms(Training described)
      : training(std::move(described)), parameters(training.c.parameters()), reader_(training.inputs) {}
  StepPrograms(const StepPrograms&) = delete;  // the programs refer to its inputs
  StepPrograms& operator=(const StepPrograms&) = delete;

  // Runs step t on a machine whose variables hold the parameters, and passes the buffers on. A training that
  // remembers takes its steps in order.
  template <class Machine>
  const StepProgram& run(Machine& machine, std::uint64_t t) {
    const StepProgram& step = at({t, training.buffers_are_known ? training.inputs.steps_taken(t) == 1 : first_},
                                 machine.arithmetic.purpose());
    machine.run(step.program, t);
    for (const auto& [name, output] : step.buffers) std::swap(machine.variable(name), machine.output(output));
    first_ = first_ && step.is_skipped;
    return step;
  }

  const Training training;
  const Parameters parameters;

 private:
  const StepProgram& at(const Occasion& occasion, Purpose purpose);

  BatchReader reader_;
  std::deque<StepProgram> recorded_;
  bool first_ = true;
};

}  // namespace sgdref
