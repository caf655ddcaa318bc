// Which trials a study runs.
#include "sgdref/experiments/study.hpp"

#include "sgdref/base/bisect.hpp"
#include "sgdref/base/parallel.hpp"

namespace sgdref {
namespace {

Comparison compare_outcomes(const Study& study, const Precision& precision, StudyStore& store,
                            const Progress& progress) {
  const std::string outcome = "outcome in " + precision.name();
  std::vector<Trial> trials(study.options.runs);
  const auto one = [&](std::size_t run, std::size_t /*thread*/, const Progress& own) {
    const std::string name = store.has(precision.name(), run) ? precision.name() : outcome;
    if (!store.has(name, run)) store.add(run, name, try_outcome(study.grid, run, precision, own));
    trials[run] = store.at(name, run);
  };
  parallel_for(study.options.runs, study.options.threads, one, progress);
  return summarise(study, precision.name(), trials);
}

}  // namespace

void compare_precisions(Study& study, const std::vector<Precision>& precisions, StudyStore& store,
                        const Progress& progress) {
  const auto one = [&](std::size_t run, std::size_t /*thread*/, const Progress& own) {
    std::vector<Precision> missing = precisions;
    std::erase_if(missing, [&](const Precision& p) { return p == binary128 || store.has(p.name(), run); });
    if (missing.empty() && store.has("exact", run) && store.has("quad", run)) return;
    try_seed(study.grid, run, missing, std::bind_front(&StudyStore::add, &store, run), own);
  };
  parallel_for(study.options.runs, study.options.threads, one, progress);

  const auto stored = [&](const std::string& name) {
    std::vector<Trial> trials(study.options.runs);
    for (std::size_t run = 0; run < trials.size(); ++run) trials[run] = store.at(name, run);
    return trials;
  };
  study.rows.push_back(summarise(study, "exact", stored("exact")));
  for (const Precision& p : precisions) study.rows.push_back(summarise(study, p.name(), stored(p.name())));
  study.exact_until = static_cast<double>(study.grid.c.steps);
  for (const Trial& trial : stored("quad")) study.exact_until = std::min(study.exact_until, trial.parts_at - 1);
}

BitSearch fewest_bits(const Study& study, Rounding rounding, StudyStore& store, const Progress& progress) {
  BitSearch search{rounding == Rounding::nearest ? "nearest" : "stochastic"};
  // A search usually tries about seven widths.
  const Progress of_width = [&](double share) {
    report(progress, std::min((static_cast<double>(search.tried.size()) + share) / 7, 1.0));
  };
  const auto outcome = [&, accumulator = study.search_accumulator](int bits) {
    const Format format{bits, 8, rounding};
    const Precision precision{format, accumulator && accumulator->digits >= bits ? *accumulator : format};
    if (!search.tried.contains(bits))
      search.tried.emplace(bits, compare_outcomes(study, precision, store, of_width));
    return search.tried.at(bits).outcome;
  };
  const auto not_same = [&](int bits) { return outcome(bits) != Comparison::Outcome::same; };
  if (!not_same(24)) {
    search.enough = last_that_holds(1, 24, not_same) + 1;
  } else if (!not_same(53)) {
    search.enough = last_that_holds(24, 53, not_same) + 1;
  }
  search.too_few = last_that_holds(1, search.enough.value_or(54),
                                   [&](int bits) { return outcome(bits) == Comparison::Outcome::differs; });
  return search;
}

}  // namespace sgdref
