// x ← the point of the space that the move U leads to.
#pragma once

#include "sgdref/linalg/tracked_matrix.hpp"
#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct Retract {
  static constexpr std::array<std::string_view, 3> keys{"retraction", "retract_every", "norm_epsilon"};

  Space space;
  Retraction kind = Retraction::polar;
  bool step_is_matrix = false;  // x + U can be taken as a matrix times x, as in (I + 2ηaaᵀ)x
  std::uint64_t every = 1;      // between these steps, x ← x + U
  double epsilon = 0;           // added to the norm

  static std::optional<Retract> of(const Case& c, const Field& update) {
    const Retract stage{c.space(), c.update.retraction,
                        c.model.matrix_form && c.update.gradient == Gradient::euclidean,
                        update.has("retract_every") ? update["retract_every"].integer(1, limits::steps) : 1,
                        update.has("norm_epsilon") ? update["norm_epsilon"].non_negative() : 0};
    const auto refuse_with = [&](const char* key, const char* what, std::string_view other) {
      update[key].refuse(fmt::format("has no meaning with the {} '{}'", what, other));
    };
    if (stage.every > 1 && !stage.space.constrained()) refuse_with("retract_every", "space", stage.space.name());
    if (stage.every > 1 && stage.space.point_test(stage.kind).keeps_drift)
      refuse_with("retract_every", "retraction", name(stage.kind));
    if (stage.epsilon > 0 && !stage.space.is<Sphere>()) refuse_with("norm_epsilon", "space", stage.space.name());
    if (stage.epsilon > 0 && stage.kind != Retraction::polar)
      refuse_with("norm_epsilon", "retraction", name(stage.kind));
    return stage;
  }

  // Whether the state after step t is on the manifold, whatever the state before it was.
  [[nodiscard]] bool lands(std::uint64_t t) const {
    return t % every == 0 && epsilon == 0 && !space.point_test(kind).keeps_drift;
  }

  template <Scalar S>
  void apply(Step<S>& step) const {
    if (step.t % every != 0) return Euclidean::retract(kind, step.x, step.U);
    step.test = space.point_test(kind);
    if (epsilon > 0) return normalise_with_epsilon(step);
    if constexpr (is_tracked<S>) {
      // Each library factorises in its own way, so our way's errors say nothing. The test has the bound.
      if (step.test.compare == PointTest::Compare::span) {
        auto x = values(step.x);
        space.retract(kind, x, values(step.U));
        step.x = step.x + step.U;  // for the bounds of the free rows
        set_top(step.x, without_error(rows_of(x, 0, x.rows() - step.test.free_rows)));
        return;
      }
    }
    space.retract(kind, step.x, step.U);
  }

  // A program that forms that matrix takes x_i through a sum of N terms.
  template <class V>
  void allow(Step<Tracked<V>>& step) const {
    if (step_is_matrix) allow_error(step.U, error_through_matrix(step.U, step.x), step.x);
  }

 private:
  template <Scalar S>
  void normalise_with_epsilon(Step<S>& step) const {
    const auto normalise = [this](Matrix<S>& z) {
      z.assign([by = S(norm(z) + math::constant<S>(epsilon))](const S& zi) { return zi / by; }, z);
    };
    step.x = step.x + step.U;
    space.on_constrained_rows([&](Matrix<S>& Z) { by_columns(normalise, Z); }, step.x);
    step.test.keeps_drift = true;  // the new length depends on that of x + U
  }
};

}  // namespace sgdref::stages
