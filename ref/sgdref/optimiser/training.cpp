#include "sgdref/optimiser/training.hpp"

#include "sgdref/model/tensor_noise.hpp"

namespace sgdref {

Training::Training(const Case& described, Inputs given)
    : c(described), inputs(std::move(given)), stages(stages_of(described)) {
  if (c.shortcut && inputs.theta.size() != 0) c.model = with_shortcut(c.model, inputs.theta);
}

bool Training::remembers() const {
  const auto has_memory = [](const auto& stage) {
    if constexpr (requires { stage.remembers; }) return stage.remembers;
    return false;
  };
  if (buffers_are_known) return false;
  return std::ranges::any_of(stages, [&](const Stage& stage) { return std::visit(has_memory, stage); });
}

const stages::Rule* Training::rule() const {
  const auto found =
      std::ranges::find_if(stages, [](const Stage& stage) { return std::holds_alternative<stages::Rule>(stage); });
  return found != stages.end() ? &std::get<stages::Rule>(*found) : nullptr;
}

bool Training::has_own_rule() const {
  return rule() != nullptr &&
         std::ranges::any_of(rule()->recipes, [](const auto& recipe) { return recipe.name.empty(); });
}

std::set<std::string> Training::buffer_names() const {
  std::set<std::string> names;
  Inputs whole_batches = inputs;
  whole_batches.samples_at = nullptr;
  BatchReader reader(whole_batches);
  for (const bool first : {true, false}) {
    Step step(c, whole_batches, reader, {first ? 1U : 2U, first});
    for (const Stage& stage : stages) record_stage(stage, step);
    for (const auto& entry : step.buffers) names.insert(entry.first);
  }
  return names;
}

std::string Training::kind_of_buffer(const std::string& name) const {
  const std::string kind = name.substr(name.rfind('.') + 1);
  return rule() != nullptr || kind == "m" ? kind : "";
}

std::set<std::string> Training::kinds_of_buffer() const {
  std::set<std::string> kinds;
  for (const std::string& name : buffer_names()) kinds.insert(kind_of_buffer(name));
  kinds.erase("");
  return kinds;
}

void check_formulas(Case& c) {
  const Training training(c, {});
  if (!training.has_formulas() || c.dimension == 0) return;
  const auto limited = within_limits();
  try {
    std::ignore = training.buffer_names();
  } catch (const InputError& error) {
    if (std::string_view(error.what()).starts_with(c.name)) throw;
    refuse("{}: {}", c.name, error.what());
  }
  c.formula_entries = (limits::program_entries - recorder.entries_left) / 2;  // of the two steps that were recorded
}

void require_theory(const Case& c, std::string_view what) {
  if (!Training(c, {}).has_formulas()) return;
  refuse("{}: {} has no theory for {}; `verify`, `study` and `sweep` take such a case", c.name, what,
         c.model.custom ? "a custom model" : "this update, which is a rule or another optimiser than SGD");
}

bool Training::lands(std::uint64_t t) const {
  const auto* retract = std::get_if<stages::Retract>(&stages.back());
  return retract != nullptr && !has_own_rule() && t % retract->every == 0 && retract->epsilon == 0 &&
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
  const auto& [retraction, step_is_matrix, every, epsilon, epsilons] = *retract;
  static_assert(std::is_empty_v<stages::Scale>);
  if (every != 1 || epsilon != 0) return {};
  return PlainStep{c.space(), {gradient, retraction, batch}, full_batch};
}

std::optional<PlainStep> as_papers_step(const Case& c) {
  return !c.model.custom && c.space() == space_of(c.model.manifold) && !c.listed_rows
             ? as_plain_step(c, stages_of(c))
             : std::nullopt;
}

}  // namespace sgdref
