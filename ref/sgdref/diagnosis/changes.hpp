// What an edit does to a claim, where no case can ask for it. Each throws InputError if the program lacks a stage
// that it changes.
#pragma once

#include "sgdref/diagnosis/edit.hpp"

namespace sgdref {

template <class Kind>
std::vector<Stage>::iterator required(Training& training) {
  const auto found = training.find<Kind>();
  if (found == training.stages.end()) refuse("the program lacks a stage that an edit changes");
  return found;
}

template <class Kind>
Kind& stage_in(Training& training) {
  return std::get<Kind>(*required<Kind>(training));
}

template <class Moved, class Other>
void move_after(Training& training) {
  const Stage moved = *required<Moved>(training);
  training.stages.erase(required<Moved>(training));
  training.stages.insert(required<Other>(training) + 1, moved);
}

// A stage that does the same to each parameter.
inline stages::Custom on_each(const std::function<void(Trained&)>& change) {
  return {[change](Step& step) { std::ranges::for_each(step.parameters, change); }};
}

// x ← x + U, with no retraction.
inline void just_add(Trained& p) { p.x = Euclidean::retract({}, p.x, p.U); }

// Such a stage takes the place of the one of that kind.
template <class Kind>
Change replacing(const std::function<void(Trained&)>& change) {
  return [change](Claim& p) { *required<Kind>(p) = on_each(change); };
}

// That stage follows on U ← −ηG.
inline Change changing_moves(const stages::Custom& stage) {
  return [stage](Claim& p) { p.stages.insert(required<stages::Scale>(p) + 1, stage); };
}

// That stage follows on those that take the gradient.
inline Change on_the_gradient(stages::Custom stage) {
  stage.is_on_gradient = true;
  return [stage](Claim& p) {
    const auto ahead = p.find<stages::LookAhead>();
    p.stages.insert((ahead != p.stages.end() ? ahead : required<stages::MeanGradient>(p)) + 1, stage);
  };
}

// Plain SGD has stages of its own. Any key that only a rule knows makes it one, and this key changes nothing else.
inline Edit written_as_rule(const Claim& claim) {
  return {.settings = claim.rule() != nullptr ? Words{} : Words{"update.dampening=0"}};
}
inline bool has_a_rule_form(const Claim& claim) {
  return under(claim, {written_as_rule(claim)}, [](const Claim& p) { return p.rule() != nullptr; });
}

// change(recipe, k) for parameter k of those tensors, or of all. It says whether it has applied.
template <class F>
void change_recipes(Claim& claim, const Words& tensors, const F& change) {
  const Parameters parameters = claim.c.parameters();
  bool applied = false;
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    if (tensors.empty() || std::ranges::count(tensors, parameters[k].name) > 0)
      applied = change(stage_in<stages::Rule>(claim).recipes[k], k) || applied;
  }
  if (!applied) refuse("the rule has no such place");
}

inline void begin_with(stages::Rule::Recipe& recipe, const std::string& text) {
  Lines lines = *recipe.lines;
  lines.lines.insert(lines.lines.begin(), Lines("an edit", text).lines[0])->number = 0;
  recipe.lines = std::make_shared<const Lines>(std::move(lines));
}

// A parameter as the log has it at another time.
inline Value from_the_log(const Parameter& p, const char* suffix, const Suspects::Reader& state) {
  return Step::input(p.name + suffix, p.rows, p.columns,
                     [=](std::uint64_t t, Matrix<double>& A) { A = p.taken_from(state(t)); });
}

// One of the inputs is read by `wrong`, which gets the right reader before its other arguments.
template <class Reader, class Wrong>
Change misreading(Reader Inputs::*input, const Wrong& wrong) {
  return [input, wrong](Claim& p) { p.inputs.*input = std::bind_front(wrong, p.inputs.*input); };
}

// Where the case takes a row of its samples, the program takes choose(row).
using RowMap = std::function<std::uint64_t(std::uint64_t)>;
inline Change taking_rows(const Case& c, const RowMap& choose) {
  return misreading(&Inputs::sample,
                    [choose, rows = c.sample_rows()](auto& sample, std::uint64_t row, Sample& out) {
                      sample(choose(row) % rows, out);
                    });
}

// A part of each sample, which `copy` takes, comes from the rows in their first order, and the rest follows
// rows.npy.
inline Change leaving_unshuffled(const std::function<void(const Sample& from, Sample& out)>& copy) {
  return [copy](Claim& p) {
    p.inputs.sample = [copy, right = p.inputs, rows = p.c.sample_rows()](std::uint64_t k, Sample& out) {
      Sample in_order;
      right.sample(k % rows, in_order);
      right.sample(right.row_of(k), out);
      copy(in_order, out);
    };
    p.inputs.rows = [](std::uint64_t k) { return k; };
  };
}

}  // namespace sgdref
