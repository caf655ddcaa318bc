// Tables of numbers as programs and spreadsheets print them. What their columns mean is for io/table_columns.hpp.
#pragma once

#include <string>
#include <vector>

#include "sgdref/io/printed_number.hpp"

namespace sgdref {

struct Row {
  std::size_t line;
  std::vector<Cell> cells;  // all empty in a line of only separators
};

struct Table {
  std::string file;
  std::vector<std::string> names;         // of each column; empty without a header
  std::vector<std::string> not_a_number;  // each column's first word and its place, for when the column is used
  std::vector<Row> rows;
  std::size_t header_line = 0;  // 0 without a header
  bool ends_in_a_line_end = true;
};

// docs/logs.md lists the forms that are understood.
Table parse_table(std::string_view text, const std::string& name);

}  // namespace sgdref
