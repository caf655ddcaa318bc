// A formula while it is being put together, by the parser or by the rules of derivatives.
#pragma once

#include "sgdref/special/formula.hpp"

namespace sgdref {

// Its operators drop terms that are 0 and factors that are 1, and do no other arithmetic, which would round.
struct Term {
  using Op = Formula::Op;

  Op op = Op::number;
  std::shared_ptr<const Term> left, right;  // its operands, as far as it has any
  double number = 0;                        // these two are as in a Formula::Node
  Function f = Function::sqrt;

  Term(double value) : number(value + 0.0) {}  // NOLINT(google-explicit-constructor)
  Term(Op its_op, const std::vector<Term>& operands, double its_number = 0, Function its_f = Function::sqrt);
  Term(Function its_f, const Term& a) : Term(Op::function, {a}, 0, its_f) {}

  static Term power(const Term& a, const Term& exponent);

  [[nodiscard]] bool is(double value) const { return op == Op::number && number == value; }
  // Its derivative, given those of its operands.
  [[nodiscard]] Term derivative(const Term& da, const Term& db) const;
};

Term operator-(const Term& a);
Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);

}  // namespace sgdref
