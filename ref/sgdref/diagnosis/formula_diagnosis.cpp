// The diagnosis of a log that has formulas, gradients or buffers.
#include <fmt/ranges.h>

#include "sgdref/diagnosis/changes.hpp"
#include "sgdref/diagnosis/diagnose.hpp"
#include "sgdref/diagnosis/free_lengths.hpp"
#include "sgdref/diagnosis/logged_entries.hpp"
#include "sgdref/diagnosis/observations.hpp"
#include "sgdref/diagnosis/precision_blame.hpp"

namespace sgdref {
namespace {

// Each buffer whose logged values have few bits may err by bfloat16's rounding.
std::optional<Edit> narrow_buffers(const Claim& claim, const std::map<std::string, int>& bits) {
  std::set<std::string> names;
  int most = 0;
  for (const auto& [array, count] : bits) {
    if (count > 11 || count + 4 >= claim.precision.storage.digits || array.ends_with(".grad")) continue;
    names.insert(array.substr(array.find('.') + 1));
    most = std::max(most, count);
  }
  if (names.empty()) return {};
  Edit edit = written_as_rule(claim);
  edit.slot = Slot::precision;
  edit.diagnosis = {
      "lower-precision",
      fmt::format(
          "matches if the optimiser rounds {} to {} significant bits, which is all that the log's values have",
          listed({names.begin(), names.end()}), most)};
  edit.change = [names](Claim& p) {
    change_recipes(p, {}, [&names](auto& recipe, std::size_t /*k*/) {
      Lines lines = *recipe.lines;
      for (Line& line : lines.lines) {
        if (names.contains(line.target))
          line.expression = {Expression::Kind::call, "bfloat16", 0, {line.expression}};
      }
      return recipe.lines = std::make_shared<const Lines>(lines), true;
    });
  };
  return edit;
}

std::optional<Edit> coarser_rounding(const Claim& right, const Placed& placed, EntryTestbed& testbed) {
  const auto is_enough = [&](const Edit& edit) {
    return under(right, {edit}, std::bind_front(&EntryTestbed::within_bounds, &testbed));
  };
  if (std::optional<Edit> buffers = narrow_buffers(right, placed.bits); buffers && is_enough(*buffers))
    return buffers;
  const Matrix<double> errors = testbed.in_bounds(right, binary64);
  for (const Edit& edit : narrower_precisions(right)) {
    const Claim narrow = edited(right, {edit});
    const Matrix<double> left = testbed.in_bounds(narrow, narrow.precision);
    if (left.size() == errors.size() && shares_rounding(errors, errors - left) && is_enough(edit)) return edit;
  }
  return {};
}

// A log may have its gradients from before the clipping or from after it. The reading that leaves fewer arrays
// wrong is taken.
Placed place_under_best_reading(Claim& right, StepEvidence& evidence, Verdict& verdict) {
  Verdict of_other = verdict;
  Placed placed = find_place(right, evidence, true, verdict);
  if (right.find<stages::Clip>() == right.stages.end() || !right.c.model.loss) return placed;
  Claim other = right;
  other.logs_before_clipping = !right.logs_before_clipping;
  Placed its = find_place(other, evidence, true, of_other);
  const auto wrong_in = [](const Verdict& v) {
    return std::ranges::count_if(v.place, [](const ArrayPlace& place) { return place.first_step.has_value(); });
  };
  if (of_other.place.empty() || wrong_in(of_other) >= wrong_in(verdict)) return placed;
  std::tie(right, verdict) = std::tie(other, of_other);
  return its;
}

// A logged gradient cuts the chain, so the update is explained on its own, and then the gradient.
std::vector<Explanation> part_by_part(const Claim& right, const Placed& placed, Transitions& transitions,
                                      std::uint64_t first_bad, const Progress& progress) {
  Claim base = right;
  std::vector<Explanation> found{{}};
  for (const Finding::Part part : {Finding::Part::update, Finding::Part::gradient}) {
    Suspects suspects = *std::ranges::find(placed.of_each_part, part, &Suspects::part);
    suspects.read_states_from(transitions);
    EntryTestbed testbed(base, suspects, transitions, first_bad, 3, 48, progress);
    testbed.asks_for_its_part_alone = part == Finding::Part::update;
    const Explanation earlier = found[0];
    found = search(base, testbed, {}, {});
    if (found.empty()) break;
    if (earlier.empty()) base = edited(right, found[0]);
    for (Explanation& edits : found) edits.insert(edits.end(), earlier.begin(), earlier.end());
  }
  return found;
}

}  // namespace

std::vector<Explanation> diagnose_formulas(Claim right, StepEvidence& evidence, Verdict& verdict,
                                           const Progress& progress) {
  Transitions& transitions = evidence.transitions;
  const std::uint64_t first_bad = evidence.first_bad.value();
  observe_steps(evidence, verdict);
  Explanation evident;
  if (const std::optional<Edit> stored = stored_precision(right, transitions, first_bad))
    evident.push_back(*stored);
  Placed placed = place_under_best_reading(right, evidence, verdict);
  if (verdict.place.empty()) return {};
  placed.suspects.read_states_from(transitions);
  // A gradient that is right was logged before whatever is wrong with it later.
  if (placed.suspects.part == Finding::Part::update && right.find<stages::Clip>() == right.stages.end())
    right.logs_before_clipping = true;

  const Claim base = edited(right, evident);
  if (!evident.empty()) placed.suspects.part = Finding::Part::unknown, placed.suspects.tensors = {};
  EntryTestbed testbed(base, placed.suspects, transitions, first_bad, 3, 48, progress);
  if (!evident.empty() && testbed.within_bounds(base)) return {evident};
  if (const std::optional<Edit> narrower = coarser_rounding(base, placed, testbed)) return {{*narrower}};
  std::vector<Explanation> found;
  if (!placed.of_each_part.empty()) found = part_by_part(base, placed, transitions, first_bad, progress);
  if (found.empty()) found = search(base, testbed, {}, seen_skips(right, transitions, first_bad));
  if (found.empty()) found = with_own_step_sizes(base, placed, testbed);
  for (Explanation& edits : found) edits.insert(edits.begin(), evident.begin(), evident.end());
  testbed.note_where_it_stopped(found);
  return found;
}

}  // namespace sgdref
