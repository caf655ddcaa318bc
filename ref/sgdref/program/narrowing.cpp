#include "sgdref/program/narrowing.hpp"

#include <unordered_map>

namespace sgdref {
namespace {

bool passes_entries_on(Operation operation) {
  return only_moves_entries(operation) || passes_operand_on(operation);
}

// A sum is recorded as a product with ones, and a look-up as one with a one-hot matrix. No program takes those in
// FP8.
bool only_adds_or_selects(const Value& factor) {
  const Value::Node& node = factor.node();
  if (node.operation == Operation::constant) return !std::holds_alternative<Matrix<double>>(node.extra);
  if (node.operation == Operation::above || node.operation == Operation::beside) return false;
  return node.operation == Operation::one_hot ||
         (passes_entries_on(node.operation) && only_adds_or_selects(node.operands[0]));
}

bool is_matrix_product(const Value::Node& node) {
  const Operation operation = node.operation;
  return (operation == Operation::inner || operation == Operation::product ||
          operation == Operation::batch_product || (operation == Operation::multiply && node.kind != 0)) &&
         std::ranges::none_of(node.operands, only_adds_or_selects);
}

class Rewriter {
 public:
  explicit Rewriter(const Narrowing& narrowing) : narrowing_(narrowing) {}

  Value operator()(const Value& v) {
    if (const auto known = done_.find(&v.node()); known != done_.end()) return known->second;
    const Value::Node& node = v.node();
    const bool in_the_model = node.zone.model && !node.zone.constant;
    Value result = v;
    if (!node.operands.empty()) {
      Value::Node copy = node;
      for (Value& operand : copy.operands) {
        operand = (*this)(operand);
        if (narrowing_.is_scaled() && in_the_model && is_matrix_product(node)) operand = in_zone_of(node, operand);
      }
      result = Value(std::move(copy));
    }
    const bool computes =
        node.operation == Operation::input || (!node.operands.empty() && !passes_entries_on(node.operation));
    if (in_the_model && computes &&
        narrowing_.part == (node.backward ? Narrowing::Part::gradients : Narrowing::Part::activations))
      result = in_zone_of(node, result);
    return done_[&node] = result;
  }

 private:
  [[nodiscard]] Value in_zone_of(const Value::Node& node, const Value& a) const {
    const Scoped<Zone> zone(recorder.zone, node.zone);
    return narrowed(a, narrowing_);
  }

  Narrowing narrowing_;
  std::unordered_map<const Value::Node*, Value> done_;
};

}  // namespace

Value narrowed(const Value& a, const Narrowing& narrowing) {
  return Value({Operation::narrow, a.rows(), a.columns(), {a}, 0, {}, narrowing});
}

Values with_narrow_model(const Values& results, const Narrowing& narrowing) {
  Rewriter rewrite(narrowing);
  Values rewritten;
  for (const Value& result : results) rewritten.push_back(rewrite(result));
  return rewritten;
}

void narrow_entries(const Narrowing& narrowing, std::uint64_t t, Matrix<double>& A) {
  Emulation rounding(narrowing.format, narrowing.seed);
  const Scoped<Emulation> in_the_format(emulation, rounding.at_step(t));
  double largest = least_largest_entry;
  for (const double a : A) largest = std::max(largest, std::abs(a));
  const double scale = narrowing.is_scaled() ? static_cast<float>(narrowing.format.largest() / largest) : 1;
  each<Emulated>(A.size(), [scale, a = A.data()](std::size_t i) {
    a[i] = Emulated(static_cast<float>(a[i] * scale)).value() / scale;
  });
}

}  // namespace sgdref
