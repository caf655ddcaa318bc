// A precision study's results for programs: study.json and results.csv.
#include "sgdref/report/results.hpp"

namespace sgdref {
namespace {

Json outcome_json(const Comparison& one, const std::string& noun) {
  return {{"precision", one.name},
          {"outcome", one.word()},
          {"final_" + noun, one.final_overlap.value},
          {"final_" + noun + "_interval", {one.final_overlap.low, one.final_overlap.high}},
          {"hitting_time", one.hitting_time.value},
          {"hitting_time_interval", {one.hitting_time.low, one.hitting_time.high}},
          {"events", one.events}};
}

Json search_json(const BitSearch& search, const std::string& noun) {
  Json json{{"enough", search.enough ? Json(*search.enough) : Json()}, {"too_few", search.too_few}};
  for (const auto& [bits, one] : search.tried)
    json["tried"].push_back({{"bits", bits}, {"outcome", one.word()}, {"final_" + noun, one.final_overlap.value}});
  return json;
}

}  // namespace

Json study_json(const Study& study) {
  const std::string noun = study.grid.gauge.noun();
  Json searches;
  for (const BitSearch& search : study.searches) searches[search.name] = search_json(search, noun);
  Json parts;
  for (const BitSearch& part : study.parts) parts[part.name] = search_json(part, noun);
  const BitSearch* neediest = study.neediest_part();
  Json precisions = Json::array();
  for (const Comparison& one : study.compared()) {
    precisions.push_back(outcome_json(one, noun));
    const Range& overlap = one.overlap_change.mean;
    const Range& time = one.time_change.mean;
    precisions.back().update({{noun + "_change", overlap.value},
                              {noun + "_change_interval", {overlap.low, overlap.high}},
                              {"time_ratio", std::exp(time.value)},
                              {"time_ratio_interval", {std::exp(time.low), std::exp(time.high)}},
                              {"path_differs", one.parted > 0},
                              {"parts_at", one.parts_at},
                              {"growth_bits_per_step", one.growth},
                              {"manifold_distance", one.distance},
                              {"lost_updates", one.lost},
                              {"stands_still", one.stands_still},
                              {"correct_digits", one.correct_digits}});
  }
  return {{"format", 1},
          {"answer", study_answer(study)},
          {"fewest_bits", searches.is_null() ? Json() : searches["nearest"]["enough"]},
          {"search", searches},
          {"parts", parts},
          {"neediest_part", neediest != nullptr ? Json(neediest->name) : Json()},
          {"complete", study.complete()},
          {"runs", study.options.runs},
          {"exact_until", study.exact_until},
          {"exact", outcome_json(study.exact(), noun)},
          {"precisions", precisions},
          {"digit_steps", study.grid.kept_steps},
          {"case", *study.grid.c.json}};
}

Grid each_trial(const Study& study) {
  Grid grid{{{"precision", "seed", "outcome", "final_" + study.grid.gauge.noun(), "hitting_time", "parts_at",
              "growth_bits_per_step", "manifold_distance", "lost_updates", "stalls_at", "breaks_at", "breakdown"}}};
  for (const Comparison& one : study.rows) {
    std::uint64_t seed = study.grid.c.seed;
    for (const Trial& t : one.trials) {
      grid.rows.push_back({one.name, std::to_string(seed++), one.word(), fmt::format("{}", t.final_overlap),
                           cell(t.hitting_time), cell(t.parts_at), cell(t.growth), cell(t.distance), cell(t.lost),
                           cell(t.stalls_at), cell(t.breaks_at), t.breakdown});
    }
  }
  return grid;
}

}  // namespace sgdref
