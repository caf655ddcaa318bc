// How the steps of a log differ from a claim's, in numbers that assume no mistake.
#pragma once

#include "sgdref/diagnosis/simulation.hpp"

namespace sgdref {

// The relative rounding of a state, and of what the model computes.
std::pair<double, double> roundoffs(const Claim& claim);

// One column's move in one step, or that of one further row of the state's table. "Ours" is the claim's, from the
// log's own state.
struct Move {
  std::uint64_t t = 0;
  std::size_t part = 0;  // the column; further row k is part r + k
  double ours = 0;       // the length of our move
  double theirs = 0;
  double ratio = NAN;   // of their move to ours, along ours
  double across = 0;    // the length of the rest of their move
  double length = 1;    // of their new column, over ours
  double rounding = 0;  // an error of a length or a move that rounding may well leave
  // For one sample of a ridge model, where a move is −ηg·a. NaN otherwise.
  double s = NAN;
  double residual = NAN;  // the prediction less the label
  double our_g = NAN;
  double their_g = NAN;
  double gradient_norm = NAN;

  [[nodiscard]] double along() const { return std::isfinite(ratio) ? std::abs(ratio - 1) * ours : theirs; }
};

using Moves = std::vector<Move>;
using Reading = std::function<double(const Move&)>;  // such as &Move::ratio

// NaN if no move has that reading.
double median_of(const Moves& moves, const Reading& reading);

// What is left of their whole move beside ours, set against a third direction.
struct Beside {
  std::vector<double> share;   // that it accounts for, at each step
  std::vector<double> weight;  // with which it enters
};

struct Measurements {
  std::uint64_t steps = 0;  // that were measured
  Moves moves;
  Beside previous;      // their move of the step before
  Beside state;         // x itself
  double gap = 0;       // the largest ‖y − our y‖
  double span_gap = 0;  // the largest difference of the moves
  // y − our y at the first bad step, less what a step's length and a state's account for.
  Matrix<double> first_error;
};

// Up to a thousand steps, as many as take a tenth of a second, and the first bad one.
Measurements measure(const Claim& claim, Transitions& transitions, std::uint64_t first_bad);

// The moves of one step, given our next state and our U.
Moves compare_moves(const Claim& claim, const Transition& step, const Matrix<double>& our_y,
                    const Matrix<double>& U);

// For one sample of a ridge model: the row of the sample along which a step points. Nothing for a step that points
// along none, and `still` for one that does not move.
inline constexpr std::uint64_t still = -1;
struct Followed {
  std::uint64_t t = 0;
  std::uint64_t own_row = 0;  // which the claim gives it
  std::optional<std::uint64_t> row;

  [[nodiscard]] bool is_lost() const { return !row; }
};
// For each of the log's first steps, in their order.
std::vector<Followed> samples_followed(const Claim& claim, Transitions& transitions);

}  // namespace sgdref
