// Plots, drawn by gnuplot.
#pragma once

#include <optional>
#include "sgdref/base/plot_data.hpp"

namespace sgdref {

// The SVG, or why there is none.
struct Drawing {
  std::string svg;
  std::string problem;
};

Drawing draw_plot(const Plot& plot);

}  // namespace sgdref
