// What a run consumes: θ, the start, and each step's sample, step size and noise.
#pragma once

#include <functional>
#include <set>

#include "sgdref/case/case.hpp"

namespace sgdref {

// Random access, so that steps can be judged in any order. Give each thread its own copy.
struct Inputs {
  Matrix<double> theta;  // may be empty with a user's own data
  Matrix<double> start;  // likewise
  std::function<void(std::uint64_t row, Sample& sample)> sample;
  // Where it is set, the row of the k-th sample that is used. Batch n has k = nB … nB + B − 1.
  std::function<std::uint64_t(std::uint64_t k)> rows;
  std::function<double(std::uint64_t t)> step_size;
  std::function<void(std::uint64_t t, Matrix<double>& Xi)> noise;  // Langevin's, N×r
  // The inputs that the same files or arrays give to another case, which it completes as it did this one.
  std::function<Inputs(Case& other)> for_case;
  bool drawn = false;               // the samples are those of the case's seed
  bool scheduled = false;           // the step sizes are not the case's
  std::set<std::string> in_double;  // the arrays of a user's data whose type float does not hold
  Printing of_samples, of_labels;   // where they come from a table, and a program may have had more digits
  bool whole_start_known = true;    // false if it has only default values for some further parameter
  std::shared_ptr<const Constants> constants;  // of a custom model

  // Where some batches are short: how many of its B samples step t has, which are the first of them. A step with
  // none is skipped, and `taken` counts the others up to t.
  std::function<std::uint64_t(std::uint64_t t)> samples_at;
  std::function<std::uint64_t(std::uint64_t t)> taken;

  [[nodiscard]] std::uint64_t steps_taken(std::uint64_t t) const { return taken ? taken(t) : t; }
  [[nodiscard]] std::uint64_t row_of(std::uint64_t k) const { return rows ? rows(k) : k; }
  // As rows.npy has it, with −1 for no sample.
  [[nodiscard]] double listed_row(std::uint64_t k, std::uint64_t B) const {
    return samples_at && k % B >= samples_at(k / B + 1) ? -1 : static_cast<double>(row_of(k));
  }
};

// The table of X and the starts of the model's further parameters.
Matrix<double> with_further_starts(const Model& model, const Matrix<double>& X);

// The inputs that the case's seed gives.
Inputs drawn_inputs(const Case& c);

// The N×r matrix of a row's normal variates; word i·r + j gives entry (i, j).
Matrix<double> normal_matrix(const Address& address, std::size_t N, std::size_t r);

// C with CᵀC = I − MᵀM: the part of a frame that lies outside the span of V, when its overlaps are M.
Matrix<double> complement(const Matrix<double>& M);

// The case's start, given V and a way to draw normal matrices, one for each attempt.
Matrix<double> choose_start(const Case& c, const Matrix<double>& V,
                            const std::function<Matrix<double>(std::uint64_t)>& normal);

}  // namespace sgdref
