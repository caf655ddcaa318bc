// The table of derivatives, against differences of the operations' own definitions.
#include "sgdref/program/derivative.hpp"
#include "support/exact.hpp"
#include "support/operations.hpp"

namespace sgdref::test {
namespace {

// The derivative of ⟨W, f(A, B)⟩ along a random direction, by the table and by a central difference. At 256 bits
// and a spacing of 2⁻⁶⁴, the difference errs by about 2⁻¹²⁸ times a third derivative, and those are below 2²⁸ here.
double gap_to_difference(const Example& example, Dice& dice) {
  const auto [A, B] = example_operands(dice, 6);
  const std::array at{rounded_to<Real>(A), rounded_to<Real>(B)};
  const std::array along{rounded_to<Real>(dice.normals(A.rows(), A.columns())),
                         rounded_to<Real>(dice.normals(A.rows(), A.columns()))};
  const Exact result = example.expected(at[0], at[1]);
  const Matrix<double> W = dice.normals(result.rows(), result.columns());
  const auto moved = [&](double h) {
    return dot(rounded_to<Real>(W), example.expected(at[0] + Real(h) * along[0], at[1] + Real(h) * along[1]));
  };
  Evaluator<Real> derived([&](const Values& x) { return derived_gradient(Value(W) * example.text(x[0], x[1]), x); },
                          Arithmetic<Real>(256));
  const Real by_first = dot(derived({at[0], at[1]}), along[0]);
  return gap(by_first + dot(derived.result(1), along[1]), (moved(0x1p-64) - moved(-0x1p-64)) * Real(0x1p63));
}

TEST(Derivatives, OfEachOperationAreThoseOfItsDefinition) {
  std::vector<Example> examples = every_example();
  std::erase_if(examples, [](const Example& example) { return !example.has_derivative; });
  const auto system = []<class T>(const T& A, const T& B) {
    const T square = rows_of(A, 0, A.columns());
    return solve(square + T(rounded_to<std::conditional_t<std::is_same_v<T, Value>, double, Real>>(
                              9.0 * Matrix<double>::identity(A.columns(), A.columns()))),
                 transpose(B));
  };
  examples.push_back({"solve", system, system});
  Dice dice(1);
  for (const Example& example : examples) {
    for (int trial = 0; trial < 4; ++trial) EXPECT_LE(gap_to_difference(example, dice), 0x1p-100) << example.name;
  }
}

TEST(Derivatives, TheSameTestRejectsTheRuleOfAnotherOperation) {
  Dice dice(1);
  const std::vector<Example> examples = every_example();
  EXPECT_GT(gap_to_difference({"", examples[1].text, examples[2].expected}, dice), 1e-3);
}

TEST(Derivatives, OfAFactorisationAreRefused) {
  const Value x = Value::variable("x", 3, 2);
  EXPECT_THROW(derived_gradient(polar_factor(x), {x}), InputError);
}

}  // namespace
}  // namespace sgdref::test
