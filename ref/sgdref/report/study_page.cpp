// A precision study's results for people: two tables, and the page that holds them.
#include "sgdref/report/results.hpp"

namespace sgdref {
namespace {

std::string time_text(double steps) {
  return std::isfinite(steps) ? cell(std::round(steps)) : steps < 0 ? "0" : "never";
}

Plot search_plot(const Study& study, const std::vector<BitSearch>& searches) {
  const std::string noun = study.grid.gauge.noun();
  Plot plot{"Final " + noun + " against the significand's width, with 95% intervals", "significand bits",
            "final " + noun};
  for (const BitSearch& search : searches) {
    Series series{search.name, Series::Style::points, static_cast<int>(plot.series.size())};
    for (const auto& [bits, one] : search.tried)
      series.add(bits + 0.3 * series.colour / static_cast<double>(searches.size()), one.final_overlap.value,
                 one.final_overlap.low, one.final_overlap.high);
    plot.series.push_back(series);
  }
  const double exact = study.exact().final_overlap.value;
  plot.series.push_back({"exact", Series::Style::dashed, -1, {2, plot.series[0].x.back()}, {exact, exact}});
  plot.log_y = study.grid.gauge.is_loss() &&
               std::ranges::all_of(plot.series, [](const Series& s) { return std::ranges::min(s.y) > 0; });
  plot.marks = {{3, "e5m2"}, {4, "e4m3"}, {8, "bfloat16"}, {11, "half, tf32"}, {24, "float"}};
  if (plot.series[0].x.back() > 24) plot.marks.emplace_back(53, "double");
  return plot;
}

// A line for each precision, over the kept steps from number `first` on.
Plot medians_plot(const Study& study, Plot plot, std::vector<double> Comparison::*medians, std::size_t first) {
  const std::vector<double>& steps = study.grid.kept_steps;
  for (const Comparison& one : study.compared()) {
    Series line{one.name, Series::Style::line, static_cast<int>(plot.series.size())};
    for (std::size_t k = first; k < steps.size(); ++k) line.add(steps[k], (one.*medians)[k]);
    plot.series.push_back(line);
  }
  return plot;
}

// Each precision has a place on the x axis, with its seeds to the left of their mean and its interval.
Plot changes_plot(const Study& study, Plot plot, Comparison::Change Comparison::*change) {
  Series seeds{"a seed", Series::Style::points, 0};
  Series means{"mean, 95%", Series::Style::points, 1};
  for (const Comparison& one : study.compared()) {
    const auto at = static_cast<double>(plot.x_names.size() + 1);
    plot.x_names.push_back(one.name);
    for (const double of_seed : (one.*change).of_seeds) seeds.add(at - 0.12, of_seed, of_seed, of_seed);
    const Range& mean = (one.*change).mean;
    means.add(at + 0.12, mean.value, mean.low, mean.high);
  }
  const double tolerance = (study.compared()[0].*change).tolerance;
  const std::vector<double> ends{0.5, static_cast<double>(plot.x_names.size()) + 0.5};
  plot.series = {seeds,
                 means,
                 {"tolerance", Series::Style::dashed, -1, ends, {tolerance, tolerance}},
                 {"", Series::Style::dashed, -1, ends, {-tolerance, -tolerance}}};
  return plot;
}

}  // namespace

Grid outcome_table(const Study& study) {
  Grid table{{{"precision", "outcome", "final " + study.grid.gauge.noun() + " (95%)", "median hitting time (95%)",
               "events"}}};
  for (const Comparison& one : study.rows) {
    const Range& overlap = one.final_overlap;
    const Range& time = one.hitting_time;
    table.rows.push_back(
        {one.name, one.word(),
         fmt::format(
             fmt::runtime(study.grid.gauge.is_loss() ? "{:.4g} ({:.4g} to {:.4g})" : "{:.3f} ({:.3f} to {:.3f})"),
             overlap.value, overlap.low, overlap.high),
         fmt::format("{} ({} to {})", time_text(time.value), time_text(time.low), time_text(time.high)),
         one.events});
  }
  return table;
}

Grid path_table(const Study& study) {
  Grid table{{{"precision", "path", "median parting step", "digits at the end", "growth, bits a step",
               "off the manifold", "updates lost"}}};
  for (const Comparison& one : study.compared()) {
    table.rows.push_back(
        {one.name,
         one.parted == 0 ? "stays close" : fmt::format("parts in {} of {}", one.parted, one.trials.size()),
         time_text(one.parts_at), fmt::format("{:.1f}", one.correct_digits.back()),
         std::isnan(one.growth) ? "" : fmt::format("{:.2g}", one.growth), fmt::format("{:.2g}", one.distance),
         fmt::format("{:.1f}%", 100 * one.lost)});
  }
  return table;
}

Grid parts_table(const Study& study) {
  Grid table{{{"part", "bits that are enough", "bits that are too few",
               "final " + study.grid.gauge.noun() + " with too few"}}};
  for (const BitSearch& part : study.parts) {
    const bool differs = part.tried.contains(part.too_few);
    table.rows.push_back({part.name, part.enough ? std::to_string(*part.enough) : "",
                          differs ? std::to_string(part.too_few) : "",
                          differs ? fmt::format("{:.4g}", part.tried.at(part.too_few).final_overlap.value) : ""});
  }
  return table;
}

Report study_page(const Study& study) {
  const StudyOptions& options = study.options;
  const std::string gauge = study.grid.gauge.name();
  const std::string noun = study.grid.gauge.noun();
  const bool is_loss = study.grid.gauge.is_loss();
  Report page(study_page_title, study_answer(study));
  page.heading("Does the outcome differ?");
  page.paragraph(fmt::format(
      "Over {} seeds, the outcome is “same” if the 95% intervals of the paired changes lie within ±{} for the "
      "final {} and within {}% for the first step at which {} reaches {}. It “differs” if a mean change is "
      "beyond that and its interval excludes 0, or a run breaks down. A format in which the run does not move is "
      "never “same”. States are looked at every {} steps.",
      options.runs,
      is_loss ? fmt::format("{}%", 100 * options.overlap_tolerance) : fmt::format("{}", options.overlap_tolerance),
      noun, 100 * options.time_tolerance, gauge, options.until, study.grid.c.record_every));
  if (is_loss)
    page.paragraph(
        "The change of a loss is taken relative to the exact run's final loss, but at least to the level or to a "
        "hundredth of the loss's fall, whichever is less.");
  page.table(outcome_table(study));
  Plot overlaps =
      medians_plot(study, {"The " + noun + ", median over seeds", "step", gauge}, &Comparison::overlaps, 0);
  overlaps.series.push_back({"exact", Series::Style::dashed, -1, study.grid.kept_steps, study.exact().overlaps});
  overlaps.log_y = is_loss && std::ranges::min(study.exact().overlaps) > 0;
  page.plot(overlaps);
  page.plot(changes_plot(
      study, {"Final " + noun + ", less that of the exact run", "", is_loss ? "relative change" : "change"},
      &Comparison::overlap_change));
  page.plot(changes_plot(study, {"Hitting time, over that of the exact run", "", "natural logarithm of the ratio"},
                         &Comparison::time_change));
  if (!study.searches.empty()) {
    page.heading("How few bits will do?");
    page.paragraph(
        "These formats have float's range. A named format is marked at its width, and its own range may be "
        "shorter.");
    page.plot(search_plot(study, study.searches));
  }
  if (!study.parts.empty()) {
    page.heading("Which part needs the bits?");
    page.paragraph(
        "One part at a time is rounded to nearest, with float's range, and all else is in float. Parts that do "
        "alone need not do together.");
    page.table(parts_table(study));
    page.plot(search_plot(study, study.parts));
  }
  page.heading("Does the path differ?");
  page.paragraph(fmt::format(
      "A path has parted once it is {} from the exact one. It may part and still reach the same outcome.",
      parting_distance));
  page.table(path_table(study));
  page.plot(medians_plot(study, {"Correct digits of the state, median over seeds", "step", "digits"},
                         &Comparison::correct_digits, 1));
  page.heading("The case");
  page.verbatim(json_text(*study.grid.c.json));
  return page;
}

}  // namespace sgdref
