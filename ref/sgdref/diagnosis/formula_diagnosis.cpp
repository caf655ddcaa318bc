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
  if (const std::optional<Edit> buffers = narrow_buffers(right, placed.bits); buffers && is_enough(*buffers))
    return buffers;
  const Matrix<double> errors = testbed.in_bounds(right, binary64);
  for (const Edit& edit : narrower_precisions(right)) {
    const Claim narrow = edited(right, {edit});
    const Matrix<double> left = testbed.in_bounds(narrow, narrow.precision);
    if (left.size() == errors.size() && shares_rounding(errors, errors - left) && is_enough(edit)) return edit;
  }
  return {};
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
  Placed placed = find_place(right, evidence, true, verdict);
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
  std::vector<Explanation> found = search(base, testbed, {}, seen_skips(right, transitions, first_bad));
  if (found.empty()) found = with_own_step_sizes(base, placed, testbed);
  for (Explanation& edits : found) edits.insert(edits.begin(), evident.begin(), evident.end());
  testbed.note_where_it_stopped(found);
  return found;
}

}  // namespace sgdref
