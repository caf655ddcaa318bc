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

// By bisection, over the widths up to `most`.
BitSearch search_widths(const Study& study, std::string name, const std::function<Precision(int bits)>& with_bits,
                        int most, StudyStore& store, const Progress& progress) {
  BitSearch search{std::move(name)};
  // A search usually tries about seven widths.
  const Progress of_width = [&](double share) {
    report(progress, std::min((static_cast<double>(search.tried.size()) + share) / 7, 1.0));
  };
  const auto outcome = [&](int bits) {
    if (!search.tried.contains(bits))
      search.tried.emplace(bits, compare_outcomes(study, with_bits(bits), store, of_width));
    return search.tried.at(bits).outcome;
  };
  const auto not_same = [&](int bits) { return outcome(bits) != Comparison::Outcome::same; };
  if (!not_same(24)) {
    search.enough = last_that_holds(1, 24, not_same) + 1;
  } else if (!not_same(most)) {
    search.enough = last_that_holds(24, most, not_same) + 1;
  }
  search.too_few = last_that_holds(1, search.enough.value_or(most + 1),
                                   [&](int bits) { return outcome(bits) == Comparison::Outcome::differs; });
  return search;
}

}  // namespace

void compare_precisions(Study& study, const std::vector<Precision>& precisions, StudyStore& store,
                        const Progress& progress) {
  const bool with_quad = std::ranges::count(precisions, Precision(binary128)) > 0;
  const auto one = [&](std::size_t run, std::size_t /*thread*/, const Progress& own) {
    std::vector<Precision> missing = precisions;
    std::erase_if(missing, [&](const Precision& p) { return store.has(p.name(), run); });
    if (store.has("exact", run) && missing.empty()) return;
    std::erase(missing, binary128);
    try_seed(study.grid, run, with_quad, missing, std::bind_front(&StudyStore::add, &store, run), own);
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
  for (std::size_t run = 0; run < study.options.runs; ++run) {
    if (store.has("quad", run)) study.exact_until = std::min(study.exact_until, store.at("quad", run).parts_at - 1);
  }
}

BitSearch fewest_bits(const Study& study, Rounding rounding, StudyStore& store, const Progress& progress) {
  const auto with_bits = [rounding, accumulator = study.search_accumulator](int bits) {
    const Format format{bits, 8, rounding};
    return Precision{format, accumulator && accumulator->digits >= bits ? *accumulator : format};
  };
  return search_widths(study, rounding == Rounding::nearest ? "nearest" : "stochastic", with_bits, 53, store,
                       progress);
}

std::vector<BitSearch> fewest_bits_of_parts(const Study& study, StudyStore& store, const Progress& progress) {
  const Case& c = study.grid.c;
  std::vector<std::string> parts{"weights", "activations", "gradients"};
  for (const std::string& kind : Training(c, drawn_inputs(c)).kinds_of_buffer()) parts.push_back("buffers." + kind);
  parts.emplace_back("sums");
  std::vector<BitSearch> searches;
  const auto share = [&](std::size_t done) {
    return static_cast<double>(done) / static_cast<double>(parts.size());
  };
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const auto with_bits = [&](int bits) {
      return bits == binary32.digits ? Precision(binary32) : parse_precision(fmt::format("{}=p{}", parts[k], bits));
    };
    searches.push_back(search_widths(study, parts[k], with_bits, binary32.digits, store,
                                     part_of(progress, share(k), share(k + 1))));
  }
  return searches;
}

}  // namespace sgdref
