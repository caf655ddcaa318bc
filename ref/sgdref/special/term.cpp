#include "sgdref/special/term.hpp"

namespace sgdref {
namespace {

using Op = Formula::Op;

// f′(a), where v = f(a). Where there is a choice of forms, this is the one that cancels most, so that its bound
// covers the others too.
Term slope_of(Function f, const Term& a, const Term& v) {
  switch (f) {
    // clang-format off
    case Function::sqrt: return 0.5 / v;
    case Function::exp: return v;
    case Function::log: return 1 / a;
    case Function::log1p: return 1 / (1 + a);
    case Function::tanh: return 1 - v * v;
    case Function::erf: return 2 * Term(Function::exp, -(a * a)) / Term(Function::sqrt, Term(Op::pi, {}));
    case Function::sin: return {Function::cos, a};
    case Function::cos: return -Term(Function::sin, a);
    case Function::atan: return 1 / (1 + a * a);
      // clang-format on
  }
  unhandled_enumerator();
}

}  // namespace

Term::Term(Op its_op, const std::vector<Term>& operands, double its_number, Function its_f)
    : op(its_op), number(its_number), f(its_f) {
  if (!operands.empty()) left = std::make_shared<const Term>(operands[0]);
  if (operands.size() > 1) right = std::make_shared<const Term>(operands[1]);
}

Term operator-(const Term& a) { return a.op == Op::number ? Term(-a.number) : Term(Op::negate, {a}); }
Term operator+(const Term& a, const Term& b) { return a.is(0) ? b : b.is(0) ? a : Term(Op::add, {a, b}); }
Term operator-(const Term& a, const Term& b) { return b.is(0) ? a : a.is(0) ? -b : Term(Op::subtract, {a, b}); }
Term operator/(const Term& a, const Term& b) { return a.is(0) || b.is(1) ? a : Term(Op::divide, {a, b}); }

Term operator*(const Term& a, const Term& b) {
  if (a.is(0) || b.is(1)) return a;
  return b.is(0) || a.is(1) ? b : Term(Op::multiply, {a, b});
}

Term Term::power(const Term& a, const Term& exponent) {
  if (exponent.is(0)) return 1;
  if (exponent.is(1)) return a;
  if (exponent.op == Op::number) return Term(Op::power, {a}, exponent.number);
  return {Function::exp, exponent * Term(Function::log, a)};
}

Term Term::derivative(const Term& da, const Term& db) const {
  if (!left) return 0;
  const Term& v = *this;
  const Term& a = *left;
  const Term& b = right ? *right : a;
  const double n = number;
  const auto of_choice = [&](const Term& takes_a) { return takes_a * da + (1 - takes_a) * db; };
  // n − 1 would round unless n is a whole number or a half.
  const auto lower_power = [&] {
    return Formula::multiplies_out(n) ? power(a, n - 1) : Term(Op::lowered, {a, v}, n);
  };
  switch (op) {
    // clang-format off
    case Op::number: case Op::pi: case Op::variable: case Op::step: return 0;
    case Op::negate: return -da;
    case Op::add: return da + db;
    case Op::subtract: return da - db;
    case Op::multiply: return da * b + a * db;
    case Op::divide: return (da - v * db) / b;
    case Op::divide_or_zero: return Term(Op::divide_or_zero, {da - v * db, b});
    case Op::min: return of_choice(Term(Op::step, {b - a}));
    case Op::max: return of_choice(Term(Op::step, {a - b}));
    case Op::power: return n * lower_power() * da;
    case Op::lowered: return (n - 1) * power(a, n - 2) * da;
    case Op::function: return slope_of(f, a, v) * da;
    case Op::sigmoid: return v * (1 - v) * da;
    case Op::softplus: return Term(Op::sigmoid, {a}) * da;
    case Op::sinc: return Term(Op::divide_or_zero, {Term(Function::cos, a) - v, a}) * da;
    case Op::hermite: return n * (n <= 1 ? 1 : Term(Op::hermite, {a}, n - 1)) * da;
      // clang-format on
  }
  unhandled_enumerator();
}

}  // namespace sgdref
