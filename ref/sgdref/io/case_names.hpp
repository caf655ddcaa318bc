// The arrays whose names come from the case: its parameters with their gradients and buffers, a custom model's
// inputs and constants, and the numbers of its update. A user's name may be one that has a fixed meaning elsewhere,
// such as Q or noise, so the roles of a custom model's arrays have a word before the name.
#pragma once

#include "sgdref/case/case.hpp"
#include "sgdref/io/array.hpp"
#include "sgdref/io/files.hpp"

namespace sgdref {

inline constexpr const char* of_input = "input ";
inline constexpr const char* of_constant = "constant ";
inline constexpr const char* of_update = "update ";

// The first parameter has the role x, whatever its name.
std::string role_of_parameter(const Case& c, const Parameter& p);

// The role of an array in a log, and among inputs. A gradient or a buffer has its own name as its role.
std::optional<std::string> log_role_in(const Case& c, const std::string& name);
std::optional<std::string> input_role_in(const Case& c, const std::string& name);

// The .npy files of a folder that have such a role.
Arrays open_by_role(const fs::path& folder, const Case& c, decltype(log_role_in)& role_in);

// Whether there are samples among them, or any input of a custom model.
bool has_samples(const Arrays& arrays);

}  // namespace sgdref
