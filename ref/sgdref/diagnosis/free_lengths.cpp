#include "sgdref/diagnosis/free_lengths.hpp"

#include "sgdref/diagnosis/changes.hpp"
#include "sgdref/diagnosis/move_differences.hpp"

namespace sgdref {
namespace {

// What the edited program multiplies each column's move by, at the step in hand.
struct Factors {
  std::vector<double> of_column;
  double slack = 0;
};

// Returns the moves at the last factors.
Moves fit_factors(const Claim& claim, Simulation& simulation, const Transition& step, Factors& factors) {
  factors = {std::vector(claim.c.model.rank, 1.0)};
  Moves moves;
  for (int iteration = 0; iteration < 12; ++iteration) {
    const std::optional<State> y = simulation.step(step.t, step.x);
    if (!y) break;
    moves = compare_moves(claim, step, y->x, simulation.update());
    moves.resize(claim.c.model.rank);
    bool settled = true;
    factors.slack = 0;
    for (const Move& move : moves) {
      if (!std::isfinite(move.ratio)) continue;
      factors.of_column[move.part] *= move.ratio;
      factors.slack = std::max(factors.slack, std::min(move.rounding / move.ours, 2e-3));
      settled = settled && move.along() <= move.rounding / 16;
    }
    if (settled) break;
  }
  return moves;
}

// If every step passes once each column's move has a length of its own: `schedule`, or `step-varies`.
std::optional<Diagnosis> free_step_lengths(const Claim& claim, Transitions& transitions) {
  // In few dimensions too little is left to check.
  if (claim.remembers() || claim.c.dimension < claim.c.model.rank + 3 || transitions.size() < 2) return {};
  Factors factors;
  Claim freed = claim;
  const auto scale = [&factors, r = claim.c.model.rank](Trained& p) {
    // A trained second layer's gradient has no factor f′, so it stays as it is.
    if (p.name == "second_layer" || p.columns != r) return;
    const Value by = Step::input("factors", 1, r, [&factors](std::uint64_t /*t*/, Matrix<double>& row) {
      std::ranges::copy(factors.of_column, row.data());
    });
    const Value slack = Step::number("slack", [&factors](std::uint64_t /*t*/) { return factors.slack; });
    p.U = allow(Allowance::share_of_itself, by * p.U, {slack});
  };
  changing_moves(on_each(scale))(freed);
  if (!has_room_to_judge(freed)) return {};
  Simulation simulation(freed, binary64);
  const std::unique_ptr<Judge> judge = Judge::of(freed);
  std::vector<double> all;
  for (std::uint64_t index = 0; index < transitions.size(); ++index) {
    const Transition& step = transitions.read(index);
    const Moves moves = fit_factors(freed, simulation, step, factors);
    if (const Finding finding = try_check(*judge, step.t, step.x, step.y); finding.fails() || !finding.judged)
      return {};
    for (const Move& move : moves) {
      if (move.ours > 1000 * move.rounding || (move.theirs <= move.rounding && factors.of_column[move.part] != 1))
        all.push_back(factors.of_column[move.part]);
    }
  }
  if (all.empty()) return {};
  const auto [least, most] = std::ranges::minmax(all);
  const auto never = [&](double sign) {
    return std::ranges::adjacent_find(all, [sign](double a, double b) {
             return b < -1e-9 || sign * (b - a) > 2e-3 * std::abs(a) + 1e-9;
           }) == all.end();
  };
  if (all.size() >= 6 && most > 1.01 * least && (never(1) || never(-1))) {
    return Diagnosis{"schedule", fmt::format("matches a step size that goes steadily from {:.4g} to {:.4g} times "
                                             "the case's; a case gives a schedule as step_size.npy",
                                             all.front(), all.back())};
  }
  const int digits = most - least < 1e-2 ? 12 : 4;
  return Diagnosis{"step-varies",
                   fmt::format("matches if each step{} has a length of its own, from {:.{}g} to {:.{}g} times "
                               "ours. What the ratio follows tells more",
                               claim.c.model.rank > 1 ? " of each column" : "", least, digits, most, digits)};
}

// For a log whose every step is right but for the state's length, or its basis.
Diagnosis free_state_lengths(const Case& c) {
  if (c.space().point_test(c.update.retraction).compare != PointTest::Compare::span || c.model.rank == 1)
    return {"no-normalisation",
            "matches if x + U is divided by something other than its Euclidean norm: every step leads to the right "
            "direction, at another length"};
  return {"retraction",
          "matches if the columns are another basis of the right space: the orthonormalisation is another, or is "
          "not finished"};
}

}  // namespace

std::vector<Explanation> with_own_step_sizes(const Claim& base, const Placed& placed, RuleTestbed& testbed) {
  if (placed.factors.size() < 2 || base.c.state_entries() < 8) return {};
  Claim claim = base;
  claim.inputs.step_size = [&placed, eta = base.inputs.step_size](std::uint64_t t) {
    return eta(t) * std::prev(placed.factors.upper_bound(std::max(t, placed.factors.begin()->first)))->second;
  };
  if (!testbed.within_bounds(claim)) return {};
  Words changes;
  std::string last;
  for (const auto& [t, factor] : placed.factors) {
    const std::string text = fmt::format("{:.4g}", factor);
    if (text != std::exchange(last, text)) changes.push_back(fmt::format("{} at step {}", text, t));
  }
  const std::string message = fmt::format(
      "matches if the step size is the case's times a factor that changes: it becomes {}", listed(changes));
  return {{{Slot::schedule, {"schedule", message}, {}, checked_apart}}};
}

std::vector<Explanation> with_free_lengths(const Claim& base, const Explanation& evident,
                                           const std::vector<Edit>& hints, StepEvidence& evidence) {
  std::vector<Explanation> tried{{}};
  for (const std::vector<Edit>& edits : {known_edits(base), hints}) {
    for (const Edit& edit : edits) {
      const bool other_stage = edit.slot == Slot::samples || edit.slot == Slot::space ||
                               edit.diagnosis.id == "no-normalisation" || edit.diagnosis.id == "qr-signs";
      if (other_stage && step_cost(base.c) < 1e6) tried.push_back({edit});
    }
  }
  for (Explanation& edits : tried) {
    const auto lengths =
        under(base, edits, [&](const Claim& claim) { return free_step_lengths(claim, evidence.transitions); });
    if (!lengths) continue;
    edits.insert(edits.begin(), evident.begin(), evident.end());
    edits.push_back({Slot::scale, *lengths, {}, checked_apart});
    return {edits};
  }
  if (evidence.bad == 0 || evidence.misdirected > 0 || evidence.first_unjudged) return {};
  return {{{Slot::retraction, free_state_lengths(base.c), {}, checked_apart}}};
}

}  // namespace sgdref
