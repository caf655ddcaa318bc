// The two ways in which a call can end without a result.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace sgdref {

// Bad usage or input. The message names the file, the place and the cause.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The arithmetic of a run broke down: an overflow, or a step that lost rank.
class Breakdown : public InputError {
 public:
  using InputError::InputError;
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace sgdref
