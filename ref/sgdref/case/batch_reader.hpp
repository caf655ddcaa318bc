// A run's samples, read one piece of a batch at a time. The last piece is kept, since a flow asks for it again at
// every step.
#pragma once

#include "sgdref/case/inputs.hpp"

namespace sgdref {

class BatchReader {
 public:
  // `inputs` must outlast it.
  explicit BatchReader(const Inputs& inputs) : inputs_(&inputs) {}

  // Takes the samples first, …, first + count − 1, in the order in which the run uses them. With `afresh`, they
  // count as new at each step t even if they are the last ones again, and so are rounded again.
  void take(std::uint64_t first, std::size_t count, std::uint64_t t, bool afresh);

  // With a column for each sample.
  [[nodiscard]] Given array(std::size_t k) const {
    return {rows_.size() == 1 ? &one_.arrays.at(k) : &many_.at(k), version_, inputs_->of_samples};
  }
  [[nodiscard]] Given labels() const { return {&labels_, version_, inputs_->of_labels}; }

 private:
  const Inputs* inputs_;
  std::vector<std::uint64_t> rows_;  // that are held
  std::uint64_t t_ = 0;
  std::uint64_t first_ = 0;
  std::uint64_t version_ = 0;
  Sample one_;
  std::array<Matrix<double>, 2> many_;
  Matrix<double> labels_;
};

}  // namespace sgdref
