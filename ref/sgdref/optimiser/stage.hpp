// The table of stages. docs/architecture.md shows how to add one.
//
// A stage is a struct with
//   of(case, update)   the stage, if the case has it; `update` is that object of the case's JSON;
//   record(step)       its part of the step, as operations on the step's Values;
// and it may have
//   keys()             those of `update` that it reads;
//   remembers          true, if it keeps a buffer for the next step.
// The stages from FirstBuffer to SecondLayerRate are plain SGD's, and a Rule takes their place.
#pragma once

#include <variant>

#include "sgdref/optimiser/clip.hpp"
#include "sgdref/optimiser/custom.hpp"
#include "sgdref/optimiser/langevin_noise.hpp"
#include "sgdref/optimiser/look_ahead.hpp"
#include "sgdref/optimiser/mean_gradient.hpp"
#include "sgdref/optimiser/momentum.hpp"
#include "sgdref/optimiser/named.hpp"
#include "sgdref/optimiser/project.hpp"
#include "sgdref/optimiser/retract.hpp"
#include "sgdref/optimiser/reuse.hpp"
#include "sgdref/optimiser/rule.hpp"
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
    stages::NamedOptimiser,
    stages::Scale,
    stages::SecondLayerRate,
    stages::Rule,
    stages::Retract,
    stages::Custom>;
// clang-format on

void record_stage(const Stage& stage, Step& step);

// The stages that the case asks for. Bad values of their keys are refused.
std::vector<Stage> stages_of(const Case& c);

// All that this `update` may have.
std::vector<std::string> update_keys(const Field& update);

}  // namespace sgdref
