// A stage that is not in the table, such as a mistake.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct Custom {
  std::function<void(Step&)> record;
  bool remembers = false;

  // No case asks for one.
  static std::optional<Custom> of(const Case& /*c*/, const Field& /*update*/) { return {}; }
};

}  // namespace sgdref::stages
