#include "sgdref/model/registry.hpp"

#include <boost/mp11/algorithm.hpp>
#include <nlohmann/json.hpp>

#include <map>

#include "sgdref/base/error.hpp"
#include "sgdref/model/builtin.hpp"
#include "sgdref/model/custom.hpp"
#include "sgdref/model/erase.hpp"

namespace sgdref {
namespace {

using Parsers = std::map<std::string, std::function<Model(const Field&)>>;

// The ridge model with s = c·a·x, whose labels come from t = c·a·θ.
Model with_input_scale(Model model, double c) {
  if (c == 1) return model;
  model.input_scale = c;
  model.slope = decltype(model.slope)::from([slope = model.slope, c]<class S>(const S& s, const S& y) -> S {
    return S(c) * slope.template in<S>()(S(c) * s, y);
  });
  model.loss = [loss = model.loss, c](const Values& x, const Batch& batch) { return loss({c * x[0]}, batch); };
  model.ridge_loss = [loss = model.ridge_loss, c](const Lanes& s, const Lanes& y) { return loss(Lanes(c) * s, y); };
  model.kinks = [kinks = model.kinks, c] {
    Kinks scaled = kinks();
    for (auto* list : {&scaled.in_s, &scaled.in_t}) {
      for (double& kink : *list) kink /= c;
    }
    return scaled;
  };
  if (model.label) {
    model.label = [label = model.label, c](const Lanes& t, const Lanes& e) { return label(Lanes(c) * t, e); };
    // The label is that of the teacher cθ, but a shift of the sample stays along θ itself.
    model.draw = [draw = model.draw, shifted = bool{model.shift}, c](const Source& source,
                                                                     const Matrix<double>& theta, Sample& sample) {
      draw(source, c * theta, sample);
      if (!shifted) return;
      const double label = sample.label;
      draw(source, theta, sample);
      sample.label = label;
    };
  }
  use_quadrature(model);
  return model;
}

// A ridge model of one column is written for s = a·x, and gets its `input_scale` here.
template <class M>
Model parse_as(const Field& model) {
  if (!IndexModel<M> || !model.has("input_scale")) return make_model(M::parse(model));
  Json rest = model.json();
  rest.erase("input_scale");
  return with_input_scale(make_model(M::parse(model.in_place(rest))), model["input_scale"].positive());
}

// The first model of the table that has the kind, and describes the case.
Model parse_builtin(const Field& field) {
  std::optional<Model> model;
  boost::mp11::mp_for_each<BuiltinModels>([&]<class M>(const M& /*blank*/) {
    if (model || plain_name(field["kind"].text()) != M::kind) return;
    if constexpr (requires { &M::describes; }) {
      if (!M::describes(field)) return;
    }
    model = parse_as<M>(field);
  });
  return model.value();
}

Parsers& model_parsers() {
  static Parsers parsers = std::apply(
      [](const auto&... models) {
        return Parsers{{"custom", parse_custom_model}, {std::string(models.kind), parse_builtin}...};
      },
      BuiltinModels{});
  return parsers;
}

}  // namespace

Model parse_model(const Field& model) {
  Names kinds;
  for (const auto& entry : model_parsers()) kinds.push_back(entry.first);
  return model_parsers().at(std::string(kinds[model["kind"].index_in(kinds)]))(model);
}

Model with_activation(const Model& model, const Activation& f) {
  const auto remade = [&](auto formulas) {
    formulas.f = f;
    return with_input_scale(make_model(formulas), model.input_scale);
  };
  if (const auto* network = std::any_cast<Network>(&model.formulas)) return remade(*network);
  if (const auto* index = std::any_cast<SingleIndex>(&model.formulas)) return remade(*index);
  refuse("the model '{}' has no activation", model.kind);
}

void register_model(const std::string& kind, std::function<Model(const Field&)> parse) {
  if (!model_parsers().emplace(plain_name(kind), std::move(parse)).second)
    refuse("the model '{}' exists already", kind);
}

}  // namespace sgdref
