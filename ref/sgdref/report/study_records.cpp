#include "sgdref/report/study_records.hpp"

#include <nlohmann/json.hpp>

#include "sgdref/report/study_answer.hpp"

namespace sgdref {
namespace {

Json outcome_json(const OutcomeSummary& one) {
  return {{"precision", one.name},
          {"outcome", one.word},
          {"final_overlap", one.final_overlap.value},
          {"final_overlap_interval", {one.final_overlap.low, one.final_overlap.high}},
          {"hitting_time", one.hitting_time.value},
          {"hitting_time_interval", {one.hitting_time.low, one.hitting_time.high}},
          {"events", one.events}};
}

Json search_json(const SearchSummary& search) {
  const FewestBits& bits = search.bits;
  Json json{{"enough", bits.enough ? Json(*bits.enough) : Json()}, {"too_few", bits.too_few}};
  for (std::size_t k = 0; k < bits.tried.size(); ++k) {
    json["tried"].push_back({{"bits", bits.tried[k].precision.storage.digits},
                             {"outcome", bits.tried[k].word()},
                             {"final_overlap", search.final_overlaps[k].value}});
  }
  return json;
}

}  // namespace

Json study_json(const StudySummary& summary) {
  Json searches;
  for (const SearchSummary& search : summary.searches) searches[search.rounding] = search_json(search);
  Json precisions = Json::array();
  for (const auto& [outcome, path, paired] : summary.precisions) {
    precisions.push_back(outcome_json(outcome));
    const Range& overlap = paired.overlap_change;
    const Range& time = paired.time_change;
    precisions.back().update({{"overlap_change", overlap.value},
                              {"overlap_change_interval", {overlap.low, overlap.high}},
                              {"time_ratio", std::exp(time.value)},
                              {"time_ratio_interval", {std::exp(time.low), std::exp(time.high)}},
                              {"path_differs", path.parted > 0},
                              {"parts_at", path.parts_at},
                              {"growth_bits_per_step", path.growth},
                              {"manifold_distance", path.distance},
                              {"lost_updates", path.lost},
                              {"stands_still", paired.stands_still},
                              {"correct_digits", path.correct_digits}});
  }
  return {{"format", 1},
          {"answer", answer(summary)},
          {"fewest_bits", searches.is_null() ? Json() : searches["nearest"]["enough"]},
          {"search", searches},
          {"complete", summary.complete},
          {"runs", summary.options.runs},
          {"exact_until", summary.exact_until},
          {"exact", outcome_json(summary.exact)},
          {"precisions", precisions},
          {"digit_steps", summary.digit_steps},
          {"case", *summary.c.json}};
}

Grid each_trial(const StudySummary& summary) {
  Grid grid{{{"precision", "seed", "outcome", "final_overlap", "hitting_time", "parts_at", "growth_bits_per_step",
              "manifold_distance", "lost_updates", "stalls_at", "breaks_at", "breakdown"}}};
  const auto add = [&](const OutcomeSummary& one) {
    std::uint64_t seed = summary.c.seed;
    for (const Trial& t : one.trials) {
      grid.rows.push_back({one.name, std::to_string(seed++), one.word, fmt::format("{}", t.final_overlap),
                           cell(t.hitting_time), cell(t.parts_at), cell(t.growth), cell(t.distance), cell(t.lost),
                           cell(t.stalls_at), cell(t.breaks_at), t.breakdown});
    }
  };
  add(summary.exact);
  for (const PrecisionSummary& one : summary.precisions) add(one.outcome);
  return grid;
}

}  // namespace sgdref
