#include "sgdref/optimiser/stage.hpp"

#include <boost/mp11/algorithm.hpp>
#include <nlohmann/json.hpp>

namespace sgdref {

void record_stage(const Stage& stage, Step& step) {
  std::visit([&step](const auto& kind) { kind.record(step); }, stage);
}

std::vector<Stage> stages_of(const Case& c) {
  static const Json nothing = Json::object();
  const Field update(c.json && c.json->contains("update") ? c.json->at("update") : nothing, c.name, "update");
  std::vector<Stage> list;
  const bool by_rule = stages::Rule::is_asked_by(update);
  boost::mp11::mp_for_each<Stage>([&]<class Kind>(const Kind& /*blank*/) {
    using boost::mp11::mp_find;
    constexpr std::size_t place = mp_find<Stage, Kind>();
    if (by_rule && place >= mp_find<Stage, stages::FirstBuffer>() && place < mp_find<Stage, stages::Rule>()) return;
    if (const std::optional<Kind> stage = Kind::of(c, update)) list.emplace_back(*stage);
  });
  return list;
}

std::vector<std::string> update_keys(const Field& update) {
  std::vector<std::string> keys;
  const auto add = [&keys](const auto& more) {
    for (const auto& key : more) {
      if (std::ranges::count(keys, key) == 0) keys.emplace_back(key);
    }
  };
  boost::mp11::mp_for_each<Stage>([&]<class Kind>(const Kind& /*blank*/) {
    if constexpr (requires { Kind::keys(); }) add(Kind::keys());
  });
  add(stages::Rule::keys_of(update));
  return keys;
}

}  // namespace sgdref
