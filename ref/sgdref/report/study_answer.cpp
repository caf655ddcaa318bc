#include "sgdref/report/study_answer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "sgdref/base/error.hpp"

namespace sgdref {
namespace {

std::string names_with(const StudySummary& summary, Comparison::Outcome outcome) {
  std::vector<std::string> names;
  for (const PrecisionSummary& one : summary.precisions) {
    if (one.paired.outcome == outcome && !one.paired.stands_still) names.push_back(one.outcome.name);
  }
  if (names.size() < 2) return names.empty() ? "" : names[0];
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

// Only what was measured: the change that decided, and what was seen beside it.
std::string why_not(const PrecisionSummary& one, const StudyOptions& options) {
  const Comparison& paired = one.paired;
  const auto broken = [](const Trial& trial) { return !trial.breakdown.empty(); };
  if (const auto count = std::ranges::count_if(paired.trials, broken); count > 0) {
    const Trial first = std::ranges::min(paired.trials, {}, &Trial::breaks_at);
    return fmt::format("it {} in {} of {} seeds, first at step {}", first.breakdown, count, options.runs,
                       first.breaks_at);
  }
  const double overlap = paired.overlap_change.value;
  const double time = paired.time_change.value;
  const std::string change =
      outcome_of(paired.overlap_change, options.overlap_tolerance) == Comparison::Outcome::differs
          ? fmt::format("its final overlap is {} by {:.2g}", overlap < 0 ? "lower" : "higher", std::abs(overlap))
          : fmt::format("it takes {:.2g} times as long to reach {}", std::exp(time), options.until);
  return one.path.lost < 0.1
             ? change
             : fmt::format("{}, with {:.0f}% of its updates lost in rounding", change, 100 * one.path.lost);
}

std::string of_the_formats(const StudySummary& summary) {
  std::vector<std::string> parts;
  if (const std::string same = names_with(summary, Comparison::Outcome::same); !same.empty())
    parts.push_back(same + " will do");
  for (const PrecisionSummary& one : summary.precisions) {
    if (one.paired.outcome == Comparison::Outcome::differs)
      parts.push_back(fmt::format("{} will not{}, because {}", one.outcome.name, parts.empty() ? " do" : "",
                                  why_not(one, summary.options)));
  }
  for (const PrecisionSummary& one : summary.precisions) {
    if (one.paired.outcome == Comparison::Outcome::unclear && one.paired.stands_still)
      parts.push_back(
          fmt::format("{} is not shown to do, because it loses {:.0f}% of its updates in rounding and does not "
                      "move as the exact run does; more steps may tell",
                      one.outcome.name, 100 * one.path.lost));
  }
  if (const std::string open = names_with(summary, Comparison::Outcome::unclear); !open.empty())
    parts.push_back(fmt::format("for {}, {} seeds cannot tell, and more --runs may", open, summary.options.runs));
  return fmt::format("{}.", fmt::join(parts, "; "));
}

std::string bits_phrase(const FewestBits& bits) {
  std::string enough =
      bits.enough ? fmt::format("{} significand bits", *bits.enough) : "more seeds or more than 53 bits";
  if (bits.too_few + 1 == bits.enough) return enough;
  return enough + (bits.too_few > 1
                       ? fmt::format(" ({} are too few; between, these seeds cannot tell)", bits.too_few)
                       : " (with fewer, these seeds cannot tell)");
}

std::string of_the_search(const StudySummary& summary) {
  if (summary.searches.empty()) return summary.complete ? "" : " The search for the fewest bits is not finished.";
  return fmt::format(
      " To keep its outcome this run needs {} when rounding to nearest, and {} when rounding stochastically{}.",
      bits_phrase(summary.searches.at(0).bits), bits_phrase(summary.searches.at(1).bits),
      summary.search_accumulator ? ", with sums in " + summary.search_accumulator->name() : "");
}

std::string cautions(const StudySummary& summary) {
  const std::vector<Trial>& exact = summary.exact.trials;
  const double until = summary.options.until;
  std::string text;
  const auto at_the_level =
      std::ranges::count_if(exact, [until](const Trial& t) { return starts_at_the_level(t, until); });
  if (at_the_level > 0) {
    text += fmt::format(
        " {} of {} runs start at the overlap {} or near it, so their hitting times decide nothing; to compare "
        "those, raise --until.",
        at_the_level, exact.size(), until);
  } else if (std::ranges::all_of(exact, [](const Trial& trial) { return std::isinf(trial.hitting_time); })) {
    text += fmt::format(
        " But no exact run reaches the overlap {}, so the outcome that is kept is a failure to recover.", until);
  }
  const auto falls_back = [until](const Trial& trial) {
    return std::isfinite(trial.hitting_time) && trial.final_overlap < until;
  };
  if (const auto count = std::ranges::count_if(exact, falls_back); count > 0 && at_the_level == 0) {
    text += fmt::format(
        " In {} of {} seeds the exact run passes the overlap {} and ends below it, so that hitting time is no "
        "recovery.",
        count, exact.size(), until);
  }
  if (summary.exact_until < static_cast<double>(summary.c.steps)) {
    text += fmt::format(
        " The path is chaotic: after step {} even quad has parted, and “exact” stands for a run at {} bits.",
        summary.exact_until, reference_bits);
  }
  return text;
}

}  // namespace

std::string answer(const StudySummary& summary) {
  return of_the_formats(summary) + of_the_search(summary) + cautions(summary);
}

}  // namespace sgdref
