#include "sgdref/io/case_names.hpp"

#include <nlohmann/json.hpp>

#include "sgdref/io/npy.hpp"
#include "sgdref/model/custom.hpp"
#include "sgdref/optimiser/stage.hpp"

namespace sgdref {
namespace {

Field update_of(const Case& c) {
  static const Json nothing = Json::object();
  return {c.json && c.json->contains("update") ? c.json->at("update") : nothing, c.name, "update"};
}

bool has_name(const std::vector<CustomModel::Named>& all, const std::string& name) {
  return std::ranges::count(all, name, &CustomModel::Named::name) > 0;
}

}  // namespace

std::string role_of_parameter(const Case& c, const Parameter& p) {
  return p.first_row == 0 ? "x" : c.model.custom ? "parameter " + p.name : p.name;
}

std::optional<std::string> log_role_in(const Case& c, const std::string& name) {
  for (const Parameter& p : c.parameters()) {
    if (!name.starts_with(p.name)) continue;
    const std::string rest = name.substr(p.name.size());
    if (rest.empty() || rest == "_next" || rest == "_tail") return role_of_parameter(c, p) + rest;
    // Plain SGD has these two only, so that x.old.npy in a folder of logs means nothing.
    const bool is_usual = std::ranges::count(Names{".grad", ".m", ".m_next"}, rest) > 0;
    if (is_usual || (rest.starts_with('.') && (c.model.custom || stages::Rule::is_asked_by(update_of(c)))))
      return name;
  }
  return {};
}

std::optional<std::string> input_role_in(const Case& c, const std::string& name) {
  if (const auto& custom = c.model.custom) {
    if (has_name(custom->inputs, name)) return of_input + name;
    if (has_name(custom->constants, name)) return of_constant + name;
    if (name == "step_size" || name == "rows") return name;
  }
  for (const Parameter& p : c.parameters()) {
    if (name == p.name) return role_of_parameter(c, p);
  }
  // These give the step its form, which stays the same.
  const Names fixed{"batch", "reuse", "retract_every", "gradient", "retraction", "optimiser", "rule", "groups"};
  if (std::ranges::count(update_keys(update_of(c)), name) > std::ranges::count(fixed, name))
    return of_update + name;
  return {};
}

Arrays open_by_role(const fs::path& folder, const Case& c, decltype(log_role_in)& role_in) {
  Arrays arrays;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    const std::optional<std::string> role = file.extension() == ".npy" ? role_in(c, file.stem()) : std::nullopt;
    if (role) arrays.emplace(*role, open_npy(file));
  }
  return arrays;
}

bool has_samples(const Arrays& arrays) {
  return std::ranges::any_of(
      arrays, [](const auto& entry) { return entry.first == "samples" || entry.first.starts_with(of_input); });
}

}  // namespace sgdref
