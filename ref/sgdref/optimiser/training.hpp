// A training: a case's model, its inputs, and the stages of its step. That is the one text of the step. Runs,
// goldens, the judge and the envelope all record it, and run the recording in an arithmetic of their own.
#pragma once

#include "sgdref/optimiser/stage.hpp"

namespace sgdref {

struct Training {
  Case c;
  Inputs inputs;
  std::vector<Stage> stages;
  int side_at_kinks = 0;           // as in Recorder
  bool keeps_moves = true;         // a run that is never asked for its U saves a pass over the state
  bool buffers_are_known = false;  // it has none, or a log gives them all at each step
  Narrowing narrowing;             // as in the precision that it is run or judged in

  Training(const Case& described, Inputs given);

  // Whether step t depends on earlier steps through more than the state.
  [[nodiscard]] bool remembers() const;

  // Its rule, if it has that stage, and whether that is one that the user has written.
  [[nodiscard]] const stages::Rule* rule() const;
  [[nodiscard]] bool has_own_rule() const;
  // Whether its model or its update is written as formulas.
  [[nodiscard]] bool has_formulas() const { return c.model.custom || rule() != nullptr; }
  // Such as x.m. It records the step to find them.
  [[nodiscard]] std::set<std::string> buffer_names() const;

  // m, for x.m. It is empty for what a momentum keeps only to carry m along a manifold.
  [[nodiscard]] std::string kind_of_buffer(const std::string& name) const;
  [[nodiscard]] std::set<std::string> kinds_of_buffer() const;

  // Whether the state after step t is on the manifold, whatever the state before it was.
  [[nodiscard]] bool lands(std::uint64_t t) const;

  // The first stage of that kind, or stages.end().
  template <class Kind>
  std::vector<Stage>::iterator find() {
    return std::ranges::find_if(stages, [](const Stage& stage) { return std::holds_alternative<Kind>(stage); });
  }
};

// Records the case's step, which refuses any formula that does not fit, and notes how large its arrays are.
void check_formulas(Case& c);

// Refuses a case with formulas of its own, for which `what` has no theory.
void require_theory(const Case& c, std::string_view what);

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
