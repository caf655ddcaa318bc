#include "sgdref/verify/probes.hpp"

#include "sgdref/base/error.hpp"

namespace sgdref {

Transitions::Transitions(Log log) : log_(std::move(log)) {
  for (std::uint64_t row = 1; !log_.next && row < log_.step.size(); ++row) {
    if (log_.step[row] == log_.step[row - 1] + 1) first_rows_.push_back(row - 1);
  }
}

std::uint64_t Transitions::size() const {
  return log_.next ? log_.values.rows() : log_.step.empty() ? log_.values.rows() - 1 : first_rows_.size();
}

bool Transitions::cover_the_log() const {
  const auto& step = log_.step;
  for (std::size_t row = 0; !log_.next && row < step.size(); ++row) {
    const bool paired =
        (row > 0 && step[row - 1] + 1 == step[row]) || (row + 1 < step.size() && step[row] + 1 == step[row + 1]);
    if (!paired && step[row] != 0) return false;
  }
  return size() > 0;
}

const Transition& Transitions::read(std::uint64_t index, const Case& c) {
  const std::uint64_t row = first_rows_.empty() ? index : first_rows_[index];
  if (row_of_y_ == row + 1) return current_;
  current_.t = log_.step_of(row) + 1;
  if (std::exchange(row_of_y_, std::nullopt) == row) {
    std::swap(current_.x, current_.y);
  } else {
    log_.read(row, c, current_.x);
  }
  if (log_.next) {
    read_matrix(*log_.next, row, c.dimension, c.model.rank, current_.y.x);
  } else {
    log_.read(row + 1, c, current_.y);
    row_of_y_ = row + 1;
  }
  return current_;
}

void Probes::add(std::uint64_t index) {
  if (index < transitions->size() && std::find(indices.begin(), indices.end(), index) == indices.end())
    indices.push_back(index);
}

void Probes::spread(std::uint64_t count) {
  for (std::uint64_t k = 0; k < count; ++k) add(transitions->size() * k / count);
}

Finding try_check(const Program& program, std::uint64_t t, const State& x, const State& y) {
  return try_check(*Judge::of(program), t, x, y);
}

Finding try_check(Judge& judge, std::uint64_t t, const State& x, const State& y) {
  try {
    return judge.check(t, x, y);
  } catch (const Breakdown&) {
    return {.judged = false};
  }
}

std::optional<State> try_simulate(const Program& program, std::uint64_t t, const State& x) {
  try {
    return Judge::of(program, Judge::Purpose::simulate)->simulate(t, x);
  } catch (const Breakdown&) {
    return {};
  }
}

State stored_in(const Format& format, const State& state) {
  if (format.digits > 53) return state;
  if (format == binary64) return {state.x, {}};
  Rounder round(format, 0);
  State stored{state.x, {}};
  for (std::size_t i = 0; i < stored.x.size(); ++i) stored.x[i] = round(DoubleDouble(stored.x[i]));
  return stored;
}

}  // namespace sgdref
