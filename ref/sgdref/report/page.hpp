// Tables, plots and pages. Whatever goes in is text, and stays text.
#pragma once

#include "sgdref/base/plot_data.hpp"

namespace sgdref {

std::string escape_markup(std::string_view text);

// Five digits, whole numbers in full, and nothing for NaN or infinity.
std::string cell(double value);

// The first row is the header.
struct Grid {
  std::vector<std::vector<std::string>> rows;

  [[nodiscard]] std::string csv() const;
  [[nodiscard]] std::string text() const;
};

// The SVG, or why there is none.
struct Drawing {
  std::string svg;
  std::string problem;
};

Drawing draw_plot(const Plot& plot);

// One self-contained HTML page.
class Report {
 public:
  Report(const std::string& title, const std::string& answer);

  void heading(const std::string& text);
  void paragraph(const std::string& text);
  void verbatim(const std::string& text);
  // With `shares`, which lie in [0, 1], it is a heat map: they shade its cells, but for its first row and column.
  void table(const Grid& grid, const std::vector<double>& shares = {});
  void plot(const Plot& plot) { this->plot(plot, draw_plot(plot)); }
  void plot(const Plot& plot, const Drawing& drawing);

  [[nodiscard]] std::string html() const;
  // Why a plot is missing, if one is.
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  std::string title_;
  std::string body_;
  std::string problem_;
};

}  // namespace sgdref
