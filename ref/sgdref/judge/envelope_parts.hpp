// What a log that is inside the envelope has really shown: every column and trained part, over every stretch.
#pragma once

#include "sgdref/judge/companions.hpp"
#include "sgdref/judge/follower.hpp"
#include "sgdref/run/run.hpp"

namespace sgdref {

class EnvelopeParts {
 public:
  // It refers to both. The exact path must be at its start.
  EnvelopeParts(const Claim& claim, const Log& log, const State& start);

  // Takes step t of the runs in which a trained part that the log lacks is frozen.
  void step(std::uint64_t t);
  // The row at step t, what the exact path has there, and the width of the envelope.
  void add_row(std::uint64_t t, const Matrix<Quad>& logged, const Matrix<Quad>& expected, const State& exact,
               double envelope);
  void add_companion(std::size_t k, std::uint64_t t, const Matrix<double>& logged, const Expected& expected);

  // In words, the first part that could have stood still unnoticed. Nothing, if there is none.
  [[nodiscard]] std::optional<std::string> unseen() const;

 private:
  // A trained part that a log of overlaps lacks shows only through the weights that it moves.
  struct Hidden {
    Parameter parameter;
    std::unique_ptr<Path> frozen;
    std::vector<bool> moved, shown;  // for each column of the table
  };

  [[nodiscard]] std::string column_name(std::size_t j) const;

  const Claim* claim_;
  const Log* log_;
  Parameters parameters_;
  State start_;
  double unit_;              // the blur of a number of size 1
  Follower columns_;         // of the states or the overlaps
  std::vector<bool> moved_;  // whether the exact path has visibly moved each column of the state
  std::vector<Follower> trained_, companions_;
  std::vector<Hidden> hidden_;
};

}  // namespace sgdref
