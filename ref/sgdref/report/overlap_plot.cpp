// A run's overlap beside the population dynamics.
#include <boost/math/interpolators/cardinal_cubic_b_spline.hpp>

#include "sgdref/base/error.hpp"
#include "sgdref/optimiser/training.hpp"
#include "sgdref/report/results.hpp"
#include "sgdref/theory/population.hpp"
#include "sgdref/theory/spikes.hpp"

namespace sgdref {
namespace {

// V(m) is a double integral, and a curve would ask for it thousands of times.
Model with_tabulated_noise(const Case& c) {
  constexpr int cells = 16;
  std::array<double, cells + 1> V{};
  for (int k = 0; k <= cells; ++k) V.at(k) = c.model.noise(2.0 * k / cells - 1, c.N());
  const boost::math::interpolators::cardinal_cubic_b_spline<double> spline(V.begin(), V.end(), -1, 2.0 / cells);
  Model model = c.model;
  model.noise = [spline](double m, double /*N*/) { return std::max(spline(m), 0.0); };
  return model;
}

}  // namespace

Plot overlap_plot(const Case& c, const std::vector<double>& steps, const std::vector<Matrix<double>>& overlaps) {
  const bool sphere = !c.model.has_columns;
  const bool has_theory = as_papers_step(c) && (sphere ? bool{c.model.population} : c.model.tensor_theory);
  std::vector<double> times = steps;
  for (double& tau : times) tau *= c.step_size * (sphere ? 1 : std::sqrt(c.N()));
  Plot plot{fmt::format("{}, N = {}: the run{}", c.model.kind, c.dimension,
                        has_theory ? ", and the population dynamics (dashed)" : ""),
            "step", c.space().constrained() ? "overlap" : "overlap, as the cosine"};
  const auto is_negative = [](const Matrix<double>& M) { return *std::ranges::min_element(M) < 0; };
  plot.y_range = {std::ranges::any_of(overlaps, is_negative) ? -1.0 : 0.0, 1.0};
  if (sphere) {
    Series run{"run", Series::Style::line, 0, steps};
    for (const Matrix<double>& m : overlaps) run.y.push_back(m[0]);
    plot.series.push_back(run);
    if (has_theory)
      plot.series.push_back({"population", Series::Style::dashed, 1, steps, Flow{c.model}.at(run.y[0], times)});
    if (has_theory && c.model.noise && !c.dynamics.full_batch()) {
      const Model model = with_tabulated_noise(c);
      const Flow flow{model, c.step_size * c.N(), c.N(), static_cast<double>(c.update.batch)};
      plot.series.push_back({"with shrinkage", Series::Style::dashed, 2, steps, flow.at(run.y[0], times)});
    }
    return plot;
  }
  // Of many spikes, the first three rows and columns.
  const std::size_t shown = std::min<std::size_t>(c.model.rank, 3);
  const auto population =
      has_theory ? spike_flow(c.model.tensors[0], overlaps[0], times) : std::vector<Matrix<double>>{};
  for (std::size_t i = 0; i < std::min(shown, c.model.teacher_rank); ++i) {
    for (std::size_t j = 0; j < shown; ++j) {
      const auto colour = static_cast<int>((j + shown - i) % shown * shown + i);
      Series run{fmt::format("m{}{}", i + 1, j + 1), Series::Style::line, colour};
      Series expected{"", Series::Style::dashed, colour};
      for (std::size_t k = 0; k < steps.size(); ++k) run.add(steps[k], overlaps[k](i, j));
      for (std::size_t k = 0; k < population.size(); ++k) expected.add(steps[k], population[k](i, j));
      plot.series.insert(plot.series.end(), {run, expected});
    }
  }
  return plot;
}

}  // namespace sgdref
