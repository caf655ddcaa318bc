// An array that a step will compute. Working on Values computes nothing: it records the operations, and an
// arithmetic carries them out later. A Value is a Scalar too, so a formula for one number records itself for every
// entry.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "sgdref/base/scoped.hpp"
#include "sgdref/linalg/matrix.hpp"
#include "sgdref/program/allowance.hpp"
#include "sgdref/scalar/format.hpp"
#include "sgdref/scalar/printing.hpp"

namespace sgdref {

// clang-format off
enum class Operation {
  variable, input, constant,                 // where arrays come from
  negate, add, subtract, multiply, divide,   // entry by entry
  min, function, sigmoid, softplus, sinc, by_sign, choose,
  reshape, copy, transpose, block, broadcast, above, beside, gather,   // which only move entries
  one_hot,                                   // from class numbers
  narrow,                                    // a rounding that is a part of the program (narrowing.hpp)
  inner, product, column_dots,               // sums of products
  batch_sum, batch_product,                  // sums over a batch
  polar, q_factor, solve, opaque,            // wholes
  require, allow, with_gradient,             // which pass their first operand on
};
// clang-format on

// The groups of that list. Nothing else depends on its order.
constexpr bool is_among(Operation o, Operation first, Operation last) { return first <= o && o <= last; }
constexpr bool is_entrywise(Operation o) { return is_among(o, Operation::negate, Operation::choose); }
constexpr bool is_basic_arithmetic(Operation o) { return is_among(o, Operation::add, Operation::divide); }
constexpr bool is_elementary_function(Operation o) { return is_among(o, Operation::function, Operation::sinc); }
constexpr bool only_moves_entries(Operation o) { return is_among(o, Operation::reshape, Operation::gather); }
constexpr bool is_sum_of_products(Operation o) { return is_among(o, Operation::inner, Operation::column_dots); }
constexpr bool passes_operand_on(Operation o) { return is_among(o, Operation::require, Operation::with_gradient); }

// In mixed precision the model and the update differ in their formats. A constant, such as the step size, is held
// in float at least. Where a zone is measured, the judge bounds its errors by shadows (bound/shadows.hpp).
struct Zone {
  bool model = false;
  bool constant = false;
  bool measured = false;
  bool operator==(const Zone&) const = default;
};

// How operations are being recorded on this thread.
struct Recorder {
  Zone zone;
  int side_at_kinks = 0;  // by_sign(0) is 0, or with −1 and 1 the value on that side
  // With this set, the measured zone begins at each product of two matrices, and has all that follows from one.
  bool measures_products = false;
  bool backward = false;  // a gradient is being passed back
  // What may still be recorded. A user's formulas are held to limits.
  double operations_left = INFINITY;
  double entries_left = INFINITY;
};
inline thread_local constinit Recorder recorder;

// When an input is read: the step, and which piece of its batch is in hand.
struct Moment {
  std::uint64_t t = 0;
  std::uint64_t piece = 0;
};

struct Given {
  const Matrix<double>* entries = nullptr;  // they last until the input is read again
  std::uint64_t version = 0;                // unless it is 0, equal versions have equal entries
  Printing printing;
};

// A loop over a batch, which is taken in equal pieces. Loops are numbered from 1 as they are recorded.
struct Loop {
  int number = 0;
  std::uint64_t pieces = 1;
};

enum class Condition { finite, not_zero, not_below, above };

// NaN breaks only `finite`.
inline bool holds(Condition condition, double s, double limit) {
  switch (condition) {
    // clang-format off
    case Condition::finite: return std::isfinite(s);
    case Condition::not_zero: return s != 0;
    case Condition::not_below: return !(s < limit);
    case Condition::above: return !(s <= limit);
      // clang-format on
  }
  unhandled_enumerator();
}

struct Opaque;  // arithmetic/opaque.hpp

class Value {
 public:
  using Source = std::function<Given(const Moment&)>;
  struct Input {
    std::string name;
    Source read;
  };
  using Failure = std::function<void(double entry)>;  // it throws
  using Places = std::shared_ptr<const std::vector<std::uint32_t>>;
  // The gradient in input k, given the gradient g in the result.
  using Pullback = std::function<Value(const Value& g, std::size_t k)>;

  struct Node {
    Operation operation = Operation::constant;
    std::size_t rows = 1;
    std::size_t columns = 1;
    std::vector<Value> operands;
    int kind = 0;  // the Function, Condition or Allowance; for `inner`, whether it may go through a matrix
    std::array<double, 2> numbers{};
    std::variant<std::monostate, Input, Matrix<double>, Failure, std::shared_ptr<const Opaque>, Places, Pullback,
                 Narrowing>
        extra;
    Zone zone = recorder.zone;
    Loop loop;      // in which it is computed, if it depends on samples
    int depth = 0;  // of the longest chain of operations that leads to it
    bool backward = recorder.backward;

    [[nodiscard]] std::size_t size() const { return rows * columns; }
    [[nodiscard]] std::size_t groups() const {
      return std::max<std::size_t>(1, static_cast<std::size_t>(numbers[0]));
    }
    [[nodiscard]] bool sums_over_batch() const {
      return operation == Operation::batch_sum || operation == Operation::batch_product;
    }
  };

