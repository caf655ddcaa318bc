// The batches of a chain of matrices, drawn in its small space by Bartlett's factor of a Wishart matrix.
#pragma once

#include "sgdref/theory/overlaps.hpp"

namespace sgdref {

// The rows of that space: k for V, q for the state's vectors, and one for each vector that a step draws.
struct SmallRows {
  std::size_t k = 0, q = 0, drawn = 0;
  std::size_t all = 0;  // their sum, or N if that is less
};

// With d = k + q, vector u of a batch is normal in its first d + u rows. All its other rows are turned into one,
// which is a χ with N − d − u degrees of freedom. Each lane has a seed of its own.
class SmallBatches {
 public:
  SmallBatches(const Case& c, const SmallRows& rows, std::vector<std::uint64_t> seeds);

  void draw(Matrix<Lanes>& A, Matrix<Lanes>& labels);

 private:
  [[nodiscard]] std::size_t latents() const { return samples_ ? samples_->latents : 0; }
  [[nodiscard]] std::size_t normal_rows(std::size_t u) const { return std::min(rows_.k + rows_.q + u, rows_.all); }
  // The normal rows, the χ and the word that accepts it, and the latent variates.
  [[nodiscard]] std::size_t variates_of(std::size_t u) const { return normal_rows(u) + 2 + latents(); }
  // Each variate of a batch is drawn for a whole block of batches at once.
  void draw_block();

  SmallRows rows_;
  double N_;
  std::optional<RidgeSamples> samples_;  // none for tensors
  std::vector<std::uint64_t> seeds_;
  std::vector<Lanes> e_, variates_;
  std::size_t block_ = 1, next_ = 1;
  std::uint64_t blocks_ = 0;
};

}  // namespace sgdref
