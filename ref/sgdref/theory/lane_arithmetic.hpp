// An arithmetic that runs one program for sixteen runs, or sixteen points, side by side. No lane affects another.
// A lane that breaks down goes on as NaN.
#pragma once

#include "sgdref/arithmetic/machine.hpp"
#include "sgdref/scalar/lanes.hpp"

namespace sgdref {

class LaneArithmetic : public Arithmetic<Lanes> {
 public:
  void execute(const Instruction& instruction, std::span<const Array* const> in, Array& out, Moment moment) const;
};

using LaneMachine = Machine<LaneArithmetic>;

inline Matrix<double> lane_of(const Matrix<Lanes>& A, std::size_t lane) {
  return entrywise<double>([lane](const Lanes& a) { return a[lane]; }, A);
}

}  // namespace sgdref
