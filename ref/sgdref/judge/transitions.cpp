#include "sgdref/judge/transitions.hpp"

#include "sgdref/base/error.hpp"

namespace sgdref {

Transitions::Transitions(Log log, const Case& c) : log_(std::move(log)), c_(&c) {
  for (std::uint64_t row = 1; !log_.next && row < log_.step.size(); ++row) {
    if (log_.step[row] == log_.step[row - 1] + 1) first_rows_.push_back(row - 1);
  }
}

std::uint64_t Transitions::size() const {
  return log_.next ? log_.rows() : log_.step.empty() ? log_.rows() - 1 : first_rows_.size();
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

const Transition& Transitions::read(std::uint64_t index) {
  const Case& c = *c_;
  const std::uint64_t row = first_rows_.empty() ? index : first_rows_[index];
  if (row_of_y_ == row + 1) return current_;
  current_.t = log_.step_of(row) + 1;
  if (std::exchange(row_of_y_, std::nullopt) == row) {
    std::swap(current_.x, current_.y);
  } else {
    log_.read(row, c, current_.x);
  }
  if (log_.next) {
    log_.read_next(row, c, current_.y);
  } else {
    log_.read(row + 1, c, current_.y);
    row_of_y_ = row + 1;
  }
  return current_;
}

Finding try_check(Judge& judge, std::uint64_t t, const State& x, const State& y, double enough) {
  try {
    return judge.check(t, x, y, enough);
  } catch (const Breakdown&) {
    return {.judged = false};
  }
}

std::unique_ptr<Judge> judge_at(const Claim& claim, Transitions& transitions, std::uint64_t index) {
  std::unique_ptr<Judge> judge = Judge::of(claim);
  for (std::uint64_t earlier = 0; earlier < index && claim.remembers(); ++earlier) {
    const Transition& step = transitions.read(earlier);
    try_check(*judge, step.t, step.x, step.y);
  }
  return judge;
}

Finding check_at(const Claim& claim, Transitions& transitions, std::uint64_t index, const State* y) {
  if (!has_room_to_judge(claim)) return {.judged = false};
  const std::unique_ptr<Judge> judge = judge_at(claim, transitions, index);
  const Transition& step = transitions.read(index);
  return try_check(*judge, step.t, step.x, y != nullptr ? *y : step.y);
}

}  // namespace sgdref
