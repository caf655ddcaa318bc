// A number as text, and what its digits tell of how it was printed.
#pragma once

#include <span>
#include <string_view>

#include "sgdref/scalar/native.hpp"
#include "sgdref/scalar/printing.hpp"

namespace sgdref {

struct Cell {
  double value = NAN;
  std::array<double, 2> tail{};  // where it has more digits than double holds
  std::int16_t digits = 0;       // significant ones, of a decimal fraction; 0 for a number that is exact
  std::int16_t place = 0;        // its last digit counts 10^place
  bool scientific = false;       // it has an exponent
  bool integer = false;          // it is written with digits alone
  bool number = false;
  bool empty = false;  // or R's NA. A cell that is neither is a word
};

// `point` is the decimal mark.
Cell parse_cell(std::string_view cell, char point);

Printing printing_of(std::span<const Cell* const> cells);

// Text does not say its type. If every number is what a float prints as, the run may have been in float.
bool could_be_float(const Cell* cell);

}  // namespace sgdref
