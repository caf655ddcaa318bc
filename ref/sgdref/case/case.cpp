#include "sgdref/case/case.hpp"

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/model/custom.hpp"

namespace sgdref {

std::function<std::uint64_t(std::uint64_t t)> Case::row_of_step() const {
  if (listed_steps.empty()) return [](std::uint64_t t) { return t - 1; };
  return [listed = listed_steps, file = name](std::uint64_t t) -> std::uint64_t {
    const auto found = std::ranges::lower_bound(listed, t);
    if (found == listed.end() || *found != t)
      refuse("{}: listed_steps: does not have step {}, so its inputs are not known", file, t);
    return found - listed.begin();
  };
}

double Case::state_entries() const {
  double entries = N() * static_cast<double>(model.rank);
  for (const Parameter& parameter : model.further)
    entries += static_cast<double>(parameter.rows_in_table(model.rank) * model.rank);
  return entries;
}

double Case::sample_entries() const {
  if (model.custom) return static_cast<double>(model.custom->sample_size());
  double entries = 0;
  for (const int p : model.orders())
    entries += shortcut ? N() * static_cast<double>(model.rank) : math::power(N(), p);
  return entries;
}

namespace {

// About a quarter of a formula's arrays are kept for its backward pass.
double working_bytes(const Case& c, double scalar_bytes) {
  return (c.sample_entries() + 6 * c.state_entries() + c.formula_entries / 4) * scalar_bytes;
}

}  // namespace

bool has_room(const Case& c, double scalar_bytes) {
  return c.sample_entries() <= limits::sample_entries && working_bytes(c, scalar_bytes) <= limits::working_bytes;
}

void require_room(const Case& c, double scalar_bytes) {
  if (has_room(c, scalar_bytes)) return;
  const double entries = c.sample_entries();
  const double bytes = working_bytes(c, scalar_bytes);
  const bool dense = c.model.tensor_theory && !c.shortcut && c.model.gaussian();
  refuse(
      "{}: dimension: at N = {} a sample has {:.4g} entries, and a step would need {:.4g} GiB; the limits are "
      "{:.4g} entries and {} GiB{}",
      c.name, c.dimension, entries, bytes * 0x1p-30, limits::sample_entries, limits::working_bytes * 0x1p-30,
      dense ? ". `run --shortcut` and `sweep` simulate the same law without the tensor" : "");
}

}  // namespace sgdref
