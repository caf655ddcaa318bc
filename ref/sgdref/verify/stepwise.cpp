#include "sgdref/verify/stepwise.hpp"

#include <malloc.h>

#include <atomic>
#include <set>

#include "sgdref/base/limits.hpp"
#include "sgdref/base/parallel.hpp"
#include "sgdref/verify/diagnose.hpp"
#include "sgdref/verify/strength.hpp"

namespace sgdref {
namespace {

// The indices with the lowest scores.
struct Lowest {
  std::set<std::pair<double, std::uint64_t>> entries;

  void offer(double score, std::uint64_t index) {
    constexpr std::size_t kept = 6;
    if (std::isnan(score) || (entries.size() == kept && std::pair(score, index) > *entries.rbegin())) return;
    entries.emplace(score, index);
    if (entries.size() > kept) entries.erase(std::prev(entries.end()));
  }
};

// What a scan has seen. Merging is exact and commutative, so the result does not depend on the threads.
struct Tally {
  static constexpr std::uint64_t none = std::numeric_limits<std::uint64_t>::max();
  static constexpr std::uint64_t whole_drift = 1 << 30;

  std::uint64_t first_bad = none;
  std::uint64_t first_unjudged = none;
  double worst_ratio = 0;
  double distance = 0;
  std::uint64_t drift = 0;  // Σ‖U‖²/2, in units of which whole_drift make twice the norm's tolerance
  Lowest finest;
  Lowest longest;

  void add(std::uint64_t index, const Finding& finding, double tolerance) {
    if (finding.fails()) first_bad = std::min(first_bad, index);
    if (!finding.judged) first_unjudged = std::min(first_unjudged, index);
    if (!finding.judged || finding.fails()) return;
    worst_ratio = std::max(worst_ratio, finding.ratio());
    distance = std::max(distance, finding.distance);
    drift = std::min(drift + static_cast<std::uint64_t>(
                                 std::fmin(finding.update * finding.update / (4 * tolerance), 1) * whole_drift),
                     whole_drift);
    finest.offer(finding.resolution, index);
    longest.offer(-finding.update, index);
  }

