// One step while it is being taken: what each stage reads and changes.
#pragma once

#include <any>
#include <optional>

#include "sgdref/case/inputs.hpp"
#include "sgdref/scalar/arithmetic.hpp"

namespace sgdref {

// A run's samples, rounded to S. The last one is kept, since a flow asks for it again at every step.
template <Scalar S>
class SampleBuffer {
 public:
  const Sample& as_given(const Inputs& inputs, std::uint64_t row) {
    if (row != loaded_row_) {
      loaded_row_.reset();
      is_rounded_ = false;
      inputs.sample(row, raw_);
      loaded_row_ = row;
    }
    return raw_;
  }

  const SampleOf<S>& load(const Inputs& inputs, std::uint64_t row) {
    as_given(inputs, row);
    if (!std::exchange(is_rounded_, true)) {
      as_scalar(raw_, rounded_);
      if constexpr (is_tracked<S>) {
        for (std::size_t k = 0; k < 2 && inputs.of_samples; ++k)
          add_errors(rounded_.arrays[k], printing_errors(inputs.of_samples, raw_.arrays[k]));
        rounded_.label.error += inputs.of_labels.error_of(raw_.label);
      }
    }
    if constexpr (std::is_same_v<S, double>) return raw_;
    return rounded_;
  }

 private:
  std::optional<std::uint64_t> loaded_row_;
  bool is_rounded_ = false;
  Sample raw_;
  SampleOf<S> rounded_;
};

// Whether the judge can leave the samples in doubles. Printed ones carry errors of their own.
inline bool judges_given_samples(const Model& model, const Inputs& inputs) {
  return takes_given_samples(model) && !inputs.of_samples && !inputs.of_labels;
}

// What stages keep from one step to the next. A stage declares a struct for it, and finds it by that type.
class Memory {
 public:
  template <class Kept>
  Kept& of() {
    for (std::any& item : items_) {
      if (auto* kept = std::any_cast<Kept>(&item)) return *kept;
    }
    return items_.emplace_back().emplace<Kept>();
  }

 private:
  std::vector<std::any> items_;
};

template <Scalar S>
struct Step {
  const Model& model;
  const Inputs& inputs;
  const Arithmetic<S>& arithmetic;
  std::uint64_t t;
  double eta;    // the step size
  Matrix<S>& x;  // the state, which the last stage replaces
  Matrix<S>& G;  // the direction to descend along: first the gradient, and then what each stage makes of it
  Matrix<S>& U;  // the move −ηG, which Scale makes in the place of G
  Memory& memory;
  SampleBuffer<S>& samples;
  std::uint64_t batch_number = t - 1;  // which batch it takes
  PointTest test;                      // for the new state, from the stage that makes it
};

// Roundings that a program may spend on a coordinate beyond the text's own: the division by the norm, a reciprocal,
// a second normalisation, and three for rearranged algebra.
inline constexpr double spare_roundings = 6;

}  // namespace sgdref
