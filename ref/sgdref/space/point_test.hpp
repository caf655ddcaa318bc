// How a state that a program has computed is to be compared with the exact one. The map that ends a step declares
// it, since rounding errors take their shape from that map. judge/point_tests.cpp carries the tests out.
#pragma once

namespace sgdref {

struct PointTest {
  enum class Compare {
    entries,           // each entry has a bound of its own
    direction_of_sum,  // a multiple of x + U, entry by entry, and then the length
    direction,         // the same for a map that does not keep the direction of x + U
    span,              // the result of a factorisation, which errs in norm and not entry by entry
  };

  Compare compare = Compare::entries;
  bool by_columns = false;       // each column is a point of its own
  bool keeps_drift = false;      // the new state inherits the old one's distance from the manifold
  bool or_normalised = false;    // but a program may also put it back on the manifold
  bool solves_system = false;    // programs solve a linear system whose condition grows like ‖U‖
  bool by_eigenvectors = false;  // programs take the inverse root of a Gram matrix from its eigenvectors
  bool any_signs = false;        // each column may have either sign
};

}  // namespace sgdref
