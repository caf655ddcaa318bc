// A run's overlap beside the population dynamics.
#pragma once

#include "sgdref/case/case.hpp"
#include "sgdref/report/plot.hpp"

namespace sgdref {

// `overlaps[k]` is m or M at `steps[k]`, and the first is the start.
Plot overlap_plot(const Case& c, const std::vector<double>& steps, const std::vector<Matrix<double>>& overlaps);

}  // namespace sgdref
