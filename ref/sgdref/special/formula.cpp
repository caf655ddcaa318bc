#include "sgdref/special/formula.hpp"

#include <boost/algorithm/string/predicate.hpp>

#include <algorithm>
#include <map>

#include "sgdref/base/bisect.hpp"
#include "sgdref/special/term.hpp"

namespace sgdref {
namespace {

using Nodes = std::vector<Formula::Node>;

bool is_choice(const Formula::Node& node) { return node.op == Formula::Op::min || node.op == Formula::Op::max; }

std::vector<Term> terms_of(const Nodes& nodes) {
  std::vector<Term> terms;
  for (const Formula::Node& node : nodes) {
    std::vector<Term> operands;
    for (const int operand : {node.a, node.b}) {
      if (operand >= 0) operands.push_back(terms[operand]);
    }
    terms.emplace_back(node.op, operands, node.number, node.f);
  }
  return terms;
}

Term derivative_of(const Nodes& nodes, int variable) {
  std::vector<Term> slopes;
  const auto slope = [&](int operand) { return operand < 0 ? 0 : slopes[operand]; };
  for (const Term& term : terms_of(nodes)) {
    const Formula::Node& node = nodes[slopes.size()];
    const bool is_it = node.op == Formula::Op::variable && node.number == variable;
    slopes.push_back(is_it ? 1 : term.derivative(slope(node.a), slope(node.b)));
  }
  return slopes.back();
}

}  // namespace

Formula::Formula(const Term& result, std::string text)
    : text_(std::move(text)),
      logarithm_(boost::icontains(text_, "log") ? "the logarithm of" : "a power, whose base must be positive, of") {
  Nodes nodes;
  std::map<Node, int> distinct;
  std::map<const Term*, int> placed{{nullptr, -1}};
  const std::function<int(const Term*)> place = [&](const Term* term) {
    if (placed.contains(term)) return placed[term];
    const Node node{term->op, place(term->left.get()), place(term->right.get()), term->number, term->f};
    if (distinct.emplace(node, static_cast<int>(nodes.size())).second) nodes.push_back(node);
    return placed[term] = distinct[node];
  };
  place(&result);
  nodes_ = std::make_shared<const Nodes>(std::move(nodes));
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
  Formula slope(derivative_of(*nodes_, variable), text_);
  Nodes exchanged = *nodes_;
  for (Node& node : exchanged) node.op = node.op == Op::min ? Op::max : node.op == Op::max ? Op::min : node.op;
  if (exchanged != *nodes_ && is_piecewise_polynomial())
    slope.across_kinks_ = std::make_shared<const Formula>(derivative_of(exchanged, variable), text_);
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
      if (operand >= 0 && ++uses[operand] > 1 && is_choice((*nodes_)[operand])) chooses_twice = true;
    }
  }
  if (slope.across_kinks_) allow_for(Allowance::slope_across_kinks, *slope.across_kinks_, chooses_twice ? 1 : 0);
  return d;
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
  for (const Node& node : *nodes_) {
    if (node.op != Op::step && !is_choice(node)) continue;
    const std::vector<Term> terms = terms_of(*nodes_);
    const Formula side(node.op == Op::step ? terms[node.a] : terms[node.a] - terms[node.b], text_);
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
