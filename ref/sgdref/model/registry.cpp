#include "sgdref/model/registry.hpp"

#include <map>

#include "sgdref/base/error.hpp"
#include "sgdref/model/builtin.hpp"
#include "sgdref/model/erase.hpp"

namespace sgdref {
namespace {

using Parsers = std::map<std::string, std::function<Model(const Field&)>>;

template <class... Models>
Parsers parsers_of(const std::tuple<Models...>* /*table*/) {
  return {{std::string(Models::kind), [](const Field& model) { return make_model(Models::parse(model)); }}...};
}

Parsers& model_parsers() {
  static Parsers parsers = parsers_of(static_cast<const BuiltinModels*>(nullptr));
  return parsers;
}

}  // namespace

Model parse_model(const Field& model) {
  Names kinds;
  for (const auto& entry : model_parsers()) kinds.push_back(entry.first);
  return model_parsers().at(std::string(kinds[model["kind"].index_in(kinds)]))(model);
}

void register_model(const std::string& kind, std::function<Model(const Field&)> parse) {
  if (!model_parsers().emplace(plain_name(kind), std::move(parse)).second)
    refuse("the model '{}' exists already", kind);
}

}  // namespace sgdref
