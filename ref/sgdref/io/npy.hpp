// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <fstream>

#include "sgdref/io/array.hpp"
#include "sgdref/io/files.hpp"

namespace sgdref {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

// `reader` gives the `size` bytes of a whole .npy file. Only its header is read here.
Array open_npy(const std::string& name, std::uint64_t size, const Array::Reader& reader);
Array open_npy(const fs::path& path);

// Writes an array in C order, as its values come.
class NpyWriter {
 public:
  enum class Type { float32, float64, int64 };

  NpyWriter(const fs::path& path, Type type, const Shape& shape);
  void append(std::span<const double> values);
  void append(double value) { append({&value, 1}); }
  void close();

 private:
  std::string name_;
  Type type_;
  std::ofstream out_;
};

}  // namespace sgdref
