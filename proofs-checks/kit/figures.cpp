#include "kit/figures.hpp"

#include <fmt/format.h>

#include <boost/math/distributions/normal.hpp>

#include <fstream>

#include "kit/learners.hpp"
#include "sgdref/report/page.hpp"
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

// Four runs, and the population dynamics from their start, or else from the median of a random start.
Plot four_runs(const std::string& title, const Case& c, double lowest_overlap) {
  const double delta = c.step_size * c.N();
  Plot plot{fmt::format("{}, N = 3000, δ = {:g}", title, delta), "steps / N", "overlap m"};
  plot.y_range = {lowest_overlap, 1};
  plot.series = curves(c, 4);
  const bool is_random = c.start.kind == Start::Kind::positive;
  const double m0 = is_random ? quantile(boost::math::normal(), 0.75) / std::sqrt(c.N()) : c.start.value[0];
  Series flow{"population", Series::Style::dashed, 6, plot.series[0].x};
  Values times = flow.x;
  for (double& tau : times) tau *= delta;
  flow.y = Flow{c.model}.at(m0, times);
  plot.series.push_back(flow);
  return plot;
}

void draw_paper_figures(const std::filesystem::path& folder) {
  save(four_runs("z² from a random start", setting(network("square"), paper_N, 0.02, 100), -1),
       folder / "figure-2-1-square.svg");
  const double delta = 2e-4;
  const Plot search = four_runs("He₃ from a random start", setting(network("he3"), paper_N, delta, 30000), -0.2);
  save(search, folder / "figure-2-1-he3.svg");
  save(four_runs("z² from m = ½", setting(network("square"), paper_N, 0.001, 500, 0.5), 0.4),
       folder / "figure-2-2-square.svg");
  save(four_runs("He₃ from m = ½", setting(network("he3"), paper_N, delta, 500, 0.5), 0.4),
       folder / "figure-2-2-he3.svg");

  // The first seed on which He₃ recovers, so that all three times show.
  std::size_t run = 0;
  while (run < 3 && search.series[run].y.back() < 0.9) ++run;
  Plot three{fmt::format("Three activations on seed {}, N = 3000, δ = {:g}", run + 1, delta), "steps / N",
             "overlap |m|", true};
  three.y_range = {0, 1};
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
  Plot plot{"Median steps to m = ½ from a random start, by the exact law", "dimension N", "steps", true, true};
  std::vector<Learner> learners = every_learner();
  learners.push_back(tensor_learner(4));
  std::ranges::reverse(learners);  // so that the key has the order of the curves
  for (const Learner& learner : learners) {
    Series medians{fmt::format("k = {}, {}", learner.k, learner.model.tensors.empty() ? learner.name : "tensor"),
                   learner.model.tensors.empty() ? Series::Style::dashed : Series::Style::line, learner.k - 1};
    for (const double N : {1e4, 1e6, 1e8, 1e10, 1e12})
      medians.add(N, N * learner.time_unit() * learner.median_alpha(fastest_schedule(learner.k, N), 0.5));
    plot.series.push_back(medians);
  }
  return plot;
}

Plot elimination() {
  const Case c = stored_case("three-spikes.json");
  Plot plot{"Three spikes, one after another: p = 3, λ = (3, 2, 1), N = 500", "steps", "overlap"};
  plot.y_range = {-0.2, 1};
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
