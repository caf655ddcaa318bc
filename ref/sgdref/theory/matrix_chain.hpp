// The exact chain of (M, Q). The step commutes with every rotation of R^N, and those that fix V leave the samples'
// law as it is. So the state is turned into the first few coordinates, the batch is drawn in a few more, and the
// ordinary step runs in that small space. Its cost does not depend on N.
#pragma once

#include "sgdref/theory/overlaps.hpp"

namespace sgdref {

// The first condition that the case does not meet, whatever its start.
std::optional<std::string> matrix_chain_obstacle(const Case& c);
// Whether it can begin at the case's start, and is not dearer than the full simulation.
bool prefers_matrix_chain(const Case& c);
// Whether the overlaps after a whole batch say all, at any step: there is no buffer, and no stage counts the steps.
bool overlaps_are_markov(const Case& c);
// Roughly, in units of a step of a few neurons on one sample.
double cost_of_chain_step(const Case& c);

// Up to sixteen runs side by side. A run depends on its seed alone.
class MatrixChains {
 public:
  MatrixChains(const Case& c, std::vector<std::uint64_t> seeds);
  MatrixChains(const MatrixChains&) = delete;
  MatrixChains& operator=(const MatrixChains&) = delete;
  ~MatrixChains();

  // Puts a run at other overlaps. That is exact before the first step, and else where the overlaps are Markov.
  void move_to(std::size_t lane, const Overlaps& state);
  // With `batch_loss`, it also gives the mean loss of the step's own batch, before the step.
  void step(Lanes* batch_loss = nullptr);
  // NaN once the run has broken down.
  [[nodiscard]] Overlaps overlaps(std::size_t lane) const;

 private:
  class SmallSpace;
  std::unique_ptr<SmallSpace> space_;
};

}  // namespace sgdref
