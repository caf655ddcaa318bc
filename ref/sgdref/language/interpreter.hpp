// Takes a user's lines one by one, and records what they compute.
#pragma once

#include "sgdref/language/arguments.hpp"
#include "sgdref/language/syntax.hpp"

namespace sgdref {

struct Scope {
  std::map<std::string, Object> names;
  // Names that record something when they are first read, such as an optimiser's buffers.
  std::map<std::string, std::function<Object()>> on_demand;
  Functions functions;  // beside NumPy's

  // Assigns the lines' names here, and returns the value of the last line. A refusal has the line and the column.
  Object run(const Lines& lines);
  // Whether the condition holds, if the names here settle that.
  std::optional<bool> settles(const Expression& condition);
};

// While it lasts, what is recorded counts toward the limits of base/limits.hpp.
[[nodiscard]] Scoped<Recorder> within_limits();

}  // namespace sgdref
