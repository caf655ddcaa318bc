// A program: the operations that some Values need, as a list, with a place in memory for each result.
#pragma once

#include <boost/container/small_vector.hpp>

#include "sgdref/program/value.hpp"

namespace sgdref {

// A run leaves out the allowances. The floor of the sharp bound leaves out one that is dear and seldom needed.
enum class Purpose { run, bound, floor_of_bound };

struct Operand {
  std::size_t slot = 0;
  std::size_t rows = 1;
  std::size_t columns = 1;

  [[nodiscard]] std::size_t size() const { return rows * columns; }
};

struct Instruction {
  Value result;
  boost::container::small_vector<Operand, 3> operands;
  std::size_t slot = 0;         // of the result. An entrywise operation or an allowance may get that of an operand
  std::size_t number = 0;       // which no other instruction of the program has
  bool on_two_numbers = false;  // it is + − × or ÷ of arrays with one entry
  bool with_factor = false;  // it is a ± c·b in one pass, for the operands a, c and b. Each operation still rounds

  [[nodiscard]] const Value::Node& node() const { return result.node(); }
};

// Instructions that are carried out together, once for each piece of a batch if they depend on samples.
struct Section {
  std::vector<Instruction> instructions;
  std::uint64_t repeats = 1;
};

// Equal operations are done once, and a slot is used again once its array is no longer needed.
struct Program {
  Program(const Values& results, Purpose purpose);

  std::vector<Instruction> variables;
  std::vector<Instruction> constants;  // which are the same at every step, unless rounding is random
  std::vector<Section> sections;
  std::vector<Operand> outputs;  // each has a slot of its own
  std::size_t slots = 0;
};

}  // namespace sgdref
