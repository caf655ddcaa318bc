#include "sgdref/io/table.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "sgdref/base/error.hpp"
#include "sgdref/base/fields.hpp"
#include "sgdref/scalar/native.hpp"

namespace sgdref {
namespace {

constexpr std::size_t longest_number = 128;

std::string_view trimmed(std::string_view text, std::string_view junk) {
  text.remove_prefix(std::min(text.find_first_not_of(junk), text.size()));
  return text.substr(0, text.find_last_not_of(junk) + 1);
}

// Calls f(number, line) on each line that holds anything and is no comment.
template <class F>
void for_lines(std::string_view text, const F& f) {
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::size_t end =
        std::find_if(text.begin(), text.end(), [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
    const std::string_view line = text.substr(0, end);
    text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
    if (!trimmed(line, " \t,;\"").empty()) f(number, line);
  }
}

bool is_comment(std::string_view line) { return trimmed(line, " \t\"").starts_with('#'); }

// A space stands for any run of blanks. Quotes protect a separator.
std::vector<std::string_view> split_cells(std::string_view line, char separator) {
  std::vector<std::string_view> cells;
  bool quoted = false;
  for (std::size_t start = 0, i = 0; i <= line.size(); ++i) {
    if (i < line.size() && line[i] == '"') quoted = !quoted;
    if (i < line.size() && (quoted || !(line[i] == separator || (separator == ' ' && line[i] == '\t')))) continue;
    if (separator != ' ' || i > start) cells.push_back(trimmed(line.substr(start, i - start), " \t\"'"));
    start = i + 1;
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

struct Number {
  Triple parts{};
  int digits = 0;
};

std::optional<Number> parse_number(std::string_view cell) {
  if (cell.empty() || cell.size() > longest_number) return {};
  std::string text = plain_name(cell.starts_with('+') ? cell.substr(1) : cell);
  if (cell.find_first_of(" _") != std::string_view::npos) return {};
  if (text == "na") text = "nan";  // R's
  std::replace(text.begin(), text.end(), ',', '.');
  const bool hexadecimal = text.find("0x") != std::string::npos;
  // Fortran writes 1d-3, and Julia 1.0f-3 for a Float32.
  if (!hexadecimal && !text.ends_with("inf") && !text.ends_with("infinity"))
    std::replace_if(
        text.begin(), text.end(), [](char c) { return c == 'd' || c == 'f'; }, 'e');

  Number number;
  const std::string_view significand = std::string_view(text).substr(0, text.find('e'));
  const std::string_view significant =
      significand.substr(std::min(significand.find_first_of("123456789"), significand.size()));
  if (!hexadecimal)
    number.digits = static_cast<int>(
        std::count_if(significant.begin(), significant.end(), [](char c) { return c >= '0' && c <= '9'; }));
  const char* end = text.data() + text.size();
  if (!hexadecimal && number.digits < 25) {
    const auto parsed = std::from_chars(text.data(), end, number.parts[0]);
    if (parsed.ptr != end) return {};
    if (parsed.ec == std::errc{}) return number;
  }
  const auto scope = with_bits(113);
  Real value;
  if (mpfr_set_str(value.get(), text.c_str(), hexadecimal ? 16 : 10, MPFR_RNDN) != 0) return {};
  number.parts = std::isfinite(math::approx(value)) ? split(value) : Triple{math::approx(value), 0, 0};
  return number;
}

// Numbers, but for a row name in front.
bool is_data(const std::vector<std::string_view>& cells) {
  return !cells.empty() && std::all_of(cells.begin() + (cells.size() > 1 ? 1 : 0), cells.end(),
                                       [](auto cell) { return parse_number(cell).has_value(); });
}

// The separator is the one under which the last line of numbers reads as numbers.
char find_separator(std::string_view text, const std::string& name) {
  std::string_view last;
  for_lines(text, [&](std::size_t /*number*/, std::string_view line) {
    if (is_comment(line)) return;
    last = line;
  });
  if (last.empty()) refuse("{}: holds no numbers", name);
  last = trimmed(last, " ");
  const bool has_point = last.find('.') != std::string_view::npos;
  if (last.find(';') != std::string_view::npos) return ';';
  if (last.find('\t') != std::string_view::npos && (!has_point || last.find(',') == std::string_view::npos))
    return '\t';
  // Without any point, "0,25 0,5" has decimal commas, and so has "0,25": states and overlaps are not whole numbers.
  const auto by_space = split_cells(last, ' ');
  const bool decimal_commas = !has_point && is_data(by_space) && last.find(", ") == std::string_view::npos;
  return last.find(',') != std::string_view::npos && !decimal_commas ? ',' : ' ';
}

}  // namespace

std::vector<double> Table::column(std::size_t j) const {
  std::vector<double> result;
  for (std::size_t i = j; i < values.size(); i += columns) result.push_back(values[i]);
  return result;
}

void Table::drop_row() {
  values.erase(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(columns));
  if (!tails.empty()) tails.erase(tails.begin(), tails.begin() + static_cast<std::ptrdiff_t>(2 * columns));
}

void Table::keep_columns(const std::vector<std::size_t>& kept) {
  Table result{kept.size(), {}, {}, {}, digits};
  for (std::size_t row = 0; row < rows(); ++row) {
    for (const std::size_t j : kept) {
      const std::size_t at = row * columns + j;
      result.values.push_back(values[at]);
      if (!tails.empty()) result.tails.insert(result.tails.end(), {tails[2 * at], tails[2 * at + 1]});
    }
  }
  *this = std::move(result);
}

Table parse_table(std::string_view text, const std::string& name) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) refuse("{}: is UTF-16; save it as UTF-8", name);
  if (text.find('\0') != std::string_view::npos)
    refuse("{}: is neither a .npy file, a .npz archive nor a text table", name);
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const char separator = find_separator(text, name);

  Table table;
  std::vector<std::string_view> above;  // the last line before the numbers
  bool row_names = false;
  for_lines(text, [&](std::size_t line_number, std::string_view line) {
    const bool comment = is_comment(line);
    auto cells = split_cells(comment ? trimmed(line, " \t#") : line, separator);
    // A title such as "run 3" is data by its looks, until the next line has another width.
    if (table.columns != 0 && table.rows() == 1 && row_names && !comment &&
        (cells.size() != table.columns + 1 || !is_data(cells) || parse_number(cells[0]))) {
      table = {};
    }
    if (table.columns == 0 && (comment || !is_data(cells))) above = cells;
    if (comment || (table.columns == 0 && !is_data(cells))) return;
    if (table.columns == 0) {
      row_names = !parse_number(cells[0]);
      table.columns = cells.size() - (row_names ? 1 : 0);
    }
    if (row_names && !cells.empty()) cells.erase(cells.begin());
    // R and pandas leave a cell empty for NaN, and split_cells drops those at the end.
    const auto written =
        static_cast<std::size_t>(std::count(line.begin(), line.end(), separator)) + (row_names ? 0 : 1);
    if (cells.size() < table.columns && separator != ' ' && written >= table.columns) cells.resize(table.columns);
    if (cells.size() != table.columns)
      refuse("{}: line {}: has {} columns, and the rows above have {}", name, line_number, cells.size(),
             table.columns);
    for (std::size_t j = 0; j < cells.size(); ++j) {
      const auto number = parse_number(cells[j].empty() ? "nan" : cells[j]);
      if (!number)
        refuse("{}: line {}, column {}: '{:.40}' is not a number", name, line_number, j + (row_names ? 2 : 1),
               cells[j]);
      table.digits = std::max(table.digits, number->digits);
      if (number->parts[1] != 0 || !table.tails.empty()) {
        table.tails.resize(2 * table.values.size());
        table.tails.insert(table.tails.end(), {number->parts[1], number->parts[2]});
      }
      table.values.push_back(number->parts[0]);
    }
  });
  if (table.columns == 0) refuse("{}: holds no row of numbers", name);
  if (above.size() == table.columns + 1 && row_names) above.erase(above.begin());
  if (above.size() + 1 == table.columns) above.insert(above.begin(), "");  // R leaves out the row names' name
  if (above.size() == table.columns)
    std::transform(above.begin(), above.end(), std::back_inserter(table.header), plain_name);
  return table;
}

}  // namespace sgdref
