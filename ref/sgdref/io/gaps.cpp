#include "sgdref/io/gaps.hpp"

#include <algorithm>
#include <map>

#include "sgdref/base/error.hpp"

namespace sgdref {
namespace {

using Indices = std::vector<std::size_t>;

// The stride is the commonest gap. A shorter one comes from one more row, such as the start or the end.
std::size_t stride_of(const Indices& filled) {
  if (filled.size() == 1) return std::max<std::size_t>(filled[0], 1);
  std::map<std::size_t, std::size_t> count;
  for (std::size_t i = 1; i < filled.size(); ++i) count[filled[i] - filled[i - 1]] += 1;
  return std::ranges::max_element(count, {}, [](const auto& entry) { return entry.second; })->first;
}

// Holes are NaN only as exceptions to the stride. Those that are common, follow one another, or together take most
// of the column may as well be a schedule, such as 0, 1, 2, 4, 8 or 0, 1, 50, 51.
// Hole i follows the i-th filled step.
bool are_exceptions(const Indices& holes, std::size_t filled, std::size_t lost) {
  const std::size_t inner = holes.size() - std::ranges::count(holes, filled - 1);
  const bool common = inner > 0 && 3 * inner >= filled - 1;
  const bool in_a_row = std::ranges::adjacent_find(holes, [](auto i, auto j) { return i + 1 == j; }) != holes.end();
  const bool most = holes.size() > 1 && lost >= filled;
  return !common && !in_a_row && !most;
}

}  // namespace

Indices steps_lost(const std::vector<LoggedStep>& steps, const std::string& file, const std::string& column) {
  Indices filled, lost, holes;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].filled) filled.push_back(i);
  }
  if (filled.empty()) refuse("{}: the column {} is empty", file, column);
  const std::size_t stride = stride_of(filled);
  for (std::size_t i = 0; i < filled.size(); ++i) {
    const std::size_t next = i + 1 < filled.size() ? filled[i + 1] : steps.size();
    if (filled[i] + stride < next) holes.push_back(i);
    for (std::size_t due = filled[i] + stride; due < next; due += stride) lost.push_back(due);
  }
  // A sparse column may leave out the start, and so begin one stride late.
  const bool late = filled[0] > (stride == 1 ? 0 : stride);
  const bool regular = are_exceptions(holes, filled.size(), lost.size());
  // A run that turns NaN stays so. A column that is mostly empty, and has a number at both ends, follows a
  // schedule.
  if (!regular && steps.front().filled && steps.back().filled && 2 * filled.size() < steps.size()) return {};
  if (late || !regular)
    refuse(
        "{}: line {}: the column {} is empty, and no pattern tells whether that is NaN or a step that was not "
        "logged; write nan, or leave out the rows in which it was not logged",
        file, steps[late ? 0 : lost[0]].line, column);
  return lost;
}

}  // namespace sgdref
