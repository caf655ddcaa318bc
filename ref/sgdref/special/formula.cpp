#include "sgdref/special/formula.hpp"

#include <boost/algorithm/string/predicate.hpp>

#include <algorithm>

#include "sgdref/base/bisect.hpp"
#include "sgdref/special/formula_builder.hpp"

namespace sgdref {

Formula::Formula(std::span<const Node> nodes, int result, std::string text)
    : text_(std::move(text)),
      logarithm_(boost::icontains(text_, "log") ? "the logarithm of" : "a power, whose base must be positive, of") {
  std::vector<bool> needed(result + 1);
  needed[result] = true;
  for (int k = result; k >= 0; --k) {
    for (const int operand : {nodes[k].a, nodes[k].b}) {
      if (needed[k] && operand >= 0) needed[operand] = true;
    }
  }
  std::vector<Node> kept;
  std::vector<int> new_place(result + 1);
  for (int k = 0; k <= result; ++k) {
    if (!needed[k]) continue;
    new_place[k] = static_cast<int>(kept.size());
    Node& node = kept.emplace_back(nodes[k]);
    for (int* operand : {&node.a, &node.b}) {
      if (*operand >= 0) *operand = new_place[*operand];
    }
  }
  nodes_ = std::make_shared<const std::vector<Node>>(std::move(kept));
}

Value::Failure Formula::undefined(const char* what) const {
  return [text = text_, what](double operand) {
    throw Breakdown(Breakdown::Cause::undefined,
                    fmt::format("the formula '{:.80}' or its derivative is undefined there: it takes {} {:.6g}",
                                text, what, operand));
  };
}

// Such a formula is defined on both sides of each kink, and grows no faster on the wrong one.
bool Formula::is_piecewise_polynomial() const {
  return std::ranges::all_of(*nodes_, [this](const Node& node) {
    if (node.op == Op::divide) return (*nodes_)[node.b].op == Op::number;
    if (node.op == Op::power) return node.number > 0 && node.number == std::floor(node.number);
    return node.op <= Op::max || node.op == Op::hermite || node.op == Op::step;
  });
}

Formula Formula::derivative(int variable) const {
  Formula slope = plain_derivative(variable);
  std::vector<Node> exchanged = *nodes_;
  for (Node& node : exchanged) node.op = node.op == Op::min ? Op::max : node.op == Op::max ? Op::min : node.op;
  if (exchanged != *nodes_ && is_piecewise_polynomial()) {
    const Formula other(exchanged, static_cast<int>(exchanged.size()) - 1, text_);
    slope.across_kinks_ = std::make_shared<const Formula>(other.plain_derivative(variable));
  }
  return slope;
}

Value Formula::derivative_by(const Formula& slope, std::span<const Value> variables) const {
  Value d = slope(variables);
  const auto allow_for = [&](Allowance allowance, const Formula& other, double number) {
    const Value beside_it = other(variables);
    const Value both = d + beside_it;  // for its shape
    d = allow(allowance, broadcast(d, both.rows(), both.columns()),
              {broadcast(beside_it, both.rows(), both.columns())}, {number});
  };
  const auto is_exp = [](const Node& node) { return node.op == Op::function && node.f == Function::exp; };
  if (std::ranges::any_of(*nodes_, is_exp)) allow_for(Allowance::slope_through_value, *this, 0);
  std::vector<int> uses(nodes_->size());
  bool chooses_twice = false;
  for (const Node& node : *nodes_) {
    for (const int operand : {node.a, node.b}) {
      if (operand >= 0 && ++uses[operand] > 1)
        chooses_twice = chooses_twice || (*nodes_)[operand].op == Op::min || (*nodes_)[operand].op == Op::max;
    }
  }
  if (slope.across_kinks_) allow_for(Allowance::slope_across_kinks, *slope.across_kinks_, chooses_twice ? 1 : 0);
  return d;
}

Formula Formula::plain_derivative(int variable) const {
  FormulaBuilder build;
  for (const Node& node : *nodes_) build.node(node);  // they are distinct, so they keep their numbers
  std::vector<int> slopes;
  for (const Node& node : *nodes_) {
    const auto at = static_cast<int>(slopes.size());
    slopes.push_back(
        node.op == Op::variable && node.number == variable
            ? build.number(1)
            : build.derivative(at, node.a < 0 ? -1 : slopes[node.a], node.b < 0 ? -1 : slopes[node.b]));
  }
  return build.finish(slopes.back(), text_);
}

std::optional<int> Formula::degree(int variable) const {
  constexpr double none = INFINITY;
  std::vector<double> degrees;
  for (const Node& node : *nodes_) {
    const double a = node.a < 0 ? 0 : degrees[node.a];
    const double b = node.b < 0 ? 0 : degrees[node.b];
    const bool whole_power = (node.op == Op::power || node.op == Op::hermite) && node.number > 0 &&
                             node.number == std::floor(node.number);
    const bool linear =
        node.op == Op::negate || node.op == Op::add || node.op == Op::subtract || (node.op == Op::divide && b == 0);
    degrees.push_back(node.op == Op::variable   ? double{node.number == variable ? 1.0 : 0.0}
                      : a + b == 0              ? 0
                      : linear                  ? std::max(a, b)
                      : node.op == Op::multiply ? a + b
                      : whole_power             ? a * node.number
                                                : none);
  }
  return degrees.back() < 1e6 ? std::optional(static_cast<int>(degrees.back())) : std::nullopt;
}

std::vector<double> Formula::kinks() const {
  std::vector<double> found;
  FormulaBuilder build;
  for (const Node& node : *nodes_) build.node(node);
  for (const Node& node : *nodes_) {
    if (node.op != Op::step && node.op != Op::min && node.op != Op::max) continue;
    const Formula side = build.finish(node.op == Op::step ? node.a : build.subtract(node.a, node.b), text_);
    const auto positive = [&side](double s) { return side(std::span<const Lanes>(std::array{Lanes(s)}))[0] > 0; };
    for (int k = -20 * 64; k < 20 * 64; ++k) {
      const double left = k / 64.0;
      const double right = (k + 1) / 64.0;
      if (positive(left) == positive(right)) continue;
      found.push_back(
          (positive(left) ? narrow_down(left, right, 64, positive) : narrow_down(right, left, 64, positive))
              .second);
    }
  }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

}  // namespace sgdref
