// The operation `allow`: what each allowance of program/allowance.hpp does to a bound.
#pragma once

#include <span>

#include "sgdref/bound/planes.hpp"
#include "sgdref/program/value.hpp"

namespace sgdref {

// The error of an entry that is not tested. Sums of its square stay finite.
inline constexpr double unbounded = 1e100;

// A is the node's first operand, in the node's shape, and `further` has the others.
void apply_allowance(const Value::Node& node, std::span<const Planes* const> further, Planes& A);

// The same for the allowances of a momentum's buffer.
void bound_buffer(const Value::Node& node, std::span<const Planes* const> further, Planes& M);

}  // namespace sgdref
