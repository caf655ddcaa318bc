#include "sgdref/case/batch_reader.hpp"

namespace sgdref {

void BatchReader::take(std::uint64_t first, std::size_t count, std::uint64_t t, bool afresh) {
  if (t == t_ && first == first_ && rows_.size() == count) return;
  first_ = first;
  if (std::exchange(t_, t) != t && afresh) ++version_;
  bool held = rows_.size() == count;
  for (std::size_t k = 0; k < count && held; ++k) held = rows_[k] == inputs_->row_of(first + k);
  if (held) return;
  ++version_;
  rows_.clear();  // in case a sample is refused
  labels_.reshape(1, count);
  for (std::size_t k = 0; k < count; ++k) {
    inputs_->sample(inputs_->row_of(first + k), one_);
    labels_[k] = one_.label;
    for (std::size_t array = 0; array < many_.size() && count > 1; ++array) {
      many_.at(array).reshape(one_.arrays.at(array).size(), count);
      std::ranges::copy(one_.arrays.at(array), many_.at(array).column(k));
    }
  }
  for (std::size_t k = 0; k < count; ++k) rows_.push_back(inputs_->row_of(first + k));
}

}  // namespace sgdref
