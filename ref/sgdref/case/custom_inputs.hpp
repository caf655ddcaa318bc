// The inputs of a custom model: what is given is read, and the rest comes from its formulas and the case's seed.
#pragma once

#include "sgdref/case/inputs.hpp"

namespace sgdref {

// By the names of the model, and with entries in C order.
struct GivenValues {
  std::map<std::string, std::function<void(std::uint64_t row, double* entries)>> inputs;
  Constants constants;
  Constants starts;
};

Inputs custom_inputs(const Case& c, GivenValues given);

}  // namespace sgdref
