// Errors that add up. A program may keep within the bound at every step and still err in one direction, as when it
// truncates its weights, or rounds them stochastically with the same noise each time. docs/rule.md lists the tests.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sgdref/judge/judge.hpp"

namespace sgdref {

// Sums over steps of the errors in storing the state. A store treats all entries alike, so some of each column are
// watched.
class Drift {
 public:
  explicit Drift(const Claim& claim);

  void add(const State& x, const Gap& gap, double eta);
  void merge(const Drift& later);
  // What adds up, in words.
  [[nodiscard]] std::optional<std::string> found() const;

 private:
  // Σd and Σ(d² + its expected value). If each d has mean zero, the first is about the root of the second.
  struct Walk {
    double sum = 0;
    double squares = 0;

    void add(double d) {
      sum += d;
      squares += d * d;
    }
    void merge(const Walk& later) {
      sum += later.sum;
      squares += later.squares;
    }
    [[nodiscard]] double beyond(double deviations) const { return std::abs(sum) - deviations * std::sqrt(squares); }
  };
  // Errors are taken from the exact step and from its nearest number. A right program that loses small updates has
  // a drift in the first, and one that carries them along, as Kahan's sum does, in the second. So both must show
  // it.
  struct Walks {
    Walk from_exact, from_nearest;

    void merge(const Walks& later) {
      from_exact.merge(later.from_exact);
      from_nearest.merge(later.from_nearest);
    }
  };
  // What is summed for each watched entry. Each has an array, so that a step's loop vectorises.
  enum Total { exact_sum, exact_squares, nearest_sum, nearest_squares, move_sum, move_squares, totals };
  [[nodiscard]] Walk walk_of(std::size_t entry, Total sum) const {
    return {totals_(entry, sum), totals_(entry, sum + 1)};
  }

  [[nodiscard]] std::size_t index_of(std::size_t k) const;
  [[nodiscard]] std::optional<std::string> entry_that_drifts() const;
  [[nodiscard]] std::optional<std::string> leaning() const;
  [[nodiscard]] std::optional<std::string> falling_short() const;
  [[nodiscard]] std::optional<std::string> never_random() const;

  const Claim* claim_;
  Parameters parameters_;
  Format format_;
  std::vector<std::size_t> rows_;
  std::size_t weights_;  // so many of those belong to x
  double decay_ = 0;
  Matrix<double> totals_;
  Matrix<double> grains_;  // the largest spacing of the format's numbers at each entry, or of the printed ones
  Matrix<double> in_step_;
  double steps_ = 0;
  // For each column of weights, and then each further row of the table: a step's mean error away from zero, in
  // ulps.
  std::vector<Walks> outward_;
  // Each column's length less 1, in roundings. Empty unless the store is all that could shorten a normalised
  // column.
  std::vector<Walk> lengths_;
  double by_decay_ = 0;      // what a rounded factor 1 − ηλ may add to their sums
  double not_nearest_ = 0;   // each step's share of entries that are not the nearest number, summed
  double expected_far_ = 0;  // and what stochastic rounding would make of that sum
};

}  // namespace sgdref
