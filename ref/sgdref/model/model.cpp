#include "sgdref/model/model.hpp"

#include "sgdref/model/custom.hpp"
#include "sgdref/program/derivative.hpp"

namespace sgdref {

Values Model::gradient(const Values& x, const Batch& batch) const {
  const Value& a = batch.arrays[0];
  if (slope) return {batch.outer(a, slope.in<Value>()(inner(x[0], a, matrix_form), batch.labels))};
  return written_gradient ? written_gradient(x, batch) : derived_gradient(loss(x, batch), x, batch);
}

Parameters Model::parameters(std::size_t N, const Space& space) const {
  Parameters all;
  all.add(custom ? custom->parameters[0]
                 : Parameter{"x", N, rank, space, 0, has_columns ? Shape{N, rank} : Shape{N}});
  for (const Parameter& parameter : further) all.add(parameter);
  return all;
}

std::optional<std::size_t> Model::trains(std::string_view name) const {
  const auto found = std::ranges::find(further, name, &Parameter::name);
  return found != further.end() ? std::optional<std::size_t>(1 + (found - further.begin())) : std::nullopt;
}

}  // namespace sgdref
