// From the keys of `update`, and of its groups, to each parameter's recipe.
#include <nlohmann/json.hpp>

#include "sgdref/base/limits.hpp"
#include "sgdref/optimiser/library_rules.hpp"
#include "sgdref/optimiser/named.hpp"
#include "sgdref/optimiser/rule.hpp"

namespace sgdref::stages {
namespace {

using Recipe = Rule::Recipe;

const LibraryRule& library_rule(std::string_view name) {
  return *std::ranges::find(library_rules(), name, &LibraryRule::name);
}

// The rule of `update` or of a group: a library's, or the user's own.
struct Choice {
  const LibraryRule* library = nullptr;
  std::shared_ptr<const Lines> own;

  explicit Choice(const Field& field) {
    if (field.has("rule") && field.has("optimiser")) field.refuse("give 'rule' or 'optimiser', not both");
    if (field.has("rule")) {
      own = std::make_shared<const Lines>(field["rule"]);
      if (!own->assigns("x")) field["rule"].refuse("never assigns x; end it with a line such as \"x = x - eta*g\"");
      return;
    }
    Names names;
    for (const LibraryRule& rule : library_rules()) names.push_back(rule.name);
    library = &library_rules()[field.has("optimiser") ? field["optimiser"].index_in(names) : 0];
  }

