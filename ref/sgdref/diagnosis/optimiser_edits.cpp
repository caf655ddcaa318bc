// Edits of the optimiser: an option that is added, left out, given another value, or taken in another order.
#include "sgdref/diagnosis/changes.hpp"

namespace sgdref {
namespace {

template <class Kind>
const Kind* stage_of(const Claim& claim) {
  for (const Stage& stage : claim.stages) {
    if (const auto* found = std::get_if<Kind>(&stage)) return found;
  }
  return nullptr;
}

// The value of an option, if the claim has its stage.
template <class Kind>
std::optional<double> declared(const Claim& claim, double Kind::*option) {
  const Kind* stage = stage_of<Kind>(claim);
  return stage != nullptr ? std::optional(stage->*option) : std::nullopt;
}

// Before the stages that follow on the gradient's own.
std::vector<Stage>::iterator after_the_gradient(Training& training) {
  const auto ahead = training.find<stages::LookAhead>();
  return (ahead != training.stages.end() ? ahead : required<stages::MeanGradient>(training)) + 1;
}

// Such a stage with a size, such as a limit.
std::function<Change(double)> sized(void (*record)(const Value& size, Step& step)) {
  return [record](double size) { return on_the_gradient({[=](Step& step) { record(Value(size), step); }}); };
}

Value all_gradients(const Step& step) { return step.c.parameters().table_of(step.all(&Trained::G)); }

// Gradients that are never cleared add up before the optimiser sees them, so its own buffer would stay.
void never_clear_gradients(Claim& claim) {
  if (stage_of<stages::Momentum>(claim) != nullptr) refuse("a program has one buffer");
  claim.stages.insert(after_the_gradient(claim), stages::Momentum{1, false, false, claim.c.update.retraction});
}

// A momentum in the place of the program's own.
enum class Buffer { before_projection, not_carried, from_zero };
Change other_buffer(Buffer buffer, double mu) {
  return [=](Claim& p) {
    std::erase_if(p.stages, [](const Stage& stage) { return std::holds_alternative<stages::FirstBuffer>(stage); });
    if (mu == 1) return never_clear_gradients(p);
    const auto* own = stage_of<stages::Momentum>(p);
    const stages::Momentum stage{mu, own != nullptr && own->nesterov, buffer == Buffer::from_zero,
                                 p.c.update.retraction};
    if (own != nullptr) p.stages.erase(p.find<stages::Momentum>());
    p.stages.insert(required<stages::Project>(p) + (buffer == Buffer::before_projection ? 0 : 1), stage);
  };
}

// The family's one parameter is that optimiser's momentum.
void declare_as(Family& family, const char* optimiser) {
  family.at = [optimiser, plain = family.at](const Family::Values& v) {
    Edit edit = plain(v);
    edit.words = {"--set", fmt::format("update.optimiser={}", optimiser), "--set",
                  fmt::format("update.momentum={}", v[0])};
    return edit;
  };
}

void add_momentum(const Claim& claim, Offer& offer) {
  const Topic momentum{offer, Slot::momentum, "momentum"};
  const std::optional<double> mu = declared(claim, &stages::Momentum::mu);
  const bool nesterov = mu && stage_of<stages::Momentum>(claim)->nesterov;
  const std::string other_form = fmt::format("update.nesterov={}", !nesterov);
  const std::vector starts{mu.value_or(0.8)};
  if (mu) {
    momentum.set("matches if there is no momentum, or its buffer is cleared at every step",
                 left_out(claim.c, stages::Momentum::keys()));
    momentum.set(nesterov ? "matches plain momentum, not Nesterov's" : "matches Nesterov's momentum", {other_form});
  }
  const std::string message = "matches if the momentum is %v";
  momentum.fit(message, starts, {"update.momentum=%v"});
  if (!mu) offer.families.back().usual = 0.9;
  momentum.fit(message + (nesterov ? ", and not Nesterov's" : ", in Nesterov's form"), starts,
               {"update.momentum=%v", other_form});
  momentum.add("matches if each gradient is added to all earlier ones, as when zero_grad is never called",
               never_clear_gradients);
  if (claim.c.update.gradient == Gradient::euclidean) return;
  for (const auto& [buffer, text] :
       {std::pair{Buffer::before_projection, "holds Euclidean gradients and is projected afterwards"},
        {Buffer::not_carried, "starts at zero and is not carried to the new tangent space"},
        {Buffer::from_zero, "starts at zero, where geoopt's starts at the first gradient"}}) {
    momentum.fit(fmt::format("matches a momentum of %v whose buffer {}", text), starts, {},
                 std::bind_front(other_buffer, buffer));
    offer.families.back().usual = mu;
    if (buffer == Buffer::not_carried) declare_as(offer.families.back(), "optax.sgd");
  }
}

void clip_columns(const Value& most, Step& step) {
  const Value all = all_gradients(step);
  for (Trained& p : step.parameters)
    p.G = p.G * (most / math::max(most, column_norms(p.columns == all.columns() ? all : p.G)));
}

// The clipping measures the gradient in another way.
void add_other_norms(const Topic& clip, const stages::Clip& own, const Words& none) {
  using Norm = std::function<Value(const Step&)>;
  const auto sum_over_tensors = [](const std::function<Value(const Value&)>& term) -> Norm {
    return [term](const Step& step) {
      Value sum(0.0);
      for (const Trained& p : step.parameters) sum = sum + term(flat(p.G));
      return sum;
    };
  };
  const Norm largest = [](const Step& step) {
    Value most(0.0);
    for (const Trained& p : step.parameters) most = math::max(most, column_norms(flat(p.G)));
    return most;
  };
  for (const auto& [what, length] : std::initializer_list<std::pair<const char*, Norm>>{
           {"the squared norm", sum_over_tensors([](const Value& G) { return column_dots(G, G); })},
           {"the sum of the tensors' norms", sum_over_tensors(column_norms)},
           {"the largest of the tensors' norms", largest},
           {"the sum of the absolute values",
            sum_over_tensors([](const Value& G) { return column_dots(G, math::by_sign(G, -1, 1)); })},
           {"the first tensor's norm",
            [](const Step& step) { return column_norms(flat(step.parameters[0].G)); }}}) {
    const auto record = [own, norm = length](Step& step) {
      const Value most = own.limits.or_fixed(own.limit);
      const Value factor = most / math::max(most, norm(step) + Value(own.epsilon));
      for (Trained& p : step.parameters) p.G = factor * p.G;
    };
    clip.add(fmt::format("matches if the clipping takes {} for the norm", what), on_the_gradient({record}));
    clip.offer.edits.back().settings = none;
    clip.offer.edits.back().is_general = true;
  }
}

void normalise_gradient(Step& step) {
  const Value length = column_norms(flat(all_gradients(step)));
  for (Trained& p : step.parameters) p.G = choose(length, p.G / length, p.G);
}

}  // namespace

void clipping_edits(const Claim& claim, Offer& offer) {
  const Topic clip{offer, Slot::clip, "clipping"};
  const std::optional<double> limit = declared(claim, &stages::Clip::limit);
  const Words none = left_out(claim.c, stages::Clip::keys());
  std::vector starts{0.1, 1.0, 5.0, 25.0};
  if (limit) {
    starts.insert(starts.begin(), *limit);
    clip.set("matches if the gradient is not clipped", none);
  }
  clip.fit("matches if the gradient is clipped to the norm %v, as by clip_grad_norm_", starts, {"update.clip=%v"});
  if (!limit) offer.families.back().usual = 1;
  clip.fit("matches if the gradient is clipped to the norm %v, without PyTorch's 10⁻⁶ in the divisor", starts,
           {"update.clip=%v", "update.clip_epsilon=0"});
  const auto entries = [](const Value& most, Step& step) {
    for (Trained& p : step.parameters) p.G = math::max(-most, math::min(p.G, most));
  };
  clip.fit("matches if each entry of the gradient is clipped to ±%v", starts, none, sized(entries)).usual = limit;
  if (claim.c.model.rank > 1 && !claim.c.model.custom) {
    clip.fit("matches if each column of the gradient is clipped to the norm %v on its own", starts, none,
             sized(clip_columns));
    offer.families.back().usual = limit;
  }
  const auto tensors = [](const Value& most, Step& step) {
    for (Trained& p : step.parameters) p.G = p.G * (most / math::max(most, column_norms(flat(p.G)) + Value(1e-6)));
  };
  const auto tensors_exactly = [](const Value& most, Step& step) {
    for (Trained& p : step.parameters) p.G = p.G * (most / math::max(most, column_norms(flat(p.G))));
  };
  const std::string alone = "matches if each tensor's gradient is clipped to the norm %v on its own";
  if (!claim.c.model.further.empty()) {
    clip.fit(alone, starts, none, sized(tensors)).usual = limit;
    clip.fit(alone + ", without 10⁻⁶ in the divisor", starts, none, sized(tensors_exactly));
  }
  if (limit) {
    const auto always = [](const Value& most, Step& step) {
      const Value factor = most / (step.norm_of_G() + Value(1e-6));
      for (Trained& p : step.parameters) p.G = factor * p.G;
    };
    clip.fit("matches if the gradient is scaled to the norm %v even where it is shorter", {*limit}, none,
             sized(always));
    add_other_norms(clip, *stage_of<stages::Clip>(claim), none);
  }
  clip.add("matches if the gradient is divided by its norm", on_the_gradient({normalise_gradient}));
}

namespace {

void add_decay(const Claim& claim, Offer& offer) {
  const Topic decay{offer, Slot::decay, "weight-decay"};
  const std::optional<double> lambda = declared(claim, &stages::WeightDecay::lambda);
  const Words none = lambda ? Words{"update.weight_decay=null"} : Words{};
  const bool has_further = !claim.c.model.further.empty();
  if (lambda) decay.set("matches if there is no weight decay", none);
  decay.fit("matches if the weight decay is %v", {1e-2}, {"update.weight_decay=%v"});
  // A projection removes λx, so a decay that is left on is no mistake there. Without one it only rescales x + U.
  if (!lambda && (!claim.c.space().constrained() || has_further)) offer.families.back().usual = 1e-4;
  const auto l1 = [](const Value& size, Step& step) {
    for (Trained& p : step.parameters) p.G = p.G + size * math::by_sign(p.x, -1, 1);
  };
  decay.fit("matches an L1 penalty of %v", {1e-2}, none, sized(l1)).usual = lambda;
  const auto of_weights = [](const Value& size, Step& step) {
    step.parameters[0].G = step.parameters[0].G + size * step.parameters[0].x;
  };
  const char* alone = "matches a weight decay of %v on the first layer's weights alone";
  if (has_further && !claim.c.model.custom) decay.fit(alone, {1e-2}, none, sized(of_weights)).usual = lambda;
  if (lambda)
    decay.add("matches if the weight decay has the wrong sign",
              [](Claim& p) { stage_in<stages::WeightDecay>(p).lambda *= -1; });
}

template <class Moved, class Other>
void add_order(const Claim& claim, Offer& offer, const char* message) {
  if (std::is_same_v<Other, stages::Project> && claim.c.update.gradient == Gradient::euclidean) return;
  if (stage_of<Moved>(claim) != nullptr && stage_of<Other>(claim) != nullptr)
    Topic{offer, Slot::order, "stage-order"}.add(message, move_after<Moved, Other>);
}

// A loss that is summed makes the gradient B times as large before it is clipped, or has a decay added. The same
// step has B times the step size, and those sizes divided by B.
void add_summed_loss(const Claim& claim, Offer& offer) {
  const auto* clip = stage_of<stages::Clip>(claim);
  const std::optional<double> lambda = declared(claim, &stages::WeightDecay::lambda);
  const auto B = static_cast<double>(claim.c.update.batch);
  if (B == 1 || (clip == nullptr && !lambda)) return;
  Topic{offer, Slot::loss, "summed-batch"}.add(
      fmt::format("matches if the loss is summed over the batch, so that its gradient is {} times the case's", B),
      on_the_gradient(on_each([B](Trained& p) { p.G = B * p.G; })));
  const auto set = [&words = offer.edits.back().words](const char* key, double value) {
    words.insert(words.end(), {"--set", fmt::format("{}={}", key, value)});
  };
  set("step_size", B * claim.c.step_size);
  if (clip != nullptr) set("update.clip", clip->limit / B), set("update.clip_epsilon", clip->epsilon / B);
  if (lambda) set("update.weight_decay", *lambda / B);
}

}  // namespace

void look_ahead_edits(const Claim& claim, Offer& offer) {
  const Topic ahead{offer, Slot::look_ahead, "look-ahead"};
  const Words none = left_out(claim.c, stages::LookAhead::keys());
  if (!none.empty()) ahead.set("matches if the gradient is taken at x itself", none);
  const auto stay = [](Trained& p) { p.x = p.x + std::exchange(p.shift, {}); };
  if (!none.empty())
    ahead.add("matches if the step starts from the shifted weights: the shift is never taken back",
              on_the_gradient(on_each(stay)));
  const auto add_both = [](Claim& p) {
    Stage& stage = *required<stages::LookAhead>(p);
    const auto record = [again = stage](Step& step) {
      const Values first = step.all(&Trained::G);
      record_stage(again, step);
      for (std::size_t k = 0; k < first.size(); ++k) step.parameters[k].G = first[k] + step.parameters[k].G;
    };
    stage = stages::Custom{record, false, true};
  };
  if (!none.empty())
    ahead.add("matches if the second gradient is added to the first, which is not cleared", add_both);
  if (none.empty() && claim.rule() != nullptr) return;
  Words settings = none;
  settings.emplace_back("update.lookahead=%v");
  ahead.fit("matches if the gradient is taken again at x + ρG with ρ = %v", {1e-4}, settings).positive = false;
  settings.back() = "update.sam=%v";
  ahead.fit("matches if the gradient is taken again at x + ρG/‖G‖ with ρ = %v", {0.02}, settings);
  if (none.empty()) offer.families.back().usual = 0.05;
}

void optimiser_edits(const Claim& claim, Offer& offer) {
  add_momentum(claim, offer);
  add_decay(claim, offer);
  add_summed_loss(claim, offer);
  if (claim.is_built_in()) other_optimisers(claim.c, {"sign", "adam", "rmsprop", "adagrad"}, offer);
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
