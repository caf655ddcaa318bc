#include "sgdref/io/run_axes.hpp"

#include <fmt/ranges.h>

#include <numeric>

#include "sgdref/base/limits.hpp"
#include "sgdref/io/case_names.hpp"
#include "sgdref/model/custom.hpp"

namespace sgdref {
namespace {

std::vector<std::size_t> custom_axes(const Case& c, const std::string& role, const Shape& shape) {
  for (const CustomModel::Named& input : c.model.custom->inputs) {
    const std::size_t own = input.shape.size();
    if (role == of_input + input.name)
      return has_batch_axis(c, shape, own) ? std::vector{own + 2, own + 1} : std::vector{own + 1, own + 2};
  }
  for (const CustomModel::Named& constant : c.model.custom->constants) {
    if (role == of_constant + constant.name) return {constant.shape.size()};
  }
  for (const Parameter& p : c.parameters()) {
    if (role == role_of_parameter(c, p)) return {p.shape.size(), p.shape.size() + 1};
  }
  return {shape.size()};
}

// The numbers of axes that one run's input may have, likeliest first.
std::vector<std::size_t> usual_axes(const Case& c, const std::string& role, const Array& input,
                                    std::uint64_t steps) {
  const Shape& shape = input.shape();
  if (c.model.custom && role != "step_size" && role != "rows") return custom_axes(c, role, shape);
  if (role.starts_with(of_update)) return {shape.size()};
  const std::size_t of_state = c.model.has_columns ? 2 : 1;
  if (role == "samples" || role == "samples_2" || role == "labels") {
    const std::size_t own = role == "labels"    ? 0
                            : role == "samples" ? c.model.orders()[0]
                                                : c.model.orders().back();
    return has_batch_axis(c, shape, own) && c.steps != 1 ? std::vector{own + 2, own + 1}
                                                         : std::vector{own + 1, own + 2};
  }
  if (role == "step_size")
    return !shape.empty() && shape.back() == steps ? std::vector<std::size_t>{1} : std::vector<std::size_t>{0, 1};
  if (role == "rows") return {2, 1};
  if (role == "noise") return {of_state + 1};
  const std::size_t own = role == "x" || role == "theta" ? of_state : 1;
  // A run folder's x.npy has a row for each step.
  return shape.size() == own + 1 && input.name().ends_with(".npy") && input.rows() == steps + 1
             ? std::vector{own + 1}
             : std::vector{own, own + 1};
}

}  // namespace

RunAxes::RunAxes(const std::vector<int>& axes, const SavedArrays& log) {
  const Array& values = log.arrays.at(log.arrays.contains("x") ? "x" : "overlap");
  const auto rank = static_cast<int>(values.shape().size());
  for (const int axis : axes) {
    if (axis < -rank || axis >= rank || static_cast<int>(axes.size()) >= rank)
      refuse("--runs-axis {}: {} has the shape {}, which has no such axis beside its steps", axis, values.name(),
             shape_text(values.shape()));
    axes_.push_back(axis < 0 ? axis + rank : axis);
  }
  std::ranges::sort(axes_);
  if (std::ranges::adjacent_find(axes_) != axes_.end()) refuse("--runs-axis: an axis is given twice");
  for (const std::size_t axis : axes_) lengths_.push_back(values.shape()[axis]);
  if (count() == 0 || count() > limits::sweep_runs)
    refuse("{}: has {} runs; there may be from 1 to {}", values.name(), count(), limits::sweep_runs);
}

std::uint64_t RunAxes::count() const {
  return std::accumulate(lengths_.begin(), lengths_.end(), std::uint64_t{1}, std::multiplies{});
}

Shape RunAxes::indices_of(std::uint64_t run) const {
  Shape indices(lengths_.size());
  for (std::size_t k = indices.size(); k-- > 0; run /= lengths_[k]) indices[k] = run % lengths_[k];
  return indices;
}

std::string RunAxes::name_of(std::uint64_t run) const {
  return axes_.size() == 1 ? std::to_string(run) : shape_text(indices_of(run));
}

SavedArrays RunAxes::log_of(std::uint64_t run, SavedArrays log) const {
  const Shape indices = indices_of(run);
  for (auto& [role, array] : log.arrays) {
    if (role == "step" && (array.shape().size() == 1 || log.text)) continue;
    for (std::size_t k = axes_.size(); k-- > 0;) {
      if (axes_[k] >= array.shape().size() || array.shape()[axes_[k]] != lengths_[k])
        refuse("{}: has the shape {}, but its axis {} should count the {} runs", array.name(),
               shape_text(array.shape()), axes_[k], lengths_[k]);
      array = array.taken(axes_[k], indices[k]);
    }
  }
  return log;
}

std::optional<Shape> RunAxes::place_in(const Array& input, std::size_t extra, std::uint64_t run) const {
  const Shape& shape = input.shape();
  Shape indices = indices_of(run);
  if (extra == 0) return Shape{};
  if (extra == lengths_.size()) {
    for (std::size_t k = 0; k < extra; ++k) {
      if (shape[k] != lengths_[k] && shape[k] != 1) return {};
      indices[k] %= shape[k];
    }
    return indices;
  }
  const auto matches = extra == 1 ? std::ranges::count(lengths_, shape[0]) : 0;
  if (matches > 1)
    refuse(
        "{}: its axis of length {} could go with more than one of the runs' axes {}; give it an axis of length 1 "
        "for each other",
        input.name(), shape[0], shape_text(lengths_));
  if (matches == 0) return {};
  return Shape{indices[std::ranges::find(lengths_, shape[0]) - lengths_.begin()]};
}

Arrays RunAxes::inputs_of(std::uint64_t run, const Case& c, Arrays inputs) const {
  std::uint64_t steps = c.steps;
  const auto take = [&](const std::string& role, Array& input) {
    const std::size_t rank = input.shape().size();
    if (role == "step_size" && rank == 1 && input.rows() == steps && std::ranges::count(lengths_, steps) > 0)
      refuse(
          "{}: has one entry for each step, or for each run; give it the shape ({}, 1) for the runs or (1, {}) for "
          "the steps",
          input.name(), steps, steps);
    for (const std::size_t usual : usual_axes(c, role, input, steps)) {
      const std::optional<Shape> place = rank >= usual ? place_in(input, rank - usual, run) : std::nullopt;
      if (!place) continue;
      for (const std::uint64_t index : *place) input = input.taken(0, index);
      return;
    }
    if (rank > 1)
      refuse("{}: has the shape {}, which is neither one run's nor has the runs {} first", input.name(),
             shape_text(input.shape()), shape_text(lengths_));
  };
  if (const auto samples = inputs.find("samples"); samples != inputs.end()) {
    take("samples", samples->second);
    const bool batched = samples->second.shape().size() == c.model.orders()[0] + 2U;
    if (steps == 0) steps = samples->second.rows() / (batched ? 1 : c.update.batch) * c.reuse;
  }
  for (auto& [role, input] : inputs) {
    if (role != "samples") take(role, input);
  }
  return inputs;
}

}  // namespace sgdref
