#include "sgdref/io/table.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <boost/tokenizer.hpp>

#include "sgdref/base/error.hpp"

namespace sgdref {
namespace {

using Texts = std::vector<std::string>;

struct Line {
  std::size_t number;
  std::string_view text;
  bool comment;
  bool bare;  // it has only separators
};

std::vector<Line> lines_of(std::string_view text) {
  std::vector<Line> lines;
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view line(text.begin(), std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }));
    text.remove_prefix(std::min(text.size(), line.size() + (text.substr(line.size()).starts_with("\r\n") ? 2 : 1)));
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    if (line.empty() || line.starts_with("```")) continue;
    if (line.starts_with('[') && line.ends_with(']')) line = line.substr(1, line.size() - 2);
    // A spreadsheet's error values start with '#' too, and are damaged cells.
    const std::string_view word = line.substr(0, line.find_first_of(",;\t "));
    const bool comment = line.starts_with('#') && word != "#N/A" && !word.ends_with('!') && !word.ends_with('?');
    lines.push_back(
        {number, line.substr(comment ? 1 : 0), comment, line.find_first_not_of(" \t,;\"") == line.npos});
  }
  return lines;
}

struct Dialect {
  std::string separators;     // with a space among them, any run of them is one
  char point = '.';           // the decimal mark
  std::vector<bool> numeric;  // of each column; the others hold tags, or nothing

  [[nodiscard]] Texts split(std::string_view line) const {
    using Splitter = boost::escaped_list_separator<char>;
    Texts cells;
    for (const std::string& cell : boost::tokenizer<Splitter, const char*>(line, Splitter("", separators, "\""))) {
      if (!cell.empty() || separators[0] != ' ')
        cells.push_back(boost::trim_copy_if(cell, [](char c) { return c == ' ' || c == '\t' || c == '\''; }));
    }
    while (!numeric.empty() && cells.size() > numeric.size() && cells.back().empty()) cells.pop_back();
    return cells;
  }

  // It has numbers, and no word where the rows have numbers.
  [[nodiscard]] bool is_sound_row(const Texts& cells) const {
    std::size_t numbers = 0;
    for (std::size_t j = 0; j < cells.size(); ++j) {
      const Cell cell = parse_cell(cells[j], point);
      if (!cell.number && !cell.empty && (j >= numeric.size() || numeric[j])) return false;
      numbers += cell.number ? 1 : 0;
    }
    return numbers > (cells.size() == numeric.size() ? 0 : 1);
  }

  // It has a name for each column of numbers but the first. Dashes underline, and punctuation belongs to a title.
  [[nodiscard]] bool is_header(const Texts& cells) const {
    if (cells.size() != numeric.size() || (cells.size() == 1 && cells[0].find_first_of(" ,") != std::string::npos))
      return false;
    for (std::size_t j = 0; j < cells.size(); ++j) {
      const bool blank = cells[j].find_first_not_of("-=[]()") == std::string::npos;
      if ((blank && numeric[j] && j > 0) || cells[j].ends_with(',') || cells[j].ends_with(':')) return false;
    }
    return true;
  }
};

// The first dialect that reads the most text as numbers, in some lines of the second half, where no title is.
Dialect dialect_of(std::vector<Line> lines, const std::string& name) {
  std::erase_if(lines, [](const Line& line) { return line.comment || line.bare; });
  Dialect best;
  std::size_t most = 0;
  for (const char* separators : {";", "\t", " \t", ","}) {
    for (Dialect tried : {Dialect{separators, '.'}, Dialect{separators, ','}}) {
      std::vector<Texts> rows;
      for (std::size_t i = lines.size() / 2; i < lines.size(); i += 1 + lines.size() / 16)
        rows.push_back(tried.split(lines[i].text));
      std::ranges::sort(rows, {}, &Texts::size);
      tried.numeric.resize(rows.empty() ? 0 : rows[rows.size() / 2].size());
      std::size_t read = 0;
      for (const Texts& cells : rows) {
        for (std::size_t j = 0; j < std::min(cells.size(), tried.numeric.size()); ++j) {
          if (!parse_cell(cells[j], tried.point).number) continue;
          tried.numeric[j] = true;
          read += cells[j].size() - std::ranges::count(cells[j], ',');
        }
      }
      if (read > most) std::tie(most, best) = std::tie(read, tried);
    }
  }
  if (most == 0)
    refuse("{}: does not end in rows of numbers: '{:.40}'", name, lines.empty() ? "" : lines.back().text);
  return best;
}

}  // namespace

Table parse_table(std::string_view text, const std::string& name) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) refuse("{}: is UTF-16; save it as UTF-8", name);
  if (text.find('\0') != text.npos) refuse("{}: is neither a .npy file, a .npz archive nor a text table", name);
  const std::vector<Line> lines = lines_of(text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0));
  const Dialect dialect = dialect_of(lines, name);
  const std::size_t width = dialect.numeric.size();
  Table table{std::vector<Column>(width), {}, false, text.ends_with('\n') || text.ends_with('\r')};

  // Going up from the first sound row, a line that begins with a number or has a fraction is a damaged row.
  auto first = std::ranges::find_if(
      lines, [&](const Line& line) { return !line.comment && dialect.is_sound_row(dialect.split(line.text)); });
  const auto is_fraction = [&](const std::string& cell) {
    const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 && c != 'e' && c != 'E'; };
    return cell.find(dialect.point) < cell.find_last_of("0123456789") + 1 && std::ranges::none_of(cell, is_letter);
  };
  for (auto line = first; line != lines.begin() && !table.has_header;) {
    Texts cells = dialect.split((--line)->text);
    if (!line->comment && cells.size() == width &&
        ((line->bare && line + 1 == first) || parse_cell(cells[0], dialect.point).number ||
         std::ranges::any_of(cells, is_fraction))) {
      first = line;
      continue;
    }
    // R has no name for its row names, and a separator at the end of each row makes a column that has none.
    if (cells.size() + 1 == width)
      cells.insert(dialect.numeric.back() || dialect.separators[0] == ' ' ? cells.begin() : cells.end(), "");
    table.has_header = !line->bare && dialect.is_header(cells);
    for (std::size_t j = 0; j < width && table.has_header; ++j) table.columns[j].name = cells[j];
  }
  for (const Line& line : std::span(first, lines.end())) {
    const Texts cells = dialect.split(line.text);
    if (line.comment || (line.bare && cells != Texts(width))) continue;
    if (cells.size() != width)
      refuse("{}: line {}: has {} columns, and the other rows have {}: '{:.40}'", name, line.number, cells.size(),
             width, line.text);
    for (std::size_t j = 0; j < width; ++j) {
      Column& column = table.columns[j];
      const Cell& cell = column.cells.emplace_back(parse_cell(cells[j], dialect.point));
      if (cell.number || cell.empty || !column.not_a_number.empty()) continue;
      column.not_a_number = fmt::format(
          "line {}, column {}: '{:.40}' is not a number with the decimal mark '{}' and no other separator",
          line.number, j + 1, cells[j], dialect.point);
    }
    table.lines.push_back(line.number);
  }
  return table;
}

}  // namespace sgdref
