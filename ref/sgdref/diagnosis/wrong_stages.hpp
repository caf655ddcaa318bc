// Changes of a program's stages that no case can ask for. Each throws InputError if the program lacks a stage that
// it changes.
#pragma once

#include "sgdref/run/training.hpp"

namespace sgdref {

template <class Kind>
std::vector<Stage>::iterator required(Training& program) {
  const auto found = program.find<Kind>();
  if (found == program.stages.end()) refuse("the program lacks a stage that an edit changes");
  return found;
}

template <class Moved, class Other>
void move_after(Training& program) {
  const Stage moved = *required<Moved>(program);
  program.stages.erase(required<Moved>(program));
  program.stages.insert(required<Other>(program) + 1, moved);
}

enum class WrongGradient { normalised, signs, clip_entries, clip_columns, l1_penalty, decay_of_weights };
void change_gradient(Training& program, WrongGradient kind, double size = 0);

// A momentum in the place of the program's own.
enum class Buffer { before_projection, not_carried, from_zero };
void add_buffer(Training& program, double mu, Buffer buffer);

// M ← β₁M + (1 − β₁)G and V ← β₂V + weight·G², and the step descends along M/(√V + ε).
struct Adaptive {
  double beta_1, beta_2, weight, epsilon;
  bool unbiased;  // M and V are divided by 1 − βᵗ
};
void adapt_step(Training& program, const Adaptive& rule);

void skip_projection(Training& program);
enum class WrongProjection { scaled, grassmann, triangular, by_columns, by_entries, as_one_vector };
void project_wrongly(Training& program, WrongProjection kind, double share = 1);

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
void retract_wrongly(Training& program, WrongRetraction kind, double epsilon = 0);
// QR that leaves each column with either sign.
void leave_signs_free(Training& program);
// The new state is shorter by the factor 1/(1 + ε).
void shrink_state(Training& program, double epsilon);

// Entry (i, j) of the move U is multiplied by factor(x, U, i, j), which is known to the relative error `slack`.
using MoveFactor =
    std::function<double(const Matrix<double>& x, const Matrix<double>& U, std::size_t i, std::size_t j)>;
void scale_move(Training& program, const MoveFactor& factor, const std::function<double()>& slack);

// Which loops miss the last `count` coordinates.
struct Dropped {
  std::size_t count = 0;
  bool from_gradient = false;
  bool from_projection = false;
  bool from_update = false;
  bool from_norm = false;
  bool left_stale = false;  // they are not divided by the norm either
};
void drop_coordinates(Training& program, const Dropped& dropped);

// A tensor's gradient is Y(x, …, ·, …, x) with the gap in one slot, perhaps times p. That is right for a symmetric
// tensor only.
void contract_one_slot(Training& program, int slot, bool times_p);

}  // namespace sgdref
