#include "sgdref/report/page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "sgdref/io/own_files.hpp"

namespace sgdref {
namespace {

std::string csv_field(const std::string& text) {
  // A spreadsheet would run a cell that starts like a formula, unless it is a number.
  const bool number = text.find_first_not_of("0123456789.e+-") == std::string::npos;
  std::string safe = !number && text.find_first_of("=+-@\t\r") == 0 ? "'" + text : text;
  if (safe.find_first_of(",\"\n\r") == std::string::npos) return safe;
  std::string quoted = "\"";
  for (const char c : safe) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::size_t columns_of(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](unsigned char c) { return (c & 0xc0) != 0x80; });
}

}  // namespace

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const bool control = static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t';
    escaped += c == '&'   ? "&amp;"
               : c == '<' ? "&lt;"
               : c == '>' ? "&gt;"
               : c == '"' ? "&quot;"
               : control  ? " "
                          : std::string(1, c);
  }
  return escaped;
}

std::string cell(double value) {
  if (!std::isfinite(value)) return "";
  return std::abs(value) >= 1e4 && std::abs(value) < 1e15 ? fmt::format("{:.0f}", value)
                                                          : fmt::format("{:.5g}", value);
}

std::string Grid::csv() const {
  std::string out;
  for (const auto& row : rows) {
    for (const std::string& field : row) out += csv_field(field) + (&field == &row.back() ? '\n' : ',');
  }
  return out;
}

std::string Grid::text() const {
  std::vector<std::size_t> widths(rows.at(0).size());
  for (const auto& row : rows) {
    for (std::size_t j = 0; j < row.size(); ++j) widths.at(j) = std::max(widths.at(j), columns_of(row[j]));
  }
  std::string out;
  for (const auto& row : rows) {
    for (std::size_t j = 0; j + 1 < row.size(); ++j)
      out += row[j] + std::string(widths[j] + 2 - columns_of(row[j]), ' ');
    out += row.back() + '\n';
  }
  return out;
}

Report::Report(const std::string& title, const std::string& answer)
    : title_(escape_markup(title)), body_(fmt::format("<p class=\"answer\">{}</p>\n", escape_markup(answer))) {}

void Report::heading(const std::string& text) { body_ += fmt::format("<h2>{}</h2>\n", escape_markup(text)); }
void Report::paragraph(const std::string& text) { body_ += fmt::format("<p>{}</p>\n", escape_markup(text)); }
void Report::verbatim(const std::string& text) { body_ += fmt::format("<pre>{}</pre>\n", escape_markup(text)); }

void Report::table(const Grid& grid, const std::vector<double>& shares) {
  auto share = shares.begin();
  body_ += fmt::format("<div class=\"wide\"><table{}>\n", shares.empty() ? "" : " class=\"heat\"");
  for (const auto& row : grid.rows) {
    body_ += "<tr>";
    for (const std::string& field : row) {
      const bool is_heading = &row == grid.rows.data() || (!shares.empty() && &field == row.data());
      std::string shade;
      if (!is_heading && !shares.empty()) {
        shade = fmt::format(" style=\"background:hsl(202,80%,{:.0f}%);color:{}\"", 97 - 69 * *share,
                            *share > 0.75 ? "#fff" : "#000");
        ++share;
      }
      body_ += fmt::format("<{0}{1}>{2}</{0}>", is_heading ? "th" : "td", shade, escape_markup(field));
    }
    body_ += "</tr>\n";
  }
  body_ += "</table></div>\n";
}

void Report::plot(const Plot& plot, const Drawing& drawing) {
  if (drawing.problem.empty()) {
    body_ +=
        fmt::format("<figure role=\"img\" aria-label=\"{}\">{}</figure>\n", escape_markup(plot.title), drawing.svg);
    return;
  }
  problem_ = drawing.problem;
  paragraph(fmt::format("No plot of “{}”: {}.", plot.title, drawing.problem));
}

std::string Report::html() const {
  constexpr const char* style =
      "body{font:16px/1.5 sans-serif;color:#222;background:#fff;max-width:60rem;margin:2rem auto;padding:0 1rem}"
      ".heat td,.heat th{padding:.7rem 1rem;text-align:center;border:1px solid #fff}"
      ".answer{white-space:pre-line;font-size:1.2rem;border-left:4px solid "
      "#0072b2;padding-left:1rem}.wide,pre{overflow-x:auto}figure{margin:1rem 0;max-width:50rem}"
      "table{border-collapse:collapse;font-size:.85rem}th,td{padding:.25rem .6rem;border-bottom:1px solid "
      "#ddd;text-align:right}"
      "td{white-space:nowrap}th:first-child,td:first-child{text-align:left}pre{background:#f5f5f5;padding:.7rem;"
      "font-size:.85rem}";
  return sealed(
      fmt::format("<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" "
                  "content=\"width=device-width\">\n"
                  "<title>{0}</title>\n<style>{1}</style>\n</head>\n<body>\n<h1>{0}</h1>\n{2}</body>\n</html>\n",
                  title_, style, body_));
}

}  // namespace sgdref
