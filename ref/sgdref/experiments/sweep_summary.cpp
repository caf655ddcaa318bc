// The statistics of a finished sweep.
#include "sgdref/base/parallel.hpp"
#include "sgdref/experiments/sweep.hpp"

namespace sgdref {
namespace {

// Each law takes about a tenth of a second.
constexpr std::size_t most_laws = 400;

// A sweep cannot afford the check that `analyze` makes. It shows a law only if the grid is stable, and one of half
// the nodes has the same median to a tenth, as far as the runs go.
std::optional<HittingLaw> settled_law(const Case& c, double level) {
  const MeanSlope slope(c.model);
  HittingLaw law(c, level, HittingLaw::Grade::coarse, &slope);
  const auto median = [&](const HittingLaw& one) {
    return std::min(one.quantile(0.5), static_cast<double>(c.steps));
  };
  const double change = std::abs(median(HittingLaw(c, level, HittingLaw::Grade::rough, &slope)) - median(law));
  return law.is_stable() && change <= 1 + median(law) / 10 ? std::optional(std::move(law)) : std::nullopt;
}

PointSummary summarise_point(const Sweep& sweep, const SweepPoint& point, std::span<const std::optional<Hit>> hits,
                             bool with_law) {
  PointSummary summary{point};
  for (const std::optional<Hit>& hit : hits) summary.times.push_back(summary.hits.emplace_back(hit.value()).time());
  summary.reached = std::ranges::count(summary.hits, Hit::Status::reached, &Hit::status);
  const Gauge gauge(point.c.model);
  const auto stays = [&](const Hit& hit) { return gauge.has_reached(hit.final_overlap, sweep.until); };
  summary.recovered = sweep.follows_after_arrival() ? std::ranges::count_if(summary.hits, stays) : summary.reached;
  summary.recovered_share = share_range(summary.recovered, sweep.runs);
  summary.median = median_range(summary.times);
  summary.share = share_range(summary.reached, sweep.runs);
  if (with_law && !gauge.is_loss() && point.c.start.kind != Start::Kind::given && !hitting_law_obstacle(point.c)) {
    summary.law = settled_law(point.c, sweep.until);
    if (!summary.law) return summary;
    summary.law_median = summary.law->quantile(0.5);
    summary.law_share = summary.law->probability(static_cast<double>(point.c.steps));
  }
  return summary;
}

// A value can be best only if most of its runs end recovered. An overlap that hovers about the level ends above it
// half of the time, and arrives early. So a median counts only if nine in ten of the runs that arrive also stay;
// the least such median is best. Failing that, or where runs count by their final overlap, the largest share is.
std::optional<BestGroup> best_group(const SweepSummary& sweep, std::size_t dimension) {
  const auto at = [&](std::size_t group) -> const PointSummary& { return sweep.group(group)[dimension]; };
  const auto will_do = [&](std::size_t group) {
    return sweep.recovery_is_staying ? 2 * at(group).recovered > sweep.runs : at(group).reached > 0;
  };
  const auto has_median = [&](std::size_t group) {
    return !sweep.by_final_overlap && std::isfinite(at(group).median.value) &&
           10 * at(group).recovered >= 9 * at(group).reached;
  };
  const auto rank = [&](std::size_t group) {
    const double median = at(group).median.value;
    return std::tuple(!will_do(group), has_median(group) ? median : INFINITY, -at(group).recovered_share.value,
                      median);
  };
  BestGroup best;
  for (std::size_t group = 1; group < sweep.group_count(); ++group) {
    if (rank(group) < rank(best.group)) best.group = group;
  }
  if (!will_do(best.group)) return {};
  const PointSummary& winner = at(best.group);
  for (std::size_t group = 0; group < sweep.group_count(); ++group) {
    const bool as_sure = at(group).recovered_share.high >= winner.recovered_share.low;
    const bool as_fast = at(group).median.low <= winner.median.high;
    const bool meets =
        has_median(best.group) ? as_fast && (as_sure || at(group).recovered == at(group).reached) : as_sure;
    if (group != best.group && meets && (will_do(group) || !sweep.recovery_is_staying))
      best.rivals.push_back(group);
  }
  return best;
}

Json values_of(const Sweep& sweep, std::size_t group) {
  Json json{{"value", sweep.vary.empty() ? Json() : sweep.values[group / sweep.second_count()]}};
  if (!sweep.second_vary.empty()) json["second_value"] = sweep.second_values[group % sweep.second_count()];
  return json;
}

}  // namespace

SweepSummary summarise_sweep(const Sweep& sweep, const std::vector<SweepPoint>& points, const Hits& hits,
                             std::size_t threads) {
  SweepSummary summary{sweep, std::vector<PointSummary>(points.size())};
  const bool with_laws = !sweep.by_final_overlap && points.size() <= most_laws;
  const auto one = [&](std::size_t k, std::size_t /*thread*/, const Progress& /*own*/) {
    summary.points[k] =
        summarise_point(sweep, points[k], std::span(hits).subspan(k * sweep.runs, sweep.runs), with_laws);
  };
  parallel_for(points.size(), threads, one, [](double /*share*/) { poll(); });
  const std::vector<double> N(sweep.dimensions.begin(), sweep.dimensions.end());
  std::vector<std::vector<double>> times(N.size());
  for (std::size_t group = 0; group < sweep.group_count(); ++group) {
    std::ranges::transform(summary.group(group), times.begin(), &PointSummary::times);
    summary.slopes.push_back(log_log_slope(N, times));
  }
  for (std::size_t k = 0; k < N.size() && sweep.group_count() > 1; ++k)
    summary.best.push_back(best_group(summary, k));
  return summary;
}

// JSON shows a censored time, which is infinite, as null.
Json sweep_json(const SweepSummary& sweep) {
  Json groups;
  for (const Range& slope : sweep.slopes) {
    Json json = values_of(sweep, groups.size());
    for (const PointSummary& one : sweep.group(groups.size())) {
      json["median_steps"].push_back(one.median.value);
      json["median_intervals"].push_back({one.median.low, one.median.high});
      json["success_rates"].push_back(one.share.value);
      json["success_intervals"].push_back({one.share.low, one.share.high});
      if (sweep.follows_after_arrival()) json["recovered_rates"].push_back(one.recovered_share.value);
      json["censored"].push_back(sweep.runs - one.reached);
      json["methods"].push_back(one.method());
      json["law_median_steps"].push_back(one.law_median);
      json["law_success_rates"].push_back(one.law_share);
    }
    json.update({{"slope", slope.value}, {"slope_interval", {slope.low, slope.high}}});
    groups.push_back(json);
  }
  const bool mixed = std::ranges::count(sweep.points, !sweep.points[0].by_chain, &SweepPoint::by_chain) > 0;
  Json json = groups[0];
  json.update(
      {{"method", mixed ? "mixed" : sweep.points[0].method()}, {"groups", groups}, {"best", Json::array()}});
  for (const std::optional<BestGroup>& best : sweep.best) {
    json["best"].push_back(best ? values_of(sweep, best->group) : Json());
    if (best) json["best"].back().update({{"group", best->group}, {"rivals", best->rivals}});
  }
  return json;
}

}  // namespace sgdref
