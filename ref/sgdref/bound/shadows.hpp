// The bound for deep programs. The rule adds the errors that a product inherits as if they all had one sign, so it
// loses a factor of the width at each layer. Here the program runs 16 more times, with noise in place of each
// rounding, and an entry's bound is 8 times the root mean square of (shadow − exact). That is measured, not proved.
// docs/rule.md has the evidence for the constants.
//
// A shadow is held as its difference from the exact value. So it needs no more digits than a double has, however
// fine the judged format is. Planes::shadows has a column for each shadow.
#pragma once

#include <span>

#include "sgdref/bound/planes.hpp"
#include "sgdref/program/program.hpp"

namespace sgdref {

inline constexpr std::size_t shadow_count = 16;

// In a measured zone the operands of an operation have no errors, so the rule gives just the operation's own
// rounding, from which the size of its noise is taken. This is the rule for that. It leaves out the narrow format
// of mixed precision, which has noise of its own.
Roundoff roundoff_of_shadows(const Precision& precision);

// What the operands' shadows make of the result. It comes before the operation, and takes the room of out's own.
Matrix<double> carried_shadows(const Instruction& instruction, std::span<const Planes* const> in, Planes& out);

// After the operation: out gets those shadows, with noise in place of its errors. `zone` is the judged program's.
void add_noise(const Instruction& instruction, std::span<const Planes* const> in, const Roundoff& zone,
               Matrix<double> shadows, Planes& out);

// A, with errors in place of its shadows. It may be `out` itself.
void settle_shadows(const Planes& A, Planes& out);

}  // namespace sgdref
