// The statistics of a precision study: from each precision's trials to the figures that are reported.
#include "sgdref/base/error.hpp"
#include "sgdref/experiments/study.hpp"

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

// Adds the medians over seeds at one of the kept steps.
void add_medians(Comparison& one, std::size_t row) {
  std::vector<double> overlaps;
  std::vector<double> digits;
  for (const Trial& trial : one.trials) {
    // A run that has broken down stays where it was.
    overlaps.push_back(row < trial.overlaps.size() ? trial.overlaps[row] : trial.final_overlap);
    if (trial.errors.empty() && trial.breakdown.empty()) continue;
    // The digits are −log₁₀ of the distance from the exact state; binary128 holds 34.
    digits.push_back(row < trial.errors.size() ? std::clamp(-std::log10(trial.errors[row]), 0.0, 34.0) : 0);
  }
  one.overlaps.push_back(median(overlaps));
  one.correct_digits.push_back(median(digits));
}

// The same only if the whole interval is within the tolerance; different only if the mean is outside it, surely not
// by chance.
Comparison::Change judged_change(const std::vector<double>& of_seeds, double tolerance) {
  using Outcome = Comparison::Outcome;
  const Range mean = mean_range(of_seeds);
  const bool same = mean.low >= -tolerance && mean.high <= tolerance;
  const bool differs = std::abs(mean.value) > tolerance && mean.low * mean.high > 0;
  return {tolerance, of_seeds, mean, same ? Outcome::same : differs ? Outcome::differs : Outcome::unclear};
}

void pair_with_exact(Comparison& one, const Study& study) {
  const StudyOptions& options = study.options;
  // Times are cut off at the last step. Five grid steps are added, so that being one apart is within the tolerance.
  const auto log_time = [&c = study.grid.c](const Trial& trial) {
    return std::log(std::min(trial.hitting_time, static_cast<double>(c.steps)) +
                    5.0 * static_cast<double>(c.record_every));
  };
  // A loss changes by a share of its final value. No format keeps that share of a loss that goes to zero, so the
  // value has a floor, which is never above the level that the user cares to reach.
  const auto unit = [&](double start, double end) {
    const double floor = std::min(std::abs(options.until), std::abs(start - end) / 100);
    return study.grid.gauge.is_loss() ? std::max({std::abs(end), floor, DBL_MIN}) : 1;
  };
  std::vector<double> overlaps(options.runs);
  std::vector<double> times(options.runs);
  for (std::size_t run = 0; run < options.runs; ++run) {
    const Trial& exact = study.exact().trials[run];
    overlaps[run] =
        (one.trials[run].final_overlap - exact.final_overlap) / unit(exact.overlaps.at(0), exact.final_overlap);
    times[run] = starts_at_the_level(exact, study.grid) ? 0 : log_time(one.trials[run]) - log_time(exact);
  }
  one.overlap_change = judged_change(overlaps, options.overlap_tolerance);
  one.time_change = judged_change(times, std::log1p(options.time_tolerance));
  const bool broke = std::ranges::any_of(one.trials, [](const Trial& trial) { return !trial.breakdown.empty(); });
  one.outcome =
      broke ? Comparison::Outcome::differs : std::max(one.overlap_change.outcome, one.time_change.outcome);
  // A run that stays where it began keeps the outcome of any exact run that gets nowhere, which shows nothing. So
  // one that loses most updates must be seen to move: by its overlap, or by going half of the way that double goes.
  const auto stands_still = [&](const Trial& trial) {
    return trial.missed >= 0.5 && std::abs(trial.final_overlap - trial.start_overlap) <=
                                      options.overlap_tolerance * unit(trial.start_overlap, trial.final_overlap);
  };
  one.stands_still =
      2 * static_cast<std::uint64_t>(std::ranges::count_if(one.trials, stands_still)) >= options.runs;
  if (one.stands_still) one.outcome = std::max(one.outcome, Comparison::Outcome::unclear);
}

}  // namespace

const BitSearch* Study::neediest_part() const {
  for (const BitSearch& part : parts) {
    const auto needs_fewer = [&](const BitSearch& other) {
      return &other == &part || (other.enough && *other.enough <= part.too_few);
    };
    if (std::ranges::all_of(parts, needs_fewer)) return &part;
  }
  return nullptr;
}

Comparison summarise(const Study& study, std::string name, const std::vector<Trial>& trials) {
  Comparison one{.name = std::move(name),
                 .trials = trials,
                 .final_overlap = mean_range(field_of(trials, &Trial::final_overlap)),
                 .hitting_time = median_range(field_of(trials, &Trial::hitting_time)),
                 .events = events_of(trials),
                 .parted = count_finite(field_of(trials, &Trial::parts_at)),
                 .parts_at = median(field_of(trials, &Trial::parts_at)),
                 .growth = median(field_of(trials, &Trial::growth)),
                 .distance = std::ranges::max(field_of(trials, &Trial::distance)),
                 .lost = mean_range(field_of(trials, &Trial::lost)).value};
  for (std::size_t row = 0; row < study.grid.kept_steps.size(); ++row) add_medians(one, row);
  if (!study.rows.empty()) pair_with_exact(one, study);
  return one;
}

}  // namespace sgdref
