// NumPy's .npz archives, compressed or not.
#pragma once

#include <map>

#include "sgdref/io/npy.hpp"

namespace sgdref {

// The members by their names without ".npy". Only those that `wanted` accepts are unpacked.
std::map<std::string, Array> open_npz(
    const fs::path& path, const std::function<bool(const std::string& name, std::size_t members)>& wanted);

}  // namespace sgdref
