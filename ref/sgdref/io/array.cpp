#include "sgdref/io/array.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <memory>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/base/simd.hpp"

namespace sgdref {
namespace {

static_assert(std::endian::native == std::endian::little);

template <class T, class F = std::identity>
void decode_as(const char* bytes, std::span<double> out, F convert = {}) {
  simd::vectorised([=, count = out.size()] {
    SGDREF_INDEPENDENT
    for (std::size_t i = 0; i < count; ++i) {
      T raw;
      std::memcpy(&raw, bytes + i * sizeof(T), sizeof(T));
      out[i] = static_cast<double>(convert(raw));
    }
  });
}

template <class Signed>
void decode_integers(char kind, const char* bytes, std::span<double> out) {
  kind == 'i' ? decode_as<Signed>(bytes, out) : decode_as<std::make_unsigned_t<Signed>>(bytes, out);
}

void decode(const ElementType& type, const char* bytes, std::span<double> out) {
  const auto narrow = [format = type.raw.value_or(e5m2)](std::uint8_t bits) { return format.decode(bits); };
  const auto brain = [](std::uint32_t top) { return std::bit_cast<float>(top << 16); };
  const auto half = [](std::uint16_t bits) { return binary16.decode(bits); };
  if (type.kind == 'f' || type.kind == 'V') {
    if (type.bytes == 1) return decode_as<std::uint8_t>(bytes, out, narrow);
    if (type.kind == 'V') return decode_as<std::uint16_t>(bytes, out, brain);
    if (type.bytes == 2) return decode_as<std::uint16_t>(bytes, out, half);
    return type.bytes == 4 ? decode_as<float>(bytes, out) : decode_as<double>(bytes, out);
  }
  if (type.bytes == 1) return decode_integers<std::int8_t>(type.kind, bytes, out);
  if (type.bytes == 2) return decode_integers<std::int16_t>(type.kind, bytes, out);
  if (type.bytes == 4) return decode_integers<std::int32_t>(type.kind, bytes, out);
  decode_integers<std::int64_t>(type.kind, bytes, out);
}

// Without the axes of length 1, but for the first, which counts the rows.
Shape squeezed(Shape shape) {
  if (!shape.empty()) shape.erase(std::remove(shape.begin() + 1, shape.end(), 1), shape.end());
  return shape;
}

}  // namespace

ElementType ElementType::parse(std::string_view descr, const std::string& name) {
  const bool big_endian = descr.starts_with('>');
  const std::string_view code = descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  for (const std::string_view known :
       {"f1", "f2", "f4", "f8", "V1", "V2", "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"}) {
    if (code == known) return {code[0], static_cast<std::size_t>(code[1] - '0'), big_endian};
  }
  if (code == "f16" || code == "f12") {
    refuse(
        "{}: has NumPy's type longdouble, which is x87's 80-bit format on x86 and not binary128, and the file does "
        "not say which; save float64, or save a quad run as text or as x and x_tail",
        name);
  }
  if (code.starts_with('O'))
    refuse(
        "{}: is an object array, which holds pickles and not numbers; stack the rows with np.stack and save again",
        name);
  refuse("{}: has the type '{:.40}', which holds no real numbers; save float16, float32 or float64", name, descr);
}

std::optional<Format> ElementType::format() const {
  if (kind != 'f') return {};
  return bytes == 1 ? e5m2 : bytes == 2 ? binary16 : bytes == 4 ? binary32 : binary64;
}

Array::Array(std::string name, Shape shape, ElementType type, bool fortran_order, Reader reader)
    : name_(std::move(name)),
      shape_(std::move(shape)),
      type_(type),
      fortran_order_(fortran_order && shape_.size() > 1),
      reader_(std::move(reader)) {
  auto claimed = static_cast<double>(type_.bytes);
  for (const std::uint64_t length : shape_) claimed *= static_cast<double>(std::max<std::uint64_t>(length, 1));
  if (claimed > limits::array_bytes) {
    refuse("{}: the shape {} claims {:.4g} GiB; the limit is {} GiB", name_, shape_text(shape_), claimed * 0x1p-30,
           limits::array_bytes * 0x1p-30);
  }
  for (std::size_t axis = 1; axis < shape_.size(); ++axis) row_size_ *= shape_[axis];
}

Array Array::view(std::string name, Shape shape, ElementType type, const void* data) {
  return {std::move(name), std::move(shape), type, false, [data](std::uint64_t offset, std::span<char> out) {
            std::copy_n(static_cast<const char*>(data) + offset, out.size(), out.data());
          }};
}

Array Array::of(std::string name, Shape shape, std::vector<double> values) {
  const auto kept = std::make_shared<const std::vector<double>>(std::move(values));
  Array array = view(std::move(name), std::move(shape), {}, kept->data());
  array.reader_ = [kept, read = array.reader_](std::uint64_t offset, std::span<char> out) { read(offset, out); };
  return array;
}

void Array::fetch(std::uint64_t row) {
  const std::uint64_t item = type_.bytes;
  // In Fortran order a row is spread over the whole file, so it pays to take many at once.
  const std::uint64_t block_bytes = fortran_order_ ? 16 * limits::mebibyte : 65536;
  const std::uint64_t block_rows = std::max<std::uint64_t>(1, block_bytes / (row_size_ * item));
  const std::uint64_t first = row / block_rows * block_rows;
  const std::uint64_t count = std::min(block_rows, rows() - first);
  count_ = 0;
  block_.resize(count * row_size_ * item);
  if (!fortran_order_) reader_(first * row_size_ * item, block_);

  // The file holds one run of rows() values for each entry of a row. Short runs are read several at a time.
  const std::uint64_t together = std::max<std::uint64_t>(1, 65536 / (rows() * item));
  std::vector<char> runs;
  for (std::uint64_t k = 0; fortran_order_ && k < row_size_; ++k) {
    if (k % together == 0) {
      runs.resize(((std::min(together, row_size_ - k) - 1) * rows() + count) * item);
      reader_((k * rows() + first) * item, runs);
    }
    std::uint64_t place = 0;
    for (std::uint64_t axis = 1, rest = k; axis < shape_.size(); rest /= shape_[axis++])
      place = place * shape_[axis] + rest % shape_[axis];
    for (std::uint64_t i = 0; i < count; ++i) {
      std::copy_n(&runs[(k % together * rows() + i) * item], item, &block_[(i * row_size_ + place) * item]);
    }
  }
  for (std::size_t at = 0; type_.big_endian && at < block_.size(); at += item)
    std::reverse(&block_[at], &block_[at] + item);
  first_ = first;
  count_ = count;
}

void Array::read_raw_as(const std::optional<Precision>& declared) {
  if (type_.kind == 'V' && type_.bytes == 1 && declared &&
      declared->storage.digits + declared->storage.exponent_bits <= 8)
    type_.raw = declared->storage.plain();
}

void Array::read(std::uint64_t row, double* out) {
  if (type_.kind == 'V' && type_.bytes == 1 && !type_.raw) {
    refuse(
        "{}: has NumPy's raw type V1, which does not say its format. It is read as the declared --precision if "
        "that has 8 bits or fewer, such as e4m3+float; else save it as float32",
        name_);
  }
  if (row >= rows()) refuse("{}: has no row {}", name_, row);
  if (row_size_ != 0) decode(type_, bytes_of(row), {out, row_size_});
}

const char* Array::bytes_of(std::uint64_t row) {
  if (row < first_ || row >= first_ + count_) fetch(row);
  return &block_[(row - first_) * row_size_ * type_.bytes];
}

std::vector<double> Array::read_all() {
  if (static_cast<double>(rows() * row_size_) > limits::sample_entries)
    refuse("{}: the shape {} is too large for its role", name_, shape_text(shape_));
  std::vector<double> values(rows() * row_size_);
  for (std::uint64_t row = 0; row < rows() && row_size_ != 0; ++row) read(row, &values[row * row_size_]);
  return values;
}

bool Array::has_shape(const Shape& wanted) const { return squeezed(shape_) == squeezed(wanted); }

void Array::require_shape(const Shape& wanted, std::string_view meaning) const {
  if (has_shape(wanted)) return;
  const Shape ours = squeezed(wanted);
  const Shape theirs = squeezed(shape_);
  const bool transposed = std::is_permutation(ours.begin(), ours.end(), theirs.begin(), theirs.end()) ||
                          std::is_permutation(wanted.begin(), wanted.end(), shape_.begin(), shape_.end());
  refuse("{}: has the shape {}, but {} is {}{}", name_, shape_text(shape_), meaning, shape_text(wanted),
         transposed ? "; it looks transposed" : "");
}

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
