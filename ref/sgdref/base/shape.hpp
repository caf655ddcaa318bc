// The lengths of an array's axes, as in NumPy: the last axis runs fastest.
#pragma once

#include <fmt/ranges.h>

#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <vector>

namespace sgdref {

using Shape = std::vector<std::uint64_t>;

// As Python prints it: (257, 64).
inline std::string shape_text(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

inline std::size_t entries_in(std::span<const std::uint64_t> lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), std::size_t{1}, std::multiplies{});
}

}  // namespace sgdref
