#include "sgdref/judge/stepwise.hpp"

#include <malloc.h>

#include <atomic>
#include <set>

#include "sgdref/base/limits.hpp"
#include "sgdref/base/parallel.hpp"
#include "sgdref/judge/audit.hpp"
#include "sgdref/judge/sight.hpp"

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
  Finding at_first_bad;
  std::uint64_t last_bad = 0;
  std::uint64_t bad = 0;
  std::uint64_t misdirected = 0;
  std::array<std::pair<double, std::uint64_t>, 256> worst{};
  bool by_norm = false;  // some step has needed the second chance
  // Standing still would have failed a step. This is asked during the scan where a step cannot be tried again
  // later.
  bool shows_movement = false;
  std::uint64_t first_unjudged = none;
  double worst_ratio = 0;
  double distance = 0;
  std::uint64_t drift = 0;  // Σ‖U‖²/2, in units of which whole_drift make twice the norm's tolerance
  Lowest finest;
  Lowest longest;
  Sights sights;

  void add(std::uint64_t index, const Finding& finding, double tolerance, bool may_tell) {
    if (finding.fails() && index < first_bad) std::tie(first_bad, at_first_bad) = std::tie(index, finding);
    if (finding.fails()) {
      last_bad = std::max(last_bad, index);
      bad += 1;
      misdirected += finding.right_direction ? 0 : 1;
    }
    if (!finding.judged) first_unjudged = std::min(first_unjudged, index);
    if (!finding.judged || finding.fails()) return;
    by_norm = by_norm || finding.by_norm;
    worst_ratio = std::max(worst_ratio, finding.ratio());
    distance = std::max(distance, finding.distance);
    drift = std::min(drift + static_cast<std::uint64_t>(
                                 std::fmin(finding.update * finding.update / (4 * tolerance), 1) * whole_drift),
                     whole_drift);
    if (!may_tell) return;
    finest.offer(finding.resolution, index);
    longest.offer(-finding.update, index);
  }

  void merge(const Tally& other) {
    if (other.first_bad < first_bad)
      std::tie(first_bad, at_first_bad) = std::tie(other.first_bad, other.at_first_bad);
    first_unjudged = std::min(first_unjudged, other.first_unjudged);
    last_bad = std::max(last_bad, other.last_bad);
    bad += other.bad;
    misdirected += other.misdirected;
    for (std::size_t k = 0; k < worst.size(); ++k) worst.at(k) = std::max(worst.at(k), other.worst.at(k));
    by_norm = by_norm || other.by_norm;
    shows_movement = shows_movement || other.shows_movement;
    worst_ratio = std::max(worst_ratio, other.worst_ratio);
    distance = std::max(distance, other.distance);
    drift += other.drift;
    sights.merge(other.sights);
    for (const auto& [score, index] : other.finest.entries) finest.offer(score, index);
    for (const auto& [score, index] : other.longest.entries) longest.offer(score, index);
  }
};

// A step of a program that remembers can be tried again only after all before it, so only early ones are kept.
std::uint64_t steps_that_may_tell(const Claim& claim, const Transitions& transitions) {
  const double entries = claim.c.sample_entries() * static_cast<double>(claim.c.model.rank * claim.c.update.batch);
  const auto early = static_cast<std::uint64_t>(std::clamp(5e4 / entries, 3.0, 16.0));
  return claim.remembers() ? std::min(transitions.size(), early) : transitions.size();
}

