// A log that can be read in several ways, such as with or without its start. A reading is taken if it does not
// fail, so that no guess fails a right run; and the verdict says which it was.
#pragma once

#include "sgdref/judge/decide.hpp"

namespace sgdref {

// If all readings fail, the one that gets farthest is taken.
std::pair<Log, Decision> decide_among(const Problem& problem, const std::vector<Log>& readings,
                                      const VerifyOptions& options, const Progress& progress);

}  // namespace sgdref
