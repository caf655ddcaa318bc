// What a program under test has saved: every state, some states, pairs of states, or overlaps.
#pragma once

#include "sgdref/io/saved.hpp"
#include "sgdref/io/steps.hpp"
#include "sgdref/run/state.hpp"

namespace sgdref {

// A further parameter, logged beside x.
struct LoggedParameter {
  Array values;
  std::optional<Array> tail;
  std::optional<Array> next;
};

// A gradient or a buffer of one parameter. The value that goes with a state is in the row `first_row` less than the
// state's own, or than its step.
struct LoggedValue {
  std::string name;  // such as W.grad
  std::size_t parameter = 0;
  Array values;
  std::optional<Array> next;  // a buffer's, beside x_next
  bool by_step = false;
  std::uint64_t first_row = 0;
};

// An array beside the log that follows from the state: the overlaps, Q = XᵀX, the lengths of the columns, or a
// trained part where the log itself has only overlaps.
struct Companion {
  std::string role;
  std::size_t rows = 1, columns = 1;  // of its value at one step
  std::vector<Array> layouts;         // each way to read it that fits its shape
};

struct Log {
  enum class Holds { states, overlaps };

  Array values;
  Holds holds = Holds::states;
  std::optional<Array> tail;             // of a quad run, with a last axis of 2
  std::optional<Array> next;             // spot checks: the state one step after each row
  std::vector<std::uint64_t> step;       // of each row; empty for 0, 1, 2, …
  std::optional<Format> format;          // as the file's type implies
  std::optional<Format> rounds_to;       // the declared format of a decimal table
  std::vector<LoggedParameter> further;  // in the model's order

  std::optional<State> first_row;  // stands for row 0
  bool row_added = false;          // and that row is not in the file
  bool text = false;
  std::size_t cut_line = 0;        // as in SavedArrays
  std::string layout;              // how the numbers were taken, where that is not the usual way
  bool only_if_it_passes = false;  // this reading goes against what the file says of itself
  std::vector<Companion> companions;
  std::vector<LoggedValue> beside;

  [[nodiscard]] std::uint64_t rows() const { return values.rows() + (row_added ? 1 : 0); }
  [[nodiscard]] std::uint64_t step_of(std::uint64_t row) const { return step.empty() ? row : step[row]; }
  void read(std::uint64_t row, const Case& c, State& state);
  void read_next(std::uint64_t row, const Case& c, State& state);
};

// From arrays named x (or overlap), and optionally x_tail, x_next and step. Checks the shapes against the case.
Log make_log(const Case& c, Arrays arrays);

// Every way to read them that fits their shapes, likeliest first.
std::vector<Log> readings_of(const Case& c, SavedArrays saved, const StepOptions& options);

}  // namespace sgdref
