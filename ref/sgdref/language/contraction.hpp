// Sums over the axes of tensors, and their largest entries.
#pragma once

#include "sgdref/language/tensor.hpp"

namespace sgdref {

// Over these axes, which stay with the length 1.
Tensor summed(const Tensor& a, const Axes& axes);
Tensor largest(const Tensor& a, const Axes& axes);

// a @ b.
Tensor matrix_product(const Tensor& a, const Tensor& b);

// As NumPy's. The operands are taken from left to right.
Tensor einsum(const std::string& subscripts, const std::vector<Tensor>& operands);

// The entries of `a` at these indices of one axis, whose place their axes take.
Tensor taken(const Tensor& a, std::size_t axis, const Tensor& indices);

}  // namespace sgdref
