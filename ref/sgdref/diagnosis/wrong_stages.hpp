// Changes of a program's stages that no case can ask for. Each throws InputError if the program lacks a stage that
// it changes.
#pragma once

#include "sgdref/optimiser/training.hpp"

namespace sgdref {

template <class Kind>
std::vector<Stage>::iterator required(Training& training) {
  const auto found = training.find<Kind>();
  if (found == training.stages.end()) refuse("the program lacks a stage that an edit changes");
  return found;
}

template <class Moved, class Other>
void move_after(Training& training) {
  const Stage moved = *required<Moved>(training);
  training.stages.erase(required<Moved>(training));
  training.stages.insert(required<Other>(training) + 1, moved);
}

enum class WrongGradient { normalised, signs, clip_entries, clip_columns, l1_penalty, decay_of_weights };
void change_gradient(Training& training, WrongGradient kind, double size = 0);

// A momentum in the place of the program's own.
enum class Buffer { before_projection, not_carried, from_zero };
void add_buffer(Training& training, double mu, Buffer buffer);

// M ← β₁M + (1 − β₁)G and V ← β₂V + weight·G², and the step descends along M/(√V + ε).
struct Adaptive {
  double beta_1, beta_2, weight, epsilon;
  bool unbiased;  // M and V are divided by 1 − βᵗ
};
void adapt_step(Training& training, const Adaptive& rule);

void skip_projection(Training& training);
enum class WrongProjection { scaled, grassmann, triangular, by_columns, by_entries, as_one_vector };
void project_wrongly(Training& training, WrongProjection kind, double share = 1);

enum class WrongRetraction {
  none,
  by_square,
  by_old_norm,
  by_sum,
  by_rows,
  by_columns,
  as_one_vector,
  before_the_step,
  newton_schulz,
  epsilon_under_root,
};
void retract_wrongly(Training& training, WrongRetraction kind, double epsilon = 0);
// QR that leaves each column with either sign.
void leave_signs_free(Training& training);
// The new state is shorter by the factor 1/(1 + ε).
void shrink_state(Training& training, double epsilon);

// Each parameter's move U becomes move(step, parameter).
void change_moves(Training& training, const std::function<Value(const Step&, const Trained&)>& move);

// Which loops miss the last `count` coordinates.
struct Dropped {
  std::size_t count = 0;
  bool from_gradient = false;
  bool from_projection = false;
  bool from_update = false;
  bool from_norm = false;
  bool left_stale = false;  // they are not divided by the norm either
};
void drop_coordinates(Training& training, const Dropped& dropped);

// A tensor's gradient is Y(x, …, ·, …, x) with the gap in one slot, perhaps times p. That is right for a symmetric
// tensor only.
void contract_one_slot(Training& training, int slot, bool times_p);

}  // namespace sgdref
