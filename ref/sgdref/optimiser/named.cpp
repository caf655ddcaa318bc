#include "sgdref/optimiser/named.hpp"

namespace sgdref {
namespace {

std::map<std::string, OptimiserRule>& optimiser_rules() {
  static std::map<std::string, OptimiserRule> rules;
  return rules;
}

}  // namespace

void register_optimiser(const std::string& name, OptimiserRule rule) {
  if (!optimiser_rules().emplace(plain_name(name), std::move(rule)).second)
    refuse("the optimiser '{}' exists already", name);
}

Names stages::NamedOptimiser::keys() { return optimiser_rules().empty() ? Names{} : Names{"optimiser"}; }

std::optional<stages::NamedOptimiser> stages::NamedOptimiser::of(const Case& /*c*/, const Field& update) {
  if (!update.has("optimiser")) return {};
  if (update.has("momentum")) update["momentum"].refuse("has no meaning with update.optimiser");
  Names names;
  for (const auto& entry : optimiser_rules()) names.push_back(entry.first);
  return NamedOptimiser{optimiser_rules().at(std::string(names[update["optimiser"].index_in(names)]))};
}

}  // namespace sgdref