  Value() = default;
  explicit Value(double number);
  explicit Value(Matrix<double> entries);
  explicit Value(Node node);
  // An array that lasts from step to step: a parameter, or an optimiser's buffer. It starts as zeros.
  static Value variable(std::string name, std::size_t rows, std::size_t columns);
  static Value input(Input source, std::size_t rows, std::size_t columns, Loop loop = {});

  explicit operator bool() const { return node_ != nullptr; }
  [[nodiscard]] const Node& node() const { return *node_; }
  [[nodiscard]] std::size_t rows() const { return node_->rows; }
  [[nodiscard]] std::size_t columns() const { return node_->columns; }
  [[nodiscard]] std::size_t size() const { return node_->size(); }

 private:
  std::shared_ptr<const Node> node_;
};

using Values = std::vector<Value>;

inline Value column_from(const std::vector<double>& entries) {
  return Value(Matrix<double>(entries.data(), entries.data() + entries.size()));
}

// Entry by entry. As in NumPy, an axis of length 1 is repeated to fit the other operand.
Value operator-(const Value& a);
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
inline Value operator*(double a, const Value& b) { return Value(a) * b; }
// a·b, where a program has a product of matrices in its place, as autodiff has for a layer's gradient. Its kind
// is 1.
Value as_matrix_product(const Value& a, const Value& b);
// a where c > 0, and b elsewhere. The bound ignores the choice, so the two must agree where c is near 0.
Value choose(const Value& c, const Value& a, const Value& b);

template <>
struct Adapter<Value> {
  // No entry is known while it is recorded, so these two refuse.
  static double approx(const Value& s);
  static long digits();

  static Value apply(Function f, const Value& s);
  static Value sigmoid(const Value& s);
  static Value softplus(const Value& s);
  static Value sinc(const Value& s);
  static Value min(const Value& a, const Value& b);
  static Value by_sign(const Value& s, double left, double right);

  template <class Formula>
  static Value constant(const Formula& formula) {
    const Scoped<bool> wide(recorder.zone.constant, true);
    return as_one_number(formula());
  }

 private:
  static Value as_one_number(const Value& computed);
};

// A number of the optimiser, such as its momentum.
inline Value constant(double number) { return math::constant<Value>(number); }

// Entries are counted down the columns.
Value reshape(const Value& A, std::size_t rows, std::size_t columns);
inline Value flat(const Value& A) { return reshape(A, A.size(), 1); }
Value transpose(const Value& A);
Value broadcast(const Value& A, std::size_t rows, std::size_t columns);
Value rows_of(const Value& A, std::size_t first, std::size_t count);
Value columns_of(const Value& A, std::size_t first, std::size_t count);
inline Value column_of(const Value& A, std::size_t j) { return columns_of(A, j, 1); }
Value above(const Value& A, const Value& B);
Value beside(const Value& A, const Value& B);
// A column whose entry i is A's entry places[i], or 0 where that is `nowhere`. No place may come twice.
inline constexpr std::uint32_t nowhere = -1;
Value gather(const Value& A, Value::Places places);
// A column for each entry of A, with a 1 in the row that it names. `fail` gets any entry that names none.
Value one_hot(const Value& A, std::size_t classes, Value::Failure fail);
// The columns f(0), …, f(count − 1), side by side.
Value from_columns(std::size_t count, const std::function<Value(std::size_t)>& f);

// The order of a sum fixes a run's bits, and linalg/primitives.hpp has it: `inner` and `column_dots` add in 16
// lanes, and `product` adds term after term.
//
// AᵀB. With `through_matrix`, a program may form bbᵀ for each column b of B first, which rounds otherwise.
Value inner(const Value& A, const Value& B, bool through_matrix = false);
// The same for each of so many equal groups of the columns of both, side by side. It has no derived gradient.
Value inner_by_groups(const Value& A, const Value& B, std::size_t groups);
// AB.
Value product(const Value& A, const Value& B);
// A row with the dot product of each column of A and the same column of B.
Value column_dots(const Value& A, const Value& B);
inline Value column_norms(const Value& A) { return math::sqrt(column_dots(A, A)); }

Value polar_factor(const Value& Z);
Value q_factor(const Value& Z);
Value solve(const Value& A, const Value& B);
// Compiled code, whose result has the shape of its first operand.
Value opaque(std::shared_ptr<const Opaque> code, Values operands);

// a, after `fail` has been called with any entry that breaks the condition.
Value require(Condition condition, const Value& a, Value::Failure fail, double limit = 0);
// a, with its bound changed as the allowance says. Only the judge computes the further arrays.
Value allow(Allowance allowance, const Value& a, Values further = {}, std::array<double, 2> numbers = {});
// a, whose gradient passes only to the inputs, as `pull` says. Without inputs that stops the gradient.
Value with_gradient(const Value& a, Values inputs = {}, Value::Pullback pull = {});

// a as it is seen from outside its measured zone, if it is in one.
Value settled(const Value& a);

}  // namespace sgdref