Tally scan(const Claim& right, const StepEvidence& evidence, Audit& audit, Verdict& verdict, std::size_t threads,
           const Progress& progress) {
  const Transitions& transitions = evidence.transitions;
  struct Worker {
    std::unique_ptr<Judge> judge;
    Transitions transitions;
    decltype(Inputs::step_size) step_size;
    Tally tally;
    Gap gap;
  };
  const Parameters parameters = right.c.parameters();
  const double bytes = judge_bytes(right);
  const bool remembers = right.remembers();
  const auto affordable = remembers ? 1 : static_cast<std::size_t>(std::max(1.0, 128 * limits::mebibyte / bytes));
  std::vector<Worker> workers;
  while (workers.size() < std::min({thread_count(threads), affordable, transitions.size()}))
    workers.push_back({Judge::of(right), transitions, right.inputs.step_size, {}});

  const auto chunk = static_cast<std::uint64_t>(std::clamp(16 * limits::mebibyte / bytes, 1.0, 256.0));
  const double tolerance = [&] {
    const auto settings = with_roundoff(right.precision, right.sums());
    const Matrix<double> last = Transitions(transitions).read(transitions.size() - 1).y.x;
    return norm_tolerance({last.data(), last.rows()});
  }();
  const std::uint64_t may_tell = steps_that_may_tell(right, transitions);
  std::atomic<std::uint64_t> stop_at = transitions.size();
  // Only a log that can still pass needs its audit.
  std::atomic<bool> auditing = !evidence.stop_at_failure;
  const auto judge_chunk = [&](std::size_t task, std::size_t thread, const Progress& /*own*/) {
    Worker& worker = workers[thread];
    Audit::Piece piece{{}, Drift(right)};
    for (std::uint64_t index = task * chunk; index < std::min((task + 1) * chunk, stop_at.load()); ++index) {
      const auto& [t, x, y] = worker.transitions.read(index);
      // A breakdown may be only the sequel of an earlier wrong step. If it comes first, the caller meets it again.
      const Finding finding = try_check(*worker.judge, t, x, y);
      worker.tally.add(index, finding, tolerance, index < may_tell);
      if (!verdict.ratios.empty())
        verdict.ratios[index] = {t, finding.judged ? finding.ratio() : std::numeric_limits<double>::infinity()};
      auto& worst = worker.tally.worst.at(index * worker.tally.worst.size() / transitions.size());
      if (finding.judged && std::isfinite(finding.ratio())) worst = std::max(worst, {finding.ratio(), t});
      if (evidence.stop_at_failure && finding.fails()) stop_at = std::min(stop_at.load(), index);
      if (!finding.judged || finding.fails()) auditing = false;
      if (!auditing) continue;
      worker.judge->measure(x, y, worker.gap);
      piece.steps.push_back(in_parts(right, parameters, t, x, worker.gap));
      piece.drift.add(x, worker.gap, worker.step_size(t));
      worker.tally.sights.add(worker.gap.sights);
      if (remembers && right.is_built_in() && !worker.tally.shows_movement && finding.resolution < 1)
        worker.tally.shows_movement = try_check(*worker.judge, t, x, x).fails();
    }
    if (auditing) audit.take(task, std::move(piece));
  };
  parallel_for((transitions.size() + chunk - 1) / chunk, workers.size(), judge_chunk, progress);
  Tally total;
  for (const Worker& worker : workers) total.merge(worker.tally);
  return total;
}

std::vector<std::uint64_t> telling_steps(const Tally& tally, std::uint64_t count) {
  std::vector<std::uint64_t> indices;
  const auto add = [&](std::uint64_t index) {
    if (std::ranges::find(indices, index) == indices.end()) indices.push_back(index);
  };
  for (const Lowest& best : {tally.finest, tally.longest}) {
    for (const auto& entry : best.entries) add(entry.second);
  }
  for (std::uint64_t k = 0; k < 4; ++k) add(count * k / 4);
  return indices;
}

// Steps within their bounds make a pass only if a run that never moved would not have done as well.
void pass_if_it_moved(const Claim& claim, const Tally& tally, StepEvidence& evidence, Verdict& verdict) {
  Transitions& transitions = evidence.transitions;
  const auto shows_movement = [&](std::uint64_t index) {
    const std::unique_ptr<Judge> judge = judge_at(claim, transitions, index);
    const auto& [t, x, y] = transitions.read(index);
    // Nearly always it is far outside, which a cheaper check tells. One that remembers takes a step only once.
    if (!claim.remembers() && try_check(*judge, t, x, x, 1).fails()) return true;
    const Finding frozen = try_check(*judge, t, x, x);
    return frozen.fails() || (frozen.by_norm && !tally.by_norm);
  };
  if (claim.is_built_in() && !tally.shows_movement && std::ranges::none_of(evidence.telling, shows_movement)) {
    verdict.reason =
        "no step breaks its bound, but a run that never moved would pass too; take a larger step, or a wider "
        "precision";
    return;
  }
  verdict.outcome = Verdict::Outcome::pass;
  verdict.reason =
      fmt::format("{} within the rounding bound (worst ratio {:.2g})",
                  transitions.size() == 1 ? "the step is" : fmt::format("all {} steps are", transitions.size()),
                  verdict.worst_ratio);
}

