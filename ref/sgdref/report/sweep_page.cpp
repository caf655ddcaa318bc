// A sweep's results for people.
#include <fmt/ranges.h>

#include "sgdref/report/results.hpp"

namespace sgdref {
namespace {

bool has_law(const SweepSummary& sweep) {
  return std::ranges::any_of(sweep.points, [](const PointSummary& one) { return one.law.has_value(); });
}

bool is_on_the_loss(const SweepSummary& sweep) { return Gauge(sweep.points[0].c.model).is_loss(); }

std::string best_sentence(const SweepSummary& sweep, std::size_t dimension) {
  const std::uint64_t N = sweep.dimensions[dimension];
  const std::string at = is_on_the_loss(sweep) ? "In these runs" : fmt::format("At N = {}", N);
  const std::optional<BestGroup>& best = sweep.best[dimension];
  const auto arrives = [&](const PointSummary& one) {
    return (is_on_the_loss(sweep) || one.c.dimension == N) && one.reached > 0;
  };
  if (!best && std::ranges::none_of(sweep.points, arrives))
    return at + " no run reaches the level, so no value is best.\n";
  if (!best) return at + " there is no value at which most runs end at the level or beyond, so none is best.\n";
  const PointSummary& winner = sweep.group(best->group)[dimension];
  std::vector<std::string> rivals;
  for (const std::size_t group : best->rivals) rivals.push_back(sweep.group(group)[0].label);
  return fmt::format(
      "{} the best is {}: {} of {} runs reach the level{}{}.{}\n", at, winner.label, winner.reached, sweep.runs,
      std::isinf(winner.median.value) ? "" : ", in a median of " + cell(winner.median.value) + " steps",
      sweep.follows_after_arrival() ? fmt::format(", and {} end there", winner.recovered) : "",
      rivals.empty()      ? ""
      : rivals.size() > 3 ? fmt::format(" These runs cannot tell it from {} others.", rivals.size())
                          : fmt::format(" These runs cannot tell it from {}.", fmt::join(rivals, "; or ")));
}

std::string slope_sentence(std::span<const PointSummary> group, const Range& slope) {
  const std::string label = group[0].label.empty() ? "" : group[0].label + ": ";
  if (group.size() < 2) return label + "One dimension gives no slope.\n";
  if (std::isnan(slope.value)) return label + "There is no slope, because a median is censored or zero.\n";
  return fmt::format("{}The median hitting time grows like N^{:.2f} ({}).\n", label, slope.value,
                     std::isfinite(slope.low) ? fmt::format("95% interval {:.2f} to {:.2f}", slope.low, slope.high)
                                              : "too few finished runs for an interval");
}

// One curve of the plots: the points that differ only in what is on the x axis.
struct Curve {
  std::string label;
  std::vector<std::pair<double, const PointSummary*>> points;
};

// At one dimension, a varied number takes N's place on the axis.
bool has_value_on_axis(const Sweep& sweep) {
  return sweep.dimensions.size() == 1 && !sweep.values.empty() &&
         std::ranges::all_of(sweep.values, &Json::is_number);
}

std::vector<Curve> curves_of(const SweepSummary& sweep) {
  const bool by_value = has_value_on_axis(sweep);
  std::vector<Curve> curves(by_value ? sweep.second_count() : sweep.group_count());
  for (std::size_t k = 0; k < sweep.group_count(); ++k) {
    Curve& curve = curves[k % curves.size()];
    for (const PointSummary& one : sweep.group(k)) {
      if (!by_value) curve.label = one.label;
      if (by_value && !sweep.second_vary.empty()) curve.label = sweep.second_vary + " = " + one.second_value;
      curve.points.emplace_back(by_value ? sweep.values[k / curves.size()].get<double>() : one.c.N(), &one);
    }
  }
  for (Curve& curve : curves) std::ranges::sort(curve.points);
  return curves;
}

Series fitted_line(const Series& medians, double slope) {
  double intercept = 0;
  for (std::size_t i = 0; i < medians.x.size(); ++i)
    intercept += std::log(medians.y[i] / std::pow(medians.x[i], slope)) / static_cast<double>(medians.x.size());
  Series line{"", Series::Style::dashed, medians.colour};
  for (const double N : medians.x) line.add(N, std::exp(intercept) * std::pow(N, slope));
  return line;
}

Plot plot_of(const SweepSummary& sweep, Plot plot, Range PointSummary::*sampled, double PointSummary::*exact) {
  plot.x_label = has_value_on_axis(sweep) ? sweep.vary : "N";
  if (has_law(sweep)) plot.title += "; the line is the exact law";
  int colour = 0;
  for (const Curve& curve : curves_of(sweep)) {
    Series runs{curve.label, Series::Style::points, colour};
    Series law{"", Series::Style::line, colour++};
    for (const auto& [x, one] : curve.points) {
      runs.add(x, (one->*sampled).value, (one->*sampled).low, (one->*sampled).high);
      law.add(x, one->*exact);
    }
    plot.log_x = runs.x[0] > 0;
    if (runs.x.size() <= 10) plot.x_ticks = runs.x;
    plot.series.insert(plot.series.end(), {runs, law});
    const double slope = sweep.slopes[runs.colour].value;  // there is none at one dimension
    if (plot.log_y && !has_law(sweep) && std::isfinite(slope)) plot.series.push_back(fitted_line(runs, slope));
  }
  return plot;
}

Series arrivals_of(const PointSummary& one, Series series) {
  std::vector<double> times = one.times;
  std::ranges::sort(times);
  const auto n = static_cast<double>(times.size());
  const std::size_t stride = 1 + times.size() / 300;
  for (std::size_t k = 0; k < one.reached; k += stride) {
    series.add(times[k], static_cast<double>(k) / n);
    series.add(times[k], static_cast<double>(std::min(k + stride, one.reached)) / n);
  }
  return series;
}

// The whole distribution, for as many points as there are colours.
Plot arrival_plot(const SweepSummary& sweep) {
  Plot plot{"Share of runs that have arrived; dashed, the exact law", "step", "share", true, false};
  plot.y_range = {0, 1};
  for (const PointSummary& one : sweep.points) {
    const auto colour = static_cast<int>(plot.series.size() / 2);
    if (!one.law || colour == 9) continue;
    const std::string N = fmt::format("N = {}", one.c.dimension);
    const std::string label = one.label.empty() ? N : one.label + (sweep.dimensions.size() > 1 ? ", " + N : "");
    const double last = std::clamp(one.law->quantile(0.995), 1.0, static_cast<double>(one.c.steps));
    const double first = std::clamp(one.law->quantile(0.002), 1.0, last);
    Series law{"", Series::Style::dashed, colour};
    for (int k = 0; k <= 80; ++k) {
      const double t = first * std::pow(last / first, k / 80.0);
      law.add(t, one.law->probability(t));
    }
    plot.series.insert(plot.series.end(), {arrivals_of(one, {label, Series::Style::line, colour}), law});
  }
  return plot;
}

void add_heat_map(const SweepSummary& sweep, std::size_t dimension, Report& page) {
  const std::size_t columns = sweep.second_count();
  Grid labels{{{sweep.vary + " ↓   " + sweep.second_vary + " →"}}};
  std::vector<double> shares;
  for (std::size_t k = 0; k < sweep.group_count(); ++k) {
    const PointSummary& one = sweep.group(k)[dimension];
    if (k < columns) labels.rows[0].push_back(one.second_value);
    if (k % columns == 0) labels.rows.push_back({one.value});
    labels.rows.back().push_back(fmt::format("{:.0f}%", 100 * one.recovered_share.value));
    shares.push_back(one.recovered_share.value);
  }
  page.heading(fmt::format("Share of runs that {} the level{}",
                           sweep.follows_after_arrival() ? "reach and end at" : "reach",
                           is_on_the_loss(sweep) ? "" : fmt::format(", at N = {}", sweep.dimensions[dimension])));
  page.table(labels, shares);
}

}  // namespace

std::string sweep_answer(const SweepSummary& sweep) {
  std::string text;
  for (std::size_t k = 0; k < sweep.best.size(); ++k) text += best_sentence(sweep, k);
  if (sweep.dimensions.size() == 1 && !sweep.best.empty()) return text;
  if (is_on_the_loss(sweep))
    return fmt::format("{} of {} runs reach the level.\n", sweep.points[0].reached, sweep.runs);
  for (std::size_t k = 0; k < sweep.group_count(); ++k) text += slope_sentence(sweep.group(k), sweep.slopes[k]);
  return text;
}

std::string sweep_method(const SweepSummary& sweep) {
  const std::string gauge = Gauge(sweep.points[0].c.model).name();
  const std::string arrival =
      fmt::format("{} reaches {}; one that does not is censored at the case's steps.", gauge, sweep.until);
  std::string text = "Each run stops when " + arrival;
  if (sweep.by_final_overlap) {
    text = fmt::format(
        "Each run takes all of the case's steps. It counts, with the step at which it first arrived, only if it "
        "ends with {} at {} or {}.",
        gauge, sweep.until, is_on_the_loss(sweep) ? "less" : "more");
  } else if (sweep.follows_after_arrival()) {
    const auto is_capped = [](const SweepPoint& one) { return one.c.steps > least_steps_followed; };
    const std::string cap = fmt::format(", but not beyond both step {} and {} times its arrival",
                                        least_steps_followed, arrivals_followed);
    text = fmt::format("A run arrives when {} To see whether it stays, it then goes on to the case's last step{}.",
                       arrival, std::ranges::any_of(sweep.points, is_capped) ? cap : "");
  }
  const auto is_free = [](const SweepPoint& one) { return !one.c.space().constrained(); };
  if (is_on_the_loss(sweep))
    text += fmt::format(" The loss is looked at in strides of {}.", steps_between_losses(sweep.points[0].c));
  else if (sweep.recovery_is_staying && std::ranges::any_of(sweep.points, is_free))
    text += " For free weights the overlap is the cosine.";
  text += std::ranges::any_of(sweep.points, &SweepPoint::by_chain)
              ? " “chain” is the exact overlap chain, which has the law of the full simulation and not its path."
              : " The runs are full simulations in double.";
  return sweep.recovery_is_staying ? text : text + " " + earlier_meaning_note;
}

Grid sweep_table(const SweepSummary& sweep) {
  const bool has_N = !is_on_the_loss(sweep);
  Grid table{{{has_N ? "N" : "", sweep.vary, sweep.second_vary, has_N ? "δ" : "", "method", "reached",
               "95% interval", sweep.follows_after_arrival() ? "end there" : "", "median steps", "95% interval",
               has_law(sweep) ? "the law's share" : "", has_law(sweep) ? "its median" : ""}}};
  for (const PointSummary& one : sweep.points) {
    const Case& c = one.c;
    const auto time = [&](double t) {
      return std::isfinite(t) ? cell(t) : t < 0 ? "0" : fmt::format("> {}", c.steps);
    };
    table.rows.push_back(
        {std::to_string(c.dimension), one.value, one.second_value, cell(c.step_size * c.N()), one.method(),
         fmt::format("{} of {}", one.reached, sweep.runs),
         fmt::format("{:.2f} to {:.2f}", one.share.low, one.share.high), std::to_string(one.recovered),
         time(one.median.value), fmt::format("{} to {}", time(one.median.low), time(one.median.high)),
         one.law ? fmt::format("{:.2f}", one.law_share) : "", one.law ? time(one.law_median) : ""});
  }
  // A column without a name is not used.
  for (auto j = static_cast<std::ptrdiff_t>(table.rows[0].size()); j-- > 0;) {
    if (!table.rows[0][j].empty()) continue;
    for (auto& row : table.rows) row.erase(row.begin() + j);
  }
  return table;
}

Report sweep_page(const SweepSummary& sweep) {
  Report page(sweep_page_title, sweep_answer(sweep));
  page.paragraph(sweep_method(sweep));
  for (std::size_t k = 0; k < sweep.dimensions.size() && !sweep.second_vary.empty(); ++k)
    add_heat_map(sweep, k, page);
  const auto has_median = [](const PointSummary& one) { return std::isnormal(one.median.value); };
  const bool has_an_axis = !is_on_the_loss(sweep) || has_value_on_axis(sweep);
  if (has_an_axis && std::ranges::any_of(sweep.points, has_median))
    page.plot(plot_of(sweep, {"Median hitting time, with 95% intervals", "", "steps", true, true},
                      &PointSummary::median, &PointSummary::law_median));
  page.table(sweep_table(sweep));
  Plot shares{"Share of runs that reach the level", "", "share", true, false};
  shares.y_range = {-0.03, 1.03};
  const auto all_arrive = [](const PointSummary& one) { return one.share.value == 1; };
  // One point makes no curve, and the plot of its arrivals says more.
  if (has_an_axis &&
      (!has_law(sweep) || (sweep.points.size() > 1 && !std::ranges::all_of(sweep.points, all_arrive))))
    page.plot(plot_of(sweep, shares, &PointSummary::share, &PointSummary::law_share));
  if (has_law(sweep)) page.plot(arrival_plot(sweep));
  page.heading("The sweep");
  page.verbatim(json_text(sweep.identity()));
  return page;
}

}  // namespace sgdref
