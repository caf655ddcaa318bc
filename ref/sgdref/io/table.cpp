#include "sgdref/io/table.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <boost/tokenizer.hpp>

#include "sgdref/base/error.hpp"

namespace sgdref {
namespace {

using Texts = std::vector<std::string>;

struct TextLine {
  std::size_t number;
  std::string_view text;
  bool comment;
};
using TextLines = std::vector<TextLine>;

struct Dialect {
  std::string separators;  // with a space among them, any run of them is one
  char point;              // the decimal mark
};

// A spreadsheet's error values, such as #NUM!, are damaged numbers and no comments.
bool starts_with_error_value(std::string_view text) {
  const std::string_view word = text.substr(0, text.find_first_of(",;\t "));
  return word.starts_with('#') && (word == "#N/A" || word.ends_with('!') || word.ends_with('?'));
}

bool is_bare(const TextLine& line) { return line.text.find_first_not_of(" \t,;\"") == line.text.npos; }

TextLines lines_of(std::string_view text) {
  TextLines lines;
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view line(text.begin(), std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }));
    text.remove_prefix(std::min(text.size(), line.size() + (text.substr(line.size()).starts_with("\r\n") ? 2 : 1)));
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    if (line.empty() || line.starts_with("```")) continue;
    if (line.starts_with('[') && line.ends_with(']')) line = line.substr(1, line.size() - 2);
    const bool comment = line.starts_with('#') && !starts_with_error_value(line);
    lines.push_back({number, line.substr(comment ? 1 : 0), comment});
  }
  return lines;
}

// Empty cells past the first `width` do not count.
Texts cells_of(const TextLine& line, const Dialect& dialect, std::size_t width = SIZE_MAX) {
  using Splitter = boost::escaped_list_separator<char>;
  const Splitter splitter("", dialect.separators, "\"");
  Texts cells;
  for (const std::string& cell : boost::tokenizer<Splitter, const char*>(line.text, splitter)) {
    if (!cell.empty() || dialect.separators[0] != ' ')
      cells.push_back(boost::trim_copy_if(cell, [](char c) { return c == ' ' || c == '\t' || c == '\''; }));
  }
  while (cells.size() > width && cells.back().empty()) cells.pop_back();
  return cells;
}

// A long file's form is judged by some of its lines, evenly spread: about 64 kB of them, and at least 8.
TextLines sample_of(TextLines lines, std::size_t bytes) {
  std::erase_if(lines, [](const TextLine& line) { return line.comment || is_bare(line); });
  const std::size_t stride = 1 + std::min(bytes >> 16, lines.size() / 16);
  TextLines sample;
  for (std::size_t i = 0; i < lines.size(); i += stride) sample.push_back(lines[i]);
  return sample;
}

// The dialect is the first that reads the most text as numbers.
std::optional<Dialect> dialect_of(const TextLines& sample) {
  std::optional<Dialect> best;
  std::size_t most = 0;
  for (const char* separators : {";", "\t", " \t", ","}) {
    for (const Dialect& tried : {Dialect{separators, '.'}, Dialect{separators, ','}}) {
      std::size_t read = 0;
      for (const TextLine& line : sample) {
        for (const std::string& cell : cells_of(line, tried))
          read += parse_cell(cell, tried.point).number ? cell.size() - std::ranges::count(cell, ',') : 0;
      }
      if (read > most) std::tie(most, best) = std::tie(read, tried);
    }
  }
  return best;
}

// Which cells of a usual row are numbers. It is the median of the lines that have any, which outvotes titles and
// damaged rows.
std::vector<bool> usual_row(const TextLines& sample, const Dialect& dialect) {
  std::vector<std::vector<bool>> rows;
  for (const TextLine& line : sample) {
    std::vector<bool> row;
    for (const std::string& cell : cells_of(line, dialect)) row.push_back(parse_cell(cell, dialect.point).number);
    if (std::ranges::count(row, true) > 0) rows.push_back(row);
  }
  std::ranges::sort(rows, {}, [](const auto& row) { return std::pair(row.size(), row); });
  return rows[rows.size() / 2];
}

// A sound row has the usual width, and a number wherever the usual row has one.
bool is_sound_row(const Texts& cells, const std::vector<bool>& usual, char point) {
  return std::ranges::equal(cells, usual, [&](const std::string& cell, bool numeric) {
    return !numeric || parse_cell(cell, point).number;
  });
}

bool is_value(const std::string& cell, char point) {
  return parse_cell(cell, point).number || cell == "NA" || starts_with_error_value(cell);
}

