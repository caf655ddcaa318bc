#include "sgdref/report/study_page.hpp"

#include "sgdref/experiments/hitting.hpp"
#include "sgdref/io/files.hpp"
#include "sgdref/report/study_answer.hpp"

namespace sgdref {
namespace {

std::string time_text(double steps) {
  return std::isfinite(steps) ? cell(std::round(steps)) : steps < 0 ? "0" : "never";
}

Plot search_plot(const StudySummary& summary) {
  Plot plot{"Final overlap against the significand's width, with 95% intervals", "significand bits",
            "final overlap"};
  for (const SearchSummary& search : summary.searches) {
    Series series{search.rounding, Series::Style::points, static_cast<int>(plot.series.size())};
    for (std::size_t k = 0; k < search.bits.tried.size(); ++k) {
      const Range& overlap = search.final_overlaps[k];
      series.add(search.bits.tried[k].precision.storage.digits + 0.15 * series.colour, overlap.value, overlap.low,
                 overlap.high);
    }
    plot.series.push_back(series);
  }
  const double exact = summary.exact.final_overlap.value;
  plot.series.push_back({"exact", Series::Style::dashed, -1, {2, plot.series[0].x.back()}, {exact, exact}});
  plot.marks = {{3, "e5m2"}, {4, "e4m3"}, {8, "bfloat16"}, {11, "half, tf32"}, {24, "float"}};
  if (plot.series[0].x.back() > 24) plot.marks.emplace_back(53, "double");
  return plot;
}

Plot overlap_plot(const StudySummary& summary) {
  Plot plot{"The overlap, median over seeds", "step", std::string(Gauge(summary.c.model).name())};
  for (const PrecisionSummary& one : summary.precisions) {
    plot.series.push_back({one.outcome.name, Series::Style::line, static_cast<int>(plot.series.size()),
                           summary.digit_steps, one.outcome.overlaps});
  }
  plot.series.push_back({"exact", Series::Style::dashed, -1, summary.digit_steps, summary.exact.overlaps});
  return plot;
}

// Each precision has a place on the x axis, with its seeds to the left of their mean and its interval.
Plot changes_plot(const StudySummary& summary, Plot plot, std::vector<double> Comparison::*changes,
                  Range Comparison::*mean, double tolerance) {
  Series seeds{"a seed", Series::Style::points, 0};
  Series means{"mean, 95%", Series::Style::points, 1};
  for (const PrecisionSummary& one : summary.precisions) {
    const auto at = static_cast<double>(plot.x_names.size() + 1);
    plot.x_names.push_back(one.outcome.name);
    for (const double change : one.paired.*changes) seeds.add(at - 0.12, change, change, change);
    const Range& range = one.paired.*mean;
    means.add(at + 0.12, range.value, range.low, range.high);
  }
  const std::vector<double> ends{0.5, static_cast<double>(plot.x_names.size()) + 0.5};
  plot.series = {seeds,
                 means,
                 {"tolerance", Series::Style::dashed, -1, ends, {tolerance, tolerance}},
                 {"", Series::Style::dashed, -1, ends, {-tolerance, -tolerance}}};
  return plot;
}

Plot digits_plot(const StudySummary& summary) {
  Plot plot{"Correct digits of the state, median over seeds", "step", "digits"};
  for (const auto& [outcome, path, paired] : summary.precisions) {
    plot.series.push_back({outcome.name,
                           Series::Style::line,
                           static_cast<int>(plot.series.size()),
                           {summary.digit_steps.begin() + 1, summary.digit_steps.end()},
                           {path.correct_digits.begin() + 1, path.correct_digits.end()}});
  }
  return plot;
}

}  // namespace

Grid outcome_table(const StudySummary& summary) {
  Grid table{{{"precision", "outcome", "final overlap (95%)", "median hitting time (95%)", "events"}}};
  const auto add = [&](const OutcomeSummary& one) {
    const Range& overlap = one.final_overlap;
    const Range& time = one.hitting_time;
    table.rows.push_back(
        {one.name, one.word, fmt::format("{:.3f} ({:.3f} to {:.3f})", overlap.value, overlap.low, overlap.high),
         fmt::format("{} ({} to {})", time_text(time.value), time_text(time.low), time_text(time.high)),
         one.events});
  };
  add(summary.exact);
  for (const PrecisionSummary& one : summary.precisions) add(one.outcome);
  return table;
}

Grid path_table(const StudySummary& summary) {
  Grid table{{{"precision", "path", "median parting step", "digits at the end", "growth, bits a step",
               "off the manifold", "updates lost"}}};
  for (const auto& [outcome, path, paired] : summary.precisions) {
    table.rows.push_back(
        {outcome.name,
         path.parted == 0 ? "stays close" : fmt::format("parts in {} of {}", path.parted, outcome.trials.size()),
         time_text(path.parts_at), fmt::format("{:.1f}", path.correct_digits.back()),
         std::isnan(path.growth) ? "" : fmt::format("{:.2g}", path.growth), fmt::format("{:.2g}", path.distance),
         fmt::format("{:.1f}%", 100 * path.lost)});
  }
  return table;
}

Report study_page(const StudySummary& summary) {
  const StudyOptions& options = summary.options;
  Report page(study_page_title, answer(summary));
  page.heading("Does the outcome differ?");
  page.paragraph(fmt::format(
      "Over {} seeds, the outcome is “same” if the 95% intervals of the paired changes lie within ±{} for the "
      "final overlap and within {}% for the first step at "
      "which {} reaches {}. It “differs” if a mean change is beyond that and its interval excludes 0, or a run "
      "breaks down. A format in which the run does not move is never “same”. States are looked at every {} steps.",
      options.runs, options.overlap_tolerance, 100 * options.time_tolerance, Gauge(summary.c.model).name(),
      options.until, summary.grid));
  page.table(outcome_table(summary));
  page.plot(overlap_plot(summary));
  page.plot(changes_plot(summary, {"Final overlap, less that of the exact run", "", "change"},
                         &Comparison::overlap_changes, &Comparison::overlap_change, options.overlap_tolerance));
  page.plot(changes_plot(summary,
                         {"Hitting time, over that of the exact run", "", "natural logarithm of the ratio"},
                         &Comparison::time_changes, &Comparison::time_change, std::log1p(options.time_tolerance)));
  if (!summary.searches.empty()) {
    page.heading("How few bits will do?");
    page.paragraph(
        "These formats have float's range. A named format is marked at its width, and its own range may be "
        "shorter.");
    page.plot(search_plot(summary));
  }
  page.heading("Does the path differ?");
  page.paragraph(fmt::format(
      "A path has parted once it is {} from the exact one. It may part and still reach the same outcome.",
      parting_distance));
  page.table(path_table(summary));
  page.plot(digits_plot(summary));
  page.heading("The case");
  page.verbatim(json_text(*summary.c.json));
  return page;
}

}  // namespace sgdref
