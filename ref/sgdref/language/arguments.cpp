#include "sgdref/language/arguments.hpp"

namespace sgdref {

Tensor Object::tensor() const {
  if (kind == Kind::array) return array;
  if (items.empty()) refuse("an array is needed here, and not {}", kind == Kind::text ? "a text" : "None or ()");
  std::vector<Tensor> parts;
  for (const Object& item : items) {
    const Tensor part = item.tensor();
    Shape shape = part.shape;
    shape.insert(shape.begin(), 1);
    parts.push_back(reshaped(part, shape));
  }
  return concatenated(parts, 0);
}

double Object::number() const {
  if (!array.literal) refuse("a plain number is needed here");
  return *array.literal;
}

std::int64_t Object::integer() const {
  if (number() != std::floor(number()) || std::abs(number()) > 0x1p53) refuse("{} is no whole number", number());
  return static_cast<std::int64_t>(number());
}

std::vector<std::int64_t> Object::integers() const {
  if (kind != Kind::tuple) return {integer()};
  std::vector<std::int64_t> all;
  for (const Object& item : items) all.push_back(item.integer());
  return all;
}

bool Object::holds() const {
  if (kind == Kind::none) return false;
  if (!array.literal) refuse("a condition must be known before the run; for arrays and for t use where(…)");
  return *array.literal != 0;
}

std::optional<Object> Arguments::optional(const std::string& name) {
  asked_.push_back(name);
  if (left() > 0 && by_name_.contains(name)) refuse("the argument '{}' is given twice", name);
  const auto named = by_name_.extract(name);
  const Object given = left() > 0 ? by_place_[taken_++] : named ? named.mapped() : Object();
  return given.kind == Object::Kind::none ? std::nullopt : std::optional(given);
}

Object Arguments::next(const std::string& name) {
  std::optional<Object> given = optional(name);
  if (!given) refuse("the argument '{}' is missing", name);
  return *given;
}

Axes Arguments::axes_of(const Tensor& a) {
  const std::optional<Object> given = optional("axis");
  Axes axes(given ? 0 : a.axes());
  std::iota(axes.begin(), axes.end(), 0);
  if (!given) return axes;
  for (const std::int64_t axis : given->integers()) axes.push_back(a.axis(axis));
  return axes;
}

std::size_t Arguments::axis_of(const Tensor& a, std::int64_t by_default) {
  const std::optional<Object> given = optional("axis");
  return a.axis(given ? given->integer() : by_default);
}

std::vector<std::int64_t> Arguments::integers(const std::string& name) {
  std::vector<std::int64_t> all;
  while (left() > 1) all.push_back(next(name).integer());
  if (const std::optional<Object> last = optional(name))
    std::ranges::copy(last->integers(), std::back_inserter(all));
  return all;
}

Shape Arguments::shape() {
  const std::vector<std::int64_t> lengths = integers("shape");
  if (std::ranges::any_of(lengths, [](std::int64_t n) { return n < 0; })) refuse("a length cannot be negative");
  return checked({lengths.begin(), lengths.end()});
}

void Arguments::finish() const {
  if (left() > 0)
    refuse("there {} too many", left() == 1 ? "is one argument" : fmt::format("are {} arguments", left()));
  if (by_name_.empty()) return;
  const std::string& name = by_name_.begin()->first;
  refuse("unknown argument '{:.40}'; {}", name, suggest(name, {asked_.begin(), asked_.end()}));
}

}  // namespace sgdref
