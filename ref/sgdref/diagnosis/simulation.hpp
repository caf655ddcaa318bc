// One step of a candidate, on which other claims can be tried.
#pragma once

#include "sgdref/judge/transitions.hpp"
#include "sgdref/run/run.hpp"

namespace sgdref {

// What a claim's program makes of given states. Unless its own rounding is wanted, it computes in double, or in
// quad for a claim of quad.
class Simulation {
 public:
  Simulation(const Claim& claim, bool own_rounding);
  // In the given precision, whatever the claim's.
  // Where the log has gradients, it may take one part of the step alone.
  Simulation(const Claim& claim, const Precision& precision, Finding::Part only = Finding::Part::unknown);

  [[nodiscard]] bool remembers() const { return remembers_; }

  // The U of the last step, on the unit sphere's scale.
  [[nodiscard]] Matrix<double> update() const { return path_->update(); }
  // Nothing, if the step breaks down.
  std::optional<State> step(std::uint64_t t, const State& x);
  // The same from the log's own gradients and buffers, as the judge takes it. The result has ours as `logged`.
  std::optional<State> step(const Transition& logged);

 private:
  Simulation(const Claim& claim, const Training& training, const Precision& precision);

  std::unique_ptr<Path> path_;
  Quad to_unit_;
  bool wide_;
  bool remembers_;
  std::function<std::uint64_t(std::uint64_t)> taken_;
};

// What the claim's program makes of that transition's x. One that remembers is taken through those before it.
std::optional<State> simulate_at(const Claim& claim, Transitions& transitions, std::uint64_t index,
                                 bool own_rounding = false);

// Whether two programs take the same first steps from x, as far as double can tell.
bool takes_the_same_steps(const Claim& one, const Claim& other, State x, std::uint64_t first = 1);

// Roughly the nanoseconds that one step of a simulation takes.
double step_cost(const Case& c);
// And that it takes to record that part of the step.
double recording_cost(const Claim& claim, Finding::Part part);

// The state as a program that stores in this format would hold it.
State stored_in(const Format& format, const State& state);

}  // namespace sgdref
