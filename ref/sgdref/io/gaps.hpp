// An empty cell is either a step that was not logged, or a NaN as pandas and R write it. The pattern tells which.
#pragma once

#include <string>
#include <vector>

namespace sgdref {

struct Row {
  std::size_t index, line;
  double step;  // rows that share it count as one. It is NaN where the table has no steps
  bool filled;  // the column has something there
};

// The indices of the rows that are filled, and of the empty ones at which their pattern is due a number.
std::vector<std::size_t> rows_logged(const std::vector<Row>& rows, const std::string& file,
                                     const std::string& column);

}  // namespace sgdref
