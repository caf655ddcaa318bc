// One suite of properties for every arithmetic and every operation.
#include "sgdref/bound/bound_arithmetic.hpp"
#include "support/exact.hpp"
#include "support/operations.hpp"
#include "support/statistics.hpp"

namespace sgdref::test {
namespace {

using Operands = std::array<Matrix<double>, 2>;

template <Scalar S>
Matrix<S> result_in(const Arithmetic<S>& arithmetic, const decltype(Example::text)& text, const Operands& in) {
  [[maybe_unused]] const auto settings = arithmetic.open(0);
  Evaluator<S> evaluator([&](const Values& x) { return Values{text(x[0], x[1])}; }, arithmetic);
  return evaluator({rounded_to<S>(in[0]), rounded_to<S>(in[1])});
}

Planes bounded(const Precision& precision, Sums sums, const decltype(Example::text)& text, const Operands& in) {
  Machine<BoundArithmetic> machine{BoundArithmetic(precision)};
  machine.arithmetic.sums = sums;
  Values x;
  for (const Matrix<double>& A : in) {
    const std::string name = std::to_string(x.size());
    x.push_back(Value::variable(name, A.rows(), A.columns()));
    machine.arithmetic.is_wide() ? machine.variable(name).set_exactly(rounded_to<Real>(A))
                                 : machine.variable(name).set_exactly(A);
  }
  const Program program({text(x[0], x[1])}, machine.arithmetic.purpose());
  machine.run(program, 1);
  return machine.output(0);
}

template <Scalar S>
Real exactly(const S& s) {
  if constexpr (std::is_same_v<S, Emulated>) {
    return Real(s.value());
  } else {
    return converted<Real>(s);
  }
}

// The largest error of the arithmetic over the proved bound for that precision.
template <Scalar S>
double ratio_to_bound(const Arithmetic<S>& arithmetic, const Precision& precision, const Example& example,
                      const Operands& in) {
  const Exact expected = example.expected(rounded_to<Real>(in[0]), rounded_to<Real>(in[1]));
  const Matrix<S> computed = result_in(arithmetic, example.text, in);
  const Planes bound = bounded(precision, Sums::worst_case, example.text, in);
  if (computed.rows() != expected.rows() || computed.columns() != expected.columns()) return INFINITY;
  double worst = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double error = gap(exactly(computed[i]), expected[i]);
    if (error != 0) worst = worse(worst, error / errors_of(bound)[i]);
  }
  return worst;
}

// No tolerance is chosen here: each arithmetic is held to what the judge allows a program of its precision.
RC_GTEST_PROP(Arithmetics, StayWithinTheBoundOfTheirPrecision, ()) {
  Dice dice;
  const Operands in = example_operands(dice, 40);
  const Example example = dice.among(every_example());
  RC_LOG() << example.name;
  RC_ASSERT(ratio_to_bound(Arithmetic<float>(), binary32, example, in) <= 1.0);
  RC_ASSERT(ratio_to_bound(Arithmetic<double>(), binary64, example, in) <= 1.0);
  RC_ASSERT(ratio_to_bound(Arithmetic<Quad>(), binary128, example, in) <= 1.0);
  RC_ASSERT(ratio_to_bound(Arithmetic<Real>(113), binary128, example, in) <= 1.0);
  RC_ASSERT(ratio_to_bound(Arithmetic<DoubleDouble>(), binary64, example, in) <= 0x1p-20);
  for (const char* name : {"bfloat16+float", "half", "p16:toward-zero", "p20:stochastic"}) {
    const Precision precision = parse_precision(name);
    RC_ASSERT(ratio_to_bound(Arithmetic<Emulated>(precision, 1), precision, example, in) <= 1.0);
  }
}

TEST(Arithmetics, ThatTestRejectsEightBitsFewerInEveryOperationThatRounds) {
  Dice dice(1);
  int rounding = 0;
  for (const Example& example : every_example()) {
    double ratio = 0;
    for (int trial = 0; trial < 8; ++trial) {
      Operands in = example_operands(dice, 16);
      // Entries of 16 bits, so that sums and products round.
      for (Matrix<double>& A : in) A.assign([](double a) { return std::round(a * 0x1p15 * 0.99) * 0x1p-15; }, A);
      ratio = worse(ratio, ratio_to_bound(Arithmetic<Emulated>(parse_precision("p16"), 0), binary32, example, in));
    }
    rounding += ratio != 0 ? 1 : 0;
    EXPECT_TRUE(ratio == 0 || ratio > 1) << example.name << ": " << ratio;
  }
  EXPECT_EQ(rounding, 18);  // all but those that only choose, move or double entries
}

RC_GTEST_PROP(Arithmetics, IntervalsEncloseTheResult, ()) {
  Dice dice;
  const Operands in = example_operands(dice, 40);
  const Example example = dice.among(every_example());
  RC_LOG() << example.name;
  const Matrix<Interval> enclosure = result_in(Arithmetic<Interval>(100), example.text, in);
  const Exact expected = example.expected(rounded_to<Real>(in[0]), rounded_to<Real>(in[1]));
  for (std::size_t i = 0; i < expected.size(); ++i) {
    RC_ASSERT(!(enclosure[i].lower() > expected[i]) && !(enclosure[i].upper() < expected[i]));
    RC_ASSERT(gap(enclosure[i].upper(), enclosure[i].lower()) < 0x1p-80);  // 40 terms of size 16 lose under 20 bits
  }
}

// Roundoff keeps a margin of 2⁻²⁰ of a rounding for the judge's own error.
RC_GTEST_PROP(Arithmetics, TheJudgesValuesAreExactWithinItsMargin, ()) {
  Dice dice;
  const Operands in = example_operands(dice, 40);
  const Example example = dice.among(every_example());
  RC_LOG() << example.name;
  const Exact expected = example.expected(rounded_to<Real>(in[0]), rounded_to<Real>(in[1]));
  const Sums sums = dice.among(std::array{Sums::worst_case, Sums::sharp, Sums::sharp_floor});
  for (const Precision precision : {binary64, binary128}) {
    const Planes planes = bounded(precision, sums, example.text, in);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const Real value = planes.wide.empty() ? exactly(view_of<DoubleDouble>(planes).value(i)) : planes.wide[i];
      RC_ASSERT(gap(value, expected[i]) <= 0x1p-20 * errors_of(planes)[i]);
    }
  }
}

