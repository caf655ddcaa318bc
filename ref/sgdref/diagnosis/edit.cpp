#include "sgdref/diagnosis/edit.hpp"

#include <fmt/ranges.h>
#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include <map>

#include "sgdref/base/bisect.hpp"
#include "sgdref/diagnosis/changes.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/judge/logged_values.hpp"
#include "sgdref/model/tensor_noise.hpp"

namespace sgdref {
namespace {

// The inputs stay as they are, so the samples and the labels are still the declared model's.
void read_case_again(Claim& claim, const Words& settings) {
  Case& c = claim.c;
  if (!c.json) refuse("{}: has no JSON to change", c.name);
  Json json;
  for (const auto& [key, value] : c.json->items()) {
    if (key != "start" && key != "shortcut") json[key] = value;
  }
  apply_settings(json, settings);
  Case other = parse_case(json, c.name, Needs::inputs_given);
  if (std::ranges::any_of(settings, [](const std::string& setting) { return setting.starts_with("model"); })) {
    std::tie(other.model.label, other.model.shift) = std::tie(c.model.label, c.model.shift);
    c.model = c.shortcut ? with_shortcut(other.model, claim.inputs.theta) : other.model;
  }
  std::tie(c.json, c.chosen_space, c.update, c.reuse, c.dynamics) =
      std::tie(other.json, other.chosen_space, other.update, other.reuse, other.dynamics);
  claim.stages = stages_of(c);
}

void add_temperatures(const Claim& right, Offer& offer) {
  const Case& c = right.c;
  if (c.dynamics.kind != Dynamics::Kind::langevin) return;
  if (c.update.gradient != Gradient::euclidean) {
    Topic{offer, Slot::order, "no-projection"}.add(
        "matches if the noise is added after the projection; project it with the gradient",
        move_after<stages::LangevinNoise, stages::Project>);
  }
  const double h = right.inputs.step_size(1);
  for (const double factor : {2.0, 0.5, 1e100, 1 / (c.dynamics.beta * c.dynamics.beta), 1 / h, h}) {
    if (factor == 1 || !std::isnormal(factor * c.dynamics.beta)) continue;
    Topic{offer, Slot::noise, "temperature"}.set(
        factor == 1e100 ? "matches if no noise is added: this is the gradient flow"
                        : fmt::format("matches if β is {} times the case's; the noise is √(2h/β)·Ξ", factor),
        {fmt::format("dynamics.beta={}", factor * c.dynamics.beta)});
  }
}

Format next_narrower(const Format& format) {
  if (format.digits > 24) return format.digits > 53 ? binary64 : binary32;
  return {format.digits > 11 ? 11 : std::max(format.digits - 3, 2), 8};
}

// The new state is shorter by the factor 1/(1 + 10⁻⁸).
void shrink_state(Claim& claim) {
  claim.stages.emplace_back(on_each([](Trained& p) {
    p.x = p.x / (Value(1.0) + Value(1e-8));
    // The length is then compared with the exact step's, within that step's whole error.
    if (p.test.compare != PointTest::Compare::span) p.test.keeps_drift = true;
  }));
}

// What a diagnosis measures, and has no edit for.
void add_unsized_mistakes(const Claim& right, Offer& offer) {
  if (right.c.space().constrained()) Topic{offer, Slot::norm_epsilon, "norm-epsilon"}.add("", shrink_state);
  const Topic narrower{offer, Slot::precision, "lower-precision"};
  narrower.add("", [](Claim& p) { p.precision.storage = next_narrower(p.precision.storage); });
  if (right.precision == binary32) narrower.add("", [](Claim& p) { p.precision.operands = tf32; });
  if (const std::uint64_t B = right.c.update.batch, rows = right.c.sample_rows(); rows >= 2 * B) {
    // Neighbouring batches change places.
    const auto exchanged = [=](std::uint64_t row) { return (row / B ^ 1) * B % (rows / B * B) + row % B; };
    Topic{offer, Slot::samples, "sample-order"}.add("", taking_rows(right.c, exchanged));
  }
}

// Each key that the case gives to `update` is left out, whether or not it acts in this run. So are the model's
// options.
void add_options_left_out(const Claim& right, Offer& offer) {
  static const std::map<std::string, const char*> ids{{"batch", "batch"},
                                                      {"reuse", "batch"},
                                                      {"lookahead", "look-ahead"},
                                                      {"sam", "look-ahead"},
                                                      {"clip", "clipping"},
                                                      {"weight_decay", "weight-decay"},
                                                      {"nesterov", "momentum"},
                                                      {"second_layer_rate", "second-layer"},
                                                      {"retract_every", "retraction"},
                                                      {"norm_epsilon", "norm-epsilon"}};
  const Case& c = right.c;
  if (!c.json) return;
  const Json update = c.json->value("update", Json::object());
  for (const auto& [key, value] : update.items()) {
    // The conventions have edits of their own, which know the forms that are equal.
    const bool is_convention = key == "gradient" || key == "retraction";
    const bool counts = key == "batch" || key == "reuse" || key == "retract_every" || key == "second_layer_rate";
    if (right.rule() != nullptr && !ids.contains(key)) continue;  // key_edits has those
    if (is_convention || value == false || value == (counts ? 1 : 0)) continue;
    Topic{offer, Slot::order, ids.contains(key) ? ids.at(key) : key.c_str()}.set("", left_out(c, {key}));
  }
  if (c.json->at("model").value("input_scale", 1.0) != 1)
    Topic{offer, Slot::input_scale, "input-scale"}.set("", {"model.input_scale=null"});
}

}  // namespace

Claim edited(Claim claim, std::vector<Edit> edits) {
  std::ranges::stable_sort(edits, {}, &Edit::slot);
  Words settings;
  for (const Edit& edit : edits) settings.insert(settings.end(), edit.settings.begin(), edit.settings.end());
  if (!settings.empty()) read_case_again(claim, settings);
  for (const Edit& edit : edits) {
    if (edit.change) edit.change(claim);
  }
  const bool changes_the_step = !settings.empty() || (!edits.empty() && edits.back().slot >= Slot::gradient);
  if (claim.buffers_are_known && changes_the_step) note_known_buffers(claim);
  return claim;
}

Family& Topic::fit(const std::string& message, const std::vector<double>& starts, const Words& settings,
                   const std::function<Change(double)>& change) const {
  Family& family = offer.families.emplace_back(Family{.slot = slot, .positive = true});
  for (const double start : starts) family.starts.push_back({start});
  family.at = [pattern = Edit{slot, {id, message}, settings}, change](const Family::Values& v) {
    Edit edit = pattern;
    boost::replace_all(edit.diagnosis.message, "%v", fmt::format("{:.6g}", v[0]));
    for (std::string& setting : edit.settings) boost::replace_all(setting, "%v", fmt::format("{}", v[0]));
    if (change) edit.change = change(v[0]);
    return edit;
  };
  return family;
}

std::vector<Words> Suspects::finer_choices() const {
  std::vector<Words> all = choices();
  for (const auto& [name, factor] : move_factors) {
    if (move_factors.size() > 1 && move_factors.size() <= 4) all.push_back({name});
  }
  return all;
}

void Suspects::read_states_from(const Transitions& transitions) {
  const auto own = std::make_shared<Transitions>(transitions);
  const auto step = [own](std::uint64_t t) -> const Transition& {
    const auto last = static_cast<int>(std::min<std::uint64_t>({own->size(), t, INT_MAX}) - 1);
    const auto is_early = [&](int index) { return own->read(index).t <= t; };
    return own->read(is_early(last) ? last : last_that_holds(0, last, is_early));
  };
  next_state = [step](std::uint64_t t) { return step(t).y.x; };
  earlier_state = [step](std::uint64_t t) { return step(std::max<std::uint64_t>(t, 2) - 1).x.x; };
}

std::string listed(const Words& names) {
  if (names.size() > 8)
    return fmt::format("{} and {} more", fmt::join(std::span(names).first(6), ", "), names.size() - 6);
  return names.size() == 1
             ? names[0]
             : fmt::format("{} and {}", fmt::join(std::span(names).first(names.size() - 1), ", "), names.back());
}

std::string for_tensors(const Words& tensors) {
  return tensors.empty() ? "" : "for " + listed(tensors) + " alone ";
}

bool declares(const Case& c, std::string_view key) {
  return c.json && c.json->contains("update") && c.json->at("update").contains(std::string(key));
}

Words left_out(const Case& c, const Names& keys) {
  Words settings;
  for (const std::string_view key : keys) {
    if (declares(c, key)) settings.push_back(fmt::format("update.{}=null", key));
  }
  return settings;
}

Edit other_radius(const Claim& claim) {
  const bool large = claim.radius_sqrt_n;
  return {.slot = Slot::radius,
          .diagnosis = {"radius", large ? "matches if the states have the radius 1, not √N"
                                        : "matches if the states have the radius √N, not 1"},
          .change = [large](Claim& p) { p.radius_sqrt_n = !large; },
          .words = {"--radius", large ? "1" : "sqrt-n"}};
}

std::vector<Edit> known_edits(const Claim& right) {
  Offer offer;
  const bool is_custom = right.c.model.custom != nullptr;
  if (right.c.model.further.empty() && right.is_built_in()) offer.edits.push_back(other_radius(right));
  common_step_size_edits(right, offer);
  common_geometry_edits(right.c, offer);
  if (!is_custom) loop_edits(right.c, offer);
  if (!is_custom) common_model_edits(right.c, offer);
  common_sample_edits(right, offer);
  add_temperatures(right, offer);
  return offer.edits;
}

Offer every_edit(const Claim& claim, const Suspects& suspects) {
  using Part = Finding::Part;
  const bool is_custom = claim.c.model.custom != nullptr;
  Offer offer{known_edits(claim)};
  if (claim.rule() == nullptr) optimiser_edits(claim, offer);
  look_ahead_edits(claim, offer);
  clipping_edits(claim, offer);
  tensor_step_edits(suspects, offer);
  restart_edits(claim, suspects, offer);
  const std::size_t certain = offer.edits.size();
  const bool as_lines = suspects.as_lines || !claim.is_built_in();
  if (as_lines && suspects.part != Part::gradient && has_a_rule_form(claim)) {
    key_edits(claim, suspects, offer);
    other_optimisers(claim.c, {}, offer);
    rule_edits(claim, suspects, offer);
  }
  if (as_lines) tensor_edits(claim, suspects, offer);
  if (is_custom && claim.c.model.loss && suspects.part != Part::update) {
    custom_sample_edits(claim, offer);
    loss_edits(claim, suspects, offer);
  }
  if (!is_custom) rarer_model_edits(claim.c, offer);
  if (!is_custom || claim.c.space().constrained()) rarer_geometry_edits(claim.c, offer);
  rarer_step_size_edits(claim, offer);
  if (!is_custom) rarer_sample_edits(claim, offer);
  for (std::size_t k = certain; k < offer.edits.size(); ++k) offer.edits[k].may_be_right = true;
  if (const Dynamics& dynamics = claim.c.dynamics; dynamics.kind == Dynamics::Kind::langevin)
    Topic{offer, Slot::noise, "temperature"}.fit("matches if β is %v", {dynamics.beta}, {"dynamics.beta=%v"});
  const auto is_elsewhere = [part = suspects.part](const auto& edit) {
    return edit.slot != Slot::precision &&
           (part == Part::gradient ? edit.slot > Slot::clip : part == Part::update && edit.slot < Slot::clip);
  };
  std::erase_if(offer.edits, is_elsewhere);
  std::erase_if(offer.families, is_elsewhere);
  return offer;
}

std::vector<Edit> possible_mistakes(const Claim& right) {
  Offer offer = every_edit(right);
  for (const Family& family : offer.families) {
    if (family.usual) offer.edits.push_back(family.at({*family.usual}));
  }
  add_unsized_mistakes(right, offer);
  add_options_left_out(right, offer);
  std::erase_if(offer.edits, [](const Edit& edit) { return edit.same_map || edit.is_general; });
  return offer.edits;
}

}  // namespace sgdref
