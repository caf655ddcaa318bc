// Contractions of a dense tensor Y of order p, which is one column with its last index running fastest. Each
// function takes every column x of X in turn, and has a column of its result for it.
#pragma once

#include "sgdref/program/value.hpp"

namespace sgdref {

inline std::size_t tensor_size(std::size_t N, int p) { return p == 0 ? 1 : N * tensor_size(N, p - 1); }

// Y(·, …, ·, x, …, x): so many of the last slots take x, one after another.
inline Value contract_last(const Value& Y, const Value& X, int slots) {
  if (slots == 0) return broadcast(Y, Y.size(), X.columns());
  Value T = inner(reshape(Y, X.rows(), Y.size() / X.rows()), X);
  if (slots == 1) return T;
  return from_columns(X.columns(),
                      [&](std::size_t j) { return contract_last(column_of(T, j), column_of(X, j), slots - 1); });
}

// Y(x, ·, …, ·).
inline Value contract_first(const Value& Y, const Value& X) {
  return product(reshape(Y, Y.size() / X.rows(), X.rows()), X);
}

// ⟨Y, x^⊗p⟩.
inline Value tensor_form(const Value& Y, int p, const Value& X) { return contract_last(Y, X, p); }

// ∇⟨Y, x^⊗p⟩ = Σ_k Y(x, …, ·, …, x), the gap in slot k. Y is not symmetric, so the p terms differ.
// The terms with k > 1 are together the gradient for Y(x, ·, …, ·).
inline Value tensor_form_gradient(const Value& Y, int p, const Value& X) {
  Value first_slot = contract_last(Y, X, p - 1);
  if (p == 1) return first_slot;
  const Value T = contract_first(Y, X);
  if (p == 2) return first_slot + T;
  return first_slot + from_columns(X.columns(), [&](std::size_t j) {
           return tensor_form_gradient(column_of(T, j), p - 1, column_of(X, j));
         });
}

}  // namespace sgdref
