// Edits of a model's own formulas. They are kept here so that the models hold only what is right.
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "sgdref/diagnosis/activation_edits.hpp"
#include "sgdref/diagnosis/wrong_stages.hpp"
#include "sgdref/model/network.hpp"

namespace sgdref {
namespace {

bool has_activation(const Case& c) { return c.model.kind == "single-index" || c.model.kind == "network"; }

// The case's loss, by its name if it has one.
std::string loss_of(const Case& c) { return plain_name(c.json->at("model").value("loss", "squared")); }

void add_loss(Offer& offer, const std::string& called, const std::string& loss) {
  offer.set(Slot::loss, {"loss", "matches " + called}, {"model.loss=" + loss});
}

void add_losses(const Case& c, Offer& offer) {
  for (const std::string loss : {"squared", "half-squared", "correlation"}) {
    if (loss != loss_of(c)) add_loss(offer, "the " + loss + " loss", loss);
  }
  add_loss(offer, "the absolute loss |p − y|", "abs(p-y)");
  add_loss(offer, "the loss (p + y)², with the label's sign turned", "(p+y)^2");
  add_loss(offer, "the loss log cosh(p − y)", "softplus(2*(p-y))-p");
  offer.fit(Slot::loss, {"loss", "matches Huber's loss with the threshold %v"}, {1, 0.1},
            "model.loss=min(abs(p-y),%v)*(abs(p-y)-min(abs(p-y),%v)/2)");
}

void add_other_models(const Case& c, Offer& offer) {
  const auto add = [&](const std::string& called, Json model) {
    if (c.model.input_scale != 1) model["input_scale"] = c.model.input_scale;
    offer.set(Slot::loss, {"loss", "matches " + called}, {"model=" + model.dump()});
  };
  const auto index = [](const char* activation, const char* loss) {
    return Json{{"kind", "single-index"}, {"activation", activation}, {"loss", loss}};
  };
  for (const char* family : {"linear", "logistic", "poisson"})
    add(fmt::format("the loss of the {} family", family), {{"kind", "glm"}, {"family", family}});
  add("the squared loss of the sigmoid's output", index("sigmoid", "squared"));
  add("the squared loss of the exponential's output", index("exp(s)", "squared"));
  add("the logistic loss log(1 + exp(−ys)), which is for labels of ±1", index("identity", "softplus(-p*y)"));
  add("the logistic loss with the sigmoid taken twice, as when BCEWithLogitsLoss is given probabilities",
      index("sigmoid", "softplus(p)-y*p"));
  add("the absolute loss |s − y|", index("identity", "abs(p-y)"));
}

void add_layer_edits(const Case& c, Offer& offer) {
  const auto diagnosis = [](const std::string& condition) {
    return Diagnosis{"second-layer", "matches if " + condition};
  };
  const auto is_trained = [&](const char* name) { return c.model.trains(name).has_value(); };
  const auto width = static_cast<double>(c.model.rank);
  if (!is_trained("second_layer")) {
    offer.fit(Slot::layer, diagnosis("every weight of the second layer is %v"), {1 / width, 1},
              "model.second_layer=%v");
    offer.families.back().likely = {1 / width, 1 / std::sqrt(width)};
  }
  if (!is_trained("bias") && c.json->at("model").contains("bias"))
    offer.set(Slot::layer, diagnosis("the bias is left out"), {"model.bias=null"});
  // Each move is multiplied by factor(step, parameter), if that gives one.
  const auto add_factor = [&](const std::string& condition,
                              const std::function<Value(const Step&, const Trained&)>& factor) {
    const auto move = [factor](const Step& step, const Trained& p) {
      const Value by = factor(step, p);
      return by ? allow(Allowance::share_of_itself, by * p.U, {}, {4}) : p.U;
    };
    offer.add(Slot::layer, diagnosis(condition), [move](Claim& p) { change_moves(p, move); });
  };
  const Json& model = c.json->at("model");
  if (is_trained("second_layer") || (model.contains("second_layer") && model["second_layer"].is_array())) {
    add_factor("the first layer's gradient lacks the second layer's factor cⱼ",
               [](const Step& step, const Trained& p) {
                 const Value weights =
                     std::any_cast<const Network&>(step.c.model.formulas).second_layer.in(step.all(&Trained::x));
                 return p.name == "second_layer" ? Value() : Value(1.0) / transpose(weights);
               });
  }
  if (c.model.further.empty()) return;
  for (const Parameter& frozen : c.model.further) {
    add_factor(fmt::format("{} is never updated", frozen.name),
               [name = frozen.name](const Step& /*step*/, const Trained& p) {
                 return p.name == name ? Value(0.0) : Value();
               });
  }
  offer.set(Slot::layer, diagnosis("only the first layer's weights are updated"), {"update.second_layer_rate=0"});
  offer.fit(Slot::layer, diagnosis("the trained second layer and bias move at %v times the step size"), {1},
            "update.second_layer_rate=%v");
  offer.families.back().likely = {1 / c.N(), 1 / width, c.N(), width};
  if (!is_trained("second_layer")) return;
  add_factor("the second layer is updated first, and its new weights enter the first layer's gradient",
             [](const Step& step, const Trained& p) {
               const Trained& second = step.parameters[1];
               return p.name == second.name ? Value() : Value(1.0) + second.U / second.x;
             });
}

void set_snrs(Offer& offer, const char* message, const std::vector<double>& snrs) {
  offer.set(Slot::loss, {"loss", message}, {fmt::format("model.snrs=[{}]", fmt::join(snrs, ","))});
}

}  // namespace

void common_model_edits(const Case& c, Offer& offer) {
  if (has_activation(c)) {
    common_activation_edits(c, offer);
    const std::string other = loss_of(c).ends_with("squared") ? "correlation" : "squared";
    add_loss(offer, "the " + other + " loss", other);
  }
  if (c.model.kind == "mixture" && c.json->at("model").at("weight") != 0.5) {
    offer.set(Slot::loss, {"loss", "matches if the shift h = ½ log(w/(1 − w)) is missing"}, {"model.weight=0.5"});
    offer.set(Slot::loss, {"loss", "matches if w and 1 − w are exchanged"},
              {fmt::format("model.weight={}", 1 - c.json->at("model").at("weight").get<double>())});
  }
  const std::vector ones(c.model.rank, 1.0);
  if (c.model.kind == "multi-spike" && c.model.tensors[0].snrs != ones)
    set_snrs(offer, "matches if the columns' losses are not weighted by their λ_j", ones);
  int slots = 0;
  for (const SpikedNoise& tensor : c.model.tensors) slots = std::max(slots, tensor.order);
  for (int slot = 0; slots > 1 && slot < slots; ++slot) {
    for (const bool times_p : {true, false}) {
      offer.add(
          Slot::derivative,
          {"one-slot", fmt::format("matches if the gradient is {}the contraction that leaves slot {} open; Y is "
                                   "not symmetric, so sum over all p slots",
                                   times_p ? "p times " : "", slot + 1)},
          [=](Claim& p) { contract_one_slot(p, slot, times_p); });
    }
  }
}

void rarer_model_edits(const Case& c, Offer& offer) {
  const std::string& kind = c.model.kind;
  if (has_activation(c)) {
    rarer_activation_edits(c, offer);
    add_losses(c, offer);
  }
  if (kind == "glm" || kind == "linear-regression") add_other_models(c, offer);
  if (kind == "network") add_layer_edits(c, offer);
  if (kind == "mixture")
    offer.fit(Slot::loss, {"loss", "matches the shift h of a mixture with the weight %v"}, {0.5},
              "model.weight=%v");
  if (kind == "tensor-tensor") {
    offer.fit(Slot::loss, {"loss", "matches if the two losses have the weights 1 and %v"}, {1},
              "model.weights=[1,%v]");
    offer.set(Slot::loss, {"loss", "matches if the second tensor is left out"},
              {fmt::format(R"(model={{"kind":"spiked-tensor","order":{},"snr":1}})", c.model.tensors[0].order)});
  }
  if (kind == "multi-spike") {
    const std::vector<double>& snrs = c.model.tensors[0].snrs;
    set_snrs(offer, "matches if the weights λ_j are taken in reverse order", {snrs.rbegin(), snrs.rend()});
  }
  if (!c.model.tensors.empty()) return;
  const double root = std::sqrt(c.N());
  offer.fit(Slot::input_scale, {"input-scale", "matches if s = c·a·x with the input scale c = %v"},
            {1, 1 / root, root}, "model.input_scale=%v");
  offer.families.back().likely = {1 / root, root, 1 / c.N(), std::numbers::sqrt2, 1 / std::numbers::sqrt2};
}

}  // namespace sgdref
