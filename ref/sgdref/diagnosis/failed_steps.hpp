// The testbed of a log that the rule has failed.
#pragma once

#include <map>

#include "sgdref/diagnosis/search.hpp"
#include "sgdref/judge/stepwise.hpp"

namespace sgdref {

class RuleTestbed : public Testbed {
 public:
  RuleTestbed(Transitions& transitions, std::uint64_t first_bad, Progress progress)
      : transitions_(transitions), first_bad_(first_bad), progress_(std::move(progress)) {
    steps = transitions.size();
  }

  std::function<bool(const Claim&)> starts_right;  // if it is set, a claim must pass this too

  // As `passes`, but the claim may do so by its wider bounds alone.
  bool within_bounds(const Claim& claim);
  // Adds to the first explanation why it was not judged to the log's end, if it was not.
  void note_where_it_stopped(std::vector<Explanation>& found) const;

 protected:
  Transitions& transitions_;
  std::uint64_t first_bad_;
  Progress progress_;
  std::vector<std::uint64_t> counterexamples_;

 private:
  std::string stopped_;
};

// For a built-in step. Each step counts by its error, relative to its move.
class StepTestbed final : public RuleTestbed {
 public:
  // `right` has failed at that transition, and `base` is `right` in the radius and the precision that the log has.
  StepTestbed(const Claim& right, const Claim& base, Transitions& transitions, std::uint64_t first_bad,
              Progress progress);

  Matrix<double> residual(const Claim& claim) override;
  [[nodiscard]] double misdirection(const Matrix<double>& residual) const override;
  bool passes(const Claim& claim) override;
  bool widen(const Claim& claim) override;

 private:
  // A step, by some of its entries.
  struct Sketch {
    Matrix<double> x, y;
    double weight = 1;
  };

  bool flips_a_column();
  void take_in(std::uint64_t index);
  [[nodiscard]] Matrix<double> sketch(const Matrix<double>& X) const;

  const Claim& right_;
  const Claim& base_;
  std::vector<std::size_t> rows_;  // of a sketch
  std::map<std::uint64_t, Sketch> probes_;
};

}  // namespace sgdref