  void merge(const Tally& other) {
    first_bad = std::min(first_bad, other.first_bad);
    first_unjudged = std::min(first_unjudged, other.first_unjudged);
    worst_ratio = std::max(worst_ratio, other.worst_ratio);
    distance = std::max(distance, other.distance);
    drift += other.drift;
    for (const auto& [score, index] : other.finest.entries) finest.offer(score, index);
    for (const auto& [score, index] : other.longest.entries) longest.offer(score, index);
  }
};

Tally scan(const Program& right, const Transitions& transitions, Verdict& verdict, std::size_t threads,
           const Progress& progress) {
  struct Worker {
    std::unique_ptr<Judge> judge;
    Transitions transitions;
    Tally tally;
  };
  const double bytes = judge_bytes(right);
  const auto affordable = static_cast<std::size_t>(std::max(1.0, 128 * limits::mebibyte / bytes));
  std::vector<Worker> workers;
  while (workers.size() < std::min({thread_count(threads), affordable, transitions.size()}))
    workers.push_back({Judge::of(right), transitions, {}});

  const auto chunk = static_cast<std::uint64_t>(std::clamp(16 * limits::mebibyte / bytes, 1.0, 256.0));
  const double tolerance = norm_tolerance(right.precision, right.c.N());
  std::atomic<std::uint64_t> stop_at = transitions.size();
  const auto judge_chunk = [&](std::size_t task, std::size_t thread, const Progress& /*own*/) {
    Worker& worker = workers[thread];
    for (std::uint64_t index = task * chunk; index < std::min((task + 1) * chunk, stop_at.load()); ++index) {
      const auto& [t, x, y] = worker.transitions.read(index, right.c);
      // A breakdown may be only the sequel of an earlier wrong step. If it comes first, the caller meets it again.
      const Finding finding = try_check(*worker.judge, t, x, y);
      worker.tally.add(index, finding, tolerance);
      if (!verdict.ratios.empty())
        verdict.ratios[index] = {t, finding.judged ? finding.ratio() : std::numeric_limits<double>::infinity()};
      if (verdict.ratios.empty() && finding.fails()) stop_at = std::min(stop_at.load(), index);
    }
  };
  parallel_for((transitions.size() + chunk - 1) / chunk, workers.size(), judge_chunk, progress);
  Tally total;
  for (const Worker& worker : workers) total.merge(worker.tally);
  return total;
}

void explain_failure(const Program& right, Transitions& transitions, std::uint64_t index, Verdict& verdict) {
  const auto& [t, x, y] = transitions.read(index, right.c);
  const Finding finding = Judge::of(right)->check(t, x, y);
  fail_at(verdict, right.c, t, finding);
  verdict.steps_judged = index + 1;
  if (finding.test == Finding::Test::not_finite) return;
  verdict.manifold_distance = finding.distance;

  Probes candidates{&transitions, {index}};
  for (const std::uint64_t later : {1, 2, 3}) candidates.add(index + later);
  candidates.spread(8);
  Probes probes{&transitions, {}};
  for (std::size_t k = 0; k < candidates.size(); ++k) {
    // Once a wrong run has blown up, its states tell nothing more.
    if (k == 0 || norm(candidates(k, right.c).y.x) < 1e6) probes.add(candidates.indices[k]);
  }
  verdict.diagnosis = diagnose(right, probes);
}

void weigh_pass(const Program& right, Transitions& transitions, const Tally& tally, Verdict& verdict) {
  Probes probes{&transitions, {}};
  for (const Lowest& best : {tally.finest, tally.longest}) {
    for (const auto& entry : best.entries) probes.add(entry.second);
  }
  probes.spread(4);
  const bool held_to_unit_length = right.c.model.manifold == Manifold::sphere &&
                                   right.c.update.retraction == Retraction::polar &&
                                   right.c.update.gradient != Gradient::euclidean;
  verdict.blind_to = blind_spots(right, probes, held_to_unit_length && tally.drift >= Tally::whole_drift);
  if (!catches_frozen(right, probes)) {
    verdict.reason =
        "no step breaks its bound, but a run that never moved would pass too; take a larger step, or a wider "
        "precision";
    verdict.admit("frozen");
    return;
  }
  std::erase(verdict.blind_to, "frozen");
  verdict.smallest_step_error = smallest_step_error(right, probes);
  if (!verdict.smallest_step_error) verdict.admit("step-scale");
  verdict.outcome = Verdict::Outcome::pass;
  verdict.reason =
      fmt::format("{} within the rounding bound (worst ratio {:.2g})",
                  transitions.size() == 1 ? "the step is" : fmt::format("all {} steps are", transitions.size()),
                  tally.worst_ratio);
}

}  // namespace

Verdict judge_steps(const Program& right, Transitions transitions, bool start_known, bool keep_ratios,
                    std::size_t threads, const Progress& progress) {
  Verdict verdict{.precision = right.precision, .steps_judged = transitions.size()};
  if (transitions.size() < right.c.steps) verdict.evidence = Verdict::Evidence::spot_checks;
  if (keep_ratios) verdict.ratios.resize(transitions.size());
  const Tally tally = scan(right, transitions, verdict, threads, progress);

#ifdef __GLIBC__
  // glibc would keep the workers' buffers for threads that are gone. Only at large N does that matter.
  if (judge_bytes(right) > 16 * limits::mebibyte) malloc_trim(0);
#endif

  // From here on there is one thread, so the many trial programs share one reader and its buffers.
  Program shared = right;
  shared.inputs.sample = std::cref(right.inputs.sample);
  if (tally.first_unjudged < tally.first_bad) {
    const auto& [t, x, y] = transitions.read(tally.first_unjudged, right.c);
    try {
      Judge::of(shared)->check(t, x, y);
    } catch (const Breakdown& cause) {
      refuse("{}: step {}: {}", right.c.name, t, cause.what());
    }
    verdict.reason = fmt::format("at step {} the rounding error has no finite bound in this precision", t);
  }
  const double Nu = right.c.N() * right.precision.accumulator.roundoff();
  if (tally.first_bad != Tally::none) {
    explain_failure(shared, transitions, tally.first_bad, verdict);
    if (Nu <= 0.25 || verdict.finding->test == Finding::Test::not_finite) return verdict;
    verdict = {.evidence = verdict.evidence, .precision = right.precision, .ratios = verdict.ratios};
  } else {
    verdict.worst_ratio = tally.worst_ratio;
    verdict.manifold_distance = tally.distance;
  }
  if (Nu > 0.25) {
    verdict.reason = fmt::format(
        "a sum of N = {} terms in {} can lose every digit (Nu = {:.3g} > ¼); if sums are kept in float, declare "
        "it: --precision {}+float",
        right.c.dimension, right.precision.accumulator.name(), Nu, right.precision.storage.name());
  } else if (tally.first_unjudged == Tally::none) {
    weigh_pass(shared, transitions, tally, verdict);
  }
  if (!start_known) verdict.blind_to.emplace_back("wrong-start");
  return verdict;
}

}  // namespace sgdref
