// A training: a case's model, its inputs, and the stages of its step. That is the one text of the step. Runs,
// goldens, the judge and the envelope all record it, and run the recording in an arithmetic of their own.
#pragma once

#include "sgdref/optimiser/stage.hpp"

namespace sgdref {

struct Training {
  Case c;
  Inputs inputs;
  std::vector<Stage> stages;
  int side_at_kinks = 0;    // as in Recorder
  bool keeps_moves = true;  // a run that is never asked for its U saves a pass over the state

  Training(const Case& described, Inputs given);

  // Whether step t depends on earlier steps through more than the state.
  [[nodiscard]] bool remembers() const;

  // Whether the state after step t is on the manifold, whatever the state before it was.
  [[nodiscard]] bool lands(std::uint64_t t) const;

  // The first stage of that kind, or stages.end().
  template <class Kind>
  std::vector<Stage>::iterator find() {
    return std::ranges::find_if(stages, [](const Stage& stage) { return std::holds_alternative<Kind>(stage); });
  }
};

// A step that is the papers' but for its conventions: the mean gradient, projected, scaled and retracted.
// Chains, predictions and the fast judge hold for such steps only, so any further stage turns them off.
struct PlainStep {
  Space space;
  Update update;
  bool full_batch = false;  // a flow, or Langevin dynamics
};
std::optional<PlainStep> as_plain_step(const Case& c, const std::vector<Stage>& stages);

// The same for a case, if it also runs on its model's own space and takes fresh samples.
std::optional<PlainStep> as_papers_step(const Case& c);

}  // namespace sgdref
