// An empty cell is either a step that was not logged, or a NaN as pandas and R write it. The pattern tells which.
#pragma once

#include <string>
#include <vector>

namespace sgdref {

struct LoggedStep {
  std::size_t line;
  bool filled;  // the column has something there
};

// The indices of the empty steps at which a number was due, if the column is logged at every k-th step.
std::vector<std::size_t> steps_lost(const std::vector<LoggedStep>& steps, const std::string& file,
                                    const std::string& column);

}  // namespace sgdref
