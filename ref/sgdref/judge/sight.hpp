// How fine an error each parameter's tests would have shown, at the best of a log's steps.
#pragma once

#include "sgdref/judge/verdict.hpp"

namespace sgdref {

class Sights {
 public:
  void add(const std::vector<Sight>& of_step);
  void merge(const Sights& other) { add(other.best_); }

  // For a log whose steps are all within their bounds: gives the verdict the figures of the parameter that shows
  // least, and returns the doubt if one could have stood still, or have had any gradient.
  [[nodiscard]] std::optional<Doubt> weigh(const Case& c, Verdict& verdict) const;

 private:
  std::vector<Sight> best_;
};

}  // namespace sgdref
