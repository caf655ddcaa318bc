// The law of the hitting time with its errors, or the reason why none can be given.
#pragma once

#include "sgdref/theory/hitting_law.hpp"
#include "sgdref/theory/sampled_law.hpp"

namespace sgdref {

struct WithError {
  double value = 0;
  double error = 0;
};

// It is computed on a fine grid, and again on a coarse one with φ' off by its error. Where the two differ by more
// than sampled runs would err, those take their place. Where they differ much and runs are too long, there is no
// law.
class CheckedLaw {
 public:
  CheckedLaw(const Case& c, double level, const MeanSlope& slope);

  // If there is a reason, the figures mean nothing.
  [[nodiscard]] const std::optional<std::string>& why_not() const { return why_not_; }
  [[nodiscard]] bool is_sampled() const { return sampled_.has_value(); }

  [[nodiscard]] WithError probability(double steps) const;
  // Infinite if it lies beyond the horizon.
  [[nodiscard]] WithError quantile(double q) const;
  [[nodiscard]] double horizon() const { return horizon_; }

 private:
  // One decile on the two grids.
  struct Decile {
    double fine, coarse;
    double gap;  // between their probabilities at those times

    [[nodiscard]] double relative_change() const;
  };

  [[nodiscard]] bool is_sound() const;
  void sample_if_better(const Case& c, double level);
  void judge_the_grids(const Case& c);

  HittingLaw fine_, coarse_;
  std::vector<Decile> deciles_;
  double usual_change_ = 0;  // the median of the deciles' relative changes
  std::optional<SampledLaw> sampled_;
  double horizon_;
  std::optional<std::string> why_not_;
};

}  // namespace sgdref
