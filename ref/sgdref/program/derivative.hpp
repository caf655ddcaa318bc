// Derivatives in reverse mode, with one rule for each operation.
#pragma once

#include "sgdref/program/batch.hpp"

namespace sgdref {

// The gradient, in each of the arrays x, of the sum of all entries of `loss` over the whole batch.
Values derived_gradient(const Value& loss, const Values& x, const Batch& batch = {});

}  // namespace sgdref
