// The means of a network without biases under a squared loss, in closed form. Each is empty for any other model.
#pragma once

#include "sgdref/theory/mean_field.hpp"

namespace sgdref {

// The student and the teacher have erf neurons, each at any scale.
MeansAt means_of_erf_committee(const Model& model);
// They have two lines that meet at 0, as ReLU has. E g gᵀ has no closed form, and is left out.
MeansAt means_of_hinge_committee(const Model& model);

}  // namespace sgdref
