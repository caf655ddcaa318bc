// Tables of numbers as programs and spreadsheets print them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace sgdref {

// The significant digits of a table's decimal fractions; 0 if it has none.
struct Digits {
  int most = 0;
  int fewest = 0;  // that the format of printing allowed any number
};

struct Table {
  std::size_t columns = 0;
  std::vector<double> values;       // by rows
  std::vector<double> tails;        // two for each value, if any number has more digits than double holds
  std::vector<std::string> header;  // one name for each column, in lower case; empty if there is no such line
  Digits digits;

  [[nodiscard]] std::size_t rows() const { return values.size() / columns; }
  [[nodiscard]] std::vector<double> column(std::size_t j) const;
  void drop_row();
  void keep_columns(const std::vector<std::size_t>& kept);
};

// Separators: comma, tab, semicolon or spaces. Decimal commas, quotes, a BOM, any line ends, empty rows, comments,
// a title, a header and hexadecimal floats are understood. Columns of names or tags are dropped.
Table parse_table(std::string_view text, const std::string& name);

}  // namespace sgdref
