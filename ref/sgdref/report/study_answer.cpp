// A precision study's answer, in a few sentences.
#include <fmt/ranges.h>

#include "sgdref/report/results.hpp"

namespace sgdref {
namespace {

std::string names_with(const Study& study, Comparison::Outcome outcome) {
  std::vector<std::string> names;
  for (const Comparison& one : study.compared()) {
    if (one.outcome == outcome && !one.stands_still) names.push_back(one.name);
  }
  if (names.size() < 2) return names.empty() ? "" : names[0];
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

// Only what was measured: the change that decided, and what was seen beside it.
std::string why_not(const Comparison& one, const Study& study) {
  const StudyOptions& options = study.options;
  const auto broken = [](const Trial& trial) { return !trial.breakdown.empty(); };
  if (const auto count = std::ranges::count_if(one.trials, broken); count > 0) {
    const Trial first = std::ranges::min(one.trials, {}, &Trial::breaks_at);
    return fmt::format("it {} in {} of {} seeds, first at step {}", first.breakdown, count, options.runs,
                       first.breaks_at);
  }
  const double overlap = one.overlap_change.mean.value;
  const double time = one.time_change.mean.value;
  std::string change = fmt::format("it takes {:.2g} times as long to reach {}", std::exp(time), options.until);
  if (one.overlap_change.outcome == Comparison::Outcome::differs) {
    change = study.grid.gauge.is_loss() ? fmt::format("its final loss is {:.3g} against the exact {:.3g}",
                                                      one.final_overlap.value, study.exact().final_overlap.value)
                                        : fmt::format("its final overlap is {} by {:.2g}",
                                                      overlap < 0 ? "lower" : "higher", std::abs(overlap));
  }
  return one.lost < 0.1 ? change
                        : fmt::format("{}, with {:.0f}% of its updates lost in rounding", change, 100 * one.lost);
}

std::string of_the_formats(const Study& study) {
  std::vector<std::string> parts;
  if (const std::string same = names_with(study, Comparison::Outcome::same); !same.empty())
    parts.push_back(same + " will do");
  for (const Comparison& one : study.compared()) {
    if (one.outcome == Comparison::Outcome::differs)
      parts.push_back(
          fmt::format("{} will not{}, because {}", one.name, parts.empty() ? " do" : "", why_not(one, study)));
  }
  for (const Comparison& one : study.compared()) {
    if (one.outcome == Comparison::Outcome::unclear && one.stands_still)
      parts.push_back(
          fmt::format("{} is not shown to do, because it loses {:.0f}% of its updates in rounding and does not "
                      "move as the exact run does; more steps may tell",
                      one.name, 100 * one.lost));
  }
  if (const std::string open = names_with(study, Comparison::Outcome::unclear); !open.empty())
    parts.push_back(fmt::format("for {}, {} seeds cannot tell, and more --runs may", open, study.options.runs));
  return fmt::format("{}.", fmt::join(parts, "; "));
}

std::string bits_phrase(const BitSearch& bits) {
  std::string enough =
      bits.enough ? fmt::format("{} significand bits", *bits.enough) : "more seeds or more than 53 bits";
  if (bits.too_few + 1 == bits.enough) return enough;
  return enough + (bits.too_few > 1
                       ? fmt::format(" ({} are too few; between, these seeds cannot tell)", bits.too_few)
                       : " (with fewer, these seeds cannot tell)");
}

std::string of_the_search(const Study& study) {
  if (study.searches.empty()) return study.complete() ? "" : " The search for the fewest bits is not finished.";
  return fmt::format(
      " To keep its outcome this run needs {} when rounding to nearest, and {} when rounding stochastically{}.",
      bits_phrase(study.searches.at(0)), bits_phrase(study.searches.at(1)),
      study.search_accumulator ? ", with sums in " + study.search_accumulator->name() : "");
}

std::string of_the_parts(const Study& study) {
  if (study.parts.empty()) return "";
  const auto called = [](const BitSearch& part) {
    return part.name.starts_with("buffers.") ? "the buffer " + part.name.substr(8) : "the " + part.name;
  };
  std::vector<std::string> each;
  for (const BitSearch& part : study.parts) {
    if (!part.enough) return " Float is not shown to keep the outcome, so no part of it can be narrowed.";
    each.push_back(fmt::format("{} for {}", *part.enough, called(part)));
  }
  const BitSearch* neediest = study.neediest_part();
  return fmt::format(" With one part narrow and the rest in float, these significand bits are enough: {}. {}",
                     fmt::join(each, ", "),
                     neediest != nullptr ? fmt::format("So it is {} that need{} the bits.", called(*neediest),
                                                       neediest->name.starts_with("buffers.") ? "s" : "")
                                         : "No part is shown to need more than all the others.");
}

std::string cautions(const Study& study) {
  const std::vector<Trial>& exact = study.exact().trials;
  const double until = study.options.until;
  const Gauge& gauge = study.grid.gauge;
  std::string text;
  const auto at_the_level =
      std::ranges::count_if(exact, [&](const Trial& t) { return starts_at_the_level(t, study.grid); });
  if (at_the_level > 0) {
    text += fmt::format(
        " {} of {} runs start at the {} {} or near it, so their hitting times decide nothing; to compare "
        "those, {} --until.",
        at_the_level, exact.size(), gauge.noun(), until, gauge.is_loss() ? "lower" : "raise");
  } else if (std::ranges::all_of(exact, [](const Trial& trial) { return std::isinf(trial.hitting_time); })) {
    text +=
        gauge.is_loss()
            ? fmt::format(
                  " No exact run reaches the loss {}, so only the final loss decides; --until sets that level.",
                  until)
            : fmt::format(
                  " But no exact run reaches the overlap {}, so the outcome that is kept is a failure to recover.",
                  until);
  }
  const auto falls_back = [&](const Trial& trial) {
    return std::isfinite(trial.hitting_time) && !gauge.has_reached(trial.final_overlap, until);
  };
  if (const auto count = std::ranges::count_if(exact, falls_back); count > 0 && at_the_level == 0) {
    text += fmt::format(
        " In {} of {} seeds the exact run passes the {} {} and ends {} it, so that hitting time is no "
        "recovery.",
        count, exact.size(), gauge.noun(), until, gauge.is_loss() ? "above" : "below");
  }
  if (study.exact_until < static_cast<double>(study.grid.c.steps)) {
    text += fmt::format(
        " The path is chaotic: after step {} even quad has parted, and “exact” stands for a run at {} bits.",
        study.exact_until, reference_bits);
  }
  return text;
}

}  // namespace

std::string study_answer(const Study& study) {
  return of_the_formats(study) + of_the_search(study) + of_the_parts(study) + cautions(study);
}

}  // namespace sgdref
