// Random cases, written as JSON and read by parse_case as a user's would be.
#pragma once

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "sgdref/io/case_file.hpp"
#include "sgdref/io/problem.hpp"
#include "support/dice.hpp"

namespace sgdref::test {

inline Json json_of(const std::string& text) { return Json::parse(text); }

inline Problem problem_of(const Json& json) { return make_problem(parse_case(json, "test"), {}); }

inline Model model_of(const std::string& model) {
  return parse_case(json_of(R"({"model": )" + model + "}"), "test", Needs::model_only).model;
}

inline std::string list_text(const std::vector<double>& values) {
  return fmt::format("[{}]", fmt::join(values, ", "));
}

// Every kind of model, with every activation, loss, family and law, at random parameters.
inline std::vector<std::string> every_model(Dice dice) {
  std::vector<std::string> models;
  const auto add = [&](const char* kind, const std::string& fields) {
    models.push_back(fmt::format(R"({{"kind": "{}", {}}})", kind, fields));
  };

  std::vector<std::string> activations;
  for (const char* name :
       {"identity", "relu", "abs", "sigmoid", "tanh", "erf", "softplus", "gelu", "square", "cube", "he2", "he3"}) {
    activations.push_back(fmt::format(R"("{}")", name));
  }
  activations.push_back(fmt::format(R"({{"leaky-relu": {}}})", dice.real(-0.5, 0.5)));
  activations.push_back(fmt::format(R"({{"hermite": {}}})", list_text(dice.reals(4, -1, 1))));
  activations.push_back(fmt::format(R"({{"polynomial": {}}})", list_text(dice.reals(4, -1, 1))));
  const std::array losses{"squared", "half-squared", "correlation"};
  int turn = dice.between(0, 2);
  for (const std::string& f : activations) {
    add("single-index",
        fmt::format(R"("activation": {}, "loss": "{}", "noise": {})", f, losses.at(turn++ % 3), dice.real(0.1, 1)));
  }
  add("single-index", R"("activation": "tanh", "teacher": "he3", "noise": 0.5)");
  add("single-index", R"("activation": "abs", "teacher": {"leaky-relu": 0.25})");

  for (const char* family : {"linear", "logistic", "poisson"}) add("glm", fmt::format(R"("family": "{}")", family));
  add("mixture", R"("weight": 0.5)");
  add("mixture", fmt::format(R"("weight": {})", dice.real(0.05, 0.95)));

  for (const std::string_view law : law_names) {
    const std::string with = fmt::format(R"("law": "{}", )", law);
    const double size = dice.real(0.5, 2);
    const std::vector<double> snrs = dice.reals(3, 0.5, 2);
    ++turn;
    add("linear-regression", with + fmt::format(R"("noise": {})", size / 2));
    add("online-pca", with + fmt::format(R"("snr": {})", size));
    add("spiked-tensor", with + fmt::format(R"("order": {}, "snr": {})", 1 + turn % 4, size));
    add("tensor-tensor", with + fmt::format(R"("orders": [{}, {}], "snrs": [{}, {}])", 1 + turn % 3, 2 + turn % 2,
                                            snrs[0], snrs[1]));
    add("multi-spike", with + fmt::format(R"("order": {}, "snrs": {})", 2 + turn % 2,
                                          list_text({snrs.begin() + turn % 3, snrs.end()})));
  }
  return models;
}

// Models of several columns without tensors.
inline std::vector<std::string> wide_models(Dice dice) {
  std::vector<std::string> models{fmt::format(R"({{"kind": "online-pca", "snrs": {}, "input_scale": 0.75}})",
                                              list_text(dice.reals(2, 0.5, 2)))};
  for (
      const char* fields :
      {R"x("activation": "erf(s/sqrt(2))", "teacher": {"width": 2}, "noise": 0.25)x",
       R"("activation": "relu", "teacher": {"width": 1, "activation": "he2"}, "bias": 0.25, "loss": "half-squared")",
       R"("activation": "tanh", "teacher": {"width": 2}, "input_scale": 0.5, "loss": "correlation")"}) {
    models.push_back(fmt::format(R"({{"kind": "network", "width": 3, "second_layer": {}, {}}})",
                                 list_text(dice.reals(3, -1, 1)), fields));
  }
  models.emplace_back(R"({"kind": "network", "width": 2, "activation": "gelu", "teacher": {"width": 2},
                          "bias": [0.5, -0.25], "train": ["second_layer", "bias"]})");
  return models;
}

inline std::vector<std::string> every_model_of_any_width(Dice dice) {
  std::vector<std::string> models = every_model(dice.fork());
  for (const std::string& model : wide_models(dice.fork())) models.push_back(model);
  return models;
}

inline Json case_of(const std::string& model, int N, int steps, double eta, int seed) {
  return json_of(fmt::format(R"({{"model": {}, "dimension": {}, "steps": {}, "step_size": {}, "seed": {}}})", model,
                             N, steps, eta, seed));
}

inline bool has_tensors(const std::string& model) { return model.find(R"("order)") != std::string::npos; }

// A case of that model, with δ = ηN in the given range. N is small for tensors, and else passes several lanes.
inline Json random_case(Dice& dice, const std::string& model, int steps, double least_delta, double most_delta) {
  const int N = has_tensors(model) ? dice.size(3, 6) : dice.size(2, 70);
  const double delta = dice.scale(least_delta, most_delta);
  return case_of(model, N, steps, delta / N, dice.seed());
}

inline std::string random_model(Dice& dice) { return dice.among(every_model(dice.fork())); }

inline std::string random_sphere_model(Dice& dice) {
  std::vector<std::string> models = every_model(dice.fork());
  std::erase_if(models, [](const std::string& model) { return model.find("multi-spike") != std::string::npos; });
  return dice.among(models);
}

// Gives the case a random gradient, retraction and batch that have a meaning together.
inline void add_random_update(Dice& dice, Json& json) {
  const Space space = parse_case(json, "test").space();
  std::vector<Update> updates;
  for (std::size_t g = 0; g < gradient_names.size(); ++g) {
    for (std::size_t r = 0; r < retraction_names.size(); ++r) {
      const Update update{static_cast<Gradient>(g), static_cast<Retraction>(r)};
      if (space.admits(update)) updates.push_back(update);
    }
  }
  const Update update = dice.among(updates);
  json["update"] = json_of(fmt::format(R"({{"gradient": "{}", "retraction": "{}", "batch": {}}})",
                                       name(update.gradient), name(update.retraction), dice.between(1, 3)));
}

}  // namespace sgdref::test
