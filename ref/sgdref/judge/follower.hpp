// Whether each part of a sparse log moves as the exact path does.
//
// The envelope is one width for the whole state, and it grows. So a neuron that moves little, or a stretch of rows
// late in a run, could stand still inside it. Here the rows of each part are cut into stretches, each of which ends
// when the exact path has moved that part visibly. Over a stretch the log's move must be within half of the exact
// one's length, which standing still is not. That proves no error, so where it does not hold the part is unseen.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sgdref/linalg/matrix.hpp"

namespace sgdref {

class Follower {
 public:
  struct Loss {
    std::size_t part = 0;
    std::uint64_t from = 0, to = 0;  // steps
    double move = 0;                 // of the exact path
    double error = 0;                // of the log's move
  };

  // The parts are the columns. `blur` is what rounding alone may do to each: a move is visible from twice that.
  void add(std::uint64_t t, const Matrix<Quad>& logged, const Matrix<Quad>& exact, const std::vector<double>& blur);

  // The first stretch over which a part was not followed.
  [[nodiscard]] const std::optional<Loss>& loss() const { return loss_; }
  [[nodiscard]] bool has_moved(std::size_t part) const { return part < parts_.size() && parts_[part].moved; }

 private:
  struct Part {
    std::uint64_t step = 0;  // at which its stretch began
    double blur = 0;
    bool moved = false;
  };

  std::vector<Part> parts_;
  Matrix<Quad> logged_, exact_;  // each column as it was then
  std::optional<Loss> loss_;
};

}  // namespace sgdref
