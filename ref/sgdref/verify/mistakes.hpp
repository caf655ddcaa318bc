// The other conventions and the known mistakes, each as a program that the rule can be run on.
// A failed run is tried under each; a passed run is asked whether it would have caught each.
#pragma once

#include "sgdref/verify/verdict.hpp"

namespace sgdref {

struct Mistake {
  Diagnosis diagnosis;
  // Turns the right program into the mistaken one.
  std::function<void(Program&)> make;
  // False for a variant that only helps a diagnosis, such as two mistakes at once.
  bool counts_for_blindness = true;

  [[nodiscard]] Program applied_to(Program program) const {
    make(program);
    return program;
  }
};

// Those that apply to this program, likeliest first.
std::vector<Mistake> known_mistakes(const Program& right);
std::vector<Mistake> other_conventions(const Case& c);
std::vector<Mistake> model_mistakes(const Case& c);

Diagnosis step_scale_diagnosis(double scale);

}  // namespace sgdref
