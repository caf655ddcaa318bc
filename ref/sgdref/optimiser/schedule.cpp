#include "sgdref/optimiser/schedule.hpp"

#include "sgdref/base/limits.hpp"

namespace sgdref {

double Schedule::take(const Case& c, const Field& list, const std::function<double(const Field&)>& value_of) {
  std::vector<double> values;
  for (const Field& item : list.list(limits::json_bytes)) values.push_back(value_of(item));
  if (values.size() < c.steps_with_inputs())
    list.refuse(
        fmt::format("needs one value for each of the {} steps, and has {}", c.steps_with_inputs(), values.size()));
  name_ += list.place();
  row_of_step_ = c.row_of_step();
  values_ = std::make_shared<const std::vector<double>>(values);
  return std::ranges::max(values, {}, [](double value) { return std::abs(value); });
}

double Schedule::read(const Case& c, const Field& field, Reader reader) {
  return field.is_list() ? take(c, field, reader) : (field.*reader)();
}

double Schedule::read(const Case& c, const Field& field, std::size_t k, std::size_t count) {
  const auto entry = [=](const Field& tuple) {
    const std::vector<double> numbers = tuple.numbers(limits::json_bytes);
    if (numbers.size() != count)
      tuple.refuse(fmt::format("must have {} numbers, and has {}", count, numbers.size()));
    return numbers[k];
  };
  name_ = fmt::format("entry {} of ", k);
  return field.list(limits::json_bytes)[0].is_list() ? take(c, field, entry) : entry(field);
}

Value Schedule::or_fixed(double fixed) const {
  if (!values_) return constant(fixed);
  return Step::number(name_, [values = values_, row = row_of_step_](std::uint64_t t) {
    return (*values)[std::min(row(t), values->size() - 1)];
  });
}

}  // namespace sgdref
