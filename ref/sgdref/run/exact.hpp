// The exact trajectory, rounded to binary128. Rounding errors grow along a path, so the working precision is raised
// until every recorded digit is settled.
#pragma once

#include "sgdref/run/run.hpp"

namespace sgdref {

enum class Proof {
  interval,  // both ends of an enclosure round to the stored value
  agreement  // runs at two precisions, 64 bits apart, round to it
};
inline constexpr std::array<std::string_view, 2> proof_names{"interval", "agreement"};

struct Settled {
  Proof proof = Proof::interval;
  long bits = 0;
};

// Each attempt at a higher precision starts again, so the observer sees t = 0 once for each.
// Without `wanted`, intervals are used while they are affordable, by a rule that depends on the case alone.
Settled exact_run(const Case& c, const Inputs& inputs, const Observer& observe, std::optional<Proof> wanted = {},
                  const Progress& progress = {});

}  // namespace sgdref
