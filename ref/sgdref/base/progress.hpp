// How a long call reports its progress, and how it is stopped.
#pragma once

#include <functional>

namespace sgdref {

// Called often, on the calling thread only, with the share of the work that is done. To stop the call, throw.
using Progress = std::function<void(double)>;

inline void report(const Progress& progress, double share) {
  if (progress) progress(share);
}

}  // namespace sgdref
