// The limit N → ∞ of the overlaps, at the case's δ and in the time α = steps/N. docs/matrices.md has the equations.
#pragma once

#include "sgdref/base/progress.hpp"
#include "sgdref/theory/overlaps.hpp"

namespace sgdref {

// Why the case has no such limit here.
std::optional<std::string> limit_obstacle(const Case& c);

struct Limit {
  // From the first time at which the error exceeds this, all is NaN. That happens where the limit sits at a saddle,
  // whose escape only noise can time.
  static constexpr double largest_error = 0.05;

  std::vector<Overlaps> states;
  std::vector<double> loss;
  std::vector<double> error;  // an estimate, for the worst entry of a state
  std::string method;
};

Limit limit_of(const Case& c, const std::vector<std::uint64_t>& steps, std::size_t threads,
               const Progress& progress = {});

}  // namespace sgdref
