// The overlaps of many runs along the way, and the bands of their quantiles.
#pragma once

#include "sgdref/experiments/hitting.hpp"
#include "sgdref/theory/overlaps.hpp"

namespace sgdref {

struct PathsRequest {
  std::uint64_t runs = 100;    // from the case's seed on
  std::uint64_t points = 200;  // evenly spaced, after the start
  std::vector<double> quantiles{0.1, 0.5, 0.9};
  bool full = false;  // never use a chain
  std::size_t threads = 0;
};

struct OverlapPaths {
  bool by_chain = false;
  std::vector<std::uint64_t> steps;
  Matrix<double> gauges;  // column k has every run at steps[k]; NaN once a run has broken down
  Matrix<double> bands;   // column q has that quantile at every step
  // Column k·runs + r is the flat Overlaps of run r at steps[k]. It is empty if it would be past the limit.
  Matrix<double> states;
};

// The shapes of a case's overlaps, which `with` fills.
Overlaps blank_overlaps(const Case& c);

OverlapPaths overlap_paths(const Case& c, const PathsRequest& request, const Progress& progress = {});

// The population loss of each column of `states`.
std::vector<double> losses_of(const Case& c, const Matrix<double>& states, std::size_t threads,
                              const Progress& progress);

}  // namespace sgdref
