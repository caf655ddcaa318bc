#include "sgdref/experiments/study_summary.hpp"

#include "sgdref/base/error.hpp"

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
    for (const Trial& trial : trials) {
      if (trial.errors.empty() && trial.breakdown.empty()) continue;
      each.push_back(row < trial.errors.size() ? std::clamp(-std::log10(trial.errors[row]), 0.0, 34.0) : 0);
    }
    digits.push_back(median(each));
  }
  return digits;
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

// A run that has broken down stays where it was.
std::vector<double> median_overlaps(const std::vector<Trial>& trials, std::size_t rows) {
  std::vector<double> medians;
  for (std::size_t row = 0; row < rows; ++row) {
    std::vector<double> each;
    each.reserve(trials.size());
    for (const Trial& trial : trials)
      each.push_back(row < trial.overlaps.size() ? trial.overlaps[row] : trial.final_overlap);
    medians.push_back(median(each));
  }
  return medians;
}

OutcomeSummary outcome_summary(std::string name, std::string_view word, const std::vector<Trial>& trials,
                               std::size_t rows) {
  return {std::move(name),
          std::string(word),
          trials,
          mean_range(field_of(trials, &Trial::final_overlap)),
          median_range(field_of(trials, &Trial::hitting_time)),
          median_overlaps(trials, rows),
          events_of(trials)};
}

PathSummary path_summary(const std::vector<Trial>& trials, std::size_t rows) {
  const std::vector<double> parts = field_of(trials, &Trial::parts_at);
  return {count_finite(parts),
          median(parts),
          median(field_of(trials, &Trial::growth)),
          std::ranges::max(field_of(trials, &Trial::distance)),
          mean_range(field_of(trials, &Trial::lost)).value,
          correct_digits(trials, rows)};
}

}  // namespace

StudySummary summarise(const Case& c, const StudyOptions& options, const PrecisionStudy& study,
                       const std::vector<Comparison>& comparisons) {
  StudySummary summary{c, options};
  summary.digit_steps = study.grid().kept_steps();
  summary.exact_until = study.exact_until();
  summary.grid = study.grid().c.record_every;
  const std::size_t rows = summary.digit_steps.size();
  summary.exact = outcome_summary("exact", "", study.exact(), rows);
  for (const Comparison& one : comparisons) {
    summary.precisions.push_back(
        {outcome_summary(one.precision.name(), one.word(), one.trials, rows), path_summary(one.trials, rows), one});
  }
  return summary;
}

SearchSummary summarise(Rounding rounding, FewestBits bits) {
  SearchSummary search{rounding == Rounding::nearest ? "nearest" : "stochastic", std::move(bits)};
  for (const Comparison& one : search.bits.tried)
    search.final_overlaps.push_back(mean_range(field_of(one.trials, &Trial::final_overlap)));
  return search;
}

}  // namespace sgdref
