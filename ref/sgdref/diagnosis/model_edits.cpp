// Edits of a model's own formulas. They are kept here so that the models hold only what is right.
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "sgdref/diagnosis/changes.hpp"
#include "sgdref/model/network.hpp"
#include "sgdref/model/tensor.hpp"
#include "sgdref/model/tensor_noise.hpp"

namespace sgdref {
namespace {

bool has_activation(const Case& c) { return c.model.kind == "single-index" || c.model.kind == "network"; }

// The case's loss, by its name if it has one.
std::string loss_of(const Case& c) { return plain_name(c.json->at("model").value("loss", "squared")); }

void add_losses(const Case& c, const Topic& loss) {
  for (const std::string other : {"squared", "half-squared", "correlation"}) {
    if (other != loss_of(c)) loss.set("matches the " + other + " loss", {"model.loss=" + other});
  }
  loss.set("matches the absolute loss |p − y|", {"model.loss=abs(p-y)"});
  loss.set("matches the loss (p + y)², with the label's sign turned", {"model.loss=(p+y)^2"});
  loss.set("matches the loss log cosh(p − y)", {"model.loss=softplus(2*(p-y))-p"});
  loss.fit("matches Huber's loss with the threshold %v", {1, 0.1},
           {"model.loss=min(abs(p-y),%v)*(abs(p-y)-min(abs(p-y),%v)/2)"});
}

void add_other_models(const Case& c, const Topic& loss) {
  const auto add = [&](const std::string& called, Json model) {
    if (c.model.input_scale != 1) model["input_scale"] = c.model.input_scale;
    loss.set("matches " + called, {"model=" + model.dump()});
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

// The moves of the first layer, which has the bias too, are multiplied by factor(step).
Change scaling_first_layer(Value (*factor)(const Step&)) {
  return changing_moves({[factor](Step& step) {
    for (Trained& p : step.parameters) {
      if (p.name != "second_layer") p.U = allow(Allowance::share_of_itself, factor(step) * p.U, {}, {4});
    }
  }});
}

// The log has no array for it, so it is a buffer.
Change with_output_bias(double start) {
  return [start](Claim& claim) {
    auto network = std::any_cast<Network>(claim.c.model.formulas);
    network.output_bias.parameter = claim.c.parameters().size();
    const auto record = [=, B = claim.c.update.batch](Step& step) {
      Value& moved = step.buffer(Parameter{"output_bias"}, "moved");
      Values x = step.all(&Trained::x);
      x.push_back(Value(start) + moved);
      Values G = network.gradient(x, step.batch(B, false));
      for (Value& g : G) g = g / constant(static_cast<double>(step.samples(B)));
      for (std::size_t k = 0; k < step.parameters.size(); ++k) step.parameters[k].G = G[k];
      moved = moved - step.eta * G.back();
    };
    on_the_gradient({record, true})(claim);
  };
}

void add_layer_edits(const Case& c, Offer& offer) {
  const Topic layer{offer, Slot::layer, "second-layer"};
  const Json& model = c.json->at("model");
  const bool trained = c.model.trains("second_layer").has_value();
  const auto width = static_cast<double>(c.model.rank);
  if (!trained) {
    layer.fit("matches if every weight of the second layer is %v", {1 / width, 1}, {"model.second_layer=%v"});
    offer.families.back().likely = {1 / width, 1 / std::sqrt(width)};
  }
  if (!c.model.trains("bias") && model.contains("bias"))
    layer.set("matches if the bias is left out", {"model.bias=null"});
  if (!c.model.trains("output_bias")) {
    layer.fit("matches if the output has a bias of %v", {0.1}, {"model.output_bias=%v"}).positive = false;
    layer.fit("matches if the output has a bias, which starts at %v and is trained", {0.1}, {}, with_output_bias)
        .positive = false;
  }
  const auto without_factor = [](const Step& step) {
    const auto& network = std::any_cast<const Network&>(step.c.model.formulas);
    return Value(1.0) / transpose(network.second_layer.in(step.all(&Trained::x)));
  };
  if (trained || (model.contains("second_layer") && model["second_layer"].is_array()))
    layer.add("matches if the first layer's gradient lacks the second layer's factor cⱼ",
              scaling_first_layer(without_factor));
  if (c.model.further.empty()) return;
  for (const Parameter& frozen : c.model.further) {
    const auto freeze = [name = frozen.name](Trained& p) { p.U = p.name == name ? 0.0 * p.U : p.U; };
    layer.add(fmt::format("matches if {} is never updated", frozen.name), changing_moves(on_each(freeze)));
  }
  layer.set("matches if only the first layer's weights are updated", {"update.second_layer_rate=0"});
  layer.fit("matches if the trained second layer and bias move at %v times the step size", {1},
            {"update.second_layer_rate=%v"});
  offer.families.back().likely = {1 / c.N(), 1 / width, c.N(), width};
  if (!trained) return;
  const auto new_over_old = [](const Step& step) {
    return Value(1.0) + step.parameters[1].U / step.parameters[1].x;
  };
  layer.add("matches if the second layer is updated first, and its new weights enter the first layer's gradient",
            scaling_first_layer(new_over_old));
}

// A tensor's gradient is Y(x, …, ·, …, x) with the gap in one slot, perhaps times p. That is right for a symmetric
// tensor only.
void contract_one_slot(int slot, bool times_p, Claim& claim) {
  Model& model = claim.c.model;
  model.written_gradient = [=, tensors = model.tensors, manifold = model.manifold](const Values& x,
                                                                                   const Batch& batch) {
    const Value& X = x[0];
    Value G;
    for (std::size_t k = 0; k < tensors.size(); ++k) {
      const int p = tensors[k].order;
      const int open = std::min(slot + 1, p);
      // Where no last slot is taken, the first is taken for all columns at once.
      const bool begins_first = open == p && p > 1;
      const Value T =
          begins_first ? contract_first(batch.arrays.at(k), X) : contract_last(batch.arrays.at(k), X, p - open);
      const Value slots = from_columns(X.columns(), [&](std::size_t j) {
        Value t = column_of(T, j);
        while (t.size() > X.rows()) t = contract_first(t, column_of(X, j));
        return t;
      });
      const Value part = (times_p ? 1.0 * p : 1.0) * (column_weights(tensors[k], manifold, X.columns()) * slots);
      G = G ? G + part : part;
    }
    return Values{batch.total(G)};
  };
}

std::string snrs_setting(const std::vector<double>& snrs) {
  return fmt::format("model.snrs=[{}]", fmt::join(snrs, ","));
}

}  // namespace

void common_model_edits(const Case& c, Offer& offer) {
  const Topic loss{offer, Slot::loss, "loss"};
  if (has_activation(c)) {
    common_activation_edits(c, offer);
    const std::string other = loss_of(c).ends_with("squared") ? "correlation" : "squared";
    loss.set("matches the " + other + " loss", {"model.loss=" + other});
  }
  if (c.model.kind == "mixture" && c.json->at("model").at("weight") != 0.5) {
    const double w = c.json->at("model").at("weight");
    loss.set("matches if the shift h = ½ log(w/(1 − w)) is missing", {"model.weight=0.5"});
    loss.set("matches if w and 1 − w are exchanged", {fmt::format("model.weight={}", 1 - w)});
  }
  const std::vector ones(c.model.rank, 1.0);
  if (c.model.kind == "multi-spike" && c.model.tensors[0].snrs != ones)
    loss.set("matches if the columns' losses are not weighted by their λ_j", {snrs_setting(ones)});
  int slots = 0;
  for (const SpikedNoise& tensor : c.model.tensors) slots = std::max(slots, tensor.order);
  for (int slot = 0; slots > 1 && slot < slots; ++slot) {
    for (const bool times_p : {true, false}) {
      Topic{offer, Slot::derivative, "one-slot"}.add(
          fmt::format("matches if the gradient is {}the contraction that leaves slot {} open; Y is not symmetric, "
                      "so sum over all p slots",
                      times_p ? "p times " : "", slot + 1),
          std::bind_front(contract_one_slot, slot, times_p));
    }
  }
}

void rarer_model_edits(const Case& c, Offer& offer) {
  const Topic loss{offer, Slot::loss, "loss"};
  const std::string& kind = c.model.kind;
  if (has_activation(c)) {
    rarer_activation_edits(c, offer);
    add_losses(c, loss);
  }
  if (kind == "glm" || kind == "linear-regression") add_other_models(c, loss);
  if (kind == "network") add_layer_edits(c, offer);
  model_number_edits(c, offer);
  if (kind == "tensor-tensor") {
    loss.set("matches if the second tensor is left out",
             {fmt::format(R"(model={{"kind":"spiked-tensor","order":{},"snr":1}})", c.model.tensors[0].order)});
  }
  if (kind == "multi-spike") {
    const std::vector<double>& snrs = c.model.tensors[0].snrs;
    loss.set("matches if the weights λ_j are taken in reverse order", {snrs_setting({snrs.rbegin(), snrs.rend()})});
  }
  if (!c.model.tensors.empty()) return;
  const double root = std::sqrt(c.N());
  const Topic scale{offer, Slot::input_scale, "input-scale"};
  scale.fit("matches if s = c·a·x with the input scale c = %v", {1, 1 / root, root}, {"model.input_scale=%v"});
  offer.families.back().likely = {1 / root, root, 1 / c.N(), std::numbers::sqrt2, 1 / std::numbers::sqrt2};
}

}  // namespace sgdref
