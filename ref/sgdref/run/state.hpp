// A state apart from the scalar that made it.
#pragma once

#include <map>
#include <string>

#include "sgdref/linalg/matrix.hpp"

namespace sgdref {

// x + tail[0] + tail[1], each the table of all parameters (space/parameters.hpp). The tails are empty where double
// holds the state.
struct State {
  Matrix<double> x;
  std::array<Matrix<double>, 2> tail;
  // What a log has beside it: buffers such as x.m, and as x.grad the gradient that led to it.
  std::map<std::string, Matrix<double>> logged;

  [[nodiscard]] bool has_tail() const { return tail[0].size() != 0; }
  bool operator==(const State&) const = default;

  template <class S>
  [[nodiscard]] S entry(std::size_t i) const {
    return has_tail() ? S(S(x[i]) + S(tail[0][i]) + S(tail[1][i])) : S(x[i]);
  }

  template <class S>
  [[nodiscard]] Matrix<S> as() const {
    if (!has_tail()) return rounded_to<S>(x);
    return rounded_to<S>(x) + rounded_to<S>(tail[0]) + rounded_to<S>(tail[1]);
  }
};

inline double distance_between(const State& a, const State& b) {
  Matrix<double> gap = a.x - b.x;
  for (std::size_t k = 0; k < 2; ++k) {
    if (a.has_tail() && b.has_tail()) {
      gap = gap + (a.tail.at(k) - b.tail.at(k));
    } else if (a.has_tail() || b.has_tail()) {
      gap = a.has_tail() ? gap + a.tail.at(k) : gap - b.tail.at(k);
    }
  }
  return norm(gap);
}

// Exact for scalars up to binary128; wider ones are rounded to it.
template <class S>
State state_of(const Matrix<S>& X) {
  if constexpr (std::is_same_v<S, Quad> || std::is_same_v<S, Real>) {
    const Matrix<double> shape(X.rows(), X.columns());
    State state{shape, {shape, shape}};
    for (std::size_t i = 0; i < X.size(); ++i) {
      const Triple parts = split(X[i]);
      std::tie(state.x[i], state.tail[0][i], state.tail[1][i]) = std::tie(parts[0], parts[1], parts[2]);
    }
    return state;
  } else if constexpr (std::is_same_v<S, DoubleDouble>) {
    const auto low = entrywise<double>([](const S& xi) { return xi.low; }, X);
    return {approx(X), {low, Matrix<double>(X.rows(), X.columns())}};
  } else {
    return {approx(X), {}};
  }
}

}  // namespace sgdref
