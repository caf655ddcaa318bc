// Formulas as text. docs/case.md has the grammar.
#pragma once

#include "sgdref/base/fields.hpp"
#include "sgdref/special/formula.hpp"

namespace sgdref {

// A formula in these variables. A refusal shows the text, with a mark at the place.
Formula parse_formula(const Field& field, const Names& variables);

// The j of a name such as "he3". It may be above the limit.
std::optional<int> hermite_degree(std::string_view name);

// Whether the text is one word, and so is meant as a name rather than a formula.
bool looks_like_name(const std::string& text, const Names& variables);

}  // namespace sgdref
