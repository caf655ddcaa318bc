#include "sgdref/optimiser/stage.hpp"

#include <boost/mp11/algorithm.hpp>
#include <nlohmann/json.hpp>

namespace sgdref {

template void apply_stage(const Stage&, Step<float>&);
template void apply_stage(const Stage&, Step<double>&);
template void apply_stage(const Stage&, Step<Quad>&);
template void apply_stage(const Stage&, Step<Real>&);
template void apply_stage(const Stage&, Step<Interval>&);
template void apply_stage(const Stage&, Step<Emulated>&);
template void apply_stage(const Stage&, Step<Tracked<DoubleDouble>>&);
template void apply_stage(const Stage&, Step<Tracked<Real>>&);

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
    if constexpr (requires { Kind::keys; }) keys.insert(keys.end(), Kind::keys.begin(), Kind::keys.end());
  });
  return keys;
}

}  // namespace sgdref
