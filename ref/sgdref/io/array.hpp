// An array of numbers in a file or in memory, read a row at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sgdref/base/shape.hpp"
#include "sgdref/scalar/printing.hpp"

namespace sgdref {

// A NumPy type: its kind letter (f, i, u, b, or V for the raw bytes of ml_dtypes) and its size.
struct ElementType {
  char kind = 'f';
  std::size_t bytes = 8;
  bool big_endian = false;
  std::optional<Format> raw;  // what V1 was declared to hold

  // From a descr such as "<f8". `name` is the file, for messages.
  static ElementType parse(std::string_view descr, const std::string& name);
  // The floating-point format that the type implies. NumPy's V implies none: it has to be declared.
  [[nodiscard]] std::optional<Format> format() const;
};

// Copies share the bytes but not the buffers, so give each thread its own.
class Array {
 public:
  using Reader = std::function<void(std::uint64_t offset, std::span<char> out)>;

  Array(std::string name, Shape shape, ElementType type, bool fortran_order, Reader reader);
  // In C order. The caller keeps the memory alive.
  static Array view(std::string name, Shape shape, ElementType type, const void* data);
  static Array of(std::string name, Shape shape, std::vector<double> values);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const ElementType& type() const { return type_; }
  [[nodiscard]] std::uint64_t rows() const { return shape_.empty() ? 1 : shape_[0]; }
  [[nodiscard]] std::uint64_t row_size() const { return row_size_; }
  [[nodiscard]] std::uint64_t bytes() const { return rows() * row_size_ * type_.bytes; }

  Printing printing;  // where its numbers were read from decimal text

  // Other views of its numbers. Nothing is copied until it is read.
  // The same numbers in C order, in another shape of the same size.
  [[nodiscard]] Array reshaped(Shape shape) const;
  // The part at that index of an axis, without the axis.
  [[nodiscard]] Array taken(std::size_t axis, std::uint64_t index) const;
  // With each row, which is a matrix, transposed.
  [[nodiscard]] Array with_rows_transposed() const;
  [[nodiscard]] Array transposed() const;

  // Several formats are saved as V1. It is read as the storage of the declared precision.
  void read_raw_as(const std::optional<Precision>& declared);

  // One row, in C order whatever the order of the file.
  void read(std::uint64_t row, double* out);
  std::vector<double> read_all();

  // Refuses any other shape, and says what looks wrong. Axes of length 1 do not count.
  void require_shape(const Shape& wanted, std::string_view meaning) const;
  [[nodiscard]] bool has_shape(const Shape& wanted) const;

 private:
  void fetch(std::uint64_t row);
  const char* bytes_of(std::uint64_t row);
  [[nodiscard]] Array seen_as(Shape shape, bool fortran_order, Reader reader) const;
  // A reader in C order, whose item k of a row is our item place(k) of that row.
  [[nodiscard]] Reader by_rows(const std::function<std::uint64_t(std::uint64_t)>& place) const;

  std::string name_;
  Shape shape_;
  ElementType type_;
  bool fortran_order_;
  Reader reader_;
  std::uint64_t row_size_ = 1;
  std::vector<char> block_;  // rows first_ … first_ + count_ − 1, in C order
  std::uint64_t first_ = 0;
  std::uint64_t count_ = 0;
};

using Arrays = std::map<std::string, Array>;

}  // namespace sgdref
