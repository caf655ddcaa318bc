#include "sgdref/special/formula_builder.hpp"

namespace sgdref {

int FormulaBuilder::node(const Formula::Node& node) {
  const auto [place, is_new] = known_.emplace(node, static_cast<int>(nodes_.size()));
  if (is_new) nodes_.push_back(node);
  return place->second;
}

int FormulaBuilder::negate(int a) {
  return nodes_[a].op == Op::number ? number(-nodes_[a].number) : node({Op::negate, a});
}

int FormulaBuilder::add(int a, int b) { return is(a, 0) ? b : is(b, 0) ? a : node({Op::add, a, b}); }

int FormulaBuilder::subtract(int a, int b) {
  return is(b, 0) ? a : is(a, 0) ? negate(b) : node({Op::subtract, a, b});
}

int FormulaBuilder::multiply(int a, int b) {
  if (is(a, 0) || is(b, 1)) return a;
  return is(b, 0) || is(a, 1) ? b : node({Op::multiply, a, b});
}

int FormulaBuilder::divide(int a, int b) { return is(a, 0) || is(b, 1) ? a : node({Op::divide, a, b}); }

int FormulaBuilder::power(int a, int exponent) {
  if (is(exponent, 0)) return number(1);
  if (is(exponent, 1)) return a;
  if (nodes_[exponent].op == Op::number) return node({.op = Op::power, .a = a, .number = nodes_[exponent].number});
  return function(Function::exp, multiply(exponent, function(Function::log, a)));
}

// Where there is a choice of forms, this is the one that cancels most, so that its bound covers the others too.
int FormulaBuilder::slope_of_function(Function f, int a, int value) {
  const int one = number(1);
  switch (f) {
    case Function::sqrt:
      return divide(number(0.5), value);
    case Function::exp:
      return value;
    case Function::log:
      return divide(one, a);
    case Function::log1p:
      return divide(one, add(one, a));
    case Function::tanh:
      return subtract(one, multiply(value, value));
    case Function::erf: {
      const int twice_the_bell = multiply(number(2), function(Function::exp, negate(multiply(a, a))));
      return divide(twice_the_bell, function(Function::sqrt, node({Op::pi})));
    }
    case Function::sin:
      return function(Function::cos, a);
    case Function::cos:
      return negate(function(Function::sin, a));
    case Function::atan:
      return divide(one, add(one, multiply(a, a)));
  }
  unhandled_enumerator();
}

int FormulaBuilder::derivative(int at, int da, int db) {
  const auto [op, a, b, n, f] = Formula::Node(nodes_[at]);
  const int one = number(1);
  switch (op) {
    case Op::number:
    case Op::pi:
    case Op::variable:
    case Op::step:
      return number(0);
    case Op::negate:
      return negate(da);
    case Op::add:
      return add(da, db);
    case Op::subtract:
      return subtract(da, db);
    case Op::multiply: {
      const int first = multiply(da, b);
      return add(first, multiply(a, db));
    }
    case Op::divide:
      return divide(subtract(da, multiply(at, db)), b);
    case Op::divide_or_zero:
      return node({op, subtract(da, multiply(at, db)), b});
    case Op::min:
    case Op::max: {
      const int takes_a = step(0, op == Op::max ? subtract(a, b) : subtract(b, a));
      const int from_a = multiply(takes_a, da);
      return add(from_a, multiply(subtract(one, takes_a), db));
    }
    case Op::power: {
      // n − 1 would round unless n is a whole number or a half.
      const int lower = Formula::multiplies_out(n) ? power(a, number(n - 1)) : node({Op::lowered, a, at, n});
      return multiply(multiply(number(n), lower), da);
    }
    case Op::lowered:
      return multiply(multiply(number(n - 1), power(a, number(n - 2))), da);
    case Op::function:
      return multiply(slope_of_function(f, a, at), da);
    case Op::sigmoid:
      return multiply(multiply(at, subtract(one, at)), da);
    case Op::softplus:
      return multiply(node({Op::sigmoid, a}), da);
    case Op::sinc:
      return multiply(node({Op::divide_or_zero, subtract(function(Function::cos, a), at), a}), da);
    case Op::hermite: {
      const int lower = n <= 1 ? one : node({.op = Op::hermite, .a = a, .number = n - 1});
      return multiply(multiply(number(n), lower), da);
    }
  }
  unhandled_enumerator();
}

}  // namespace sgdref
