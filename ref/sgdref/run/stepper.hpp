// A training, with the machine that runs it in S. Give each thread its own.
#pragma once

#include "sgdref/arithmetic/machine.hpp"
#include "sgdref/run/step_programs.hpp"

namespace sgdref {

template <Scalar S>
class Stepper {
 public:
  explicit Stepper(Training training, const Arithmetic<S>& arithmetic = Arithmetic<S>())
      : programs_(std::move(training)), machine_(arithmetic) {}

  // Takes step t from X, the table of all parameters. After a Breakdown, X is as it was.
  void step(Matrix<S>& X, std::uint64_t t) {
    [[maybe_unused]] const auto settings = arithmetic().open(t);
    const Parameters& parameters = programs_.parameters;
    if (parameters.size() == 1) return step_in_place(X, t);
    for (const Parameter& p : parameters) machine_.variable(p.name) = p.taken_from(X);
    last_ = &programs_.run(machine_, t);
    for (std::size_t k = 0; k < parameters.size(); ++k)
      parameters[k].put_into(X, machine_.output(last_->parameters[k].next));
  }

  Matrix<S>& variable(const std::string& name) { return machine_.variable(name); }
  [[nodiscard]] const Training& training() const { return programs_.training; }
  [[nodiscard]] const Arithmetic<S>& arithmetic() const { return machine_.arithmetic; }

  // The moves U of the last step, as a table.
  [[nodiscard]] Matrix<S> update() {
    [[maybe_unused]] const auto settings = arithmetic().open(0);
    return programs_.parameters.table_of<S>(
        [&](std::size_t k) { return machine_.output(last_->parameters[k].move.value()); });
  }

 private:
  void step_in_place(Matrix<S>& X, std::uint64_t t) {
    Matrix<S>& x = *x_;
    std::swap(x, X);
    try {
      last_ = &programs_.run(machine_, t);
    } catch (...) {
      std::swap(x, X);
      throw;
    }
    std::swap(x, machine_.output(last_->parameters[0].next));
    std::swap(x, X);
  }

  StepPrograms programs_;
  Machine<Arithmetic<S>> machine_;
  const StepProgram* last_ = nullptr;
  Matrix<S>* x_ = &machine_.variable(programs_.parameters[0].name);
};

}  // namespace sgdref
