// The table of stages. docs/architecture.md shows how to add one.
//
// A stage is a struct with
//   of(case, update)   the stage, if the case has it; `update` is that object of the case's JSON;
//   apply(step)        its part of the step, for any scalar;
// and it may have
//   keys               those of `update` that it reads;
//   remembers          true, if it keeps something in step.memory for the next step;
//   allow(step)        errors that right programs make beyond the text's own. The judge calls it before apply.
#pragma once

#include <variant>

#include "sgdref/optimiser/clip.hpp"
#include "sgdref/optimiser/custom.hpp"
#include "sgdref/optimiser/langevin_noise.hpp"
#include "sgdref/optimiser/look_ahead.hpp"
#include "sgdref/optimiser/mean_gradient.hpp"
#include "sgdref/optimiser/momentum.hpp"
#include "sgdref/optimiser/project.hpp"
#include "sgdref/optimiser/retract.hpp"
#include "sgdref/optimiser/reuse.hpp"
#include "sgdref/optimiser/scale.hpp"
#include "sgdref/optimiser/second_layer_rate.hpp"
#include "sgdref/optimiser/weight_decay.hpp"

namespace sgdref {

// In the order in which they run.
// clang-format off
using Stage = std::variant<
    stages::Reuse,
    stages::MeanGradient,
    stages::LookAhead,
    stages::Clip,
    stages::FirstBuffer,
    stages::WeightDecay,
    stages::LangevinNoise,
    stages::Project,
    stages::Momentum,
    stages::Scale,
    stages::SecondLayerRate,
    stages::Retract,
    stages::Custom>;
// clang-format on

template <Scalar S>
void apply_stage(const Stage& stage, Step<S>& step) {
  const auto apply = [&step](const auto& kind) {
    if constexpr (requires { kind.allow(step); }) kind.allow(step);
    kind.apply(step);
  };
  std::visit(apply, stage);
}

// Compiled once, in stage.cpp.
extern template void apply_stage(const Stage&, Step<float>&);
extern template void apply_stage(const Stage&, Step<double>&);
extern template void apply_stage(const Stage&, Step<Quad>&);
extern template void apply_stage(const Stage&, Step<Real>&);
extern template void apply_stage(const Stage&, Step<Interval>&);
extern template void apply_stage(const Stage&, Step<Emulated>&);
extern template void apply_stage(const Stage&, Step<Tracked<DoubleDouble>>&);
extern template void apply_stage(const Stage&, Step<Tracked<Real>>&);

// The stages that the case asks for. Bad values of their keys are refused.
std::vector<Stage> stages_of(const Case& c);

// Every key that `update` may have.
Names update_keys();

}  // namespace sgdref
