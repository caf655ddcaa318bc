#include "sgdref/language/tensor.hpp"

#include "sgdref/base/limits.hpp"

namespace sgdref {
namespace {

using Places = std::vector<std::uint32_t>;
using Strides = std::vector<std::int64_t>;

// The same move on both copies of the entries.
template <class Move>
Tensor moved(const Tensor& a, Shape shape, const Move& move) {
  return {move(a.value), std::move(shape), a.unrounded ? move(a.unrounded) : Value()};
}

Strides strides_of(const Shape& shape) {
  Strides strides(shape.size(), 1);
  for (std::size_t k = shape.size(); k-- > 1;) strides[k - 1] = strides[k] * static_cast<std::int64_t>(shape[k]);
  return strides;
}

// The array of that shape whose entry (i, j, …) is a's entry number first + i·strides[0] + j·strides[1] + ….
Tensor strided(const Tensor& a, const Shape& shape, std::int64_t first, const Strides& strides) {
  auto places = std::make_shared<Places>(entries_in(shape));
  for (std::size_t k = 0; k < places->size(); ++k) {
    std::int64_t place = first;
    for (std::size_t axis = shape.size(), rest = k; axis-- > 0; rest /= shape[axis])
      place += static_cast<std::int64_t>(rest % shape[axis]) * strides[axis];
    (*places)[k] = static_cast<std::uint32_t>(place);
  }
  return moved(a, shape, [&](const Value& A) { return gather(A, places); });
}

Shape padded_to(const Shape& shape, std::size_t axes) {
  Shape padded(axes - shape.size(), 1);
  padded.insert(padded.end(), shape.begin(), shape.end());
  return padded;
}

// A Value repeats only along whole rows or columns. So the axes before `split`, and those from it on, must each be
// all there or all of length 1. Returns a's number of rows, if they are.
std::optional<std::size_t> rows_at(const Shape& own, const Shape& whole, std::size_t split) {
  const Shape padded = padded_to(own, whole.size());
  const std::size_t rows = entries_in(std::span(padded).subspan(split));
  const std::size_t columns = entries_in(own) / rows;
  const bool fits = (rows == 1 || rows == entries_in(std::span(whole).subspan(split))) &&
                    (columns == 1 || columns == entries_in(std::span(whole).first(split)));
  return fits ? std::optional(rows) : std::nullopt;
}

}  // namespace

Tensor Tensor::number(double value) {
  Tensor made = setting(constant(value));
  made.literal = value;
  return made;
}

std::size_t Tensor::axis(std::int64_t given) const {
  const auto count = static_cast<std::int64_t>(axes());
  if (given < -count || given >= count) refuse("an array of shape {} has no axis {}", shape_text(shape), given);
  return (given + count) % count;
}

const Shape& checked(const Shape& shape) {
  double entries = 1;
  for (const std::uint64_t length : shape) entries *= static_cast<double>(length);
  if (shape.size() > limits::axes)
    refuse("an array would have {} axes; the limit is {}", shape.size(), limits::axes);
  if (entries == 0) refuse("an array of shape {} would be empty", shape_text(shape));
  if (entries > limits::array_entries) {
    refuse("an array of shape {} would have {:.4g} entries; the limit is {:.4g}", shape_text(shape), entries,
           limits::array_entries);
  }
  return shape;
}

Tensor reshaped(Tensor a, const Shape& shape) {
  if (entries_in(checked(shape)) != a.size())
    refuse("an array of shape {} cannot be given the shape {}", shape_text(a.shape), shape_text(shape));
  if (shape == a.shape) return a;
  return {a.value, shape, a.unrounded};
}

Tensor permuted(const Tensor& a, const Axes& axes) {
  Axes in_order(a.axes());
  std::iota(in_order.begin(), in_order.end(), 0);
  if (!std::ranges::is_permutation(axes, in_order))
    refuse("an array of shape {} has no order of axes ({})", shape_text(a.shape), fmt::join(axes, ", "));
  const Strides own = strides_of(a.shape);
  Shape shape;
  Strides strides;
  Axes long_ones;
  for (const std::size_t axis : axes) {
    shape.push_back(a.shape[axis]);
    strides.push_back(own[axis]);
    if (a.shape[axis] > 1) long_ones.push_back(axis);
  }
  if (std::ranges::is_sorted(long_ones)) return reshaped(a, shape);
  // If the last axes only go to the front, that transposes a matrix.
  const std::size_t first = long_ones[0];
  std::rotate(long_ones.begin(), std::ranges::min_element(long_ones), long_ones.end());
  if (!std::ranges::is_sorted(long_ones)) return strided(a, shape, 0, strides);
  const std::size_t rows = entries_in(std::span(a.shape).subspan(first));
  return moved(a, shape, [rows](const Value& A) { return transpose(reshape(A, rows, A.size() / rows)); });
}

Tensor with_axis_moved(const Tensor& a, std::size_t from, std::size_t to) {
  Axes axes(a.axes());
  std::iota(axes.begin(), axes.end(), 0);
  std::erase(axes, from);
  axes.insert(axes.begin() + static_cast<std::ptrdiff_t>(to), from);
  return permuted(a, axes);
}

// The copies first lie one after another, and then their axes go where they belong.
Tensor repeated_to(const Tensor& a, const Shape& shape) {
  if (common_shape(a.shape, shape) != shape)
    refuse("an array of shape {} cannot be broadcast to {}", shape_text(a.shape), shape_text(shape));
  if (a.size() == entries_in(shape)) return reshaped(a, shape);
  for (std::size_t split = 0; split <= shape.size(); ++split) {
    const std::optional<std::size_t> own = rows_at(a.shape, shape, split);
    const std::size_t rows = entries_in(std::span(shape).subspan(split));
    const auto repeat = [&](const Value& A) {
      return broadcast(reshape(A, *own, A.size() / *own), rows, entries_in(shape) / rows);
    };
    if (own) return moved(a, shape, repeat);
  }
  const Shape padded = padded_to(a.shape, shape.size());
  Shape stacked;
  Axes axes(shape.size());
  for (const bool repeats : {true, false}) {
    for (std::size_t k = 0; k < shape.size(); ++k) {
      if ((padded[k] != shape[k]) != repeats) continue;
      axes[k] = stacked.size();
      stacked.push_back(shape[k]);
    }
  }
  const auto stack = [&](const Value& A) { return broadcast(flat(A), A.size(), entries_in(shape) / A.size()); };
  return permuted(moved(a, stacked, stack), axes);
}

Tensor sliced(const Tensor& a, std::size_t axis, std::int64_t start, std::int64_t step, std::size_t count) {
  Shape shape = a.shape;
  shape[axis] = count;
  checked(shape);
  Strides strides = strides_of(a.shape);
  const auto inner_size = static_cast<std::size_t>(strides[axis]);
  if (step == 1) {
    return moved(a, shape, [&, rows = a.shape[axis] * inner_size](const Value& A) {
      return rows_of(reshape(A, rows, A.size() / rows), start * inner_size, count * inner_size);
    });
  }
  const std::int64_t first = start * strides[axis];
  strides[axis] *= step;
  return strided(a, shape, first, strides);
}

// By halves, so that each entry is copied log(count) times.
Tensor concatenated(std::span<const Tensor> parts, std::size_t axis) {
  if (parts.size() == 1) return parts[0];
  const Tensor a = concatenated(parts.first(parts.size() / 2), axis);
  const Tensor b = concatenated(parts.subspan(parts.size() / 2), axis);
  Shape shape = a.shape;
  if (b.axes() == a.axes() && axis < a.axes()) shape[axis] = b.shape[axis];
  if (shape != b.shape || axis >= a.axes())
    refuse("the shapes {} and {} cannot be joined along axis {}", shape_text(a.shape), shape_text(b.shape), axis);
  shape[axis] += a.shape[axis];
  const std::size_t columns = entries_in(std::span(checked(shape)).first(axis));
  const auto join = [columns](const Value& A, const Value& B) {
    return above(reshape(A, A.size() / columns, columns), reshape(B, B.size() / columns, columns));
  };
  return {join(a.value, b.value), shape, a.unrounded && b.unrounded ? join(a.unrounded, b.unrounded) : Value()};
}

Tensor masked(const Tensor& a, const std::function<bool(std::int64_t, std::int64_t)>& keeps) {
  if (a.axes() < 2) refuse("it needs a matrix, and this has the shape {}", shape_text(a.shape));
  const std::size_t columns = a.shape.back();
  auto places = std::make_shared<Places>(a.size());
  for (std::uint32_t k = 0; k < a.size(); ++k) {
    const auto row = static_cast<std::int64_t>(k / columns % a.shape[a.axes() - 2]);
    (*places)[k] = keeps(row, static_cast<std::int64_t>(k % columns)) ? k : nowhere;
  }
  return moved(a, a.shape, [&](const Value& A) { return gather(A, places); });
}

Shape common_shape(const Shape& a, const Shape& b) {
  Shape shape = padded_to(a, std::max(a.size(), b.size()));
  const Shape other = padded_to(b, shape.size());
  for (std::size_t k = 0; k < shape.size(); ++k) {
    if (shape[k] != other[k] && shape[k] != 1 && other[k] != 1)
      refuse("the shapes {} and {} cannot be broadcast together", shape_text(a), shape_text(b));
    shape[k] = std::max(shape[k], other[k]);
  }
  return checked(shape);
}

Tensor pairwise(const Tensor& a, const Tensor& b, const std::function<Value(const Value&, const Value&)>& f) {
  if (a.is_setting && b.is_setting)
    return Tensor::setting(math::constant<Value>([&] { return f(a.value, b.value); }));
  const Shape shape = common_shape(a.shape, b.shape);
  // Values of one shape keep it, and with it the bound that a buffer on a manifold has for each of its points.
  if (a.shape == b.shape || b.size() == 1)
    return {f(a.value, b.with_rows(b.size() == 1 ? 1 : a.value.rows())), shape};
  if (a.size() == 1) return {f(a.value, b.value), shape};
  for (std::size_t split = 0; split <= shape.size(); ++split) {
    const std::optional<std::size_t> of_a = rows_at(a.shape, shape, split);
    const std::optional<std::size_t> of_b = rows_at(b.shape, shape, split);
    if (of_a && of_b) return {f(a.with_rows(*of_a), b.with_rows(*of_b)), shape};
  }
  return pairwise(repeated_to(a, shape), repeated_to(b, shape), f);
}

Tensor one_hot(const Tensor& labels, std::size_t classes) {
  Shape shape = labels.shape;
  shape.push_back(classes);
  checked(shape);
  const auto fail = [classes](double label) {
    throw Breakdown(
        Breakdown::Cause::undefined,
        fmt::format("a label or an index is {}, and it must be a whole number from 0 to {}", label, classes - 1));
  };
  return Tensor::data(one_hot(labels.unrounded ? labels.unrounded : labels.value, classes, fail), shape);
}

}  // namespace sgdref
