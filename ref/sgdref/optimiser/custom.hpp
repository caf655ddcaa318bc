// A stage that is not in the table, such as a mistake.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct Custom {
  std::function<void(Step&)> record;
  bool remembers = false;
  bool is_on_gradient = false;  // as clipping is, so that a log may have the gradient from before it or after it

  // No case asks for one.
  static std::optional<Custom> of(const Case& /*c*/, const Field& /*update*/) { return {}; }
};

}  // namespace sgdref::stages
