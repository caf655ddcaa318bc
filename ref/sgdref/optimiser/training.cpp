#include "sgdref/optimiser/training.hpp"

#include "sgdref/model/tensor_noise.hpp"

namespace sgdref {

Training::Training(const Case& described, Inputs given)
    : c(described), inputs(std::move(given)), stages(stages_of(described)) {
  if (c.shortcut) c.model = with_shortcut(c.model, inputs.theta);
}

bool Training::remembers() const {
  const auto has_memory = [](const auto& stage) {
    if constexpr (requires { stage.remembers; }) return stage.remembers;
    return false;
  };
  return std::ranges::any_of(stages, [&](const Stage& stage) { return std::visit(has_memory, stage); });
}

bool Training::lands(std::uint64_t t) const {
  const auto* retract = std::get_if<stages::Retract>(&stages.back());
  return retract != nullptr && t % retract->every == 0 && retract->epsilon == 0 &&
         !c.parameters().manifold().point_test(retract->kind).keeps_drift;
}

std::optional<PlainStep> as_plain_step(const Case& c, const std::vector<Stage>& stages) {
  const bool noisy = stages.size() == 5 && std::holds_alternative<stages::LangevinNoise>(stages[1]);
  if (stages.size() != (noisy ? 5 : 4)) return {};
  const auto* mean = std::get_if<stages::MeanGradient>(&stages.front());
  const auto* project = std::get_if<stages::Project>(&stages[stages.size() - 3]);
  const auto* scale = std::get_if<stages::Scale>(&stages[stages.size() - 2]);
  const auto* retract = std::get_if<stages::Retract>(&stages.back());
  if (mean == nullptr || project == nullptr || scale == nullptr || retract == nullptr) return {};

  // Every member is named, so that a new option of one of these stages does not compile until it is weighed here.
  const auto& [batch, full_batch] = *mean;
  const auto& [gradient, later] = *project;
  const auto& [retraction, step_is_matrix, every, epsilon] = *retract;
  static_assert(std::is_empty_v<stages::Scale>);
  if (every != 1 || epsilon != 0) return {};
  return PlainStep{c.space(), {gradient, retraction, batch}, full_batch};
}

std::optional<PlainStep> as_papers_step(const Case& c) {
  return c.space() == space_of(c.model.manifold) && !c.listed_rows ? as_plain_step(c, stages_of(c)) : std::nullopt;
}

}  // namespace sgdref
