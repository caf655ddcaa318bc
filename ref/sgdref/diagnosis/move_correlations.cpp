#include "sgdref/diagnosis/move_correlations.hpp"

#include "sgdref/diagnosis/least_squares.hpp"

namespace sgdref {
namespace {

constexpr std::size_t least_moves = 12;

Moves sorted_by(const Variable& variable, Moves moves) {
  std::erase_if(moves, [&](const Move& move) { return !std::isfinite(variable.of(move) + move.ratio); });
  std::ranges::stable_sort(moves, {}, variable.of);
  return moves;
}

double roughness_in(const Variable& variable, const Moves& given) {
  Moves moves = sorted_by(variable, given);
  // The neurons of one step share t and the residual. Each is judged by neighbours from other steps.
  const auto neighbour = [&](std::size_t k, std::size_t direction) {
    std::size_t other = k;
    while (other < moves.size() && variable.of(moves[other]) == variable.of(moves[k])) other += direction;
    return other;
  };
  const double middle = median_of(moves, &Move::ratio);
  std::vector<double> errors;
  std::vector<double> distances;
  for (std::size_t k = 0; k < moves.size(); ++k) {
    const std::size_t left = neighbour(k, -1);
    const std::size_t right = neighbour(k, 1);
    if (left >= moves.size() || right >= moves.size()) continue;
    const double share =
        (variable.of(moves[k]) - variable.of(moves[left])) / (variable.of(moves[right]) - variable.of(moves[left]));
    errors.push_back(std::abs(std::lerp(moves[left].ratio, moves[right].ratio, share) - moves[k].ratio));
    distances.push_back(std::abs(moves[k].ratio - middle));
  }
  if (errors.size() + 2 < least_moves) return INFINITY;
  // Where most ratios are equal, as under a schedule with a few drops, the upper quartile stands in for the median.
  std::ranges::sort(errors);
  std::ranges::sort(distances);
  const bool mostly_equal = distances[distances.size() / 2] < 1e-6 * distances.back();
  const std::size_t place = mostly_equal ? 3 * errors.size() / 4 : errors.size() / 2;
  return distances[place] > 0 ? errors[place] / distances[place] : INFINITY;
}

// With ρ the residual, a wrong formula for f or f′ makes g err by A(s) + B(s)ρ. Over seven moves that neighbour in
// s that is nearly linear in 1, s, ρ and sρ. Of noise, such a fit leaves 3/7 of the squares.
double share_beyond_a_formula(const Moves& given) {
  Moves moves = sorted_by(variables[1], given);
  std::erase_if(moves, [](const Move& move) { return !std::isfinite(move.their_g - move.our_g); });
  std::vector<double> shares;
  for (std::size_t first = 0; first + 7 <= moves.size(); ++first) {
    Matrix<double> A(7, 4);
    Matrix<double> errors(7);
    for (std::size_t i = 0; i < 7; ++i) {
      const Move& move = moves[first + i];
      const double s = move.s - moves[first + 3].s;
      const double rho = std::isfinite(move.residual) ? move.residual : s * s;
      std::tie(A(i, 0), A(i, 1), A(i, 2), A(i, 3), errors[i]) =
          std::tuple(1, s, rho, s * rho, move.their_g - move.our_g);
    }
    shares.push_back(math::power(fit_linear(A, errors).left / norm(errors), 2));
  }
  return median_of(shares);
}

}  // namespace

const std::array<Variable, 4> variables{{{"the step's number t", "a schedule", &Move::t},
                                         {"s", "a wrong derivative", &Move::s},
                                         {"the residual", "another loss, or clipping", &Move::residual},
                                         {"the gradient's norm", "clipping", &Move::gradient_norm}}};

Trend best_trend(const Moves& moves) {
  Trend best;
  for (const Variable& variable : variables) {
    if (const double roughness = roughness_in(variable, moves); roughness < best.roughness)
      best = {&variable, roughness};
  }
  return best;
}

bool errs_both_ways(const Moves& moves, const Reading& factor) {
  const std::size_t longer = std::ranges::count_if(moves, [&](const Move& move) { return factor(move) > 1; });
  const std::size_t shorter = std::ranges::count_if(moves, [&](const Move& move) { return factor(move) < 1; });
  return longer + shorter >= least_moves && 5 * std::min(longer, shorter) >= longer + shorter;
}

bool lengths_are_noise(const Moves& moves) {
  // Where g is not known, nothing tells noise from a formula of a whole batch or tensor.
  return errs_both_ways(moves, &Move::ratio) && best_trend(moves).roughness > 0.4 &&
         share_beyond_a_formula(moves) > 0.1;
}

}  // namespace sgdref