// A step whose exact arithmetic breaks down is the input's fault, and is refused.
std::string why_unjudged(const Claim& claim, Transitions& transitions, std::uint64_t index) {
  const auto& [t, x, y] = transitions.read(index);
  if (claim.remembers() && t != index + 1) {
    return fmt::format(
        "step {} depends on what the optimiser remembers of the steps before it, and the log lacks some of them; "
        "log "
        "every state from the start{}",
        t,
        claim.buffer_names().contains(claim.c.parameters()[0].name + ".before")
            ? ""
            : ", or the buffers beside the states");
  }
  if (check_at(claim, transitions, index).drifted) {
    return fmt::format(
        "by step {} the state has drifted {:.2g} from the manifold, where the forms of this retraction no longer "
        "agree",
        t, claim.c.parameters().distance(claim.to_unit<double>() * x.x));
  }
  try {
    Judge::of(claim)->check(t, x, y);
  } catch (const Breakdown& cause) {
    refuse("{}: step {}: {}", claim.c.name, t, cause.what());
  }
  return fmt::format("at step {} the rounding error has no finite bound in this precision", t);
}

}  // namespace

Verdict judge_steps(const Claim& claim, StepEvidence& evidence, const VerifyOptions& options,
                    const Progress& progress) {
  Transitions& transitions = evidence.transitions;
  Verdict verdict{.precision = claim.precision, .steps_judged = transitions.size()};
  if (transitions.size() < claim.c.steps) verdict.evidence = Verdict::Evidence::spot_checks;
  if (options.ratios) verdict.ratios.resize(transitions.size());
  Audit audit(claim, transitions.size());
  const Tally tally = scan(claim, evidence, audit, verdict, options.threads, progress);
  std::tie(evidence.last_bad, evidence.bad, evidence.misdirected) =
      std::tie(tally.last_bad, tally.bad, tally.misdirected);
  std::ranges::copy_if(tally.worst, std::back_inserter(evidence.worst),
                       [](const auto& part) { return part.second != 0; });
  if (tally.first_unjudged < tally.first_bad) evidence.first_unjudged = tally.first_unjudged;

#ifdef __GLIBC__
  // glibc would keep the workers' buffers for threads that are gone. Only at large N does that matter.
  if (judge_bytes(claim) > 16 * limits::mebibyte) malloc_trim(0);
#endif

  if (tally.first_unjudged < tally.first_bad)
    verdict.reason = why_unjudged(claim, transitions, tally.first_unjudged);
  const double Nu = claim.c.N() * claim.precision.accumulator.roundoff();
  const bool not_finite = tally.at_first_bad.test == Finding::Test::not_finite;
  if (tally.first_bad != Tally::none && (Nu <= 0.25 || not_finite)) {
    fail_at(verdict, claim.c, transitions.read(tally.first_bad).t, tally.at_first_bad);
    verdict.steps_judged = tally.first_bad + 1;
    if (!not_finite) verdict.manifold_distance = tally.at_first_bad.distance;
    evidence.first_bad = tally.first_bad;
    return verdict;
  }
  if (tally.first_bad == Tally::none) {
    verdict.worst_ratio = tally.worst_ratio;
    verdict.manifold_distance = tally.distance;
  }
  if (Nu > 0.25) {
    verdict.reason = fmt::format(
        "a sum of N = {0} terms in {1} can lose every digit (Nu = {2:.3g} > ¼); if sums are kept in {4}, declare "
        "it: --precision {3}+{4}",
        claim.c.dimension, claim.precision.accumulator.name(), Nu, claim.precision.storage.name(),
        claim.precision.accumulator.digits < binary32.digits ? "float" : "double");
  } else if (tally.first_unjudged == Tally::none) {
    evidence.telling = telling_steps(tally, steps_that_may_tell(claim, transitions));
    evidence.lengths_add_up = tally.drift >= Tally::whole_drift;
    pass_if_it_moved(claim, tally, evidence, verdict);
    if (const std::optional<Doubt> doubt = audit.doubt()) verdict.withhold_pass(*doubt);
    if (claim.is_built_in() || !verdict.passed()) return verdict;
    if (const std::optional<Doubt> doubt = tally.sights.weigh(claim.c, verdict)) verdict.withhold_pass(*doubt);
  }
  return verdict;
}

}  // namespace sgdref
