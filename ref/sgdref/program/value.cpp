#include "sgdref/program/value.hpp"

#include <algorithm>

#include "sgdref/base/limits.hpp"

namespace sgdref {
namespace {

void require_fit(bool fits, const char* operation, const Value& A, const Value& B) {
  if (!fits) {
    refuse("{}: the shapes {}×{} and {}×{} do not fit together", operation, A.rows(), A.columns(), B.rows(),
           B.columns());
  }
}

bool repeats_to(std::size_t length, std::size_t wanted) { return length == wanted || length == 1; }

Value of_one(Operation operation, const Value& a, int kind = 0, std::array<double, 2> numbers = {}) {
  return Value({operation, a.rows(), a.columns(), {a}, kind, numbers});
}

Value of_two(Operation operation, const Value& a, const Value& b, int kind = 0) {
  const std::size_t rows = std::max(a.rows(), b.rows());
  const std::size_t columns = std::max(a.columns(), b.columns());
  for (const Value* operand : {&a, &b})
    require_fit(repeats_to(operand->rows(), rows) && repeats_to(operand->columns(), columns), "entry by entry", a,
                b);
  return Value({operation, rows, columns, {a, b}, kind});
}

// An operation whose operands are first repeated to one shape.
Value of_equal_shapes(Operation operation, Values operands) {
  Value::Node node{operation};
  for (const Value& a : operands) {
    node.rows = std::max(node.rows, a.rows());
    node.columns = std::max(node.columns, a.columns());
  }
  for (Value& a : operands) a = broadcast(a, node.rows, node.columns);
  node.operands = std::move(operands);
  return Value(std::move(node));
}

Value block_of(const Value& A, std::size_t row, std::size_t column, std::size_t rows, std::size_t columns) {
  if (row + rows > A.rows() || column + columns > A.columns())
    refuse("a block reaches outside its array of {}×{}", A.rows(), A.columns());
  if (rows * columns == A.size()) return A;
  return Value({Operation::block, rows, columns, {A}, 0, {static_cast<double>(row), static_cast<double>(column)}});
}

// By halves, so that each column is copied log(count) times.
Value joined(std::size_t first, std::size_t count, const std::function<Value(std::size_t)>& f) {
  if (count == 1) return f(first);
  const Value left = joined(first, count / 2, f);
  return beside(left, joined(first + count / 2, count - count / 2, f));
}

bool is_allowance(const Value::Node& node, Allowance allowance) {
  return node.operation == Operation::allow && static_cast<Allowance>(node.kind) == allowance;
}

// Errors change their form at the edge of a measured zone, so each operand that crosses it is marked.
void mark_crossings(Value::Node& node) {
  if (is_allowance(node, Allowance::into_shadows) || is_allowance(node, Allowance::out_of_shadows)) return;
  const auto is_measured = [](const Value& a) { return a.node().zone.measured; };
  if (recorder.measures_products) {
    const bool of_matrices = (node.operation == Operation::inner || node.operation == Operation::product) &&
                             node.rows > 1 && node.columns > 1;
    node.zone.measured = of_matrices || is_allowance(node, Allowance::in_bfloat16) ||
                         std::ranges::any_of(node.operands, is_measured);
  }
  const Scoped<Zone> in_its_zone(recorder.zone, node.zone);
  for (Value& operand : node.operands) {
    if (is_measured(operand) != node.zone.measured)
      operand = allow(node.zone.measured ? Allowance::into_shadows : Allowance::out_of_shadows, operand);
  }
}

void hold_to_limits(const Value::Node& node) {
  const bool computes = node.operation != Operation::reshape && !passes_operand_on(node.operation);
  if (node.depth > limits::program_depth)
    refuse("the step has a chain of more than {} operations, which is the limit", limits::program_depth);
  if ((recorder.operations_left -= 1) < 0)
    refuse("the step has more than {} operations, which is the limit", limits::program_operations);
  if (computes && (recorder.entries_left -= static_cast<double>(node.size())) < 0)
    refuse("the arrays of a step have more than {:.4g} entries in all, which is the limit",
           limits::program_entries);
}

}  // namespace

Value::Value(double number) : Value(Node{.numbers = {number}}) {}

Value::Value(Matrix<double> entries)
    : Value(Node{.rows = entries.rows(), .columns = entries.columns(), .extra = std::move(entries)}) {}

Value::Value(Node node) {
  mark_crossings(node);
  for (const Value& operand : node.operands) {
    const Node& from = operand.node();
    node.depth = std::max(node.depth, from.depth + 1);
    if (from.loop.number > node.loop.number && !from.sums_over_batch()) node.loop = from.loop;
  }
  if (std::isfinite(recorder.operations_left)) hold_to_limits(node);
  node_ = std::make_shared<const Node>(std::move(node));
}

Value Value::variable(std::string name, std::size_t rows, std::size_t columns) {
  return Value(
      {.operation = Operation::variable, .rows = rows, .columns = columns, .extra = Input{std::move(name)}});
}

Value Value::input(Input source, std::size_t rows, std::size_t columns, Loop loop) {
  return Value(
      {.operation = Operation::input, .rows = rows, .columns = columns, .extra = std::move(source), .loop = loop});
}

Value operator-(const Value& a) { return of_one(Operation::negate, a); }
Value operator+(const Value& a, const Value& b) { return of_two(Operation::add, a, b); }
Value operator-(const Value& a, const Value& b) { return of_two(Operation::subtract, a, b); }
Value operator*(const Value& a, const Value& b) { return of_two(Operation::multiply, a, b); }
Value operator/(const Value& a, const Value& b) { return of_two(Operation::divide, a, b); }
Value as_matrix_product(const Value& a, const Value& b) { return of_two(Operation::multiply, a, b, 1); }
Value choose(const Value& c, const Value& a, const Value& b) {
  return of_equal_shapes(Operation::choose, {c, a, b});
}

double Adapter<Value>::approx(const Value& /*s*/) {
  refuse("a formula looks at the value of a number; it may branch only through math::by_sign");
}
long Adapter<Value>::digits() { refuse("a formula asks for its precision, and it must be the same in all"); }

Value Adapter<Value>::apply(Function f, const Value& s) {
  return of_one(Operation::function, s, static_cast<int>(f));
}
Value Adapter<Value>::sigmoid(const Value& s) { return of_one(Operation::sigmoid, s); }
Value Adapter<Value>::softplus(const Value& s) { return of_one(Operation::softplus, s); }
Value Adapter<Value>::sinc(const Value& s) { return of_one(Operation::sinc, s); }
Value Adapter<Value>::min(const Value& a, const Value& b) { return of_equal_shapes(Operation::min, {a, b}); }

Value Adapter<Value>::by_sign(const Value& s, double left, double right) {
  if (recorder.side_at_kinks < 0) return choose(s, Value(right), Value(left));
  if (recorder.side_at_kinks > 0) return choose(-s, Value(left), Value(right));
  return of_one(Operation::by_sign, s, 0, {left, right});
}

// No program expands a constant such as 1 − β into the formulas that use it, so its terms' mass does not go on.
Value Adapter<Value>::as_one_number(const Value& computed) {
  return computed.node().operands.empty() ? computed : allow(Allowance::counted_as_numbers, computed);
}

Value reshape(const Value& A, std::size_t rows, std::size_t columns) {
  if (rows * columns != A.size())
    refuse("an array of {}×{} has no shape {}×{}", A.rows(), A.columns(), rows, columns);
  return rows == A.rows() ? A : Value({Operation::reshape, rows, columns, {A}});
}

Value transpose(const Value& A) {
  if (A.rows() == 1 || A.columns() == 1) return reshape(A, A.columns(), A.rows());
  if (A.node().operation == Operation::transpose) return A.node().operands[0];
  return Value({Operation::transpose, A.columns(), A.rows(), {A}});
}

Value broadcast(const Value& A, std::size_t rows, std::size_t columns) {
  if (!repeats_to(A.rows(), rows) || !repeats_to(A.columns(), columns))
    refuse("an array of {}×{} cannot be repeated to {}×{}", A.rows(), A.columns(), rows, columns);
  return A.size() == rows * columns ? A : Value({Operation::broadcast, rows, columns, {A}});
}

Value rows_of(const Value& A, std::size_t first, std::size_t count) {
  return block_of(A, first, 0, count, A.columns());
}

Value columns_of(const Value& A, std::size_t first, std::size_t count) {
  return block_of(A, 0, first, A.rows(), count);
}

Value above(const Value& A, const Value& B) {
  require_fit(A.columns() == B.columns(), "above", A, B);
  return Value({Operation::above, A.rows() + B.rows(), A.columns(), {A, B}});
}

Value beside(const Value& A, const Value& B) {
  require_fit(A.rows() == B.rows(), "beside", A, B);
  return Value({Operation::beside, A.rows(), A.columns() + B.columns(), {A, B}});
}

Value gather(const Value& A, Value::Places places) {
  return Value({Operation::gather, places->size(), 1, {A}, 0, {}, places});
}

Value one_hot(const Value& A, std::size_t classes, Value::Failure fail) {
  return Value({Operation::one_hot, classes, A.size(), {A}, 0, {}, std::move(fail)});
}

Value from_columns(std::size_t count, const std::function<Value(std::size_t)>& f) { return joined(0, count, f); }

Value inner(const Value& A, const Value& B, bool through_matrix) {
  require_fit(A.rows() == B.rows(), "inner", A, B);
  return Value({Operation::inner, A.columns(), B.columns(), {A, B}, through_matrix ? 1 : 0});
}

Value inner_by_groups(const Value& A, const Value& B, std::size_t groups) {
  require_fit(A.rows() == B.rows() && A.columns() % groups == 0 && B.columns() % groups == 0, "inner", A, B);
  return Value({Operation::inner, A.columns() / groups, B.columns(), {A, B}, 0, {static_cast<double>(groups)}});
}

Value product(const Value& A, const Value& B) {
  require_fit(A.columns() == B.rows(), "product", A, B);
  return Value({Operation::product, A.rows(), B.columns(), {A, B}});
}

Value column_dots(const Value& A, const Value& B) {
  require_fit(A.rows() == B.rows() && A.columns() == B.columns(), "column_dots", A, B);
  return Value({Operation::column_dots, 1, A.columns(), {A, B}});
}

Value polar_factor(const Value& Z) { return of_one(Operation::polar, Z); }
Value q_factor(const Value& Z) { return of_one(Operation::q_factor, Z); }

Value solve(const Value& A, const Value& B) {
  require_fit(A.rows() == A.columns() && A.rows() == B.rows(), "solve", A, B);
  return Value({Operation::solve, B.rows(), B.columns(), {A, B}});
}

Value opaque(std::shared_ptr<const Opaque> code, Values operands) {
  const Value::Node& first = operands[0].node();
  return Value({Operation::opaque, first.rows, first.columns, std::move(operands), 0, {}, std::move(code)});
}

Value require(Condition condition, const Value& a, Value::Failure fail, double limit) {
  return Value(
      {Operation::require, a.rows(), a.columns(), {a}, static_cast<int>(condition), {limit}, std::move(fail)});
}

Value allow(Allowance allowance, const Value& a, Values further, std::array<double, 2> numbers) {
  further.insert(further.begin(), a);
  return Value({Operation::allow, a.rows(), a.columns(), std::move(further), static_cast<int>(allowance), numbers});
}

Value with_gradient(const Value& a, Values inputs, Value::Pullback pull) {
  inputs.insert(inputs.begin(), a);
  return Value({Operation::with_gradient, a.rows(), a.columns(), std::move(inputs), 0, {}, std::move(pull)});
}

Value settled(const Value& a) {
  const Scoped<bool> outside(recorder.zone.measured, false);
  return a.node().zone.measured ? allow(Allowance::out_of_shadows, a) : a;
}

}  // namespace sgdref
