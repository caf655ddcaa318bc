#include "sgdref/theory/small_batches.hpp"

#include "sgdref/base/progress.hpp"

namespace sgdref {

SmallBatches::SmallBatches(const Case& c, const SmallRows& rows, std::vector<std::uint64_t> seeds)
    : rows_(rows), N_(c.N()), samples_(RidgeSamples::of(c.model)), seeds_(std::move(seeds)), e_(latents()) {
  std::size_t size = variates_of(0);
  for (std::size_t u = 1; u < rows.drawn; ++u) size += variates_of(u);
  block_ = next_ = std::clamp<std::size_t>(1024 / size, 1, 128);
  variates_.resize(size * block_);
}

void SmallBatches::draw(Matrix<Lanes>& A, Matrix<Lanes>& labels) {
  if (next_ == block_) draw_block();
  A.reshape(rows_.all, rows_.drawn);
  labels.reshape(1, rows_.drawn);
  for (std::size_t u = 0, first = next_++; u < rows_.drawn; first += variates_of(u++) * block_) {
    const std::size_t n = normal_rows(u);
    for (std::size_t i = 0; i < rows_.all; ++i) A(i, u) = i <= n ? variates_[first + i * block_] : Lanes();
    for (std::size_t l = 0; l < e_.size(); ++l) e_[l] = variates_[first + (n + 2 + l) * block_];
    if (samples_) labels[u] = samples_->complete(A.column(u), e_.data());
  }
}

void SmallBatches::draw_block() {
  poll();
  std::vector<std::uint32_t> words(variates_.size());
  std::vector<double> values(variates_.size());
  for (std::size_t lane = 0; lane < seeds_.size(); ++lane) {
    random_words({seeds_[lane], Stream::chain, blocks_}, 0, words);
    variates(Law::normal, words, values.data());
    for (std::size_t u = 0, first = 0; u < rows_.drawn; first += variates_of(u++) * block_) {
      const std::size_t at = first + normal_rows(u) * block_;
      const std::span chi(&values[at], block_);
      if (normal_rows(u) < rows_.all) {
        to_chi_squared(N_ - static_cast<double>(normal_rows(u)), chi, &words[at + block_],
                       {seeds_[lane], Stream::chain_retry, blocks_ * rows_.drawn + u});
        for (double& value : chi) value = std::sqrt(value);
      }
      if (samples_ && samples_->law != Law::normal)
        variates(samples_->law, {&words[at + 2 * block_], latents() * block_}, &values[at + 2 * block_]);
    }
    for (std::size_t i = 0; i < values.size(); ++i) variates_[i][lane] = values[i];
  }
  ++blocks_;
  next_ = 0;
}

}  // namespace sgdref
