#include "kit/figures.hpp"

#include <fmt/format.h>

#include <fstream>

#include "kit/runs.hpp"
#include "sgdref/study/plot.hpp"
#include "sgdref/study/statistics.hpp"
#include "sgdref/theory/population.hpp"

namespace sgdref::proofs {
namespace {

constexpr double paper_N = 3000;

void save(const Plot& plot, const std::filesystem::path& file) {
  const Drawing drawing = draw_plot(plot);
  if (drawing.svg.empty()) throw std::runtime_error(drawing.problem);
  if (!(std::ofstream(file) << drawing.svg << std::flush))
    throw std::runtime_error("cannot write " + file.string());
  fmt::print("wrote {}\n", file.string());
}

Model network(const std::string& activation) {
  return single_index('"' + activation + '"', '"' + activation + '"');
}

// About 400 points of each run, against t/N. They are evenly spaced, or else evenly in log t.
std::vector<Series> curves(const Case& c, std::size_t runs, bool logarithmic = false) {
  std::vector<Series> series;
  for (std::size_t run = 0; run < runs; ++run)
    series.push_back({fmt::format("seed {}", c.seed + run), Series::Style::line, static_cast<int>(run)});
  std::vector<std::uint64_t> due(runs, logarithmic ? c.dimension : 0);
  follow(c, runs, [&](std::size_t run, std::uint64_t t, double m) {
    if (t != due[run]) return;
    series[run].add(static_cast<double>(t) / c.N(), m);
    due[run] = std::min(c.steps, t + (logarithmic ? t / 40 : c.steps / 400));
  });
  return series;
}

Plot four_runs(const std::string& title, const Case& c) {
  return {fmt::format("{}, N = 3000, δ = {:g}", title, c.step_size * c.N()),
          "steps / N",
          "overlap m",
          false,
          false,
          curves(c, 4)};
}

Plot warm_runs(const std::string& title, const Model& model, double delta) {
  Plot plot = four_runs(title, setting(model, paper_N, delta, 500, 0.5));
  Series flow{"population", Series::Style::dashed, 6, plot.series[0].x};
  Values times = flow.x;
  for (double& tau : times) tau *= delta;
  flow.y = Flow{model}.at(0.5, times);
  plot.series.push_back(flow);
  return plot;
}

void draw_paper_figures(const std::filesystem::path& folder) {
  save(four_runs("z² from a random start", setting(network("square"), paper_N, 0.02, 100)),
       folder / "figure-2-1-square.svg");
  const double delta = 2e-4;
  const Plot search = four_runs("He₃ from a random start", setting(network("he3"), paper_N, delta, 30000));
  save(search, folder / "figure-2-1-he3.svg");
  save(warm_runs("z² from m = ½", network("square"), 0.001), folder / "figure-2-2-square.svg");
  save(warm_runs("He₃ from m = ½", network("he3"), delta), folder / "figure-2-2-he3.svg");

  // The first seed on which He₃ recovers, so that all three times show.
  std::size_t run = 0;
  while (run + 1 < search.series.size() && search.series[run].y.back() < 0.9) ++run;
  Plot three{fmt::format("Three activations on seed {}, N = 3000, δ = {:g}", run + 1, delta), "steps / N",
             "overlap |m|", true};
  for (const auto& [name, label] :
       {std::pair{"cube", "z³, k = 1"}, {"square", "z², k = 2"}, {"he3", "He₃, k = 3"}}) {
    Case c = setting(network(name), paper_N, delta, 30000);
    c.seed += run;
    Series series = curves(c, 1, true)[0];
    for (double& m : series.y) m = std::abs(m);
    series.label = label;
    series.colour = static_cast<int>(three.series.size());
    three.series.push_back(series);
  }
  save(three, folder / "figure-2-3.svg");
}

Plot thresholds() {
  Plot plot{"Steps to m = ½ on the spiked tensor: medians of 16 runs, 95% intervals", "dimension N", "steps", true,
            true};
  const Values wide{256, 1024, 4096, 16384, 65536, 262144, 1e6};
  for (const auto& [k, dimensions] :
       {std::pair{1, wide}, {2, wide}, {3, {128, 256, 512, 1024, 2048, 4096, 12800}}, {4, {128, 256, 512, 1024}}}) {
    const std::vector<Values> times = threshold_times(k, dimensions, 16);
    Series medians{fmt::format("k = {}: slope {:.2f}", k, log_log_slope(dimensions, times).value),
                   Series::Style::points, k - 1};
    for (std::size_t i = 0; i < times.size(); ++i) {
      const Range middle = median_range(times[i]);
      medians.add(dimensions[i], middle.value, middle.low, middle.high);
    }
    plot.series.push_back({"", Series::Style::dashed, k - 1, medians.x, medians.y});
    plot.series.push_back(medians);
  }
  return plot;
}

Plot elimination() {
  const Case c = stored_case("three-spikes.json");
  Plot plot{"Three spikes, one after another: p = 3, λ = (3, 2, 1), N = 500", "steps", "overlap"};
  for (int k = 0; k < 9; ++k) {
    plot.series.push_back(k % 4 == 0 ? Series{fmt::format("v{0}·x{0}", k / 4 + 1), Series::Style::line, k / 4}
                                     : Series{k == 7 ? "the other six" : "", Series::Style::line, 7});
  }
  simulate(c, Method::full, 0, [&](std::uint64_t t, const Matrix<double>& M) {
    for (std::size_t k = 0; k < M.size() && c.records(t); ++k) plot.series[k].add(static_cast<double>(t), M[k]);
    return true;
  });
  std::stable_partition(plot.series.begin(), plot.series.end(), [](const Series& s) { return s.colour == 7; });
  return plot;
}

}  // namespace

void draw_figures(const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  save(elimination(), folder / "elimination.svg");
  save(thresholds(), folder / "thresholds.svg");
  draw_paper_figures(folder);
}

}  // namespace sgdref::proofs
