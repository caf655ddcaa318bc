// Edits of the optimiser: an option that is added, left out, given another value, or taken in another order.
#include "sgdref/diagnosis/edit.hpp"
#include "sgdref/diagnosis/wrong_stages.hpp"

namespace sgdref {
namespace {

template <class Kind>
const Kind* stage_of(const Claim& claim) {
  for (const Stage& stage : claim.stages) {
    if (const auto* found = std::get_if<Kind>(&stage)) return found;
  }
  return nullptr;
}

void add_momentum(const Claim& claim, Offer& offer) {
  const Case& c = claim.c;
  const auto* declared = stage_of<stages::Momentum>(claim);
  const bool nesterov = declared != nullptr && declared->nesterov;
  const std::vector starts{declared != nullptr ? declared->mu : 0.8};
  if (declared != nullptr) {
    std::vector<std::string> none{"update.momentum=null"};
    if (declares(c, "nesterov")) none.emplace_back("update.nesterov=null");
    offer.set(Slot::momentum,
              {"momentum", "matches if there is no momentum, or its buffer is cleared at every step"}, none);
    offer.set(Slot::momentum,
              {"momentum", nesterov ? "matches plain momentum, not Nesterov's" : "matches Nesterov's momentum"},
              {fmt::format("update.nesterov={}", !nesterov)});
  }
  offer.fit(Slot::momentum, {"momentum", "matches if the momentum is %v"}, starts, "update.momentum=%v");
  Family other = offer.families.back();
  other.at = [nesterov, at = other.at](const Family::Values& mu) {
    Edit edit = at(mu);
    edit.diagnosis.message += nesterov ? ", and not Nesterov's" : ", in Nesterov's form";
    edit.settings.push_back(fmt::format("update.nesterov={}", !nesterov));
    return edit;
  };
  if (declared == nullptr) offer.usually(0.9);
  offer.families.push_back(other);
  offer.add(
      Slot::momentum,
      {"momentum", "matches if each gradient is added to all earlier ones, as when zero_grad is never called"},
      [](Claim& p) { add_buffer(p, 1, Buffer::before_projection); });
  if (c.update.gradient == Gradient::euclidean) return;
  for (const auto& [buffer, text] :
       {std::pair{Buffer::before_projection, "holds Euclidean gradients and is projected afterwards"},
        {Buffer::not_carried, "starts at zero and is not carried to the new tangent space"},
        {Buffer::from_zero, "starts at zero, where geoopt's starts at the first gradient"}}) {
    offer.fit(Slot::momentum, {"momentum", fmt::format("matches a momentum of %v whose buffer {}", text)}, starts,
              "", [buffer = buffer](Claim& p, double mu) {
                std::erase_if(p.stages, [](const Stage& stage) {
                  return std::holds_alternative<stages::FirstBuffer>(stage);
                });
                add_buffer(p, mu, buffer);
              });
    if (declared != nullptr) offer.usually(declared->mu);
  }
}

void add_clipping(const Claim& claim, Offer& offer) {
  const auto* declared = stage_of<stages::Clip>(claim);
  std::vector starts{0.1, 1.0, 5.0, 25.0};
  if (declared != nullptr) {
    starts.insert(starts.begin(), declared->limit);
    offer.set(Slot::clip, {"clipping", "matches if the gradient is not clipped"}, {"update.clip=null"});
  }
  offer.fit(Slot::clip, {"clipping", "matches if the gradient is clipped to the norm %v, as by clip_grad_norm_"},
            starts, "update.clip=%v");
  if (declared == nullptr) offer.usually(1);
  offer.fit(
      Slot::clip,
      {"clipping", "matches if the gradient is clipped to the norm %v, without PyTorch's 10⁻⁶ in the divisor"},
      starts, "update.clip=%v",
      [](Claim& p, double /*limit*/) { std::get<stages::Clip>(*required<stages::Clip>(p)).epsilon = 0; });
  const auto instead = [&](const char* message, WrongGradient kind) {
    offer.fit(Slot::clip, {"clipping", message}, starts, declared != nullptr ? "update.clip=null" : "",
              [kind](Claim& p, double limit) { change_gradient(p, kind, limit); });
    if (declared != nullptr) offer.usually(declared->limit);
  };
  instead("matches if each entry of the gradient is clipped to ±%v", WrongGradient::clip_entries);
  if (claim.c.model.rank > 1)
    instead("matches if each column of the gradient is clipped to the norm %v on its own",
            WrongGradient::clip_columns);
  offer.add(Slot::clip, {"clipping", "matches if the gradient is divided by its norm"},
            [](Claim& p) { change_gradient(p, WrongGradient::normalised); });
}

void add_decay(const Claim& claim, Offer& offer) {
  const auto* decay = stage_of<stages::WeightDecay>(claim);
  const bool declared = decay != nullptr;
  if (declared)
    offer.set(Slot::decay, {"weight-decay", "matches if there is no weight decay"}, {"update.weight_decay=null"});
  offer.fit(Slot::decay, {"weight-decay", "matches if the weight decay is %v"}, {1e-2}, "update.weight_decay=%v");
  // A projection removes λx, so a decay that is left on is no mistake there. Without one it only rescales x + U.
  if (!declared && (!claim.c.space().constrained() || !claim.c.model.further.empty())) offer.usually(1e-4);
  const auto instead = [&](const char* message, WrongGradient kind) {
    offer.fit(Slot::decay, {"weight-decay", message}, {1e-2}, declared ? "update.weight_decay=null" : "",
              [kind](Claim& p, double lambda) { change_gradient(p, kind, lambda); });
    if (declared) offer.usually(decay->lambda);
  };
  instead("matches an L1 penalty of %v", WrongGradient::l1_penalty);
  if (!claim.c.model.further.empty())
    instead("matches a weight decay of %v on the first layer's weights alone", WrongGradient::decay_of_weights);
  if (!declared) return;
  offer.add(Slot::decay, {"weight-decay", "matches if the weight decay has the wrong sign"},
            [](Claim& p) { std::get<stages::WeightDecay>(*required<stages::WeightDecay>(p)).lambda *= -1; });
}

void add_look_ahead(const Claim& claim, Offer& offer) {
  std::vector<std::string> none;
  for (const char* key : {"lookahead", "sam"}) {
    if (declares(claim.c, key)) none.push_back(fmt::format("update.{}=null", key));
  }
  if (!none.empty())
    offer.set(Slot::look_ahead, {"look-ahead", "matches if the gradient is taken at x itself"}, none);
  for (const bool sam : {false, true}) {
    const auto at = [none, sam](const Family::Values& rho) {
      Edit edit{Slot::look_ahead,
                {"look-ahead", fmt::format("matches if the gradient is taken again at x + ρG{} with ρ = {:.6g}",
                                           sam ? "/‖G‖" : "", rho[0])},
                none};
      edit.settings.push_back(fmt::format("update.{}={}", sam ? "sam" : "lookahead", rho[0]));
      return edit;
    };
    offer.families.push_back(
        {.slot = Slot::look_ahead, .starts = {{sam ? 0.02 : 1e-4}}, .at = at, .positive = sam});
    if (sam && none.empty()) offer.usually(0.05);
  }
}

template <class Moved, class Other>
void add_order(const Claim& claim, Offer& offer, const char* message) {
  if (std::is_same_v<Other, stages::Project> && claim.c.update.gradient == Gradient::euclidean) return;
  if (stage_of<Moved>(claim) != nullptr && stage_of<Other>(claim) != nullptr)
    offer.add(Slot::order, {"stage-order", message}, move_after<Moved, Other>);
}

void add_other_optimisers(Offer& offer) {
  offer.add(Slot::momentum, {"optimiser", "matches if the step follows the signs of the gradient's entries"},
            [](Claim& p) { change_gradient(p, WrongGradient::signs); });
  for (const auto& [name, rule] : {std::pair{"Adam", Adaptive{0.9, 0.999, 0.001, 1e-8, true}},
                                   {"RMSprop", {0, 0.99, 0.01, 1e-8, false}},
                                   {"Adagrad", {0, 1, 1, 1e-10, false}}}) {
    offer.add(Slot::momentum, {"optimiser", fmt::format("matches {} with PyTorch's defaults", name)},
              [rule = rule](Claim& p) { adapt_step(p, rule); });
  }
}

}  // namespace

void optimiser_edits(const Claim& claim, Offer& offer) {
  add_momentum(claim, offer);
  add_decay(claim, offer);
  add_clipping(claim, offer);
  add_look_ahead(claim, offer);
  add_other_optimisers(offer);
  using namespace stages;
  add_order<Clip, WeightDecay>(claim, offer,
                               "matches if the gradient is clipped after the weight decay is added, not before");
  add_order<Clip, Project>(claim, offer, "matches if the gradient is clipped after its projection, not before");
  add_order<Clip, Momentum>(claim, offer, "matches if the momentum's buffer is clipped, not the gradient");
  add_order<WeightDecay, Project>(claim, offer,
                                  "matches if the weight decay is added after the projection, not before");
  add_order<WeightDecay, Momentum>(
      claim, offer, "matches if the weight decay is decoupled: it does not pass through the momentum's buffer");
}

}  // namespace sgdref
