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
  boost::mp11::mp_for_each<Stage>([&]<class Kind>(const Kind& /*blank*/) {
    if (const std::optional<Kind> stage = Kind::of(c, update)) list.emplace_back(*stage);
  });
  return list;
}

Names update_keys() {
  Names keys;
  boost::mp11::mp_for_each<Stage>([&]<class Kind>(const Kind& /*blank*/) {
    if constexpr (requires { Kind::keys(); }) std::ranges::copy(Kind::keys(), std::back_inserter(keys));
  });
  return keys;
}

}  // namespace sgdref
