// The other conventions and the known mistakes, each as a change of the claim. A failed run is tried under them; a
// passed run is asked whether it would have caught each.
#pragma once

#include "sgdref/judge/transitions.hpp"
#include "sgdref/judge/verdict.hpp"

namespace sgdref {

// The part of a program that an edit changes. Edits of different parts compose, and are applied in this order.
// It is that of a step, so `slot < Slot::clip` says that an edit acts before the gradient is complete.
enum class Slot {
  radius,
  space,
  samples,
  labels,
  activation,
  derivative,
  input_scale,
  loss,
  layer,
  gradient,
  look_ahead,
  clip,
  decay,
  noise,
  momentum,
  order,
  projection,
  epsilon,
  constant,
  rule,
  count,
  restart,
  tensor_step,
  schedule,
  scale,
  retraction,
  norm_epsilon,
  loops,
  precision,
};

using Words = std::vector<std::string>;
using Change = std::function<void(Claim&)>;

struct Edit {
  Slot slot{};
  Diagnosis diagnosis;
  Words settings;          // of the case, as --set takes them
  Change change;           // what follows on them, if anything
  Words words;             // of the command line, where they can say what `change` does
  double step_factor = 1;  // where all that `change` does is to scale the step
  bool same_map = false;   // only its rounding differs, so it is no mistake to be blind to
  // It never normalises, so that its errors of length add up over a long run.
  bool lets_length_grow = false;
  // It is offered to every case of some kind, and may be just what this one does, as the sign is to labels of ±1.
  bool may_be_right = false;
  bool is_general = false;               // it is no known mistake, so `blind_to` does not try it
  std::function<void(Edit&)> spell_out;  // completes its message and its words, if it is set

  // Whether a case and that factor say all of it.
  [[nodiscard]] bool in_the_case() const { return !change || step_factor != 1; }
};

// Throws InputError if the edits have no meaning together, or for this claim.
Claim edited(Claim claim, std::vector<Edit> edits);

// What f makes of the edited claim. Where the edits have no meaning, or f needs inputs that there are not, the
// result is empty or false.
template <class F>
auto under(const Claim& claim, std::vector<Edit> edits, const F& f) -> decltype(f(claim)) {
  try {
    return f(edited(claim, std::move(edits)));
  } catch (const InputError&) {
    return {};
  }
}

// The change of an edit whose check was another than the judge's.
inline void checked_apart(Claim& /*claim*/) {}

// Edits that together make the whole log pass, and of which none can be left out.
using Explanation = std::vector<Edit>;

// An edit with parameters, which are fitted to the log.
struct Family {
  using Values = std::vector<double>;

  Slot slot{};
  std::vector<Values> starts;
  std::function<Edit(const Values&)> at;
  Values likely;                // values that are no short decimals, such as 1/√N
  bool positive = false;        // its parameters are
  bool holds_scale = false;     // a factor of the whole step is among them
  bool is_measured = false;     // the place has given its start, which many entries of each step bear out
  std::optional<double> usual;  // the value of its one parameter at which `blind_to` tries it
};

// Where the place of a failure says that its cause must be.
struct Suspects {
  using Reader = std::function<Matrix<double>(std::uint64_t t)>;

  Finding::Part part = Finding::Part::unknown;
  Words tensors;            // those that are wrong, if others are right
  std::uint64_t onset = 1;  // the first step that is wrong
  // Each tensor that is wrong, with the factor that takes our move, or our gradient, nearest to the log's.
  std::map<std::string, double> move_factors, gradient_factors;
  bool as_lines = false;             // a built-in step is edited as the lines of a rule too
  Reader earlier_state, next_state;  // the log's, one step before step t begins and after it ends

  // All tensors, which is the empty list, and then those that are wrong.
  [[nodiscard]] std::vector<Words> choices() const {
    return tensors.empty() ? std::vector<Words>(1) : std::vector<Words>{{}, tensors};
  }
  // The same, and each of a few wrong tensors alone.
  [[nodiscard]] std::vector<Words> finer_choices() const;
  void read_states_from(const Transitions& transitions);
};

// What is tried on a claim, likeliest first.
struct Offer {
  std::vector<Edit> edits;
  std::vector<Family> families;
};

// It adds to an offer the edits that share a slot and an id.
struct Topic {
  Offer& offer;
  Slot slot;
  const char* id;

  void add(std::string message, Change change) const {
    offer.edits.push_back({slot, {id, std::move(message)}, {}, std::move(change)});
  }
  void set(std::string message, Words settings) const {
    offer.edits.push_back({slot, {id, std::move(message)}, std::move(settings)});
  }
  // One positive parameter, for which each %v in the message and in the settings stands.
  Family& fit(const std::string& message, const std::vector<double>& starts, const Words& settings,
              const std::function<Change(double)>& change = {}) const;
};

// The common ones, which have no parameters.
std::vector<Edit> known_edits(const Claim& right);
// The common ones, the rarer ones, and those with parameters.
Offer every_edit(const Claim& claim, const Suspects& suspects = {});
// The mistakes of which `blind_to` speaks: all of those, and each that has a size at a usual one.
std::vector<Edit> possible_mistakes(const Claim& right);

// The parts of those lists, one file each.
void common_sample_edits(const Claim& claim, Offer& offer);
void rarer_sample_edits(const Claim& claim, Offer& offer);
void common_model_edits(const Case& c, Offer& offer);
void rarer_model_edits(const Case& c, Offer& offer);
void common_activation_edits(const Case& c, Offer& offer);
void rarer_activation_edits(const Case& c, Offer& offer);
void common_geometry_edits(const Case& c, Offer& offer);
void rarer_geometry_edits(const Case& c, Offer& offer);
void loop_edits(const Case& c, Offer& offer);
void common_step_size_edits(const Claim& claim, Offer& offer);
void rarer_step_size_edits(const Claim& claim, Offer& offer);
void optimiser_edits(const Claim& claim, Offer& offer);
void look_ahead_edits(const Claim& claim, Offer& offer);
void clipping_edits(const Claim& claim, Offer& offer);
void model_number_edits(const Case& c, Offer& offer);
// These serve any model and any optimiser.
void loss_edits(const Claim& claim, const Suspects& suspects, Offer& offer);
void rule_edits(const Claim& claim, const Suspects& suspects, Offer& offer);
void key_edits(const Claim& claim, const Suspects& suspects, Offer& offer);
void other_optimisers(const Case& c, const Names& names, Offer& offer);  // with no names, all
void tensor_edits(const Claim& claim, const Suspects& suspects, Offer& offer);
void tensor_step_edits(const Suspects& suspects, Offer& offer);
void restart_edits(const Claim& claim, const Suspects& suspects, Offer& offer);
void custom_sample_edits(const Claim& claim, Offer& offer);

Edit other_radius(const Claim& claim);
Family step_scales(const Claim& claim);
Family gradient_scales(const Claim& claim, const Words& tensors = {});
Claim with_step_factor(Claim claim, double factor);
Diagnosis step_scale_diagnosis(double scale);
// "a", "a and b", "a, b and c"; and of many, the first few.
std::string listed(const Words& names);
// Such as "for W and b alone ", or nothing for all.
std::string for_tensors(const Words& tensors);
// Whether the case's `update` has that key.
bool declares(const Case& c, std::string_view key);
// The settings that take out those of the keys that it has.
Words left_out(const Case& c, const Names& keys);

}  // namespace sgdref
