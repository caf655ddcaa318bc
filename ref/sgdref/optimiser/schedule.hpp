// A number of `update` that may change from step to step. The case then gives it as a list.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref {

class Schedule {
 public:
  using Reader = double (Field::*)() const;

  // Takes the field's values if it is a list. Returns the one of the largest size, or the field's one number.
  double read(const Case& c, const Field& field, Reader reader);
  // The same, for entry k of each step's tuple of so many numbers.
  double read(const Case& c, const Field& field, std::size_t k, std::size_t count);

  explicit operator bool() const { return values_ != nullptr; }
  // The step's own value, or `fixed` where there is no list.
  [[nodiscard]] Value or_fixed(double fixed) const;

 private:
  double take(const Case& c, const Field& list, const std::function<double(const Field&)>& value_of);

  std::string name_;
  std::function<std::uint64_t(std::uint64_t t)> row_of_step_;
  std::shared_ptr<const std::vector<double>> values_;
};

}  // namespace sgdref
