#include "sgdref/diagnosis/diagnose.hpp"

#include <fmt/ranges.h>

#include "sgdref/diagnosis/free_lengths.hpp"
#include "sgdref/diagnosis/observations.hpp"
#include "sgdref/diagnosis/precision_blame.hpp"

namespace sgdref {
namespace {

// Whether the states' length is the other radius'.
bool has_other_radius(const Claim& right, const Matrix<double>& x) {
  if (!right.c.space().constrained() || !right.c.model.further.empty()) return false;
  const auto off = [&](const Claim& claim) { return claim.c.parameters().distance(claim.to_unit<double>() * x); };
  return off(edited(right, {other_radius(right)})) < std::min(0.1, off(right) / 4);
}

// The steps take the samples that they were seen to point along.
std::vector<Edit> seen_order(const Claim& right, std::uint64_t steps, const std::vector<Followed>& followed) {
  if (followed.size() < std::max<std::uint64_t>(steps, 3) || right.c.reuse > 1 ||
      std::ranges::any_of(followed, &Followed::is_lost))
    return {};
  const auto rows = std::make_shared<std::map<std::uint64_t, std::uint64_t>>();
  std::vector<std::uint64_t> first;
  bool another = false;
  for (const auto& [t, own_row, seen] : followed) {
    const std::uint64_t row = (*rows)[t] = seen.value_or(still);
    another = another || (row != still && row != own_row);
    if (row != still && first.size() < 6) first.push_back(row);
  }
  if (!another) return {};
  // Another edit, such as a shifted schedule, may ask for a step that the log does not have.
  const auto row_at = [rows](std::uint64_t t) { return rows->contains(t) ? rows->at(t) : 0; };
  const auto reorder = [row_at](Claim& p) {
    p.inputs.rows = [row_at](std::uint64_t k) { return row_at(k + 1) == still ? 0 : row_at(k + 1); };
    p.inputs.step_size = [=, eta = p.inputs.step_size](std::uint64_t t) { return row_at(t) == still ? 0 : eta(t); };
    p.c.listed_rows = p.c.sample_rows();
  };
  const std::string message = fmt::format(
      "matches if the samples are taken in another order, which begins with the rows {}; a case gives an order as "
      "rows.npy",
      fmt::join(first, ", "));
  return {{Slot::samples, {"sample-order", message}, {}, reorder}};
}

Edit wrong_start(const Claim& right, const Matrix<double>& start, const State& row) {
  const bool stepped = !try_check(*Judge::of(right), 1, {start, {}}, row).fails();
  const char* message = stepped ? "row 0 is the state after step 1: save the start before the loop, and save "
                                  "copies, since a state updated in place changes its earlier rows"
                                : "row 0 is not the start; begin from row 0 of x.npy, and save copies of a state "
                                  "that is updated in place";
  return {Slot::radius, {"wrong-start", message}, {}, checked_apart};
}

}  // namespace

std::vector<Edit> seen_skips(const Claim& right, Transitions& transitions, std::uint64_t first_bad) {
  const auto stands_still = [&](std::uint64_t index) {
    return transitions.read(index).x.x == transitions.read(index).y.x;
  };
  if (right.inputs.samples_at || right.c.reuse > 1 || !stands_still(first_bad)) return {};
  std::vector<std::uint64_t> skipped;
  for (std::uint64_t index = first_bad; index < transitions.size(); ++index) {
    if (stands_still(index)) skipped.push_back(transitions.read(index).t);
    if (4 * skipped.size() > transitions.size()) return {};  // then it is a run that has stalled
  }
  const auto skip = [skipped](Claim& p) {
    p.inputs.samples_at = [skipped, B = p.c.update.batch](std::uint64_t t) {
      return std::ranges::binary_search(skipped, t) ? 0 : B;
    };
    p.inputs.taken = [skipped](std::uint64_t t) {
      return t - (std::ranges::upper_bound(skipped, t) - skipped.begin());
    };
  };
  const std::string message = fmt::format(
      "matches if step {}{} skipped, buffers and all, as a loss scaler does; a case gives such a step as a row of "
      "−1 in rows.npy",
      skipped[0], skipped.size() > 1 ? fmt::format(" and {} more are", skipped.size() - 1) : " is");
  return {{Slot::schedule, {"skipped-step", message}, {}, skip}};
}

std::vector<Explanation> diagnose(const Claim& right, const Problem& problem, Decision& decision,
                                  const Progress& progress) {
  Verdict& verdict = decision.verdict;
  StepEvidence& evidence = decision.steps.value();
  Transitions& transitions = evidence.transitions;
  const std::uint64_t first_bad = evidence.first_bad.value_or(0);
  const std::optional<State>& row = decision.wrong_start;
  const auto starts_right = [&](const Claim& claim) {
    return !check_start(claim, problem.inputs.start, *row).fails();
  };

  if (!right.is_built_in()) {
    auto found =
        evidence.first_bad ? diagnose_formulas(right, evidence, verdict, progress) : std::vector<Explanation>{};
    if (row && found.empty()) found.emplace_back();
    for (Explanation& edits : found) {
      if (row) edits.insert(edits.begin(), wrong_start(right, problem.inputs.start, *row));
    }
    return found;
  }

  Explanation evident;
  if (row && right.c.model.further.empty() && starts_right(edited(right, {other_radius(right)})))
    evident.push_back(other_radius(right));
  if (evident.empty() && has_other_radius(right, transitions.read(0).x.x)) evident.push_back(other_radius(right));
  const Claim measured_claim = edited(right, evident);
  if (!evident.empty())
    verdict.observed.push_back(fmt::format("The states have the radius {}, and are measured on that scale.",
                                           right.radius_sqrt_n ? "1" : "√N"));
  if (const std::optional<Edit> stored = stored_precision(right, transitions, first_bad))
    evident.push_back(*stored);
  const Claim base = edited(right, evident);
  const bool start_explained = row && starts_right(base);
  if (row && !start_explained)
    verdict.observed.push_back(fmt::format("Row 0 is {:.3g} from the start.",
                                           norm(base.to_unit<double>() * row->x - problem.inputs.start)));

  std::vector<Explanation> found;
  if (evidence.first_bad || start_explained) {
    const Measurements measured = measure(measured_claim, transitions, first_bad);
    const bool turned = std::ranges::any_of(
        measured.moves, [](const Move& move) { return move.across > 0.1 * move.theirs + 8 * move.rounding; });
    const auto followed = turned ? samples_followed(measured_claim, transitions) : std::vector<Followed>{};
    Placed placed;
    if (evidence.first_bad) {
      observe_steps(evidence, verdict);
      if (!right.c.model.further.empty()) placed = find_place(right, evidence, false, verdict);
      observe(measured_claim, measured, followed, verdict);
    }
    if (!all_finite(transitions.read(first_bad).y.x)) return {};

    StepTestbed testbed(right, base, transitions, first_bad, progress);
    testbed.rarely_fails = evidence.bad > 0 && 4 * evidence.bad <= transitions.size() && evident.empty();
    testbed.suspects = placed.suspects;
    testbed.suspects.onset = transitions.read(first_bad).t;
    if (start_explained) testbed.starts_right = starts_right;
    std::vector<Edit> hints = seen_order(right, transitions.size(), followed);
    if (hints.empty()) hints = seen_skips(right, transitions, first_bad);
    found = search(right, testbed, evident, hints);
    const std::optional<Edit> narrower =
        found.empty() ? rounding_precision(base, testbed, transitions, measured) : std::nullopt;
    if (narrower) {
      std::erase_if(evident, [](const Edit& edit) { return edit.slot == Slot::precision; });
      evident.push_back(*narrower);
      found = {evident};
    }
    if (found.empty()) {
      testbed.suspects.as_lines = true;
      testbed.suspects.read_states_from(transitions);
      testbed.most_work /= 2;
      found = search(right, testbed, evident, hints);
    }
    testbed.note_where_it_stopped(found);
    if (found.empty() && evident.empty()) found = with_own_step_sizes(base, placed, testbed);
    if (found.empty()) found = with_free_lengths(base, evident, hints, evidence);
  }
  if (!row || start_explained) return found;
  // That row 0 is not the start has been seen, so it is named whatever the steps do.
  if (found.empty()) found.emplace_back();
  for (Explanation& edits : found) edits.insert(edits.begin(), wrong_start(right, problem.inputs.start, *row));
  return found;
}

}  // namespace sgdref
