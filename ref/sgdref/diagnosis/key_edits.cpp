// Edits of what a case can say of its optimiser and its model: each key, each number, and the optimiser itself.
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "sgdref/diagnosis/changes.hpp"
#include "sgdref/optimiser/library_rules.hpp"

namespace sgdref {
namespace {

using Recipe = stages::Rule::Recipe;

Json update_of(const Case& c) { return c.json->value("update", Json::object()); }

// A number that changes from step to step is null.
Json json_of(const Object& value) {
  Json json;
  for (const Object& item : value.items) json.push_back(json_of(item));
  return value.array.literal ? Json(*value.array.literal) : json;
}

Object object_of(const Json& json) {
  if (!json.is_array()) return Tensor::number(json.is_boolean() ? (json == true ? 1 : 0) : json.get<double>());
  std::vector<Object> items;
  for (const Json& item : json) items.push_back(object_of(item));
  return Object(items);
}

std::pair<Slot, const char*> topic_of(const std::string& key) {
  const auto has = [&key](const char* part) { return key.find(part) != std::string::npos; };
  if (has("weight_decay")) return {has("decoupled") ? Slot::order : Slot::decay, "weight-decay"};
  if (has("eps")) return {Slot::noise, "epsilon"};
  if (has("momentum") || has("nesterov") || has("dampening")) return {Slot::momentum, "momentum"};
  return {Slot::projection, "optimiser"};
}

Words declaring(const Case& c, const Words& tensors, const std::string& key, const Json& value) {
  const Json groups = update_of(c).value("groups", Json::array());
  if (!tensors.empty() && groups.empty())
    return {"--set", "update.groups=" + Json::array({{{"parameters", tensors}, {key, value}}}).dump()};
  Words words;
  if (tensors.empty()) words = {"--set", fmt::format("update.{}={}", key, value.dump())};
  for (std::size_t k = 0; k < groups.size(); ++k) {
    const Words members = groups[k]["parameters"];
    if (tensors.empty() ? groups[k].contains(key) : std::ranges::find_first_of(members, tensors) != members.end())
      words.insert(words.end(), {"--set", fmt::format("update.groups.{}.{}={}", k, key, value.dump())});
  }
  return words;
}

void add_key(const Claim& claim, const Words& tensors, const std::string& key, const Json& now, bool is_flag,
             Offer& offer) {
  const auto with = [key, tensors, pattern = written_as_rule(claim),
                     c = std::make_shared<const Case>(claim.c)](const Json& value) {
    Edit edit = pattern;
    edit.slot = topic_of(key).first;
    edit.diagnosis = {topic_of(key).second,
                      fmt::format("matches if {}{} is {}", for_tensors(tensors), key, value.dump())};
    edit.change = [=](Claim& p) {
      change_recipes(p, tensors, [&](Recipe& recipe, std::size_t /*k*/) {
        return recipe.settings.contains(key) &&
               (
                   recipe.settings[key] = [value] { return object_of(value); }, true);
      });
    };
    edit.spell_out = [=](Edit& self) { self.words = declaring(*c, tensors, key, value); };
    edit.may_be_right = value.is_boolean();
    return edit;
  };
  if (is_flag) return offer.edits.push_back(with(now == 0));
  if (now != 0 && !now.is_array()) offer.edits.push_back(with(0));
  if (now.is_array() && std::ranges::any_of(now, &Json::is_null)) return;
  if (now.is_array() && now.size() == 2) offer.edits.push_back(with({now[1], now[0]}));
  const Slot slot = topic_of(key).first;
  for (std::size_t k = 0; k < std::max<std::size_t>(now.size(), 1); ++k) {
    const Json& part = now.is_array() ? now[k] : now;
    const double own = part.is_null() ? 0 : part.get<double>();
    const auto at = [=](const Family::Values& v) {
      Json value = now;
      (now.is_array() ? value[k] : value) = v[0];
      return with(value);
    };
    const double usual = slot == Slot::decay ? 1e-4 : slot == Slot::noise ? 1e-8 : 0.1;
    Family& family = offer.families.emplace_back(
        Family{.slot = slot, .starts = {{own != 0 ? own : usual}}, .at = at, .positive = own >= 0});
    if (slot == Slot::momentum && own == 0) family.starts.push_back({0.9});
    family.usual = own == 0 ? usual : slot == Slot::noise ? 10 * own : 0.99 * own;
  }
}

// Two rates between 0 and 1 change places.
void add_exchanges(const Recipe& recipe, Offer& offer) {
  std::map<std::string, double> rates;
  for (const auto& [key, setting] : recipe.settings) {
    const double value = setting().array.literal.value_or(0);
    if (value > 1e-4 && value < 1) rates[key] = value;
  }
  for (auto one = rates.begin(); one != rates.end(); ++one) {
    for (auto other = std::next(one); other != rates.end(); ++other) {
      Topic{offer, Slot::projection, "optimiser"}.set(
          fmt::format("matches if {} and {} change places", one->first, other->first),
          {fmt::format("update.{}={}", one->first, other->second),
           fmt::format("update.{}={}", other->first, one->second)});
      offer.edits.back().is_general = true;
    }
  }
}

// A count that goes up with each tensor, and not with each step.
void count_each_tensor(Claim& claim) {
  const std::size_t count = claim.c.parameters().size();
  change_recipes(claim, {}, [count](Recipe& recipe, std::size_t k) {
    return recipe.lines->mentions("t") && count > 1 &&
           (begin_with(recipe, fmt::format("t = {}*(t - 1) + {}", count, k + 1)), true);
  });
}

void add_numbers_of(const Json& json, const std::string& path, Offer& offer) {
  if (json.is_number() && json != 0) {
    Topic{offer, Slot::loss, "loss"}
        .fit("matches if " + path + " is %v", {json.get<double>()}, {path + "=%v"})
        .positive = json > 0;
  } else if (json.is_array() && json.size() <= 8) {
    for (std::size_t k = 0; k < json.size(); ++k) add_numbers_of(json[k], fmt::format("{}.{}", path, k), offer);
  }
}

}  // namespace

void key_edits(const Claim& claim, const Suspects& suspects, Offer& offer) {
  const Claim ruled = edited(claim, {written_as_rule(claim)});
  const Parameters parameters = claim.c.parameters();
  for (const Words& tensors : suspects.finer_choices()) {
    std::set<std::string> seen;
    for (std::size_t k = 0; k < parameters.size(); ++k) {
      if (!tensors.empty() && std::ranges::count(tensors, parameters[k].name) == 0) continue;
      const Recipe& recipe = ruled.rule()->recipes[k];
      const auto library = std::ranges::find(library_rules(), recipe.name, &LibraryRule::name);
      const Json defaults = library != library_rules().end() ? Json::parse(library->keys) : update_of(claim.c);
      for (const auto& [key, setting] : recipe.settings) {
        const Object value = setting();
        if (value.kind != Object::Kind::text && seen.insert(key + json_of(value).dump()).second)
          add_key(claim, tensors, key, json_of(value), defaults.value(key, Json()).is_boolean(), offer);
      }
    }
  }
  add_exchanges(ruled.rule()->recipes[0], offer);
  Topic{offer, Slot::count, "bias-correction"}.add(
      "matches if the count t goes up with each tensor, and not with each step", count_each_tensor);
}

// With the keys that both have, and with its own defaults.
void other_optimisers(const Case& c, const Names& names, Offer& offer) {
  const Json update = update_of(c);
  std::vector<std::string> old_keys = stages::Rule::keys_of(Field(update, c.name));
  old_keys.insert(old_keys.end(), {"rule", "groups"});
  for (const LibraryRule& other : library_rules()) {
    if (!names.empty() && std::ranges::count(names, other.name) == 0) continue;
    const Json keys = Json::parse(other.keys);
    std::set<Words> variants;
    for (const bool keeps : {true, false}) {
      Words settings{fmt::format("update.optimiser={}", other.name)};
      for (const std::string& key : old_keys) {
        if (update.contains(key) && !(keeps && keys.contains(key))) settings.push_back("update." + key + "=null");
      }
      if (!variants.insert(settings).second ||
          (settings.size() == 1 && update.value("optimiser", "sgd") == other.name))
        continue;
      Topic{offer, Slot::momentum, "optimiser"}.set(
          fmt::format("matches the optimiser '{}'{}", other.name, keeps ? "" : ", with its own defaults"),
          settings);
      offer.edits.back().is_general = names.empty();
    }
  }
}

void model_number_edits(const Case& c, Offer& offer) {
  for (const char* key : {"weights", "snrs", "weight"})
    add_numbers_of(c.json->at("model").value(key, Json()), std::string("model.") + key, offer);
}

}  // namespace sgdref
