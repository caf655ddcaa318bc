// A few steps of a candidate, on which other programs can be tried.
#pragma once

#include "sgdref/io/log.hpp"
#include "sgdref/verify/judge.hpp"

namespace sgdref {

struct Transition {
  std::uint64_t t = 0;
  State x;
  State y;
};

// The steps of a log that have a state on both sides.
class Transitions {
 public:
  explicit Transitions(Log log);

  [[nodiscard]] std::uint64_t size() const;
  // Whether each row, the start apart, belongs to one of them.
  [[nodiscard]] bool cover_the_log() const;
  const Transition& read(std::uint64_t index, const Case& c);

 private:
  Log log_;
  std::vector<std::uint64_t> first_rows_;  // where the log has step numbers
  std::optional<std::uint64_t> row_of_y_;
  Transition current_;
};

// Transitions by their indices, the most telling first. They are read when needed, since a state can be large.
struct Probes {
  Transitions* transitions = nullptr;
  std::vector<std::uint64_t> indices;

  [[nodiscard]] const Transition& operator()(std::size_t k, const Case& c) const {
    return transitions->read(indices[k], c);
  }
  [[nodiscard]] std::size_t size() const { return indices.size(); }
  // Adds about `count` more, evenly spaced.
  void spread(std::uint64_t count);
  void add(std::uint64_t index);
};

// As Judge::check and Judge::simulate, for a program that may break down where the right one does not.
Finding try_check(Judge& judge, std::uint64_t t, const State& x, const State& y);
Finding try_check(const Program& program, std::uint64_t t, const State& x, const State& y);
std::optional<State> try_simulate(const Program& program, std::uint64_t t, const State& x);

// The state as a program that stores in this format would hold it.
State stored_in(const Format& format, const State& state);

}  // namespace sgdref
