// The shape of φ: its information exponent, and how far Assumption A holds.
#pragma once

#include <optional>

#include "sgdref/model/model.hpp"

namespace sgdref {

struct Landscape {
  enum class Outcome { strong_recovery, stall, none, flat };

  std::optional<int> exponent;  // the order of the first derivative at 0 that is surely not zero
  std::vector<int>
      negligible;    // lower orders whose derivative is too small to tell from zero, yet not exactly zero
  Quad leading = 0;  // that derivative; recovery needs it negative
  Quad rho = 0;      // φ' < 0 on (0, ρ); Assumption A is ρ = 1
  Outcome outcome = Outcome::flat;
};

Landscape landscape(const Model& model);

// Whether φ(−m) = φ(m), so that −θ is as good an answer as θ.
bool is_even(const Model& model);

// α_c(N, k): the number of samples is of the order α_c N.
double critical_alpha(double N, int k);

}  // namespace sgdref
