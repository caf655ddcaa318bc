#include "sgdref/io/given_inputs.hpp"

#include <nlohmann/json.hpp>

#include "sgdref/base/limits.hpp"
#include "sgdref/case/custom_inputs.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/io/case_names.hpp"
#include "sgdref/model/custom.hpp"

namespace sgdref {
namespace {

Shape after(Shape first, const Shape& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

void read_finite(Array& array, std::uint64_t row, double* entries) {
  array.read(row, entries);
  if (!std::all_of(entries, entries + array.row_size(), [](double x) { return std::isfinite(x); }))
    refuse("{}: row {}: holds NaN or infinity", array.name(), row);
}

// The array itself, or with `may_have_rows` its row 0.
Matrix<double> entries_of(const Array& array, const Shape& shape, bool may_have_rows) {
  const bool has_rows = may_have_rows && array.rows() > 0 && array.has_shape(after({array.rows()}, shape));
  if (!has_rows) array.require_shape(shape, "the case's");
  Array rows = has_rows ? array : array.reshaped({1, entries_in(shape)});
  Matrix<double> entries(entries_in(shape));
  read_finite(rows, 0, entries.data());
  return entries;
}

}  // namespace

std::optional<std::uint64_t> line_up_inputs(const Case& c, Arrays& arrays) {
  const Array* first = nullptr;
  for (const CustomModel::Named& input : c.model.custom->inputs) {
    const auto given = arrays.find(of_input + input.name);
    if (given == arrays.end()) continue;
    Array& array = given->second;
    const bool in_batches = !array.has_shape(after({array.rows()}, input.shape)) &&
                            array.has_shape(after({array.rows(), c.update.batch}, input.shape));
    if (!in_batches)
      array.require_shape(after({array.rows()}, input.shape), "with a row for each sample, the case's");
    array = array.reshaped({array.rows() * (in_batches ? c.update.batch : 1), entries_in(input.shape)});
    if (first != nullptr && first->rows() != array.rows())
      refuse("{}: has {} samples, and {} has {}", array.name(), array.rows(), first->name(), first->rows());
    if (array.rows() == 0) refuse("{}: has no samples", array.name());
    first = &array;
  }
  return first != nullptr ? std::optional(first->rows()) : std::nullopt;
}

Inputs given_custom_inputs(const Case& c, Arrays& arrays) {
  GivenValues given;
  for (const CustomModel::Named& input : c.model.custom->inputs) {
    const auto found = arrays.find(of_input + input.name);
    if (found == arrays.end()) continue;
    if (found->second.rows() < c.sample_rows())
      refuse("{}: has {} samples, and {} steps at a batch of {} need {}", found->second.name(),
             found->second.rows(), c.steps, c.update.batch, c.sample_rows());
    given.inputs[input.name] = [array = found->second](std::uint64_t row, double* entries) mutable {
      read_finite(array, row, entries);
    };
  }
  for (const CustomModel::Named& constant : c.model.custom->constants) {
    if (const auto found = arrays.find(of_constant + constant.name); found != arrays.end())
      given.constants[constant.name] = entries_of(found->second, constant.shape, false);
  }
  for (const Parameter& p : c.parameters()) {
    if (const auto found = arrays.find(role_of_parameter(c, p)); found != arrays.end())
      given.starts[p.name] = entries_of(found->second, p.shape, true);
  }
  return custom_inputs(c, std::move(given));
}

void take_schedules(Case& c, Arrays& arrays) {
  Json json = *c.json;
  for (auto& [role, array] : arrays) {
    // The widest number of an update is a tuple of three. Anything wider is a log of the program's own.
    if (!role.starts_with(of_update) || array.row_size() > 3 || array.row_size() == 0) continue;
    if (array.rows() > limits::scheduled_steps)
      refuse("{}: has {} rows; a number of the update can be given for up to {} steps", array.name(), array.rows(),
             limits::scheduled_steps);
    Json list = Json::array();
    std::vector<double> row(array.row_size());
    for (std::uint64_t k = 0; k < array.rows(); ++k) {
      read_finite(array, k, row.data());
      list.push_back(row.size() == 1 ? Json(row[0]) : Json(row));
    }
    json["update"][role.substr(std::string_view(of_update).size())] = array.shape().empty() ? list[0] : list;
    Json with_steps = json;
    set_field(with_steps, "steps", c.steps);  // so that the length is checked
    std::ignore =
        parse_case(with_steps, fmt::format("{} (as a part of {})", array.name(), c.name), Needs::inputs_given);
    c.json = std::make_shared<const Json>(json);
  }
}

Batches listed_batches(Case& c, Array given, std::optional<std::uint64_t> count) {
  if (c.reuse > 1 || c.dynamics.full_batch())
    refuse("{}: has no meaning with {}", given.name(), c.reuse > 1 ? "update.reuse" : "full-batch dynamics");
  if (c.steps == 0) c.steps = given.rows();
  const std::uint64_t B = c.update.batch;
  const std::uint64_t T = c.steps_with_inputs();
  if (!given.has_shape({std::max(T, given.rows()), B})) given.require_shape({T, B}, "the case's");
  const auto rows = std::make_shared<std::vector<double>>(given.read_all());
  rows->resize(T * B);
  const double end = count ? static_cast<double>(*count) : 0x1p53;
  c.listed_rows = 1;
  for (std::size_t k = 0; k < rows->size(); ++k) {
    const double row = (*rows)[k];
    if (!(row >= -1 && row < end && row == std::floor(row)))
      refuse("{}: row {}: {} is no row of the samples, which count from 0 to {}; −1 stands for none", given.name(),
             k / B, row, end - 1);
    c.listed_rows = std::max(*c.listed_rows, static_cast<std::uint64_t>(row + 1));
  }
  Batches batches{[rows, B, row_of_step = c.row_of_step(), name = given.name()](std::uint64_t k) {
    k = row_of_step(k / B + 1) * B + k % B;
    if (k >= rows->size()) refuse("{}: lists {} samples, and more are asked for", name, rows->size());
    return static_cast<std::uint64_t>(std::max((*rows)[k], 0.0));
  }};
  if (std::ranges::count(*rows, -1) == 0) return batches;

  // Only the steps that have less than a batch.
  const auto counts = std::make_shared<std::map<std::uint64_t, std::uint64_t>>();
  const auto skipped = std::make_shared<std::vector<std::uint64_t>>();
  for (std::uint64_t row = 0; row < T; ++row) {
    double* batch = rows->data() + row * B;
    const auto own = static_cast<std::uint64_t>(
        std::stable_partition(batch, batch + B, [](double k) { return k >= 0; }) - batch);
    const std::uint64_t t = c.listed_steps.empty() ? row + 1 : c.listed_steps[row];
    if (own < B) (*counts)[t] = own;
    if (own == 0) skipped->push_back(t);
  }
  batches.samples_at = [counts, B](std::uint64_t t) { return counts->contains(t) ? counts->at(t) : B; };
  batches.taken = [skipped](std::uint64_t t) {
    return t - (std::ranges::upper_bound(*skipped, t) - skipped->begin());
  };
  return batches;
}

Batches batches_in_order(Case& c, std::uint64_t count) {
  const std::uint64_t B = c.update.batch;
  if (c.dynamics.full_batch() || count >= c.sample_rows() || count + B <= c.sample_rows()) return {};
  c.listed_rows = count;
  return {[count](std::uint64_t k) { return std::min(k, count - 1); },
          [count, B, reuse = c.reuse](std::uint64_t t) { return (t - 1) / reuse < count / B ? B : count % B; }};
}

}  // namespace sgdref
