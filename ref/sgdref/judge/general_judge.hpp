// The judge for every training: the step runs in the arithmetic that judges, from the candidate's own state, and
// each parameter of the candidate's next state gets the test that the last stage declares.
#pragma once

#include <set>

#include "sgdref/arithmetic/machine.hpp"
#include "sgdref/judge/point_tests.hpp"
#include "sgdref/run/step_programs.hpp"

namespace sgdref {

class GeneralJudge final : public Judge {
 public:
  explicit GeneralJudge(const Claim& claim);

  void measure(const State& x, const State& y, Gap& gap) override;

 private:
  Finding check_finite(std::uint64_t t, const State& x, const State& y, Sums sums, double enough) override;
  bool take(std::uint64_t t, const State& x, const State& y, Sums sums);
  bool set_logged_values(std::uint64_t t, const State& x, const State& y);
  void test_logged_values(const State& y, Finding& all);
  void excuse_lost_gradients(const Parameter& p, Gap& gap);

  // One parameter of a state. The planes may refer to the state.
  void on_our_scale(const State& state, const Parameter& p, Planes& planes) const;
  [[nodiscard]] Matrix<double> printed(const State& state) const;

  StepPrograms programs_;
  Machine<BoundArithmetic> machine_;
  Printing printing_;
  bool radius_sqrt_n_;
  bool remembers_;
  std::set<std::string> logged_;

  // The last step that was taken. Many a y is tried against the same one.
  std::uint64_t t_ = 0;
  State from_;
  std::set<Sums> bounded_;  // the kinds of bound that it has so far
  std::vector<ExactStep> exact_;
  double update_ = 0;  // ‖U‖ over all parameters
  bool at_kink_ = false;
  bool is_skipped_ = false;
  std::vector<Sight> sights_;  // of the last check
  bool broken_ = false;        // a step has not been finished, so the buffers are void
};

}  // namespace sgdref
