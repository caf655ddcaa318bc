// The loss of a custom model at a state, in double.
#pragma once

#include "sgdref/arithmetic/machine.hpp"
#include "sgdref/optimiser/step.hpp"

namespace sgdref {

class BatchLoss {
 public:
  // Refuses a model that has no loss.
  BatchLoss(Case c, Inputs inputs);
  BatchLoss(const BatchLoss&) = delete;  // its programs refer to its members
  BatchLoss& operator=(const BatchLoss&) = delete;
  ~BatchLoss() = default;

  // On the batch of step t. It is NaN if that step is skipped, or if the loss is undefined there.
  double operator()(const Matrix<double>& x, std::uint64_t t);

 private:
  Case c_;
  Inputs inputs_;
  BatchReader reader_{inputs_};
  std::map<std::uint64_t, Program> programs_;  // by the number of samples
  Machine<Arithmetic<double>> machine_{{}};
};

// As many whole batches are held out as have so many samples.
inline constexpr std::uint64_t held_out_samples = 256;

// The mean loss on batches that are drawn as the run's own are, and that no step takes.
std::function<double(const Matrix<double>& x)> held_out_loss(const Case& c, const Inputs& drawn);

}  // namespace sgdref
