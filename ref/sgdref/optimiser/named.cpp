#include "sgdref/optimiser/named.hpp"

#include "sgdref/optimiser/library_rules.hpp"

namespace sgdref {
namespace {

std::map<std::string, OptimiserRule>& optimiser_rules() {
  static std::map<std::string, OptimiserRule> rules;
  return rules;
}

}  // namespace

void register_optimiser(const std::string& name, OptimiserRule rule) {
  if (std::ranges::count(library_rules(), plain_name(name), &LibraryRule::name) > 0 ||
      !optimiser_rules().emplace(plain_name(name), std::move(rule)).second)
    refuse("the optimiser '{}' exists already", name);
}

bool stages::NamedOptimiser::is_asked_by(const Field& update) {
  return update.has("optimiser") && optimiser_rules().contains(plain_name(update["optimiser"].text()));
}

std::optional<stages::NamedOptimiser> stages::NamedOptimiser::of(const Case& /*c*/, const Field& update) {
  if (!is_asked_by(update)) return {};
  for (const char* key : {"momentum", "rule", "groups"}) {
    if (update.has(key)) update[key].refuse("has no meaning with this update.optimiser");
  }
  return NamedOptimiser{optimiser_rules().at(plain_name(update["optimiser"].text()))};
}

}  // namespace sgdref
