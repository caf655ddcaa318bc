// NumPy's files: .npy in versions 1 to 3, and .npz archives, compressed or not.
#pragma once

#include "sgdref/io/array.hpp"
#include "sgdref/io/files.hpp"

namespace sgdref {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

// Only the header is read here.
Array open_npy(const fs::path& path);
// Those of these names that the folder has as .npy files.
Arrays open_present(const fs::path& folder, const Names& names);

// The members go by their names without ".npy".
struct Archive {
  Arrays arrays;                   // those that were wanted, and no others are unpacked
  std::vector<std::string> names;  // of all
};
Archive open_npz(const fs::path& path, const std::function<bool(const std::string& name, bool alone)>& wanted);

// The types that sgdref writes. A file is its header, and then its values in C order.
enum class Stored { float32, float64, int64 };
std::string npy_header(Stored type, const Shape& shape);
std::string npy_data(Stored type, std::span<const double> values);
// Each member is the content of a .npy file. Nothing is compressed.
void write_npz(const fs::path& path, const std::map<std::string, std::string>& members);

}  // namespace sgdref
