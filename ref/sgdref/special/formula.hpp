// A formula that a user has written, as one tree that runs on every scalar, with its derivatives.
#pragma once

#include <boost/container/small_vector.hpp>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sgdref/base/limits.hpp"
#include "sgdref/program/value.hpp"
#include "sgdref/scalar/lanes.hpp"

namespace sgdref {

// The monic He_j(s): He_{k+1} = s He_k − k He_{k−1}.
template <Scalar S>
S monic_hermite(int j, const S& s) {
  S before(1.0);
  S current = j == 0 ? before : s;
  for (int k = 1; k < j; ++k) before = std::exchange(current, S(s * current - S(1.0 * k) * before));
  return current;
}

struct Term;  // term.hpp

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
    divide_or_zero,  // a/b, for an a that vanishes faster than b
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

  // The text is for messages.
  Formula(const Term& result, std::string text);

  // At these values of its variables. Outside its domain that is a Breakdown, but in Lanes a NaN.
  template <Scalar S>
  S operator()(std::span<const S> variables) const {
    boost::container::small_vector<S, 24> values;
    for (const Node& node : *nodes_) values.push_back(evaluate<S>(node, {values.data(), values.size()}, variables));
    return values.back();
  }

  [[nodiscard]] Formula derivative(int variable) const;

  // The value of `slope`, which is a derivative of this formula. A recording gets the allowances for its other
  // forms.
  template <Scalar S>
  S derivative_by(const Formula& slope, std::span<const S> variables) const {
    return slope(variables);
  }
  [[nodiscard]] Value derivative_by(const Formula& slope, std::span<const Value> variables) const;

  // Where it is a polynomial in that variable as it is written, a bound on the degree.
  [[nodiscard]] std::optional<int> degree(int variable) const;
  // For one variable: the points within ±20 at which a step, or a choice of min or max, changes sides.
  [[nodiscard]] std::vector<double> kinks() const;

 private:
  [[nodiscard]] bool is_piecewise_polynomial() const;
  [[nodiscard]] Value::Failure undefined(const char* what) const;

  // a, which must meet the condition. NaN and infinity are passed on: they come from an overflow, which the step
  // reports.
  template <Scalar S>
  S within(Condition condition, double limit, const char* what, const S& a) const {
    if constexpr (std::is_same_v<S, Value>) {
      return require(condition, a, undefined(what), limit);
    } else {
      if (!std::is_same_v<S, Lanes> && !holds(condition, math::approx(a), limit)) undefined(what)(math::approx(a));
      return a;
    }
  }

  template <Scalar S>
  S checked(Function f, const S& a) const {
    if (f == Function::sqrt) return math::sqrt(within(Condition::not_below, 0, "the root of", a));
    if (f == Function::log) return math::log(within(Condition::above, 0, logarithm_, a));
    if (f == Function::log1p) return math::log1p(within(Condition::above, -1, "log1p of", a));
    return Adapter<S>::apply(f, a);
  }

  template <Scalar S>
  S quotient(const S& a, const S& b) const {
    return a / within(Condition::not_zero, 0, "a quotient by", b);
  }

  // a where c ≠ 0, and b at 0.
  template <Scalar S>
  static S unless_zero(const S& c, const S& a, const S& b) {
    if constexpr (std::is_same_v<S, Value>) {
      return choose(math::max(c, -c), a, b);
    } else if constexpr (std::is_same_v<S, Lanes>) {
      return lanewise([](double ci, double ai, double bi) { return ci == 0 ? bi : ai; }, c, a, b);
    } else {
      return math::approx(c) == 0 ? b : a;
    }
  }

  // Whole and half exponents are defined for 0 and, if whole, for a < 0. Small ones are multiplied out. Large ones
  // go through the logarithm, like any other, where there is one.
  template <Scalar S>
  S power(const S& a, double exponent) const {
    if (multiplies_out(exponent)) return multiplied_out(a, exponent);
    if (!is_whole_or_half(exponent)) return math::exp(S(S(exponent) * checked(Function::log, a)));
    if constexpr (std::is_same_v<S, Value>) {
      return choose(a, math::exp(exponent * math::log(a)), multiplied_out(choose(a, Value(1.0), a), exponent));
    } else if constexpr (std::is_same_v<S, Lanes>) {
      return lanewise(
          [&](double base) { return base > 0 ? std::exp(exponent * std::log(base)) : std::pow(base, exponent); },
          a);
    } else {
      return math::approx(a) > 0 ? math::exp(S(S(exponent) * math::log(a))) : multiplied_out(a, exponent);
    }
  }

  template <Scalar S>
  S multiplied_out(const S& a, double exponent) const {
    const double size = std::abs(exponent);
    const bool whole = size == std::floor(size);
    const S base = whole ? a : checked(Function::sqrt, a);
    const double n = whole ? size : 2 * size;
    const S all = multiplies_out(exponent) ? math::power(base, static_cast<int>(n)) : by_squaring(base, n);
    return exponent < 0 ? quotient(S(1.0), all) : all;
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
      case Op::divide_or_zero: return unless_zero(b(), S(a() / b()), S(0.0));
      case Op::min: return math::min(a(), b());
      case Op::max: return math::max(a(), b());
      case Op::power: return power(a(), node.number);
      case Op::lowered: return unless_zero(a(), S(b() / a()), b());  // n − 1 may round, so this is aⁿ/a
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

  friend struct Term;

  std::shared_ptr<const std::vector<Node>> nodes_;  // the last is the result
  std::shared_ptr<const Formula> across_kinks_;     // of a derivative: the same, with each min and max exchanged
  std::string text_;
  const char* logarithm_;  // what a message calls one: the user may have written a power
};

}  // namespace sgdref
