// Where a failed log is wrong, array by array, and what shape the error has there. All of it is measured.
#pragma once

#include "sgdref/diagnosis/edit.hpp"
#include "sgdref/judge/stepwise.hpp"

namespace sgdref {

struct Placed {
  Suspects suspects;
  std::vector<Suspects> of_each_part;  // where the gradient is wrong, and so is the update from it
  std::map<std::string, int> bits;     // the most significant bits of each gradient and buffer that is wrong
  // For each step that was measured, the factor that takes our moves nearest to the log's.
  std::map<std::uint64_t, double> factors;
};

// Fills in the verdict's `place`, and with `in_words` its sentences too.
Placed find_place(const Claim& claim, StepEvidence& evidence, bool in_words, Verdict& verdict);

}  // namespace sgdref
