// The one reader of a log's steps.
#pragma once

#include "sgdref/io/problem.hpp"

namespace sgdref {

struct StepOptions {
  std::uint64_t every = 0;   // the rows are so many steps apart
  bool no_start = false;     // the first row is a state after the start
  bool start_known = false;  // the inputs have the start, against which a reading can be tried
};

struct Steps {
  std::vector<std::uint64_t> of_row;
  bool only_if_it_passes = false;  // it goes against what the log says of itself
};

// How many rows a table without step numbers should have, if `written` of its lines hold something and the rest of
// `all` hold only separators.
std::uint64_t rows_needed(const Case& c, const StepOptions& options, std::uint64_t written, std::uint64_t all);

// The step at which a log ends, for a case whose inputs do not tell how many it has.
std::uint64_t last_step_of(Arrays arrays, const StepOptions& options);

// The steps that the rows of `values` may have, likeliest first. They come from an array named step, from the
// options, or from the number of rows. `whole` is the shape of a log with every step, for messages.
std::vector<Steps> read_steps(const Case& c, Arrays& arrays, const Array& values, const Shape& whole,
                              const StepOptions& options);

}  // namespace sgdref
