#include "sgdref/diagnosis/free_lengths.hpp"

#include "sgdref/diagnosis/edit.hpp"
#include "sgdref/diagnosis/move_differences.hpp"
#include "sgdref/diagnosis/wrong_stages.hpp"

namespace sgdref {
namespace {

// What the edited program multiplies each column's move by, at the step in hand.
struct Factors {
  std::vector<double> of_column;
  double slack = 0;
};

// Returns the moves at the last factors.
std::vector<Move> fit_factors(const Claim& claim, Simulation& simulation, const Transition& step,
                              Factors& factors) {
  factors = {std::vector(claim.c.model.rank, 1.0)};
  std::vector<Move> moves;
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

}  // namespace

std::optional<Diagnosis> free_step_lengths(const Claim& claim, Transitions& transitions) {
  // In few dimensions too little is left to check.
  if (claim.remembers() || claim.c.dimension < claim.c.model.rank + 3 || transitions.size() < 2) return {};
  Factors factors;
  Claim freed = claim;
  change_moves(freed, [&factors, r = claim.c.model.rank](const Step& /*step*/, const Trained& p) {
    // A trained second layer's gradient has no factor f′, so it stays as it is.
    if (p.name == "second_layer" || p.columns != r) return p.U;
    const Value by = Step::input("factors", 1, r, [&factors](std::uint64_t /*t*/, Matrix<double>& row) {
      std::ranges::copy(factors.of_column, row.data());
    });
    const Value slack = Step::number("slack", [&factors](std::uint64_t /*t*/) { return factors.slack; });
    return allow(Allowance::share_of_itself, by * p.U, {slack});
  });
  if (!has_room_to_judge(freed)) return {};
  Simulation simulation(freed, binary64);
  const std::unique_ptr<Judge> judge = Judge::of(freed);
  std::vector<double> all;
  for (std::uint64_t index = 0; index < transitions.size(); ++index) {
    const Transition& step = transitions.read(index);
    const std::vector<Move> moves = fit_factors(freed, simulation, step, factors);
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

Diagnosis free_state_lengths(const Case& c) {
  if (c.space().point_test(c.update.retraction).compare != PointTest::Compare::span || c.model.rank == 1)
    return {"no-normalisation",
            "matches if x + U is divided by something other than its Euclidean norm: every step leads to the right "
            "direction, at another length"};
  return {"retraction",
          "matches if the columns are another basis of the right space: the orthonormalisation is another, or is "
          "not finished"};
}

}  // namespace sgdref
