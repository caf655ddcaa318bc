// The loop that carries out a program in some arithmetic. It keeps the arrays, so that a step allocates nothing.
#pragma once

#include <map>
#include <string>

#include "sgdref/arithmetic/arithmetic.hpp"

namespace sgdref {

// A has a type Array, the members of Settings, and the other public members of Arithmetic.
template <class A>
class Machine {
 public:
  using Array = typename A::Array;

  explicit Machine(A in) : arithmetic(std::move(in)) {}
  Machine(const Machine&) = delete;  // it points into its own arrays
  Machine(Machine&&) noexcept = default;
  Machine& operator=(Machine&&) noexcept = default;

  Array& variable(const std::string& name) { return variables_[name]; }

  // It changes no variable. The program must last as long as the machine.
  void run(const Program& program, std::uint64_t t) {
    [[maybe_unused]] const auto settings = arithmetic.open(t);
    zone_ = {};
    if (&program != prepared_ || arithmetic.rounds_at_random()) prepare(program, t);
    for (const Section& section : program.sections) {
      for (std::uint64_t piece = 0; piece < section.repeats; ++piece) {
        if (piece > 0) poll();
        for (const Instruction& instruction : section.instructions) carry_out(instruction, {t, piece});
      }
    }
  }

  // Of the last run. The caller may swap it for any other array.
  Array& output(std::size_t k) {
    const Operand& output = prepared_->outputs[k];
    slots_[output.slot].reshape(output.rows, output.columns);
    return slots_[output.slot];
  }

  A arithmetic;

 private:
  struct Loaded {
    Array own;
    const Array* entries = nullptr;
    std::uint64_t version = 0;
  };

  void prepare(const Program& program, std::uint64_t t) {
    prepared_ = nullptr;
    slots_.resize(program.slots);
    places_.resize(program.slots);
    loaded_.assign(program.slots, nullptr);
    for (std::size_t slot = 0; slot < program.slots; ++slot) places_[slot] = &slots_[slot];
    for (const Instruction& instruction : program.variables) {
      const Value::Node& node = instruction.node();
      Array& held = variable(std::get<Value::Input>(node.extra).name);
      if (held.size() == 0) arithmetic.fill_with_zeros(held, node.rows, node.columns);
      places_[instruction.slot] = &held;
    }
    for (const Instruction& instruction : program.constants) carry_out(instruction, {t});
    prepared_ = &program;
  }

  void carry_out(const Instruction& instruction, Moment moment) {
    const Value::Node& node = instruction.node();
    if (node.zone != zone_) arithmetic.enter(moment.t, zone_ = node.zone);
    if (instruction.on_two_numbers) {
      const Operand* in = instruction.operands.data();
      return arithmetic.execute_on_numbers(node.operation, *places_[in[0].slot], *places_[in[1].slot],
                                           slots_[instruction.slot]);
    }
    if (node.operation == Operation::input) return load(instruction, moment);
    in_.clear();
    for (const Operand& operand : instruction.operands) in_.push_back(places_[operand.slot]);
    arithmetic.execute(instruction, in_, slots_[instruction.slot], moment);
  }

  void load(const Instruction& instruction, Moment moment) {
    const auto& [name, read] = std::get<Value::Input>(instruction.node().extra);
    const Given given = read(moment);
    Loaded*& loaded = loaded_[instruction.slot];
    if (loaded == nullptr) loaded = &inputs_[name];
    if (given.version == 0 || given.version != loaded->version)
      loaded->entries = arithmetic.load(given, loaded->own);
    loaded->version = given.version;
    places_[instruction.slot] = loaded->entries;
  }

  std::map<std::string, Array> variables_;
  std::map<std::string, Loaded> inputs_;
  std::vector<Array> slots_;
  std::vector<const Array*> places_;  // of each slot's array, which may be a variable or an input
  std::vector<Loaded*> loaded_;       // by the slot of an input
  std::vector<const Array*> in_;
  const Program* prepared_ = nullptr;
  Zone zone_;
};

// A text as a function of matrices. It is recorded at the first call, and later calls must have the same shapes.
template <Scalar S>
class Evaluator {
 public:
  using Text = std::function<Values(const Values&)>;

  explicit Evaluator(Text text, Arithmetic<S> arithmetic = {})
      : text_(std::move(text)), machine_(std::move(arithmetic)) {}

  // The first result.
  Matrix<S> operator()(std::vector<Matrix<S>> arguments) {
    Values variables;
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      if (!program_)
        variables.push_back(Value::variable(std::to_string(k), arguments[k].rows(), arguments[k].columns()));
      machine_.variable(std::to_string(k)) = std::move(arguments[k]);
    }
    if (!program_) program_ = std::make_unique<Program>(text_(variables), Purpose::run);
    machine_.run(*program_, 1);
    return result(0);
  }

  // Of the last call.
  const Matrix<S>& result(std::size_t k) { return machine_.output(k); }

 private:
  Text text_;
  std::unique_ptr<Program> program_;
  Machine<Arithmetic<S>> machine_;
};

// text(A, B, …), once.
template <class Text, Scalar S, class... More>
Matrix<S> evaluate(const Text& text, const Matrix<S>& first, const More&... more) {
  const auto on_list = [&]<std::size_t... k>(const Values& in, std::index_sequence<k...>) {
    return Values{text(in[k]...)};
  };
  return Evaluator<S>([&](const Values& in) {
    return on_list(in, std::make_index_sequence<1 + sizeof...(More)>());
  })({first, more...});
}

}  // namespace sgdref
