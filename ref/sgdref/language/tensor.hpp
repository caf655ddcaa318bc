// An array with any number of axes, as a user's formula sees it. Each operation here checks NumPy's rule for its
// shapes, and records operations on Values, which have two axes.
#pragma once

#include <optional>

#include "sgdref/base/shape.hpp"
#include "sgdref/program/value.hpp"

namespace sgdref {

using Axes = std::vector<std::size_t>;

struct Tensor {
  // The entries in C order, counted down its columns. So a matrix of m×n is held as a Value of n×m.
  Value value;
  Shape shape;
  // Data and the numbers of a formula also have this: the same entries, before a narrow format has rounded them.
  // They give class numbers and masks, which no program rounds.
  Value unrounded;
  std::optional<double> literal;  // a number that is known now, such as an axis or an exponent
  bool is_setting = false;        // one number that follows from settings alone, and is held in float at least

  static Tensor number(double value);
  static Tensor setting(const Value& value) { return {value, {}, value, {}, true}; }
  static Tensor data(const Value& entries, Shape shape) { return {entries, std::move(shape), entries}; }
  static Tensor of_entries(Matrix<double> entries, Shape shape) {
    return data(Value(std::move(entries)), std::move(shape));
  }

  [[nodiscard]] std::size_t axes() const { return shape.size(); }
  [[nodiscard]] std::size_t size() const { return value.size(); }
  // As a matrix with so many rows, which run over its last axes.
  [[nodiscard]] Value with_rows(std::size_t rows) const { return reshape(value, rows, size() / rows); }
  // The number of an axis, which may count from the last.
  [[nodiscard]] std::size_t axis(std::int64_t given) const;
};

// Refuses a shape with an empty axis, or past the limits.
const Shape& checked(const Shape& shape);

// These only move entries.
Tensor reshaped(Tensor a, const Shape& shape);
Tensor permuted(const Tensor& a, const Axes& axes);
Tensor with_axis_moved(const Tensor& a, std::size_t from, std::size_t to);
Tensor repeated_to(const Tensor& a, const Shape& shape);
// Along one axis: so many entries, from `start` on and `step` apart.
Tensor sliced(const Tensor& a, std::size_t axis, std::int64_t start, std::int64_t step, std::size_t count);
Tensor concatenated(std::span<const Tensor> parts, std::size_t axis);
// With zeros wherever `keeps(row, column)` is false, in each matrix of the last two axes.
Tensor masked(const Tensor& a, const std::function<bool(std::int64_t, std::int64_t)>& keeps);

// The shape to which NumPy would broadcast both.
Shape common_shape(const Shape& a, const Shape& b);

// f(a, b) for each pair of entries, after broadcasting.
Tensor pairwise(const Tensor& a, const Tensor& b, const std::function<Value(const Value&, const Value&)>& f);
inline Tensor operator+(const Tensor& a, const Tensor& b) { return pairwise(a, b, std::plus{}); }
inline Tensor operator-(const Tensor& a, const Tensor& b) { return pairwise(a, b, std::minus{}); }
inline Tensor operator*(const Tensor& a, const Tensor& b) { return pairwise(a, b, std::multiplies{}); }

// With a last axis more, which has a 1 at each entry's class.
Tensor one_hot(const Tensor& labels, std::size_t classes);

}  // namespace sgdref
