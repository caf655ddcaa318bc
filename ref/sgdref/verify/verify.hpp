// Judges a log against a problem, by the strongest evidence that the log allows.
#pragma once

#include "sgdref/base/progress.hpp"
#include "sgdref/io/log.hpp"
#include "sgdref/verify/verdict.hpp"

namespace sgdref {

struct VerifyOptions {
  std::optional<Precision> precision;  // by default that of the log's type
  bool radius_sqrt_n = false;
  bool ratios = false;  // report the ratio at each step
  std::size_t threads = 0;
};

Verdict verify(const Problem& problem, const Log& log, const VerifyOptions& options = {},
               const Progress& progress = {});

}  // namespace sgdref
