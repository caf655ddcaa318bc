// Tables of numbers as programs and spreadsheets print them. What their columns mean is for io/table_columns.hpp.
#pragma once

#include <string>
#include <vector>

#include "sgdref/io/printed_number.hpp"

namespace sgdref {

struct Column {
  std::string name;  // as the header has it, if there is one
  std::vector<Cell> cells;
  std::string not_a_number;  // where and what its first word is. Only a column that is used need be numbers
};

struct Table {
  std::vector<Column> columns;
  std::vector<std::size_t> lines;  // of each row. A line of only separators is a row of empty cells
  bool has_header = false;
  bool ends_in_a_line_end = true;
};

// docs/logs.md lists the forms that are understood.
Table parse_table(std::string_view text, const std::string& name);

}  // namespace sgdref
