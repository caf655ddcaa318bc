// The figures of `paths`: the median and the band of many runs, with the limit drawn over them.
#include "sgdref/linalg/factor.hpp"
#include "sgdref/report/results.hpp"

namespace sgdref {
namespace {

// Some numbers of one state, each with its name.
struct Curves {
  std::string title;
  std::vector<std::string> names;
  std::function<std::vector<double>(const Overlaps&)> of;
};

constexpr std::size_t most_curves = 9;

std::string subscript(std::size_t number) {
  constexpr std::array lowered{"₀", "₁", "₂", "₃", "₄", "₅", "₆", "₇", "₈", "₉"};
  return lowered.at(number);
}

Curves entries_of(const std::string& letter, Matrix<double> Overlaps::*part, const Overlaps& blank,
                  bool is_symmetric) {
  const Matrix<double>& A = blank.*part;
  Curves curves{letter};
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < std::min<std::size_t>(A.rows(), 3); ++i) {
    for (std::size_t j = is_symmetric ? i : 0; j < std::min<std::size_t>(A.columns(), 3); ++j) {
      curves.names.push_back(A.size() == 1 ? letter : letter + subscript(i + 1) + subscript(j + 1));
      places.push_back(i + j * A.rows());
    }
  }
  curves.of = [part, places](const Overlaps& at) {
    std::vector<double> values(places.size());
    std::ranges::transform(places, values.begin(), [&](std::size_t k) { return (at.*part)[k]; });
    return values;
  };
  return curves;
}

// From a random start, chance decides which column finds which direction. These do not depend on that.
Curves singular_values_of(const std::string& letter, Matrix<double> Overlaps::*part, const Overlaps& blank) {
  const std::size_t count = std::min({(blank.*part).rows(), (blank.*part).columns(), most_curves});
  Curves curves{"singular values of " + letter};
  for (std::size_t k = 1; k <= count; ++k) curves.names.push_back("σ" + subscript(k));
  curves.of = [part, count](const Overlaps& at) {
    const Matrix<double> gram = inner(at.*part, at.*part);
    std::vector<double> values = all_finite(gram) ? eigensystem(gram).values : std::vector<double>(count, NAN);
    std::ranges::reverse(values);
    values.resize(count);
    for (double& value : values) value = value < 0 ? 0 : std::sqrt(value);
    return values;
  };
  return curves;
}

// value(k, run) is one curve, and of_limit[k] its limit.
void add_curve(const OverlapPaths& paths, const std::string& name, const std::function<double(std::size_t)>& value,
               const std::vector<double>& of_limit, double N, Plot& plot, std::vector<Series>& limits) {
  const std::size_t runs = paths.gauges.rows();
  Series band{name, Series::Style::band, static_cast<int>(plot.series.size())};
  Series limit{limits.empty() ? "N → ∞" : "", Series::Style::dashed, -1};
  for (std::size_t k = 0; k < paths.steps.size(); ++k) {
    std::vector<double> values(runs);
    for (std::size_t run = 0; run < runs; ++run) values[run] = value(k * runs + run);
    const std::vector<double> q = sample_quantiles(values, {0.5, 0.1, 0.9});
    const double alpha = static_cast<double>(paths.steps[k]) / N;
    band.add(alpha, q[0], q[1], q[2]);
    if (!of_limit.empty()) limit.add(alpha, of_limit[k]);
  }
  plot.series.push_back(band);
  limits.push_back(limit);
}

}  // namespace

std::vector<std::pair<std::string, Plot>> paths_figures(const Case& c, const OverlapPaths& paths,
                                                        const std::vector<double>& losses, const Limit& limit) {
  const Overlaps blank = blank_overlaps(c);
  const bool by_entries = c.start.kind == Start::Kind::overlap || c.model.rank * c.model.teacher_rank == 1;
  const auto blank_plot = [&](const std::string& what) {
    return Plot{fmt::format("N = {}: median and middle 80% of {} runs", c.dimension, paths.gauges.rows()),
                "α = steps/N", what};
  };
  std::vector<std::pair<std::string, Plot>> figures;
  for (const auto& [letter, part] : {std::pair{"M", &Overlaps::M}, {"Q", &Overlaps::Q}}) {
    const bool is_Q = part == &Overlaps::Q;
    if (is_Q && c.space().constrained() && c.space().columns_of_a_point(c.model.rank) == c.model.rank) continue;
    const Curves curves =
        by_entries ? entries_of(letter, part, blank, is_Q) : singular_values_of(letter, part, blank);
    std::vector<std::vector<double>> values(paths.states.columns()), of_limit(limit.states.size());
    for (std::size_t k = 0; k < values.size(); ++k) values[k] = curves.of(blank.with(paths.states.column(k)));
    std::ranges::transform(limit.states, of_limit.begin(), curves.of);
    Plot plot = blank_plot(curves.title);
    std::vector<Series> limits;
    for (std::size_t n = 0; n < curves.names.size(); ++n) {
      std::vector<double> own(of_limit.size());
      std::ranges::transform(of_limit, own.begin(), [n](const std::vector<double>& all) { return all[n]; });
      add_curve(
          paths, curves.names[n], [&](std::size_t k) { return values[k][n]; }, own, c.N(), plot, limits);
    }
    plot.series.insert(plot.series.end(), limits.begin(), limits.end());
    figures.emplace_back(letter, plot);
  }
  if (std::isnan(losses[0])) return figures;
  Plot plot = blank_plot("population loss");
  std::vector<Series> limits;
  add_curve(
      paths, "runs", [&](std::size_t k) { return losses[k]; }, limit.loss, c.N(), plot, limits);
  const std::vector<double>& lows = plot.series[0].low;
  plot.log_y = lows[0] > 0 && std::ranges::none_of(lows, [&](double low) { return low < -1e-9 * lows[0]; });
  plot.series.push_back(limits[0]);
  figures.emplace_back("loss", plot);
  return figures;
}

}  // namespace sgdref
