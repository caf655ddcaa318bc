#include "sgdref/verify/verdict_text.hpp"

#include <fmt/ranges.h>
#include <boost/algorithm/string/case_conv.hpp>
#include <nlohmann/json.hpp>

namespace sgdref {
namespace {

constexpr std::array<const char*, 4> evidence_names{"every-step", "spot-checks", "envelope", "law"};
constexpr std::array<const char*, 4> evidence_words{
    "the rounding bound, at every step", "the rounding bound, at the logged pairs of steps only",
    "an envelope of runs with perturbed rounding; measured, not a bound",
    "a statistical test against the law of the overlap; it says nothing of rounding"};
constexpr std::array<const char*, 6> test_names{"coordinate",  "norm",       "across-span",
                                                "within-span", "not-finite", "start"};

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

// JSON has no infinity, and a null would break a comparison in a script.
double json_finite(double value) { return value <= DBL_MAX ? value : DBL_MAX; }

Json part_json(Finding::Part part) {
  return part == Finding::Part::unknown ? Json() : Json(part == Finding::Part::gradient ? "gradient" : "update");
}

}  // namespace

Json verdict_json(const Verdict& v, const Case& c) {
  Json json{{"verdict", v.word()},
            {"reason", v.reason},
            {"doubt", v.withheld && v.outcome == Verdict::Outcome::undecided
                          ? Json(Doubt::names.at(static_cast<std::size_t>(*v.withheld)))
                          : Json()},
            {"evidence", evidence_names.at(static_cast<std::size_t>(v.evidence))},
            {"precision", v.precision.name()},
            {"bound", v.bound ? Json(bound_names.at(static_cast<std::size_t>(*v.bound))) : Json()},
            {"steps_judged", v.steps_judged},
            {"last_step", v.last_step},
            {"first_bad_step", or_null(v.first_bad_step)},
            {"worst_ratio", json_finite(v.worst_ratio)},
            {"failure", nullptr},
            {"place", Json::array()},
            {"manifold_distance", or_null(v.manifold_distance)},
            {"smallest_step_error", or_null(v.smallest_step_error)},
            {"smallest_gradient_error", or_null(v.smallest_gradient_error)},
            {"bound_is", !v.bound ? Json() : Json(v.bound == Bound::sharp ? "measured" : "proved")},
            {"mistakes_tried", v.tried_mistakes},
            {"horizon", or_null(v.horizon)},
            {"false_alarm_rate", or_null(v.false_alarm_rate)},
            {"blind_to", v.blind_to},
            {"diagnosis", Json::array()},
            {"passes_with", or_null(v.passes_with)},
            {"observed", v.observed},
            {"read", v.read},
            {"runs", std::max<std::size_t>(v.runs.size(), 1)},
            {"first_bad_run", nullptr}};
  for (const Verdict::Outcome outcome : v.runs) {
    if (outcome == Verdict::Outcome::fail && json["first_bad_run"].is_null())
      json["first_bad_run"] = json.value("run_verdicts", Json::array()).size();
    json["run_verdicts"].push_back(Verdict{.outcome = outcome}.word());
  }
  if (const auto& f = v.finding) {
    const auto [parameter, index] = place_of_entry(c, f->entry);
    json["failure"] = {{"test", test_names.at(static_cast<std::size_t>(f->test))},
                       {"parameter", parameter},
                       {"part", part_json(f->part)},
                       {"array", parameter + f->beside},
                       {"index", index},
                       {"coordinate", f->entry % c.parameters().rows()},
                       {"column", f->entry / c.parameters().rows()},
                       {"error", json_finite(f->error)},
                       {"bound", f->bound}};
  }
  for (const ArrayPlace& p : v.place) {
    json["place"].push_back({{"array", p.array},
                             {"parameter", p.parameter},
                             {"part", part_json(p.part)},
                             {"ratio", json_finite(p.ratio)},
                             {"first_step", or_null(p.first_step)},
                             {"where", p.where},
                             {"shape", p.shape}});
  }
  for (const Diagnosis& d : v.diagnosis)
    json["diagnosis"].push_back({{"id", d.id}, {"message", d.message}, {"explanation", d.explanation}});
  for (const auto& [t, ratio] : v.ratios) json["ratios"].push_back({{"step", t}, {"ratio", json_finite(ratio)}});
  return json;
}

std::string verdict_text(const Verdict& v) {
  std::string text =
      fmt::format("{}: {}\n", boost::to_upper_copy(std::string(v.word()), std::locale::classic()), v.reason);
  if (!v.read.empty()) text += fmt::format("  read {}{}\n", v.read, v.source.empty() ? "" : ", from " + v.source);
  text += fmt::format("  judged as {}, by {}\n", v.precision.name(),
                      evidence_words.at(static_cast<std::size_t>(v.evidence)));
  if (v.bound) {
    text += v.by_shadows ? "  the bound on the formulas is measured, by shadows of their rounding, and not proved"
            : *v.bound == Bound::sharp ? "  long sums have the sharp bound, which is measured and not proved"
                                       : "  long sums have the worst-case bound, which is proved";
    text += v.within_worst_case ? "; --bound worst-case would allow that step\n" : "\n";
  }
  if (v.manifold_distance > 0)
    text += fmt::format("  distance from the manifold: at most {:.3g}\n", *v.manifold_distance);
  if (v.smallest_step_error)
    text += fmt::format("  a relative error of {:.2g} in the step size would have been caught\n",
                        *v.smallest_step_error);
  if (v.smallest_gradient_error)
    text += fmt::format("  a relative error of {:.2g} in any logged gradient would have been caught\n",
                        *v.smallest_gradient_error);
  if (!v.blind_to.empty())
    text += fmt::format("  this run could not have shown: {}\n", fmt::join(v.blind_to, ", "));
  if (v.passed() && !v.tried_mistakes)
    text += "  not all known mistakes were tried, so it may be blind to others\n";
  if (!v.observed.empty()) text += fmt::format("  observed:\n    {}\n", fmt::join(v.observed, "\n    "));
  int last = -1;
  for (const Diagnosis& d : v.diagnosis) {
    const bool goes_on = std::exchange(last, d.explanation) == d.explanation;
    text += fmt::format("  {} [{}]: {}\n", goes_on ? "and" : last == 0 ? "likely" : "also fits", d.id, d.message);
  }
  if (v.outcome == Verdict::Outcome::fail && v.diagnosis.empty())
    text += v.diagnosis_skipped ? "  no explanation was sought\n"
                                : "  no edit of the step was found under which the whole log passes\n";
  if (!v.ratios.empty()) text += "step,ratio\n";
  for (const auto& [t, ratio] : v.ratios) text += fmt::format("{},{:.4g}\n", t, ratio);
  return text;
}

}  // namespace sgdref
