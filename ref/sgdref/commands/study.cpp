#include "sgdref/commands/study.hpp"

#include "sgdref/base/error.hpp"
#include "sgdref/study/report.hpp"

namespace sgdref {
namespace {

std::vector<double> field_of(const std::vector<Trial>& trials, double Trial::*field) {
  std::vector<double> values;
  for (const Trial& trial : trials) {
    if (!std::isnan(trial.*field)) values.push_back(trial.*field);
  }
  return values;
}

std::size_t count_finite(const std::vector<double>& values) {
  return std::count_if(values.begin(), values.end(), [](double value) { return std::isfinite(value); });
}

// The median over seeds of −log₁₀ of the distance from the exact state; binary128 holds 34.
std::vector<double> correct_digits(const std::vector<Trial>& trials, std::size_t rows) {
  std::vector<double> digits;
  for (std::size_t row = 0; row < rows; ++row) {
    std::vector<double> each;
    each.reserve(trials.size());
    for (const Trial& trial : trials)
      each.push_back(row < trial.errors.size() ? std::clamp(-std::log10(trial.errors[row]), 0.0, 34.0) : 0);
    digits.push_back(median(each));
  }
  return digits;
}

std::string time_text(double steps) {
  return std::isfinite(steps) ? cell(std::round(steps)) : steps < 0 ? "0" : "never";
}

std::string events_of(const std::vector<Trial>& trials) {
  std::string text;
  for (const auto field : {&Trial::breaks_at, &Trial::stalls_at}) {
    const std::vector<double> at = field_of(trials, field);
    const auto first = std::min_element(at.begin(), at.end());
    if (std::isinf(*first)) continue;
    text += fmt::format("{}{} in {}, first at step {}", text.empty() ? "" : "; ",
                        field == &Trial::breaks_at ? trials[first - at.begin()].breakdown : "stalls",
                        count_finite(at), *first);
  }
  return text;
}

// Gathers each precision's results as JSON, tables and plots.
struct StudyPages {
  Json rows = Json::array();
  Grid each_trial{
      {{"precision", "seed", "outcome", "final_overlap", "hitting_time", "parts_at", "growth_bits_per_step",
        "manifold_distance", "lost_updates", "stalls_at", "breaks_at", "breakdown"}}};
  Grid outcomes{{{"precision", "outcome", "final overlap (95%)", "median hitting time (95%)", "events"}}};
  Grid paths{{{"precision", "path", "median parting step", "digits at the end", "growth, bits a step",
               "off the manifold", "updates lost"}}};
  Plot digits{"Correct digits of the state, median over seeds", "step", "digits"};

  void add_outcome(const std::string& name, std::string_view word, const std::vector<Trial>& trials,
                   std::uint64_t seed) {
    const Range overlap = mean_range(field_of(trials, &Trial::final_overlap));
    const Range time = median_range(field_of(trials, &Trial::hitting_time));
    outcomes.rows.push_back(
        {name, std::string(word),
         fmt::format("{:.3f} ({:.3f} to {:.3f})", overlap.value, overlap.low, overlap.high),
         fmt::format("{} ({} to {})", time_text(time.value), time_text(time.low), time_text(time.high)),
         events_of(trials)});
    rows.push_back({{"precision", name},
                    {"outcome", word},
                    {"final_overlap", overlap.value},
                    {"final_overlap_interval", {overlap.low, overlap.high}},
                    {"hitting_time", time.value},
                    {"hitting_time_interval", {time.low, time.high}},
                    {"events", events_of(trials)}});
    for (const Trial& t : trials) {
      each_trial.rows.push_back({name, std::to_string(seed++), std::string(word),
                                 fmt::format("{}", t.final_overlap), cell(t.hitting_time), cell(t.parts_at),
                                 cell(t.growth), cell(t.distance), cell(t.lost), cell(t.stalls_at),
                                 cell(t.breaks_at), t.breakdown});
    }
  }

