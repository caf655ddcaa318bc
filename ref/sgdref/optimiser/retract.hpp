// x ← the point of the space that the move U leads to.
#pragma once

#include "sgdref/base/limits.hpp"
#include "sgdref/optimiser/schedule.hpp"

namespace sgdref::stages {

struct Retract {
  static Names keys() { return {"retraction", "retract_every", "norm_epsilon"}; }

  Retraction kind = Retraction::polar;
  bool step_is_matrix = false;  // x + U can be taken as a matrix times x, as in (I + 2ηaaᵀ)x
  std::uint64_t every = 1;      // between these steps, x ← x + U
  double epsilon = 0;           // added to the norm
  Schedule epsilons;

  static std::optional<Retract> of(const Case& c, const Field& update) {
    const Space space = c.parameters().manifold();
    Retract stage{c.update.retraction, c.model.matrix_form && c.update.gradient == Gradient::euclidean,
                  update.has("retract_every") ? update["retract_every"].integer(1, limits::steps) : 1};
    if (update.has("norm_epsilon"))
      stage.epsilon = stage.epsilons.read(c, update["norm_epsilon"], &Field::non_negative);
    const auto refuse_with = [&](const char* key, const char* what, std::string_view other) {
      update[key].refuse(fmt::format("has no meaning with the {} '{}'", what, other));
    };
    if (stage.every > 1 && !space.constrained()) refuse_with("retract_every", "space", space.name());
    if (stage.every > 1 && space.point_test(stage.kind).keeps_drift)
      refuse_with("retract_every", "retraction", name(stage.kind));
    if (stage.epsilon > 0 && !space.constrains_each_column()) refuse_with("norm_epsilon", "space", space.name());
    if (stage.epsilon > 0 && stage.kind != Retraction::polar)
      refuse_with("norm_epsilon", "retraction", name(stage.kind));
    return stage;
  }

  void record(Step& step) const {
    const bool due = every == 1 || step.when([k = every](const Occasion& occasion) { return occasion.t % k == 0; });
    Trained& weights = step.parameters[0];
    if (step_is_matrix) weights.U = allow(Allowance::step_as_matrix, weights.U, {weights.x});
    for (Trained& p : step.parameters) {
      Value& moved = p.has_landed ? p.x : p.U;
      if (p.shift) moved = allow(Allowance::return_by_subtraction, moved, {p.shift});
      if (p.has_landed) continue;
      const Space space = due ? p.space : Space(Euclidean{});
      p.test = space.point_test(kind);
      if (epsilon > 0 && space.constrains_each_column()) {
        const Value z = p.x + p.U;
        p.x = z / (column_norms(z) + epsilons.or_fixed(epsilon));
        p.test.keeps_drift = true;  // the new length depends on that of x + U
        continue;
      }
      p.x = space.retract(kind, p.x, p.U);
      // Each library factorises in its own way, so our way's errors say nothing. The test has the bound.
      if (p.test.compare == PointTest::Compare::span) p.x = allow(Allowance::held_exactly, p.x);
    }
  }
};

}  // namespace sgdref::stages
