// A formula that a user has written, as one tree that runs on every scalar, with its derivatives.
#pragma once

#include <boost/container/small_vector.hpp>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sgdref/base/limits.hpp"
#include "sgdref/scalar/lanes.hpp"
#include "sgdref/scalar/tracked.hpp"

namespace sgdref {

// The monic He_j(s): He_{k+1} = s He_k − k He_{k−1}.
template <Scalar S>
S monic_hermite(int j, const S& s) {
  S before(1.0);
  S current = j == 0 ? before : s;
  for (int k = 1; k < j; ++k) before = std::exchange(current, S(s * current - S(1.0 * k) * before));
  return current;
}

class Formula {
 public:
  enum class Op {
    number,
    pi,
    variable,
    negate,
    add,
    subtract,
    multiply,
    divide,
    min,
    max,
    power,     // a^number
    lowered,   // a^(number − 1), given b = a^number
    function,  // an elementary one
    sigmoid,
    softplus,
    sinc,
    hermite,  // He_number(a)
    step,     // `number` for a < 0, 0 at a = 0, and 1 for a > 0
  };

  // Its operands a and b are earlier nodes. Equal parts of a formula are one node.
  struct Node {
    Op op = Op::number;
    int a = -1;
    int b = -1;
    double number = 0;  // or the index of a variable
    Function f = Function::sqrt;
    auto operator<=>(const Node&) const = default;  // NOLINT(modernize-use-nullptr): it misreads the default
  };

  // Keeps the nodes that `result` needs. The text is for messages.
  Formula(std::span<const Node> nodes, int result, std::string text);

  // At these values of its variables. Outside its domain that is a Breakdown, but in Lanes a NaN.
  template <Scalar S>
  S operator()(std::span<const S> variables) const {
    boost::container::small_vector<S, 24> values;
    for (const Node& node : *nodes_) values.push_back(evaluate<S>(node, {values.data(), values.size()}, variables));
    return values.back();
  }

  [[nodiscard]] Formula derivative(int variable) const;

  // The value of `slope`, which is a derivative of this formula. Where the formula has an exponential, programs
  // write the derivative through the value, as σ(1 − σ) or f + 1. That errs absolutely where the derivative is
  // small.
  template <Scalar S>
  S derivative_by(const Formula& slope, std::span<const S> variables) const {
    S d = slope(variables);
    if constexpr (is_tracked<S>) {
      const auto is_exp = [](const Node& node) { return node.op == Op::function && node.f == Function::exp; };
      if (std::ranges::any_of(*nodes_, is_exp)) d.error += roundoff.library * (1 + (*this)(variables).size());
    }
    return d;
  }

  // Where it is a polynomial in that variable as it is written, a bound on the degree.
  [[nodiscard]] std::optional<int> degree(int variable) const;
  // For one variable: the points within ±20 at which a step, or a choice of min or max, changes sides.
  [[nodiscard]] std::vector<double> kinks() const;

 private:
  [[noreturn]] void undefined(const char* what, double operand) const;

  template <Scalar S>
  void require(bool defined, const char* what, const S& operand) const {
    if (!defined && !std::is_same_v<S, Lanes>) undefined(what, math::approx(operand));
  }

  // NaN and infinity are passed on: they come from an overflow, which the step reports.
  template <Scalar S>
  S checked(Function f, const S& a) const {
    if (f == Function::sqrt) require(!(math::approx(a) < 0), "the root of", a);
    if (f == Function::log) require(!(math::approx(a) <= 0), logarithm_, a);
    if (f == Function::log1p) require(!(math::approx(a) <= -1), "log1p of", a);
    return Adapter<S>::apply(f, a);
  }

  template <Scalar S>
  S quotient(const S& a, const S& b) const {
    require(math::approx(b) != 0, "a quotient by", b);
    return a / b;
  }

  // Whole and half exponents are defined for 0 and, if whole, for a < 0. Small ones are multiplied out. Large ones
  // go through the logarithm, like any other, where there is one.
  template <Scalar S>
  S power(const S& a, double exponent) const {
    const bool small = multiplies_out(exponent);
    if (!small && is_whole_or_half(exponent)) {
      if constexpr (std::is_same_v<S, Lanes>) {
        return lanewise(
            [&](double base) { return base > 0 ? std::exp(exponent * std::log(base)) : std::pow(base, exponent); },
            a);
      }
    }
    if (!small && (!is_whole_or_half(exponent) || math::approx(a) > 0))
      return math::exp(S(S(exponent) * checked(Function::log, a)));
    const double size = std::abs(exponent);
    const bool whole = size == std::floor(size);
    const S base = whole ? a : checked(Function::sqrt, a);
    const double n = whole ? size : 2 * size;
    const S product = small ? math::power(base, static_cast<int>(n)) : by_squaring(base, n);
    return exponent < 0 ? quotient(S(1.0), product) : product;
  }

  template <Scalar S>
  static S by_squaring(const S& a, double n) {
    S product = a;
    for (int bit = std::ilogb(n) - 1; bit >= 0; --bit) {
      product = product * product;
      if (std::fmod(std::ldexp(n, -bit), 2) >= 1) product = product * a;
    }
    return product;
  }

  // n − 1 may round, so this is aⁿ/a wherever that is defined.
  template <Scalar S>
  S lowered(const S& a, const S& a_to_the_n, double n) const {
    if constexpr (std::is_same_v<S, Lanes>) {
      return lanewise([](double base, double value) { return base == 0 ? value : value / base; }, a, a_to_the_n);
    } else {
      return math::approx(a) == 0 ? power(a, n - 1) : S(a_to_the_n / a);
    }
  }

  template <Scalar S>
  S evaluate(const Node& node, std::span<const S> earlier, std::span<const S> variables) const {
    const auto a = [&]() -> const S& { return earlier[node.a]; };
    const auto b = [&]() -> const S& { return earlier[node.b]; };
    switch (node.op) {
      // clang-format off
      case Op::number: return S(node.number);
      case Op::pi: return math::pi<S>();
      case Op::variable: return variables[static_cast<std::size_t>(node.number)];
      case Op::negate: return -a();
      case Op::add: return a() + b();
      case Op::subtract: return a() - b();
      case Op::multiply: return a() * b();
      case Op::divide: return quotient(a(), b());
      case Op::min: return math::min(a(), b());
      case Op::max: return math::max(a(), b());
      case Op::power: return power(a(), node.number);
      case Op::lowered: return lowered(a(), b(), node.number);
      case Op::function: return checked(node.f, a());
      case Op::sigmoid: return math::sigmoid(a());
      case Op::softplus: return math::softplus(a());
      case Op::sinc: return math::sinc(a());
      case Op::hermite: return monic_hermite(static_cast<int>(node.number), a());
      case Op::step: return math::by_sign(a(), node.number, 1);
        // clang-format on
    }
    unhandled_enumerator();
  }

  static bool is_whole_or_half(double exponent) { return 2 * exponent == std::floor(2 * exponent); }
  static bool multiplies_out(double exponent) {
    return is_whole_or_half(exponent) && std::abs(exponent) <= limits::formula_power;
  }

  friend class FormulaBuilder;

  std::shared_ptr<const std::vector<Node>> nodes_;  // the last is the result
  std::string text_;
  const char* logarithm_;  // what a message calls one: the user may have written a power
};

}  // namespace sgdref
