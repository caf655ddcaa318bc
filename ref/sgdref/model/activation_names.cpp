#include "sgdref/model/activation_names.hpp"

#include <nlohmann/json.hpp>

#include <map>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/special/formula_parser.hpp"

namespace sgdref {
namespace {

std::map<std::string, Activation>& named_activations() {
  using namespace activations;
  static std::map<std::string, Activation> table{
      {"identity", {Polynomial{{0, 1}}}},
      {"square", {Polynomial{{0, 0, 1}}}},
      {"cube", {Polynomial{{0, 0, 0, 1}}}},
      {"relu", {Hinge{0, 1}}},
      {"abs", {Hinge{-1, 1}}},
      {"sigmoid", {Sigmoid{}}},
      {"tanh", {Tanh{}}},
      {"erf", {Erf{}}},
      {"softplus", {Softplus{}}},
      {"gelu", {Gelu{}}},
      {"he2", {MonicHermite{2}}},
      {"he3", {MonicHermite{3}}},
  };
  return table;
}

}  // namespace

void register_activation(const std::string& name, Activation activation) {
  if (!named_activations().emplace(plain_name(name), std::move(activation)).second) {
    refuse("the activation '{}' exists already", name);
  }
}

Activation parse_activation(const Field& field) {
  if (field.is_object()) {
    field.allow({"leaky-relu", "hermite", "polynomial"});
    if (field.json().size() != 1) field.refuse("must have exactly one of the keys leaky-relu, hermite, polynomial");
    if (field.has("leaky-relu")) return {activations::Hinge{field["leaky-relu"].number(), 1}};
    if (field.has("hermite")) return {activations::HermiteSeries{field["hermite"].numbers(limits::degree + 1)}};
    return {activations::Polynomial{field["polynomial"].numbers(limits::degree + 1)}};
  }
  const std::string name = plain_name(field.text());
  if (name == "leaky-relu") field.refuse(R"(needs its slope: write {"leaky-relu": 0.01})");
  if (const std::optional<int> j = hermite_degree(name)) {
    if (*j > limits::degree) field.refuse(fmt::format("the degree is above the limit of {}", limits::degree));
    return {activations::MonicHermite{*j}};
  }
  if (!named_activations().contains(name) && !looks_like_name(name, {"s"}))
    return {activations::Written{parse_formula(field, {"s"})}};
  Names names;
  for (const auto& entry : named_activations()) names.push_back(entry.first);
  return named_activations().at(std::string(names[field.index_in(names)]));
}

}  // namespace sgdref
