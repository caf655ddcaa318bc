// φ and V(m) for a ridge model that has no closed forms, from its slope alone.
#pragma once

#include "sgdref/model/model.hpp"

namespace sgdref {

// Replaces the model's theory by quadrature in double, which gives about six digits, or three where the loss has a
// kink. The derivatives of φ are those that the gradient feels, so they leave out the student's jumps. That needs
// normal features and a label with normal noise; any other model is left without a theory.
void use_quadrature(Model& model);

}  // namespace sgdref