// A line with a value is a row, sound or not. Without a header it may be a title, if it neither fits nor begins
// with one.
bool is_row(const Texts& cells, const Table& table, char point) {
  const auto value = std::ranges::find_if(cells, [&](const std::string& cell) { return is_value(cell, point); });
  return value != cells.end() &&
         (table.header_line != 0 || cells.size() == table.names.size() || value == cells.begin());
}

// Dashes underline, and punctuation belongs to a title. A value is no name, but pandas numbers its columns.
bool is_name(const std::string& cell, char point) {
  if (cell.find_first_not_of("-=[]()") == cell.npos || cell.ends_with(',') || cell.ends_with(':')) return false;
  return !is_value(cell, point) || parse_cell(cell, point).integer;
}

// A line's names, if it has one for each number of `row` after the first.
std::optional<Texts> names_in(Texts cells, const Texts& row, char point) {
  // A separator that ends each row makes a column without a name, and R gives its row names none.
  if (cells.size() + 1 == row.size() && row.back().empty()) cells.emplace_back();
  if (cells.size() + 1 == row.size() && row[0].find(point) == std::string::npos) cells.emplace(cells.begin());
  if (cells.size() != row.size() || is_value(cells[0], point)) return {};
  for (std::size_t j = 0; j < cells.size(); ++j) {
    const bool needs_a_name = j == 0 ? !cells[j].empty() : parse_cell(row[j], point).number;
    if (needs_a_name && !is_name(cells[j], point)) return {};
  }
  return cells;
}

// The header is the last line of names above the first sound row. np.savetxt writes it as a comment.
void read_header(Table& table, const TextLines& lines, const Dialect& dialect, const std::vector<bool>& usual) {
  const std::size_t width = usual.size();
  const auto sound = std::ranges::find_if(lines, [&](const TextLine& line) {
    return !line.comment && is_sound_row(cells_of(line, dialect, width), usual, dialect.point);
  });
  const Texts row = cells_of(*sound, dialect, width);
  for (const TextLine& line : std::span(lines.begin(), sound)) {
    const Texts cells = cells_of(line, dialect, width);
    if (is_bare(line)) continue;
    // Any comment would fit a single column, so one of several words is a remark.
    if (line.comment && width == 1 && cells[0].find_first_of(" ,") != std::string::npos) continue;
    if (const auto names = names_in(cells, row, dialect.point))
      std::tie(table.names, table.header_line) = std::tie(*names, line.number);
  }
}

// From the first row under the header on, every line is a row or a comment. So are the bare lines just above it.
void read_rows(Table& table, const TextLines& lines, const Dialect& dialect) {
  const std::size_t width = table.names.size();
  auto first = std::ranges::find_if(lines, [&](const TextLine& line) {
    return line.number > table.header_line && !line.comment &&
           is_row(cells_of(line, dialect, width), table, dialect.point);
  });
  while (first != lines.begin() && is_bare(first[-1])) --first;
  for (const TextLine& line : std::span(first, lines.end())) {
    const Texts cells = cells_of(line, dialect, width);
    if (line.comment || (is_bare(line) && cells != Texts(width))) continue;
    if (cells.size() != width)
      refuse(
          "{}: line {}: has {} columns, and the other rows have {}: '{:.40}'; mend it, or begin it with # if it is "
          "no row",
          table.file, line.number, cells.size(), width, line.text);
    Row& row = table.rows.emplace_back(Row{line.number});
    for (std::size_t j = 0; j < width; ++j) {
      const Cell& cell = row.cells.emplace_back(parse_cell(cells[j], dialect.point));
      if (cell.number || cell.empty || !table.not_a_number[j].empty()) continue;
      table.not_a_number[j] = fmt::format(
          "line {}, column {}: '{:.40}' is not a number with the decimal mark '{}' and no other separator",
          line.number, j + 1, cells[j], dialect.point);
    }
  }
}

}  // namespace

Table parse_table(std::string_view text, const std::string& name) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) refuse("{}: is UTF-16; save it as UTF-8", name);
  if (text.find('\0') != text.npos) refuse("{}: is neither a .npy file, a .npz archive nor a text table", name);
  const TextLines lines = lines_of(text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0));
  const TextLines sample = sample_of(lines, text.size());
  const std::optional<Dialect> dialect = dialect_of(sample);
  if (!dialect)
    refuse("{}: does not end in rows of numbers: '{:.40}'", name, sample.empty() ? "" : sample.back().text);
  const std::vector<bool> usual = usual_row(sample, *dialect);
  Table table{name, Texts(usual.size()), Texts(usual.size())};
  table.ends_in_a_line_end = text.ends_with('\n') || text.ends_with('\r');
  read_header(table, lines, *dialect, usual);
  read_rows(table, lines, *dialect);
  return table;
}

}  // namespace sgdref