// Judge::check rests on this: a step that is within the floor is within the others.
RC_GTEST_PROP(Arithmetics, TheFloorIsBelowTheSharpBoundAndThatBelowTheWorstCase, ()) {
  Dice dice;
  const Operands in = example_operands(dice, 200);
  const Example example = dice.among(every_example());
  RC_LOG() << example.name;
  const Precision precision =
      parse_precision(dice.among(std::array{"double", "float", "bfloat16+float", "gpu-tf32"}));
  const Planes floor = bounded(precision, Sums::sharp_floor, example.text, in);
  const Planes sharp = bounded(precision, Sums::sharp, example.text, in);
  const Planes worst = bounded(precision, Sums::worst_case, example.text, in);
  for (std::size_t i = 0; i < floor.size(); ++i) {
    RC_ASSERT(errors_of(floor)[i] <= errors_of(sharp)[i] * (1 + 0x1p-40));
    RC_ASSERT(errors_of(sharp)[i] <= errors_of(worst)[i] * (1 + 0x1p-40));
  }
}

RC_GTEST_PROP(Arithmetics, TheEmulationOfFloatHasItsBits, ()) {
  Dice dice;
  const Operands in = example_operands(dice, 70);
  const Example example = dice.among(every_example());
  RC_LOG() << example.name;
  RC_ASSERT(approx(result_in(Arithmetic<float>(), example.text, in)) ==
            approx(result_in(Arithmetic<Emulated>(binary32, 0), example.text, in)));
}

// The factorisations are known by their equations. Z = I + A/(4N) has singular values between ½ and 3/2, so each
// equation holds to some dozens of roundings of a sum of N terms.
template <Scalar S>
void check_factorisations(const Arithmetic<S>& arithmetic, double u, const Operands& in) {
  const std::size_t N = in[0].rows();
  const std::size_t r = in[0].columns();
  const Operands Z{Matrix<double>::identity(N, r) + std::ldexp(0.125, -std::ilogb(N)) * in[0], in[1]};
  const auto of = [&](const decltype(Example::text)& text) { return approx(result_in(arithmetic, text, Z)); };
  const double tolerance = 32 * static_cast<double>(N * r) * std::max(u, 0x1p-53);

  const Matrix<double> P = of([](const Value& A, const Value& /*B*/) { return polar_factor(A); });
  RC_ASSERT(norm(defect(P)) <= tolerance);
  RC_ASSERT(norm(P * inner(Z[0], P) - Z[0]) <= tolerance);  // Z = PH with H symmetric
  const Matrix<double> Q = of([](const Value& A, const Value& /*B*/) { return q_factor(A); });
  Matrix<double> R = inner(Q, Z[0]);
  for (std::size_t k = 0; k < R.size(); ++k) R[k] = k % r > k / r ? 0 : k % r == k / r ? std::abs(R[k]) : R[k];
  RC_ASSERT(norm(defect(Q)) <= tolerance && norm(Q * R - Z[0]) <= tolerance);
  const Matrix<double> X =
      of([r](const Value& A, const Value& B) { return solve(rows_of(A, 0, r), rows_of(B, 0, r)); });
  RC_ASSERT(norm(rows_of(Z[0], 0, r) * X - rows_of(Z[1], 0, r)) <= tolerance);
}

RC_GTEST_PROP(Arithmetics, FactorisationsMeetTheirEquations, ()) {
  Dice dice;
  const Operands in = example_operands(dice, 20);
  check_factorisations(Arithmetic<float>(), 0x1p-24, in);
  check_factorisations(Arithmetic<double>(), 0x1p-53, in);
  check_factorisations(Arithmetic<DoubleDouble>(), 0x1p-100, in);
  check_factorisations(Arithmetic<Quad>(), 0x1p-113, in);
  check_factorisations(Arithmetic<Real>(200), 0x1p-200, in);
  check_factorisations(Arithmetic<Interval>(200), 0x1p-200, in);
  check_factorisations(Arithmetic<Emulated>(parse_precision("p30"), 0), 0x1p-30, in);
}

}  // namespace
}  // namespace sgdref::test
