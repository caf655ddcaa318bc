// The samples of a step, as a model sees them. A batch is taken in equal pieces, so that memory does not grow with
// it. A model is written for one piece, with a column for each sample, and its sums run over all pieces.
#pragma once

#include <map>

#include "sgdref/program/value.hpp"

namespace sgdref {

// Arrays by their names, each with its entries in C order.
using Constants = std::map<std::string, Matrix<double>>;

struct Batch {
  std::array<Value, 2> arrays;  // the features, or one or two tensors, each sample flat in its column
  Value labels;                 // a row
  Loop loop;
  // A custom model has its whole batch in one piece, and these: the samples again, held in float at least so that
  // class numbers stay whole, and its constants.
  Value unrounded;
  const Constants* constants = nullptr;

  // The number of samples in a piece.
  [[nodiscard]] std::size_t width() const { return arrays[0].columns(); }

  // The sum of all columns. Sums over a batch add term after term, in the format of the update.
  [[nodiscard]] Value sum(const Value& terms) const {
    if (terms.columns() * loop.pieces == 1) return terms;
    return Value(
        {.operation = Operation::batch_sum, .rows = terms.rows(), .operands = {terms}, .zone = {}, .loop = loop});
  }

  // The sum of an array that each piece gives once.
  [[nodiscard]] Value total(const Value& A) const { return reshape(sum(flat(A)), A.rows(), A.columns()); }

  // Σ_k a_k g_kᵀ, over the columns of both.
  [[nodiscard]] Value outer(const Value& a, const Value& g) const {
    const Scoped<bool> of_the_gradient(recorder.backward, true);
    const Value rows = transpose(broadcast(g, g.rows(), a.columns()));
    if (a.columns() * loop.pieces == 1) return allow(Allowance::cut_factors, as_matrix_product(rows, a));
    return Value({.operation = Operation::batch_product,
                  .rows = a.rows(),
                  .columns = g.rows(),
                  .operands = {a, rows},
                  .loop = loop});
  }
};

}  // namespace sgdref
