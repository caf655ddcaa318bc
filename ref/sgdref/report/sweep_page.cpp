#include "sgdref/report/sweep_page.hpp"

#include <fmt/ranges.h>

#include "sgdref/io/files.hpp"

namespace sgdref {
namespace {

template <class Predicate>
bool any_point(const SweepSummary& summary, const Predicate& holds) {
  return std::ranges::any_of(summary.groups,
                             [&](const GroupSummary& group) { return std::ranges::any_of(group.points, holds); });
}

bool has_law(const SweepSummary& summary) {
  return any_point(summary, [](const PointSummary& one) { return one.law.has_value(); });
}

std::string best_sentence(const SweepSummary& summary, std::size_t dimension) {
  const std::string at = fmt::format("At N = {}", summary.sweep.dimensions[dimension]);
  const std::optional<BestGroup>& best = summary.best[dimension];
  const auto arrives = [&](const GroupSummary& group) { return group.points[dimension].reached > 0; };
  if (!best && std::ranges::none_of(summary.groups, arrives))
    return at + " no run reaches the level, so no value is best.\n";
  if (!best) return at + " there is no value at which most runs end at the level or above, so none is best.\n";
  const PointSummary& winner = summary.groups[best->group].points[dimension];
  std::vector<std::string> rivals;
  for (const std::size_t group : best->rivals) rivals.push_back(summary.groups[group].label);
  return fmt::format(
      "{} the best is {}: {} of {} runs reach the level{}{}.{}\n", at, summary.groups[best->group].label,
      winner.reached, winner.times.size(),
      std::isinf(winner.median.value) ? "" : ", in a median of " + cell(winner.median.value) + " steps",
      summary.sweep.follows_after_arrival() ? fmt::format(", and {} end there", winner.recovered) : "",
      rivals.empty()      ? ""
      : rivals.size() > 3 ? fmt::format(" These runs cannot tell it from {} others.", rivals.size())
                          : fmt::format(" These runs cannot tell it from {}.", fmt::join(rivals, "; or ")));
}

std::string slope_sentence(const GroupSummary& group) {
  const Range& slope = group.slope;
  return (group.label.empty() ? "" : group.label + ": ") +
         (group.points.size() < 2 ? "One dimension gives no slope.\n"
          : std::isnan(slope.value)
              ? "There is no slope, because a median is censored or zero.\n"
              : fmt::format("The median hitting time grows like N^{:.2f} ({}).\n", slope.value,
                            std::isfinite(slope.low)
                                ? fmt::format("95% interval {:.2f} to {:.2f}", slope.low, slope.high)
                                : "too few finished runs for an interval"));
}

// One curve of the plots: the points that differ only in what is on the x axis.
struct Curve {
  std::string label;
  std::vector<std::pair<double, const PointSummary*>> points;
  double slope = NAN;
};

// At one dimension, a varied number takes N's place on the axis.
bool has_value_on_axis(const Sweep& sweep) {
  return sweep.dimensions.size() == 1 && !sweep.values.empty() &&
         std::ranges::all_of(sweep.values, [](const Json& value) { return value.is_number(); });
}

std::vector<Curve> curves_of(const SweepSummary& summary) {
  const Sweep& sweep = summary.sweep;
  std::vector<Curve> curves(has_value_on_axis(sweep) ? sweep.second_count() : summary.groups.size());
  for (std::size_t k = 0; k < summary.groups.size(); ++k) {
    const GroupSummary& group = summary.groups[k];
    if (!has_value_on_axis(sweep)) {
      curves[k] = {group.label, {}, group.slope.value};
      for (const PointSummary& one : group.points) curves[k].points.emplace_back(one.point.c.N(), &one);
      continue;
    }
    Curve& curve = curves[k % curves.size()];
    if (!sweep.second_vary.empty()) curve.label = sweep.second_vary + " = " + group.points[0].point.second_value;
    curve.points.emplace_back(sweep.values[k / curves.size()], group.points.data());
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

Plot plot_of(const SweepSummary& summary, Plot plot, Range PointSummary::*sampled, double PointSummary::*exact) {
  const Sweep& sweep = summary.sweep;
  plot.x_label = has_value_on_axis(sweep) ? sweep.vary : "N";
  if (has_law(summary)) plot.title += "; the line is the exact law";
  int colour = 0;
  for (const Curve& curve : curves_of(summary)) {
    Series runs{curve.label, Series::Style::points, colour};
    Series law{"", Series::Style::line, colour++};
    for (const auto& [x, one] : curve.points) {
      runs.add(x, (one->*sampled).value, (one->*sampled).low, (one->*sampled).high);
      law.add(x, one->*exact);
    }
    plot.log_x = runs.x[0] > 0;
    if (runs.x.size() <= 10) plot.x_ticks = runs.x;
    plot.series.insert(plot.series.end(), {runs, law});
    if (plot.log_y && !has_law(summary) && std::isfinite(curve.slope))
      plot.series.push_back(fitted_line(runs, curve.slope));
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
Plot arrival_plot(const SweepSummary& summary) {
  Plot plot{"Share of runs that have arrived; dashed, the exact law", "step", "share", true, false};
  plot.y_range = {0, 1};
  for (const GroupSummary& group : summary.groups) {
    for (const PointSummary& one : group.points) {
      const auto colour = static_cast<int>(plot.series.size() / 2);
      if (!one.law || colour == 9) continue;
      const std::string N = fmt::format("N = {}", one.point.c.dimension);
      const std::string label = group.label.empty()       ? N
                                : group.points.size() > 1 ? group.label + ", " + N
                                                          : group.label;
      const double last = std::clamp(one.law->quantile(0.995), 1.0, static_cast<double>(one.point.c.steps));
      const double first = std::clamp(one.law->quantile(0.002), 1.0, last);
      Series law{"", Series::Style::dashed, colour};
      for (int k = 0; k <= 80; ++k) {
        const double t = first * std::pow(last / first, k / 80.0);
        law.add(t, one.law->probability(t));
      }
      plot.series.insert(plot.series.end(), {arrivals_of(one, {label, Series::Style::line, colour}), law});
    }
  }
  return plot;
}

void add_heat_map(const SweepSummary& summary, std::size_t dimension, Report& page) {
  const Sweep& sweep = summary.sweep;
  const std::size_t columns = sweep.second_count();
  Grid labels{{{sweep.vary + " ↓   " + sweep.second_vary + " →"}}};
  std::vector<double> shares;
  for (std::size_t k = 0; k < summary.groups.size(); ++k) {
    const PointSummary& one = summary.groups[k].points[dimension];
    if (k < columns) labels.rows[0].push_back(one.point.second_value);
    if (k % columns == 0) labels.rows.push_back({one.point.value});
    labels.rows.back().push_back(fmt::format("{:.0f}%", 100 * one.recovered_share.value));
    shares.push_back(one.recovered_share.value);
  }
  page.heading(fmt::format("Share of runs that {} the level, at N = {}",
                           sweep.follows_after_arrival() ? "reach and end at" : "reach",
                           sweep.dimensions[dimension]));
  page.heat_map(labels, shares);
}

}  // namespace

std::string sweep_answer(const SweepSummary& summary) {
  std::string text;
  for (std::size_t k = 0; k < summary.best.size(); ++k) text += best_sentence(summary, k);
  for (const GroupSummary& group : summary.groups) {
    if (group.points.size() > 1 || summary.best.empty()) text += slope_sentence(group);
  }
  return text;
}

std::string sweep_method(const SweepSummary& summary) {
  const Sweep& sweep = summary.sweep;
  const std::string gauge = Gauge(summary.groups[0].points[0].point.c.model).name();
  std::string text =
      sweep.by_final_overlap
          ? fmt::format(
                "Each run takes all of the case's steps. It counts, with the step at which it first arrived, only "
                "if it ends with {} at {} or more.",
                gauge, sweep.until)
      : sweep.follows_after_arrival()
          ? fmt::format(
                "A run arrives when {} reaches {}; one that does not is censored at the case's steps. To see "
                "whether it stays, "
                "it then goes on to the case's last step",
                gauge, sweep.until)
          : fmt::format("Each run stops when {} reaches {}; one that does not is censored at the case's steps.",
                        gauge, sweep.until);
  if (sweep.follows_after_arrival()) {
    const bool capped =
        any_point(summary, [](const PointSummary& one) { return one.point.c.steps > least_steps_followed; });
    text += capped ? fmt::format(", but not beyond both step {} and {} times its arrival.", least_steps_followed,
                                 arrivals_followed)
                   : ".";
  }
  if (sweep.recovery_is_staying &&
      any_point(summary, [](const PointSummary& one) { return !one.point.c.space().constrained(); }))
    text += " For free weights the overlap is the cosine.";
  text += any_point(summary, [](const PointSummary& one) { return one.point.by_chain; })
              ? " “chain” is the exact overlap chain, which has the law of the full simulation and not its path."
              : " The runs are full simulations in double.";
  return sweep.recovery_is_staying ? text : text + " " + earlier_meaning_note;
}

Grid sweep_table(const SweepSummary& summary) {
  const Sweep& sweep = summary.sweep;
  Grid table{{{"N", sweep.vary, sweep.second_vary, "δ", "method", "reached", "95% interval",
               sweep.follows_after_arrival() ? "end there" : "", "median steps", "95% interval",
               has_law(summary) ? "the law's share" : "", has_law(summary) ? "its median" : ""}}};
  for (const GroupSummary& group : summary.groups) {
    for (const PointSummary& one : group.points) {
      const Case& c = one.point.c;
      const auto time = [&](double t) {
        return std::isfinite(t) ? cell(t) : t < 0 ? "0" : fmt::format("> {}", c.steps);
      };
      table.rows.push_back(
          {std::to_string(c.dimension), one.point.value, one.point.second_value, cell(c.step_size * c.N()),
           one.method(), fmt::format("{} of {}", one.reached, sweep.runs),
           fmt::format("{:.2f} to {:.2f}", one.share.low, one.share.high), std::to_string(one.recovered),
           time(one.median.value), fmt::format("{} to {}", time(one.median.low), time(one.median.high)),
           one.law ? fmt::format("{:.2f}", one.law_share) : "", one.law ? time(one.law_median) : ""});
    }
  }
  // A column without a name is not used.
  for (auto j = static_cast<std::ptrdiff_t>(table.rows[0].size()); j-- > 0;) {
    if (!table.rows[0][j].empty()) continue;
    for (auto& row : table.rows) row.erase(row.begin() + j);
  }
  return table;
}

Report sweep_page(const SweepSummary& summary) {
  const Sweep& sweep = summary.sweep;
  Report page(sweep_page_title, sweep_answer(summary));
  page.paragraph(sweep_method(summary));
  for (std::size_t k = 0; k < sweep.dimensions.size() && !sweep.second_vary.empty(); ++k)
    add_heat_map(summary, k, page);
  // One point makes no curve, and the plot of its arrivals says more.
  const bool one_point = summary.groups.size() * sweep.dimensions.size() == 1;
  if (any_point(summary,
                [](const PointSummary& one) { return std::isfinite(one.median.value) && one.median.value > 0; }))
    page.plot(plot_of(summary, {"Median hitting time, with 95% intervals", "", "steps", true, true},
                      &PointSummary::median, &PointSummary::law_median));
  page.table(sweep_table(summary));
  Plot shares{"Share of runs that reach the level", "", "share", true, false};
  shares.y_range = {-0.03, 1.03};
  const bool all_arrive = !any_point(summary, [](const PointSummary& one) { return one.share.value < 1; });
  if (!has_law(summary) || !(one_point || all_arrive))
    page.plot(plot_of(summary, shares, &PointSummary::share, &PointSummary::law_share));
  if (has_law(summary)) page.plot(arrival_plot(summary));
  page.heading("The sweep");
  page.verbatim(json_text(sweep.identity()));
  return page;
}

}  // namespace sgdref
