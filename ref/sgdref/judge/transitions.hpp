// The steps of a log that have a state on both sides.
#pragma once

#include "sgdref/io/log.hpp"
#include "sgdref/judge/judge.hpp"

namespace sgdref {

struct Transition {
  std::uint64_t t = 0;
  State x;
  State y;
};

// It refers to the case. Copies read on their own, so give each thread one.
class Transitions {
 public:
  Transitions(Log log, const Case& c);

  [[nodiscard]] std::uint64_t size() const;
  // Whether each row, the start apart, belongs to one of them.
  [[nodiscard]] bool cover_the_log() const;
  // The result lasts until another index is read.
  const Transition& read(std::uint64_t index);

 private:
  Log log_;
  const Case* c_;
  std::vector<std::uint64_t> first_rows_;  // where the log has step numbers
  std::optional<std::uint64_t> row_of_y_;
  Transition current_;
};

// As Judge::check, but a step that breaks down is not judged.
Finding try_check(Judge& judge, std::uint64_t t, const State& x, const State& y, double enough = INFINITY);

// A judge that is ready for that transition: a program that remembers has been taken through those before it.
std::unique_ptr<Judge> judge_at(const Claim& claim, Transitions& transitions, std::uint64_t index);

// One transition on its own, or with another state in place of its y.
Finding check_at(const Claim& claim, Transitions& transitions, std::uint64_t index, const State* y = nullptr);

}  // namespace sgdref