  // A user's rule may read any further key as a number of its own.
  [[nodiscard]] std::vector<std::string> keys(const Field& field) const {
    std::vector<std::string> keys;
    const Json all = own ? field.json() : Json::parse(library->keys);
    for (const auto& item : all.items()) {
      const bool is_the_steps =
          std::ranges::count(Names{"x", "g", "t", "eta", "first", "clip", "batch"}, item.key()) > 0;
      if (!own || (own->mentions(item.key()) && !is_the_steps)) keys.push_back(item.key());
    }
    return keys;
  }
};

Tensor as_tensor(double fixed, const Schedule& schedule) {
  const Scoped<bool> wide(recorder.zone.constant, true);
  Tensor setting = Tensor::setting(allow(Allowance::rounded_once, schedule.or_fixed(fixed)));
  if (!schedule) setting.literal = fixed;
  return setting;
}

// The value must be of the same kind as the default.
std::function<Object()> setting_of(const Case& c, const std::optional<Field>& given, const Json& by_default) {
  if (by_default.is_boolean())
    return [on = given ? given->boolean() : by_default.get<bool>()] { return Tensor::number(on ? 1 : 0); };
  if (by_default.is_array() && by_default[0].is_string()) {
    const auto words = by_default.get<std::vector<std::string>>();
    std::vector<std::string> plain(words.size());
    std::ranges::transform(words, plain.begin(), plain_name);
    return [word = words[given ? given->index_in({plain.begin(), plain.end()}) : 0]] { return Object(word); };
  }
  const Field field = given.value_or(Field(by_default, ""));
  std::vector<std::pair<double, Schedule>> parts(by_default.is_array() ? by_default.size() : 1);
  for (std::size_t k = 0; k < parts.size(); ++k) {
    auto& [fixed, schedule] = parts[k];
    fixed = by_default.is_array()
                ? schedule.read(c, field, k, parts.size())
                : schedule.read(c, field, by_default.is_null() ? &Field::number : &Field::non_negative);
  }
  return [parts, is_tuple = by_default.is_array()] {
    std::vector<Object> items;
    items.reserve(parts.size());
    for (const auto& [fixed, schedule] : parts) items.emplace_back(as_tensor(fixed, schedule));
    return is_tuple ? Object(items) : items[0];
  };
}

// `places` have the keys, and the first that has one counts.
Recipe recipe_of(const Case& c, const Parameter& p, Choice choice, const std::vector<Field>& places) {
  const bool projects = c.update.gradient != Gradient::euclidean;
  // As in the stage Momentum, projected SGD is geoopt's.
  if (choice.library == &library_rule("sgd") && projects) choice.library = &library_rule("geoopt.sgd");
  Recipe recipe{.lines = choice.own};
  Json defaults = choice.own ? Json::object() : Json::parse(choice.library->keys);
  for (const Field& place : choice.own ? places : std::vector<Field>{}) {
    for (const std::string& key : choice.keys(place))
      defaults[key] = place[key].json().is_boolean() ? Json(false) : Json();
  }
  for (const auto& item : defaults.items()) {
    const auto place = std::ranges::find_if(places, [&](const Field& field) { return field.has(item.key()); });
    const std::optional<Field> given = place != places.end() ? std::optional((*place)[item.key()]) : std::nullopt;
    recipe.settings[item.key()] = setting_of(c, given, item.value());
    const bool is_choice = item.value().is_array() && item.value()[0].is_string();
    const std::string text = (given ? given->json() : is_choice ? item.value()[0] : item.value()).dump();
    recipe.settings_text += fmt::format("{}{} = {}", recipe.settings_text.empty() ? "" : ", ", item.key(),
                                        text.size() > 40 ? "(one value for each step)" : text);
  }
  if (choice.own) return recipe;

  const auto& [name, keys, lines, beside_matrices] = *choice.library;
  if (places[0].has("maximize") && !defaults.contains("maximize"))
    places[0]["maximize"].refuse("has no meaning with a projected gradient");
  if (name == "muon" && p.shape.size() != 2) {
    places[0].refuse(
        fmt::format("'muon' is for matrices, and {} has the shape {}; give it another optimiser in update.groups",
                    p.name, shape_text(p.shape)));
  }
  if (p.space.constrained() && needs_tangent_step(c.update.retraction) && !name.starts_with("geoopt"))
    places[0].refuse(fmt::format("'{}' makes a step that is not tangent, which the retraction '{}' needs", name,
                                 sgdref::name(c.update.retraction)));
  recipe.name = name;
  const auto decay = recipe.settings.find("weight_decay");
  recipe.decay = decay != recipe.settings.end() ? decay->second().array.literal.value_or(recipe.decay) : 0;
  recipe.lines = std::make_shared<const Lines>(
      fmt::format("{}: the optimiser '{}'", places[0].place(), name),
      (p.shape.size() == 2 || beside_matrices.empty() ? lines : beside_matrices).substr(1));
  return recipe;
}

void read_group(const Case& c, const Field& update, const Field& group,
                std::vector<std::optional<Recipe>>& recipes) {
  const bool has_own = group.has("rule") || group.has("optimiser");
  const Choice choice(has_own ? group : update);
  const std::vector<std::string> own_keys = choice.keys(group);
  Names keys{"parameters", "rate", "optimiser", "rule"};
  keys.insert(keys.end(), own_keys.begin(), own_keys.end());
  group.allow(keys);
  const Parameters parameters = c.parameters();
  Names names;
  for (const Parameter& p : parameters) names.push_back(p.name);
  for (const Field& member : group["parameters"].list(limits::json_keys)) {
    const auto k = static_cast<std::size_t>(std::ranges::find(names, member.text()) - names.begin());
    if (k == names.size())
      member.refuse(
          fmt::format("there is no parameter '{:.40}'; {}", member.text(), suggest(member.text(), names)));
    if (recipes[k]) member.refuse(fmt::format("the parameter '{}' is in a group already", names[k]));
    Recipe recipe = recipe_of(c, parameters[k], choice, has_own ? std::vector{group} : std::vector{group, update});
    if (group.has("rate")) recipe.rate = recipe.rates.read(c, group["rate"], &Field::non_negative);
    recipes[k] = recipe;
  }
}

}  // namespace

bool Rule::is_asked_by(const Field& update) {
  const auto has = [&update](const char* key) { return update.has(key); };
  const auto changes = [&](const char* key) { return has(key) && update[key].is_list(); };
  if (NamedOptimiser::is_asked_by(update)) return false;
  return std::ranges::any_of(std::array{"rule", "groups", "dampening", "maximize"}, has) ||
         std::ranges::any_of(std::array{"momentum", "weight_decay", "second_layer_rate"}, changes) ||
         (has("optimiser") && plain_name(update["optimiser"].text()) != "sgd");
}

std::vector<std::string> Rule::keys_of(const Field& update) {
  return NamedOptimiser::is_asked_by(update) ? std::vector<std::string>{} : Choice(update).keys(update);
}

std::optional<Rule> Rule::of(const Case& c, const Field& update) {
  if (!is_asked_by(update)) return {};
  if (c.dynamics.kind == Dynamics::Kind::langevin)
    update.refuse("the dynamics 'langevin' take only the plain step");
  const Choice choice(update);
  const std::vector<std::string> keys = choice.keys(update);
  for (const char* key : {"momentum", "nesterov", "weight_decay"}) {
    if (update.has(key) && std::ranges::count(keys, key) == 0)
      update[key].refuse(choice.own ? "is not used by update.rule"
                                    : fmt::format("is no key of the optimiser '{}'", choice.library->name));
  }
  const Parameters parameters = c.parameters();
  std::vector<std::optional<Recipe>> of_groups(parameters.size());
  if (update.has("groups")) {
    for (const Field& group : update["groups"].list(limits::json_keys)) read_group(c, update, group, of_groups);
    if (update.has("second_layer_rate"))
      update["second_layer_rate"].refuse("with update.groups, give it as a group's 'rate'");
  }
  Rule rule{update.place()};
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    Recipe& recipe =
        rule.recipes.emplace_back(of_groups[k] ? *of_groups[k] : recipe_of(c, parameters[k], choice, {update}));
    if (k > 0 && update.has("second_layer_rate"))
      recipe.rate = recipe.rates.read(c, update["second_layer_rate"], &Field::non_negative);
  }
  return rule;
}

}  // namespace sgdref::stages
