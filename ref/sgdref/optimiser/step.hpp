// One step while it is being recorded: what each stage reads and changes.
#pragma once

#include <map>

#include "sgdref/case/batch_reader.hpp"

namespace sgdref {

// A parameter, with what the stages so far have made of it.
struct Trained : Parameter {
  Value x;         // which the last stage replaces
  Value G;         // the direction to descend along: first the gradient, and then what each stage makes of it
  Value U;         // the move
  Value shift;     // that was added to x for a while, if any was
  PointTest test;  // for the new x, from the stage that makes it
  bool has_landed = false;  // a rule has made the new x itself
};

// When a step is taken.
struct Occasion {
  std::uint64_t t = 1;
  bool first = true;  // no step has been taken before it
};

// A question that a stage has asked of the occasion. The recording serves wherever the answer is the same.
struct Guard {
  std::function<bool(const Occasion&)> question;
  bool answer = false;
};

class Step {
 public:
  // The inputs and their reader must last as long as the recording.
  Step(const Case& described, const Inputs& given, BatchReader& reader, Occasion occasion);

  // This is how a stage branches, as on every fifth step.
  bool when(std::function<bool(const Occasion&)> question);
  bool is_first() {
    return when([](const Occasion& occasion) { return occasion.first; });
  }

  // Numbers that are known apart from the run, for each step t. Each input needs a name of its own.
  static Value input(std::string name, std::size_t rows, std::size_t columns,
                     std::function<void(std::uint64_t t, Matrix<double>& entries)> read);
  // One such number, which is held as a constant is.
  static Value number(std::string name, std::function<double(std::uint64_t t)> of_step);
  // The number of the step, from 1. Skipped steps do not count.
  [[nodiscard]] Value t() const {
    return number("t",
                  [given = &inputs](std::uint64_t step) { return static_cast<double>(given->steps_taken(step)); });
  }

  // The samples of this step: so many, or a flow's one fixed tensor. Each call begins another loop over them.
  Batch batch(std::uint64_t size, bool fixed);
  // The same samples in one piece, for a user's formulas.
  const Batch& whole_batch();
  // How many samples this step has, of a batch of that size.
  std::uint64_t samples(std::uint64_t size);

  // One of a parameter's buffers. It has the parameter's shape, starts at zero, and goes on to the next step with
  // whatever is assigned to it.
  Value& buffer(const Parameter& p, const std::string& name);

  // That member of each parameter.
  [[nodiscard]] Values all(Value Trained::*member) const;
  // The norm of all directions together.
  [[nodiscard]] Value norm_of_G() const;

  const Case& c;
  const Inputs& inputs;
  std::vector<Trained> parameters;
  Value eta;                  // the step size
  std::uint64_t reuse = 1;    // each batch serves so many steps
  bool in_one_piece = false;  // a batch is taken whole, since its largest entry matters

  struct Buffer {
    Value before, now;
  };
  std::map<std::string, Buffer> buffers;  // by names such as x.m
  std::vector<Guard> guards;

 private:
  BatchReader* reader_;
  Occasion occasion_;
  int loops_ = 0;
  std::map<bool, Batch> whole_;  // for the model's zone and for the update's
};

}  // namespace sgdref
