// What an expression can give, and the arguments of one call.
#pragma once

#include <map>

#include "sgdref/base/fields.hpp"
#include "sgdref/language/tensor.hpp"

namespace sgdref {

struct Object {
  enum class Kind { array, tuple, text, none };

  Object() = default;
  Object(Tensor a) : kind(Kind::array), array(std::move(a)) {}  // NOLINT(google-explicit-constructor)
  explicit Object(std::vector<Object> parts) : kind(Kind::tuple), items(std::move(parts)) {}
  explicit Object(std::string words) : kind(Kind::text), text(std::move(words)) {}

  // Each refuses an object of another kind. A tuple of arrays counts as their stack.
  [[nodiscard]] Tensor tensor() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] std::int64_t integer() const;
  // One whole number, or a tuple of them.
  [[nodiscard]] std::vector<std::int64_t> integers() const;
  // As a condition. It must be known before the run.
  [[nodiscard]] bool holds() const;

  Kind kind = Kind::none;
  Tensor array;
  std::vector<Object> items;
  std::string text;
};

// A function takes its arguments in their order, each by its place or its name.
class Arguments {
 public:
  Arguments(std::vector<Object> by_place, std::map<std::string, Object> by_name)
      : by_place_(std::move(by_place)), by_name_(std::move(by_name)) {}

  // Nothing, if it is left out or is None.
  std::optional<Object> optional(const std::string& name);
  Object next(const std::string& name);
  Tensor tensor(const std::string& name = "a") { return next(name).tensor(); }
  bool flag(const std::string& name) { return optional(name).value_or(Tensor::number(0)).holds(); }
  // The axes of `a` that the next argument names, or all of them.
  Axes axes_of(const Tensor& a);
  // One such axis.
  std::size_t axis_of(const Tensor& a, std::int64_t by_default);
  // All that are left, as in reshape(a, 2, 3), or one tuple that has them.
  std::vector<std::int64_t> integers(const std::string& name);
  Shape shape();
  [[nodiscard]] std::size_t left() const { return by_place_.size() - taken_; }

  // Refuses any that no one has taken.
  void finish() const;

 private:
  std::vector<Object> by_place_;
  std::map<std::string, Object> by_name_;
  std::size_t taken_ = 0;
  std::vector<std::string> asked_;
};

using Functions = std::map<std::string, std::function<Object(Arguments&)>>;

// NumPy's functions and operators, by name.
const Functions& array_functions();

}  // namespace sgdref
