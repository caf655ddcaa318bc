// What a plot shows. report/plot.cpp draws it.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace sgdref {

struct Series {
  enum class Style { line, dashed, points, band };

  std::string label;  // empty for none
  Style style = Style::line;
  int colour = 0;  // −1 is black
  std::vector<double> x, y;
  std::vector<double> low, high;  // error bars, for points; or the edges of a band about a line

  void add(double at, double value) {
    x.push_back(at);
    y.push_back(value);
  }
  void add(double at, double value, double from, double to) {
    add(at, value);
    low.push_back(from);
    high.push_back(to);
  }
};

struct Plot {
  std::string title, x_label, y_label;
  bool log_x = false;
  bool log_y = false;
  std::vector<Series> series;
  std::vector<double> x_ticks;  // empty for gnuplot's own
  std::optional<std::array<double, 2>> y_range;
  std::vector<std::string> x_names;                   // of the places 1, 2, …, in place of ticks
  std::vector<std::pair<double, std::string>> marks;  // named places on the x axis
};

}  // namespace sgdref
