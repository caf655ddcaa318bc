// The judge for every training: the step runs in the arithmetic that judges, from the candidate's own state, and
// each parameter of the candidate's next state gets the test that the last stage declares.
#pragma once

#include <set>

#include "sgdref/arithmetic/machine.hpp"
#include "sgdref/judge/point_tests.hpp"
#include "sgdref/run/step_programs.hpp"

namespace sgdref {

// A parameter's move, its gradient or one of its buffers, in one step.
struct ComparedArray {
  std::size_t parameter = 0;
  std::string beside;  // as in Finding
  Finding::Part part = Finding::Part::unknown;
  double ratio = 0;      // by the judge's own test
  Matrix<double> ours;   // exact
  Matrix<double> error;  // the log's less ours
  Matrix<double> bound;  // of each entry. On a manifold, where entries are not tested alone, it is rough

  [[nodiscard]] bool is_off(std::size_t i) const { return std::abs(error[i]) > bound[i]; }
};

class GeneralJudge final : public Judge {
 public:
  explicit GeneralJudge(const Claim& claim);

  void measure(const State& x, const State& y, Gap& gap) override;
  // Likewise of the step that was last checked, for each array that the log has.
  std::vector<ComparedArray> compared(const State& x, const State& y);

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
  std::vector<Sight> sights_;             // of the last check
  std::map<std::string, double> ratios_;  // and of each array in it
  bool broken_ = false;                   // a step has not been finished, so the buffers are void
};

}  // namespace sgdref
