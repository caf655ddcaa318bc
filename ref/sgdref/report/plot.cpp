// Plots, drawn by gnuplot.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/io/process.hpp"
#include "sgdref/report/page.hpp"

namespace sgdref {
namespace {

// Okabe and Ito's colours, which the colour-blind can tell apart, and two more.
constexpr std::array palette{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00",
                             "#56b4e9", "#000000", "#999999", "#7f3c8d"};

// Inside single quotes gnuplot expands nothing. Quotes and backticks are replaced rather than trusted to its
// escapes.
std::string gnuplot_text(const std::string& text) {
  std::string quoted = "'";
  for (const char c : text)
    quoted += c == '\'' || c == '`' ? "’" : static_cast<unsigned char>(c) < ' ' ? " " : std::string(1, c);
  return quoted + "'";
}

std::string power_of_ten(int exponent) {
  constexpr std::array raised{"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
  std::string text = "10";
  for (const char c : std::to_string(exponent)) text += c == '-' ? "⁻" : raised.at(c - '0');
  return text;
}

// Every plot has one style of ticks. A logarithmic axis has powers of ten. A linear one has short plain numbers,
// and its label names the power of ten that they count.
struct Axis {
  char name;
  bool logarithmic;
  double least = INFINITY;
  double most = -INFINITY;

  [[nodiscard]] bool shows(double v) const { return std::isfinite(v) && (!logarithmic || v > 0); }
  void include(double v) {
    if (shows(v)) std::tie(least, most) = std::pair(std::min(least, v), std::max(most, v));
  }
  [[nodiscard]] int exponent() const {
    const double size = std::max(std::abs(least), std::abs(most));
    const bool plain = logarithmic || !std::isnormal(size) || (size >= 0.01 && size <= 2e4);
    return plain ? 0 : 3 * static_cast<int>(std::floor(std::log10(size) / 3));
  }
  [[nodiscard]] double scaled(double v) const { return v / std::pow(10.0, exponent()); }

  [[nodiscard]] std::string script(const std::string& label, const std::vector<double>& asked) const {
    std::vector<std::string> ticks;
    const auto add = [&](double v) {
      const auto decade = static_cast<int>(std::floor(std::log10(v) + 1e-9));
      const double lead = v / std::pow(10.0, decade);
      const bool plain = !logarithmic || (least >= 1e-3 && most < 1e5 && (!asked.empty() || most < 100 * least));
      ticks.push_back(fmt::format("'{}' {:.9g}",
                                  plain
                                      ? fmt::format("{:.6g}", scaled(v))
                                      : (lead < 1.00001 ? "" : fmt::format("{:.3g}×", lead)) + power_of_ten(decade),
                                  scaled(v)));
    };
    std::ranges::for_each(asked, add);
    if (asked.empty() && logarithmic && most >= 3 * least) {
      const auto first = static_cast<int>(std::floor(std::log10(least)));
      const auto last = static_cast<int>(std::ceil(std::log10(most)));
      for (int decade = first; decade <= last; decade += 1 + (last - first) / 9) {
        for (const double lead : most < 100 * least ? std::vector{1.0, 2.0, 5.0} : std::vector{1.0})
          add(lead * std::pow(10.0, decade));
      }
    }
    std::string text = fmt::format(
        "set {}label {}\n", name, gnuplot_text(exponent() == 0 ? label : label + " / " + power_of_ten(exponent())));
    // Over less than a factor of 3, a logarithmic axis would have no ticks, and looks like a linear one.
    if (logarithmic && most >= 3 * least) text += fmt::format("set logscale {}\n", name);
    return ticks.empty() ? text : text + fmt::format("set {}tics ({})\n", name, fmt::join(ticks, ", "));
  }
};

std::string data_block(const Series& series, const Axis& x, const Axis& y) {
  std::string block;
  for (std::size_t i = 0; i < series.x.size(); ++i) {
    if (!x.shows(series.x[i]) || !y.shows(series.y[i])) continue;
    const auto end = [&](const std::vector<double>& ends) {
      return y.scaled(ends.empty() || !y.shows(ends[i]) ? series.y[i] : ends[i]);
    };
    block += fmt::format("{:.9g} {:.9g} {:.9g} {:.9g}\n", x.scaled(series.x[i]), y.scaled(series.y[i]),
                         end(series.low), end(series.high));
  }
  return block;
}

std::string marks_script(const Plot& plot, const Axis& x) {
  std::string script;
  if (!plot.x_names.empty()) script += "set xtics rotate by 30 right ()\n";
  for (std::size_t k = 0; k < plot.x_names.size(); ++k)
    script += fmt::format("set xtics add ({} {})\n", gnuplot_text(plot.x_names[k]), k + 1);
  for (const auto& [at, name] : plot.marks) {
    script += fmt::format(
        "set arrow from {0}, graph 0 to {0}, graph 1 nohead dt 3 lc rgb '#777777'\n"
        "set label {1} at {0}, graph 0.03 rotate by 90 offset -0.8, 0 tc rgb '#555555'\n",
        x.scaled(at), gnuplot_text(name));
  }
  return script;
}

}  // namespace

Drawing draw_plot(const Plot& plot) {
  const ScratchFolder scratch;
  Axis x{'x', plot.log_x};
  Axis y{'y', plot.log_y};
  for (const Series& series : plot.series) {
    for (const double v : series.x) x.include(v);
    for (const auto* values : {&series.y, &series.low, &series.high}) {
      for (const double v : *values) y.include(v);
    }
  }
  for (const auto& mark : plot.marks) x.include(mark.first);
  if (plot.y_range) std::tie(y.least, y.most) = std::pair((*plot.y_range)[0], (*plot.y_range)[1]);
  std::string script = fmt::format(
      "set encoding utf8\n"
      "set terminal svg size 760,420 dynamic noenhanced font 'sans-serif,13' background '#ffffff'\n"
      "set output {}\nset title {}\nset key outside right top Left reverse\nset grid lc rgb '#dddddd'\n"
      "set border 3\nset tics nomirror\nset format '%.10g'\nset pointintervalbox 0\nset autoscale fix\n",
      gnuplot_text((scratch / "plot.svg").string()), gnuplot_text(plot.title));
  script += x.script(plot.x_label, plot.x_ticks) + y.script(plot.y_label, {}) + marks_script(plot, x);
  script += fmt::format("set offsets graph 0.02, graph 0.02, graph {0}, graph {0}\n", plot.y_range ? 0 : 0.03);
  if (plot.y_range) script += fmt::format("set yrange [{}:{}]\n", y.scaled(y.least), y.scaled(y.most));
  if (!plot.marks.empty())
    script += fmt::format("set xrange [{}:{}]\n", x.scaled(x.least) * 0.9, x.scaled(x.most) * 1.05);
  std::string command;
  for (std::size_t k = 0; k < plot.series.size(); ++k) {
    const Series& series = plot.series[k];
    const std::string block = data_block(series, x, y);
    if (block.empty()) continue;
    script += fmt::format("$data{} << END\n{}END\n", k, block);
    const char* style = series.style == Series::Style::points   ? "1:2:3:4 with yerrorbars pt 7 ps 0.6"
                        : series.style == Series::Style::dashed ? "1:2 with lines lw 1.3 dt 2"
                                                                : "1:2 with lines lw 1.6";
    const auto draw = [&](const char* how, const std::string& label) {
      command += fmt::format("{} $data{} using {} lc rgb '{}' title {}", command.empty() ? "plot" : ",", k, how,
                             series.colour < 0 ? "#000000" : palette.at(series.colour % palette.size()),
                             gnuplot_text(label));
    };
    if (series.style == Series::Style::band) draw("1:3:4 with filledcurves fs transparent solid 0.25 noborder", "");
    draw(style, series.label);
  }
  if (command.empty()) return {"", "there is nothing to plot"};
  write_file(scratch / "plot.gp", script + command + "\n");
  const Ending ending =
      run_process({"gnuplot", "--default-settings", (scratch / "plot.gp").string()}, scratch / "log", 60);
  if (ending.how == Ending::How::not_started)
    return {"", "gnuplot was not found, so there are no plots; install it (Debian: gnuplot-nox)"};
  if (!ending.well())
    return {"", fmt::format("gnuplot {}: {:.300}", ending.text(), read_file(scratch / "log", limits::text_bytes))};
  const std::string svg = read_file(scratch / "plot.svg", limits::text_bytes);
  return {svg.substr(std::min(svg.find("<svg"), svg.size())), ""};
}

}  // namespace sgdref
