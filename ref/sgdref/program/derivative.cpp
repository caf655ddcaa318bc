#include "sgdref/program/derivative.hpp"

#include <map>

namespace sgdref {
namespace {

Value filled(double number, std::size_t rows, std::size_t columns) {
  return broadcast(Value(number), rows, columns);
}

// An operand that was repeated along an axis gets the sum along it.
Value summed_to(Value g, const Value& operand) {
  if (operand.rows() < g.rows()) g = inner(filled(1, g.rows(), 1), g);
  if (operand.columns() < g.columns()) g = product(g, filled(1, g.columns(), 1));
  return g;
}

// g in its place within zeros of A's shape.
Value padded(Value g, const Value& A, std::size_t row, std::size_t column) {
  if (row > 0) g = above(filled(0, row, g.columns()), g);
  if (g.rows() < A.rows()) g = above(g, filled(0, A.rows() - g.rows(), g.columns()));
  if (column > 0) g = beside(filled(0, g.rows(), column), g);
  if (g.columns() < A.columns()) g = beside(g, filled(0, g.rows(), A.columns() - g.columns()));
  return g;
}

// Each entry of g goes back to the place that it was gathered from.
Value scattered(const Value& g, const Value::Places& places, const Value& A) {
  auto back = std::make_shared<std::vector<std::uint32_t>>(A.size(), nowhere);
  for (std::uint32_t i = 0; i < places->size(); ++i) {
    if ((*places)[i] != nowhere) (*back)[(*places)[i]] = i;
  }
  return reshape(gather(g, back), A.rows(), A.columns());
}

// f′(a), where v = f(a). Of equal forms this is the one that cancels most, so that its bound covers the others.
Value slope_of(Function f, const Value& a, const Value& v) {
  const Value one(1.0);
  switch (f) {
    // clang-format off
    case Function::sqrt: return Value(0.5) / v;
    case Function::exp: return v;
    case Function::log: return one / a;
    case Function::log1p: return one / (one + a);
    case Function::tanh: return one - v * v;
    case Function::erf: return 2.0 * math::exp(-a * a) / math::sqrt(math::pi<Value>());
    case Function::sin: return math::cos(a);
    case Function::cos: return -math::sin(a);
    case Function::atan: return one / (one + a * a);
      // clang-format on
  }
  unhandled_enumerator();
}

// The table. With g the gradient in the result v, this is the gradient in operand k, or nothing where that is zero.
Value pulled_back(const Value& v, const Value& g, std::size_t k) {
  const Value::Node& node = v.node();
  const Value& a = node.operands[0];
  const Value& b = node.operands.back();
  const Value one(1.0);
  const bool first = k == 0;
  switch (node.operation) {
    // clang-format off
    case Operation::negate: return -g;
    case Operation::add: return g;
    case Operation::subtract: return first ? g : -g;
    case Operation::multiply: return g * (first ? b : a);
    case Operation::divide: return first ? g / b : -(g * v) / b;
    case Operation::min: return g * (first ? math::by_sign(b - a, 0, 1) : one - math::by_sign(b - a, 0, 1));
    case Operation::function: return g * slope_of(static_cast<Function>(node.kind), a, v);
    case Operation::sigmoid: return g * (v * (one - v));
    case Operation::softplus: return g * math::sigmoid(a);
    case Operation::sinc: return g * choose(math::max(a, -a), (math::cos(a) - v) / a, a);
    case Operation::choose: return first ? Value() : k == 1 ? choose(a, g, Value(0.0)) : choose(a, Value(0.0), g);

    case Operation::reshape: return reshape(g, a.rows(), a.columns());
    case Operation::transpose: return transpose(g);
    case Operation::block: return padded(g, a, static_cast<std::size_t>(node.numbers[0]), static_cast<std::size_t>(node.numbers[1]));
    case Operation::above: return first ? rows_of(g, 0, a.rows()) : rows_of(g, a.rows(), b.rows());
    case Operation::beside: return first ? columns_of(g, 0, a.columns()) : columns_of(g, a.columns(), b.columns());
    case Operation::gather: return scattered(g, std::get<Value::Places>(node.extra), a);

    case Operation::inner: return first ? product(b, transpose(g)) : product(a, g);
    case Operation::product: return first ? product(g, transpose(b)) : inner(a, g);
    case Operation::column_dots: return g * (first ? b : a);
    case Operation::solve: return first ? -product(solve(transpose(a), g), transpose(v)) : solve(transpose(a), g);
      // clang-format on

    case Operation::copy:
    case Operation::broadcast:
    case Operation::narrow:
    case Operation::require:
    case Operation::allow:
      return first ? g : Value();
    case Operation::with_gradient:
      return first ? Value() : std::get<Value::Pullback>(node.extra)(g, k - 1);
    case Operation::one_hot:
    case Operation::variable:
    case Operation::input:
    case Operation::constant:
    case Operation::by_sign:
      return {};
    case Operation::batch_sum:
    case Operation::batch_product:
    case Operation::polar:
    case Operation::q_factor:
    case Operation::opaque:
      refuse("a loss with a factorisation, a sum over the batch or a compiled part has no derived gradient");
  }
  unhandled_enumerator();
}

// What all samples give to an array that they share. A product is summed term by term, as a written gradient is.
Value over_batch(const Batch& batch, const Value& g) {
  if (g.node().operation != Operation::product) return batch.total(g);
  return batch.outer(g.node().operands[0], transpose(g.node().operands[1]));
}

class Tape {
 public:
  Tape(const Value& loss, const Values& x) {
    for (const Value& xk : x) needed_[&xk.node()] = true;
    visit(loss);
  }

  // The values between x and the loss, each after its operands.
  [[nodiscard]] const Values& order() const { return order_; }
  [[nodiscard]] bool needs(const Value& v) const { return needed_.at(&v.node()); }

 private:
  bool visit(const Value& v) {
    if (const auto known = needed_.find(&v.node()); known != needed_.end()) return known->second;
    bool needed = false;
    for (const Value& operand : v.node().operands) needed = visit(operand) || needed;
    if (needed) order_.push_back(v);
    return needed_[&v.node()] = needed;
  }

  std::map<const Value::Node*, bool> needed_;
  Values order_;
};

}  // namespace

Values derived_gradient(const Value& loss, const Values& x, const Batch& batch) {
  const Tape tape(loss, x);
  const Scoped<bool> passing_back(recorder.backward, true);
  std::map<const Value::Node*, Value> gradients;
  const auto shared = [](const Value& v) { return v.node().loop.number == 0 || v.node().sums_over_batch(); };
  const auto add = [&](const Value& to, Value g, bool from_samples) {
    if (from_samples && shared(to)) g = over_batch(batch, g);
    Value& sum = gradients[&to.node()];
    sum = sum ? sum + g : g;
  };
  add(loss, filled(1, loss.rows(), loss.columns()), batch.loop.number != 0);
  for (auto v = tape.order().rbegin(); v != tape.order().rend(); ++v) {
    const Value g = gradients[&v->node()];
    for (std::size_t k = 0; g && k < v->node().operands.size(); ++k) {
      const Value& operand = v->node().operands[k];
      const Value part = tape.needs(operand) ? pulled_back(*v, g, k) : Value();
      if (part) add(operand, summed_to(part, operand), !shared(*v));
    }
  }
  Values result;
  for (const Value& xk : x) {
    const Value& g = gradients[&xk.node()];
    result.push_back(g ? g : filled(0, xk.rows(), xk.columns()));
  }
  return result;
}

}  // namespace sgdref
