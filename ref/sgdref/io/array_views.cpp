// Other views of an array's numbers. Nothing is copied until it is read.
#include <algorithm>

#include "sgdref/io/array.hpp"

namespace sgdref {

Array Array::seen_as(Shape shape, bool fortran_order, Reader reader) const {
  Array other(name_, std::move(shape), type_, fortran_order, std::move(reader));
  other.printing = printing;
  return other;
}

Array::Reader Array::by_rows(const std::function<std::uint64_t(std::uint64_t)>& place) const {
  Array source = seen_as(shape_, fortran_order_, reader_);
  source.type_.big_endian = false;  // the view swaps the bytes
  return [source, place](std::uint64_t offset, std::span<char> out) mutable {
    const std::uint64_t item = source.type_.bytes;
    for (std::uint64_t at = 0, k = offset / item; at < out.size(); at += item, ++k)
      std::copy_n(source.bytes_of(k / source.row_size_) + place(k % source.row_size_) * item, item, &out[at]);
  };
}

Array Array::renamed(std::string name) const {
  Array other = seen_as(shape_, fortran_order_, reader_);
  other.name_ = std::move(name);
  return other;
}

Array Array::reshaped(Shape shape) const {
  return seen_as(std::move(shape), false, fortran_order_ ? by_rows(std::identity{}) : reader_);
}

Array Array::with_rows_transposed() const {
  const std::uint64_t m = shape_.at(1);
  const std::uint64_t n = shape_.at(2);
  return seen_as({rows(), n, m}, false, by_rows([m, n](std::uint64_t k) { return k % m * n + k / m; }));
}

Array Array::transposed() const { return seen_as({shape_.rbegin(), shape_.rend()}, !fortran_order_, reader_); }

// The file has that part as pieces of equal length, one in every shape[axis].
Array Array::taken(std::size_t axis, std::uint64_t index) const {
  std::uint64_t piece = type_.bytes;
  for (std::size_t k = 0; k < shape_.size(); ++k) piece *= (fortran_order_ ? k < axis : k > axis) ? shape_[k] : 1;
  Shape shape = shape_;
  shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
  return seen_as(shape, fortran_order_,
                 [=, read = reader_, count = shape_[axis]](std::uint64_t offset, std::span<char> out) {
                   while (!out.empty()) {
                     const std::uint64_t size = std::min<std::uint64_t>(out.size(), piece - offset % piece);
                     read((offset / piece * count + index) * piece + offset % piece, out.first(size));
                     offset += size;
                     out = out.subspan(size);
                   }
                 });
}

}  // namespace sgdref