  void add(const Comparison& one, const std::vector<double>& steps, std::uint64_t seed) {
    const std::string name = one.precision.name();
    add_outcome(name, one.word(), one.trials, seed);
    const std::vector<double> parts = field_of(one.trials, &Trial::parts_at);
    const std::vector<double> distances = field_of(one.trials, &Trial::distance);
    const std::vector<double> curve = correct_digits(one.trials, steps.size());
    const double growth = median(field_of(one.trials, &Trial::growth));
    const double distance = *std::max_element(distances.begin(), distances.end());
    const double lost = mean_range(field_of(one.trials, &Trial::lost)).value;
    paths.rows.push_back({name,
                          count_finite(parts) == 0
                              ? "stays close"
                              : fmt::format("parts in {} of {}", count_finite(parts), parts.size()),
                          time_text(median(parts)), fmt::format("{:.1f}", curve.back()),
                          std::isnan(growth) ? "" : fmt::format("{:.2g}", growth), fmt::format("{:.2g}", distance),
                          fmt::format("{:.1f}%", 100 * lost)});
    digits.series.push_back({name,
                             Series::Style::line,
                             static_cast<int>(digits.series.size()),
                             {steps.begin() + 1, steps.end()},
                             {curve.begin() + 1, curve.end()}});
    rows.back().update({{"path_differs", count_finite(parts) > 0},
                        {"parts_at", median(parts)},
                        {"growth_bits_per_step", growth},
                        {"manifold_distance", distance},
                        {"lost_updates", lost},
                        {"correct_digits", curve}});
  }
};

std::string bits_phrase(const FewestBits& bits) {
  std::string enough =
      bits.enough ? fmt::format("{} significand bits", *bits.enough) : "more seeds or more than 53 bits";
  if (bits.too_few + 1 == bits.enough) return enough;
  return enough + (bits.too_few > 1
                       ? fmt::format(" ({} are too few; between, these seeds cannot tell)", bits.too_few)
                       : " (with fewer, these seeds cannot tell)");
}

}  // namespace

Result study_command(const Case& c, const StudyRequest& request, const fs::path& folder, bool replace,
                     const Progress& progress) {
  if (c.shortcut)
    refuse("{}: shortcut: it has a law and no path, and a study compares paths; use the dense tensor", c.name);
  if (request.precisions.empty()) refuse("--precisions: the list is empty");
  std::vector<Precision> precisions;
  std::transform(request.precisions.begin(), request.precisions.end(), std::back_inserter(precisions),
                 parse_precision);
  if (request.search_accumulator == binary128) refuse("--accumulate: quad does not mix with another format");
  NewFolder out(folder, replace, [](const fs::path& entry) {
    const fs::path name = entry.filename();
    return fs::exists(entry.parent_path() / "study.json") &&
           (name == "study.json" || name == "results.csv" || name == "report.html");
  });
  const auto phase = [&](double from, double share) -> Progress {
    return [=, &progress](double done) { report(progress, from + share * done); };
  };
  const PrecisionStudy study(c, request.options, phase(0, 0.6));

  StudyPages pages;
  pages.add_outcome("exact", "", study.exact(), c.seed);
  for (std::size_t k = 0; k < precisions.size(); ++k) {
    const double share = 0.2 / static_cast<double>(precisions.size());
    pages.add(study.compare(precisions[k], phase(0.6 + share * static_cast<double>(k), share)), study.error_steps(),
              c.seed);
  }

  Plot search{"Final overlap against the significand's width, with 95% intervals", "significand bits",
              "final overlap"};
  Json fewest;
  std::vector<std::string> phrases;
  for (const Rounding rounding : {Rounding::nearest, Rounding::stochastic}) {
    const char* name = rounding == Rounding::nearest ? "nearest" : "stochastic";
    const FewestBits bits = study.fewest_bits(rounding, request.search_accumulator,
                                              phase(rounding == Rounding::nearest ? 0.8 : 0.9, 0));
    phrases.push_back(bits_phrase(bits));
    fewest[name] = {{"enough", bits.enough ? Json(*bits.enough) : Json()}, {"too_few", bits.too_few}};
    Series& series =
        search.series.emplace_back(Series{name, Series::Style::points, static_cast<int>(search.series.size())});
    for (const Comparison& one : bits.tried) {
      const Range overlap = mean_range(field_of(one.trials, &Trial::final_overlap));
      series.add(one.precision.storage.digits + 0.15 * series.colour, overlap.value, overlap.low, overlap.high);
      fewest[name]["tried"].push_back(
          {{"bits", one.precision.storage.digits}, {"outcome", one.word()}, {"final_overlap", overlap.value}});
    }
  }
  const double exact_overlap = pages.rows[0]["final_overlap"];
  search.series.push_back(
      {"exact", Series::Style::dashed, 6, {2, search.series[0].x.back()}, {exact_overlap, exact_overlap}});

  std::string answer = fmt::format(
      "To keep its outcome this run needs {} when rounding to nearest, and {} when rounding stochastically{}.",
      phrases[0], phrases[1],
      request.search_accumulator ? ", with sums in " + request.search_accumulator->name() : "");
  if (count_finite(field_of(study.exact(), &Trial::hitting_time)) == 0) {
    answer += fmt::format(
        " But no exact run reaches the overlap {}, so the outcome that is kept is a failure to recover.",
        request.options.until);
  }
  if (study.exact_until() < static_cast<double>(c.steps)) {
    answer += fmt::format(
        " The path is chaotic: after step {} even quad has parted, and “exact” stands for a run at {} bits.",
        study.exact_until(), reference_bits);
  }
  const std::string method = fmt::format(
      "Over {} seeds, the outcome is “same” if the 95% intervals of the paired changes lie within ±{} for the "
      "final overlap and within {}% for the first step at "
      "which {} reaches {}. It “differs” if a mean change is beyond that and its interval excludes 0, or a run "
      "breaks down. States are looked at every {} steps.",
      request.options.runs, request.options.overlap_tolerance, 100 * request.options.time_tolerance,
      Gauge(c.model).name(), request.options.until, study.grid());

  Report page("sgdref precision study", answer);
  page.heading("Does the outcome differ?");
  page.paragraph(method);
  page.table(pages.outcomes);
  page.plot(search);
  page.heading("Does the path differ?");
  page.paragraph(fmt::format(
      "A path has parted once it is {} from the exact one. It may part and still reach the same outcome.",
      parting_distance));
  page.table(pages.paths);
  page.plot(pages.digits);
  page.heading("The case");
  page.verbatim(json_text(*c.json));

  Result result{{{"format", 1},
                 {"answer", answer},
                 {"fewest_bits", fewest["nearest"]["enough"]},
                 {"search", fewest},
                 {"runs", request.options.runs},
                 {"exact_until", study.exact_until()},
                 {"exact", pages.rows[0]}},
                fmt::format("{}\n\n{}\n{}\nwrote results.csv and report.html in {}\n", answer,
                            pages.outcomes.text(), pages.paths.text(), folder.string()),
                0,
                page.problem()};
  pages.rows.erase(0);
  result.json.update({{"precisions", pages.rows}, {"digit_steps", study.error_steps()}, {"case", *c.json}});
  write_file(out / "study.json", json_text(result.json));
  write_file(out / "results.csv", pages.each_trial.csv());
  write_file(out / "report.html", page.html());
  out.commit();
  return result;
}

}  // namespace sgdref
