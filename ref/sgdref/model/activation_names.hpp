// Activations as a case writes them.
#pragma once

#include <string>

#include "sgdref/base/fields.hpp"
#include "sgdref/special/activation.hpp"

namespace sgdref {

Activation parse_activation(const Field& field);

// Makes a user's activation known to cases under a new name. Call it before any thread reads a case.
void register_activation(const std::string& name, Activation activation);

}  // namespace sgdref
