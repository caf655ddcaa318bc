#include "sgdref/experiments/precision_study.hpp"

#include "sgdref/base/bisect.hpp"
#include "sgdref/base/error.hpp"
#include "sgdref/base/parallel.hpp"

namespace sgdref {

Comparison::Outcome outcome_of(const Range& change, double tolerance) {
  if (change.low >= -tolerance && change.high <= tolerance) return Comparison::Outcome::same;
  return std::abs(change.value) > tolerance && change.low * change.high > 0 ? Comparison::Outcome::differs
                                                                            : Comparison::Outcome::unclear;
}

bool starts_at_the_level(const Trial& exact, double until) { return exact.overlaps.at(0) >= 0.95 * until; }

void check_options(const StudyOptions& options) {
  if (options.runs < 2 || options.runs > 1000) refuse("--runs: must be from 2 to 1000, not {}", options.runs);
  if (!(options.until > 0 && options.until < 1))
    refuse("--until: must lie strictly between 0 and 1, not {}", options.until);
  if (!(options.overlap_tolerance > 0 && options.time_tolerance > 0)) refuse("a tolerance must be positive");
}

PrecisionStudy::PrecisionStudy(Case c, const StudyOptions& options, StudyStore& store)
    : grid_(std::move(c), options.runs, options.until), options_(options), store_(&store) {}

std::vector<Trial> PrecisionStudy::stored(const std::string& name) const {
  std::vector<Trial> trials;
  for (std::uint64_t run = 0; run < options_.runs; ++run) trials.push_back(store_->find(name, run).value());
  return trials;
}

double PrecisionStudy::exact_until() const {
  auto until = static_cast<double>(grid_.c.steps);
  for (const Trial& trial : stored("quad")) until = std::min(until, trial.parts_at - 1);
  return until;
}

// A path at reference_bits costs more than all the formats together, so quad's own error is measured on the first
// seed alone, unless the path is chaotic.
void PrecisionStudy::try_seed(std::uint64_t run, const std::vector<Precision>& precisions,
                              const Progress& progress) {
  std::vector<Precision> missing;
  std::ranges::copy_if(precisions, std::back_inserter(missing),
                       [&](const Precision& p) { return !store_->find(p.name(), run); });
  if (missing.empty() && store_->find("exact", run) && store_->find("quad", run)) return;
  SeedTrials seed(grid_, run);
  const Trial exact = seed.take_exact_path(run == 0, [&](double share) { report(progress, 0.7 * share); });
  store_->add("exact", run, exact);
  store_->add("quad", run, seed.compare(binary128, {}));
  std::erase(missing, binary128);
  for (std::size_t k = 0; k < missing.size(); ++k) {
    const auto own = [&](double share) {
      report(progress, 0.7 + 0.3 * (static_cast<double>(k) + share) / static_cast<double>(missing.size()));
    };
    store_->add(missing[k].name(), run, seed.compare(missing[k], own));
  }
}

std::vector<Comparison> PrecisionStudy::compare(const std::vector<Precision>& precisions,
                                                const Progress& progress) {
  const auto one = [&](std::size_t run, std::size_t /*thread*/, const Progress& own) {
    try_seed(run, precisions, own);
  };
  parallel_for(options_.runs, options_.threads, one, progress);
  std::vector<Comparison> results;
  results.reserve(precisions.size());
  for (const Precision& precision : precisions) results.push_back(paired(precision, stored(precision.name())));
  return results;
}

Comparison PrecisionStudy::compare_outcomes(const Precision& precision, const Progress& progress) {
  const std::string outcome = "outcome in " + precision.name();
  std::vector<Trial> trials(options_.runs);
  const auto one = [&](std::size_t run, std::size_t /*thread*/, const Progress& own) {
    std::optional<Trial> trial = store_->find(precision.name(), run);
    if (!trial) trial = store_->find(outcome, run);
    if (!trial) {
      trial = SeedTrials(grid_, run).outcome_in(precision, own);
      store_->add(outcome, run, *trial);
    }
    trials[run] = *trial;
  };
  parallel_for(options_.runs, options_.threads, one, progress);
  return paired(precision, std::move(trials));
}

Comparison PrecisionStudy::paired(const Precision& precision, std::vector<Trial> trials) const {
  // Times are cut off at the last step. Five grid steps are added, so that being one apart is within the tolerance.
  const auto log_time = [&c = grid_.c](const Trial& trial) {
    return std::log(std::min(trial.hitting_time, static_cast<double>(c.steps)) +
                    5.0 * static_cast<double>(c.record_every));
  };
  Comparison result{precision, std::move(trials)};
  const std::vector<Trial> exact_trials = exact();
  bool broke = false;
  for (std::size_t run = 0; run < options_.runs; ++run) {
    const Trial& ours = result.trials[run];
    const Trial& exact = exact_trials[run];
    result.overlap_changes.push_back(ours.final_overlap - exact.final_overlap);
    result.time_changes.push_back(starts_at_the_level(exact, options_.until) ? 0
                                                                             : log_time(ours) - log_time(exact));
    broke = broke || !ours.breakdown.empty();
  }
  result.overlap_change = mean_range(result.overlap_changes);
  result.time_change = mean_range(result.time_changes);
  result.outcome = broke ? Comparison::Outcome::differs
                         : std::max(outcome_of(result.overlap_change, options_.overlap_tolerance),
                                    outcome_of(result.time_change, std::log1p(options_.time_tolerance)));
  // A run that stays where it began keeps the outcome of any exact run that gets nowhere, which shows nothing. So
  // one that loses most updates must be seen to move: by its overlap, or by going half of the way that double goes.
  const auto stands_still = [&](const Trial& trial) {
    return trial.missed >= 0.5 && std::abs(trial.final_overlap - trial.start_overlap) <= options_.overlap_tolerance;
  };
  result.stands_still =
      2 * static_cast<std::uint64_t>(std::ranges::count_if(result.trials, stands_still)) >= options_.runs;
  if (result.stands_still) result.outcome = std::max(result.outcome, Comparison::Outcome::unclear);
  return result;
}

FewestBits PrecisionStudy::fewest_bits(Rounding rounding, std::optional<Format> accumulator,
                                       const Progress& progress) {
  std::map<int, Comparison> tried;
  // A search usually tries about seven widths.
  const Progress of_width = [&](double share) {
    report(progress, std::min((static_cast<double>(tried.size()) + share) / 7, 1.0));
  };
  const auto outcome = [&](int bits) {
    const Format format{bits, 8, rounding};
    const Precision precision{format, accumulator && accumulator->digits >= bits ? *accumulator : format};
    if (!tried.contains(bits)) tried.emplace(bits, compare_outcomes(precision, of_width));
    return tried.at(bits).outcome;
  };
  const auto not_same = [&](int bits) { return outcome(bits) != Comparison::Outcome::same; };
  FewestBits result;
  if (!not_same(24)) {
    result.enough = last_that_holds(1, 24, not_same) + 1;
  } else if (!not_same(53)) {
    result.enough = last_that_holds(24, 53, not_same) + 1;
  }
  result.too_few = last_that_holds(1, result.enough.value_or(54),
                                   [&](int bits) { return outcome(bits) == Comparison::Outcome::differs; });
  for (auto& entry : tried) result.tried.push_back(std::move(entry.second));
  return result;
}

}  // namespace sgdref
