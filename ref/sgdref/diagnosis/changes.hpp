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

}  // namespace sgdref
