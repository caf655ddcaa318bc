#include "sgdref/study/plot.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/io/process.hpp"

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

std::string data_block(const Plot& plot, const Series& series) {
  std::string block;
  for (std::size_t i = 0; i < series.x.size(); ++i) {
    const double x = series.x[i];
    const double y = series.y[i];
    if (!std::isfinite(x + y) || (plot.log_x && x <= 0) || (plot.log_y && y <= 0)) continue;
    const auto end = [&](const std::vector<double>& ends) {
      return ends.empty() || !std::isfinite(ends[i]) || (plot.log_y && ends[i] <= 0) ? y : ends[i];
    };
    block += fmt::format("{:.9g} {:.9g} {:.9g} {:.9g}\n", x, y, end(series.low), end(series.high));
  }
  return block;
}

}  // namespace

Drawing draw_plot(const Plot& plot) {
  const ScratchFolder scratch;
  std::string script = fmt::format(
      "set encoding utf8\nset terminal svg size 760,420 dynamic noenhanced font 'sans-serif,13' background "
      "'#ffffff'\nset output {}\n"
      "set title {}\nset xlabel {}\nset ylabel {}\nset key outside right top Left reverse\nset grid lc rgb "
      "'#dddddd'\nset border 3\nset tics nomirror\n"
      "set format '%g'\nset offsets graph 0.02, graph 0.02, graph 0.03, graph 0.03\nset autoscale xfix\n{}{}",
      gnuplot_text((scratch / "plot.svg").string()), gnuplot_text(plot.title), gnuplot_text(plot.x_label),
      gnuplot_text(plot.y_label), plot.log_x ? "set logscale x\n" : "", plot.log_y ? "set logscale y\n" : "");
  if (!plot.x_ticks.empty()) script += fmt::format("set xtics ({})\n", fmt::join(plot.x_ticks, ", "));
  script += "set pointintervalbox 0\n";
  std::string command;
  for (std::size_t k = 0; k < plot.series.size(); ++k) {
    const Series& series = plot.series[k];
    const std::string block = data_block(plot, series);
    if (block.empty()) continue;
    script += fmt::format("$data{} << END\n{}END\n", k, block);
    const char* style = series.style == Series::Style::points   ? "1:2:3:4 with yerrorbars pt 7 ps 0.6"
                        : series.style == Series::Style::dashed ? "1:2 with lines lw 1.3 dt 2"
                                                                : "1:2 with lines lw 1.6";
    command += fmt::format("{} $data{} using {} lc rgb '{}' title {}", command.empty() ? "plot" : ",", k, style,
                           palette.at(series.colour % palette.size()), gnuplot_text(series.label));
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
