#include "sgdref/language/printer.hpp"

#include <set>

namespace sgdref {
namespace {

// Python's order: a conditional, or, and, comparisons, |, &, sums, products, signs, powers, and then whole terms.
int binding_of(std::string_view word) {
  static const std::array<Names, 9> levels{{{"or"},
                                            {"and"},
                                            {"<=", ">=", "==", "!=", "<", ">", "not"},
                                            {"|"},
                                            {"&"},
                                            {"+", "-"},
                                            {"*", "/", "//", "@"},
                                            {"~"},
                                            {"**"}}};
  return static_cast<int>(
      std::ranges::find_if(levels, [word](const Names& names) { return std::ranges::count(names, word) > 0; }) -
      levels.begin());
}
constexpr int of_a_sign = 7;
constexpr int of_a_term = 9;

template <class Text>
std::string at_least(int binding, const Text& text) {
  return text.binding < binding ? '(' + text.words + ')' : text.words;
}

// Brackets keep the order of the operations, since it decides how they round.
template <class Text>
Text infix(const Text& a, std::string_view word, const Text& b) {
  const int binding = binding_of(word);
  const char* gap = word == "*" || word == "/" || word == "**" ? "" : " ";
  return {fmt::format("{0}{1}{2}{1}{3}", at_least(binding + (word == "**" ? 1 : 0), a), gap, word,
                      at_least(binding + 1, b)),
          binding};
}

// What only marks, checks, repeats or regroups an array does not show.
const Value& shown(const Value& a) {
  const Operation operation = a.node().operation;
  const bool turns = operation == Operation::reshape && a.rows() == a.node().operands[0].columns();
  const bool hidden = passes_operand_on(operation) || operation == Operation::broadcast ||
                      operation == Operation::copy || (turns && a.size() == 1);
  return hidden ? shown(a.node().operands[0]) : a;
}

bool is(const Value& a, Operation operation) { return shown(a).node().operation == operation; }

std::string entries_text(const Matrix<double>& A) {
  if (A.size() > 16) return fmt::format("constant({}, {})", A.rows(), A.columns());
  std::vector<std::string> rows;
  for (std::size_t i = 0; i < A.rows(); ++i) rows.push_back(fmt::format("[{}]", fmt::join(rows_of(A, i, 1), ", ")));
  return A.size() == 1 ? fmt::format("{}", A[0]) : fmt::format("array([{}])", fmt::join(rows, ", "));
}

struct LinePrinter {
  using Kind = Expression::Kind;

  struct Text {
    std::string words;
    int binding = of_a_term;
  };

  static Text text_of(const Expression& e) {
    const auto listed = [&](std::size_t first) {
      std::vector<std::string> parts;
      for (const Expression& part : std::span(e.parts).subspan(first))
        parts.push_back(e.kind == Kind::slice && part.word == "None" ? "" : text_of(part).words);
      if (e.kind == Kind::slice && parts.back().empty()) parts.pop_back();
      return fmt::format("{}", fmt::join(parts, e.kind == Kind::slice ? ":" : ", "));
    };
    switch (e.kind) {
      // clang-format off
      case Kind::number: return {fmt::format("{}", e.number)};
      case Kind::text: return {'"' + e.word + '"'};
      case Kind::name: return {e.word};
      case Kind::ellipsis: return {"..."};
      case Kind::tuple: return {'[' + listed(0) + ']'};
      case Kind::slice: return {listed(0)};
      case Kind::keyword: return {e.word + '=' + listed(0)};
      case Kind::index: return {fmt::format("{}[{}]", at_least(of_a_term, text_of(e.parts[0])), listed(1))};
      case Kind::conditional: return conditional(e);
      case Kind::call: break;
        // clang-format on
    }
    if (e.parts.size() == 1 && (e.word == "T" || e.word == "mT" || e.word == "shape"))
      return {at_least(of_a_term, text_of(e.parts[0])) + '.' + e.word};
    if (binding_of(e.word) == of_a_term || e.parts.empty()) return {e.word + '(' + listed(0) + ')'};
    if (e.parts.size() > 1) return infix(text_of(e.parts[0]), e.word, text_of(e.parts[1]));
    const int binding = e.word == "not" ? binding_of("not") : of_a_sign;
    return {(e.word == "not" ? "not " : e.word) + at_least(binding, text_of(e.parts[0])), binding};
  }

  static Text conditional(const Expression& e) {
    return {fmt::format("{} if {} else {}", at_least(0, text_of(e.parts[0])), at_least(0, text_of(e.parts[1])),
                        text_of(e.parts[2]).words),
            -1};
  }
};

// A condition that is not known from the settings alone stays. The only such one is `first`.
void settle_conditions(Expression& e, Scope& scope) {
  for (Expression& part : e.parts) settle_conditions(part, scope);
  if (e.kind != Expression::Kind::conditional) return;
  std::set<std::optional<bool>> outcomes;
  for (const double first : {0, 1}) {
    scope.names["first"] = Tensor::number(first);
    outcomes.insert(scope.settles(e.parts[1]));
  }
  if (outcomes.size() == 1 && *outcomes.begin()) e = Expression(e.parts[*outcomes.begin() == true ? 0 : 2]);
}

}  // namespace

void ValuePrinter::call(const Value& a, const std::string& name) { names_.insert({&shown(a).node(), {a, name}}); }

void ValuePrinter::count_uses(const Value& a) {
  const Value::Node& node = shown(a).node();
  if (names_.contains(&node) || ++uses_[&node] > 1) return;
  for (const Value& operand : node.operands) count_uses(operand);
}

std::string ValuePrinter::define(const std::string& stem, const Value& a, const std::string& formula) {
  const int count = ++stems_[stem];
  std::string name = count > 1 || stem == "v" ? fmt::format("{}_{}", stem, count) : stem;
  lines_ += fmt::format("{} = {}\n", name, formula);
  call(a, name);
  return name;
}

std::string ValuePrinter::assign(const std::string& name, const Value& a) {
  const Value::Node& node = shown(a).node();
  const auto known = names_.find(&node);
  if (known != names_.end() && !name.ends_with("_next")) return "";
  uses_.clear();
  count_uses(a);
  define(name, a, known != names_.end() ? known->second.second : spelt_out(node).words);
  return std::exchange(lines_, "");
}

ValuePrinter::Text ValuePrinter::text_of(const Value& a) {
  const Value::Node& node = shown(a).node();
  if (const auto known = names_.find(&node); known != names_.end()) return {known->second.second};
  Text text = spelt_out(node);
  return !node.operands.empty() && (uses_[&node] > 1 || text.words.size() > 60) ? Text{define("v", a, text.words)}
                                                                                : text;
}

ValuePrinter::Text ValuePrinter::spelt_out(const Value::Node& node) {
  static constexpr std::array functions{"sqrt", "exp", "log", "log1p", "tanh", "erf", "sin", "cos", "atan"};
  const Values& in = node.operands;
  const auto inside = [](const Value& a, std::size_t k = 0) -> const Value& { return shown(a).node().operands[k]; };
  if (node.operation == Operation::negate && is(in[0], Operation::min) && is(inside(in[0]), Operation::negate) &&
      is(inside(in[0], 1), Operation::negate)) {
    const std::string first = text_of(inside(inside(in[0]))).words;
    return {fmt::format("maximum({}, {})", first, text_of(inside(inside(in[0], 1))).words)};
  }
  std::vector<Text> of;
  std::vector<std::string> words;
  for (const Value& operand : in) words.push_back(of.emplace_back(text_of(operand)).words);
  const auto named = [&](const char* function) {
    return Text{fmt::format("{}({})", function, fmt::join(words, ", "))};
  };
  const auto turned = [&] { return Text{at_least(of_a_term, of[0]) + ".T"}; };
  const auto [first, second] = node.numbers;
  switch (node.operation) {
    // clang-format off
    case Operation::variable: case Operation::input: return {std::get<Value::Input>(node.extra).name};
    case Operation::constant:
      if (const auto* entries = std::get_if<Matrix<double>>(&node.extra)) return {entries_text(*entries)};
      return {fmt::format("{}", first), first < 0 ? of_a_sign : of_a_term};
    case Operation::negate: return {'-' + at_least(of_a_sign + 1, of[0]), of_a_sign};
    case Operation::add: return infix(of[0], "+", of[1]);
    case Operation::subtract: return infix(of[0], "-", of[1]);
    case Operation::multiply: return infix(of[0], "*", of[1]);
    case Operation::divide: return infix(of[0], "/", of[1]);
    case Operation::min: return named("minimum");
    case Operation::function: return named(functions.at(node.kind));
    case Operation::sigmoid: return named("sigmoid");
    case Operation::softplus: return named("softplus");
    case Operation::sinc: return named("sinc");
    case Operation::by_sign: return {fmt::format("by_sign({}, {}, {})", words[0], first, second)};
    case Operation::choose: return {fmt::format("where({} > 0, {}, {})", words[0], words[1], words[2])};
    case Operation::reshape:
      if (node.rows == in[0].columns() && std::min(node.rows, node.columns) == 1) return turned();
      return {fmt::format("reshape({}, ({}, {}), order=\"F\")", words[0], node.rows, node.columns)};
    case Operation::transpose: return turned();
    case Operation::block:
      return {fmt::format("{}[{}:{}, {}:{}]", at_least(of_a_term, of[0]), first, first + static_cast<double>(node.rows), second, second + static_cast<double>(node.columns))};
    case Operation::above: return {fmt::format("vstack([{}])", fmt::join(words, ", "))};
    case Operation::beside: return {fmt::format("hstack([{}])", fmt::join(words, ", "))};
    case Operation::gather: return named("gather");
    case Operation::one_hot: return named("one_hot");
    case Operation::narrow: return named("narrow");
    case Operation::inner: return infix(turned(), "@", of[1]);
    case Operation::product: case Operation::batch_product: return infix(of[0], "@", of[1]);
    case Operation::column_dots: return {fmt::format("sum({}, axis=0, keepdims=True)", infix(of[0], "*", of[1]).words)};
    case Operation::batch_sum: return named("sum_over_samples");
    case Operation::polar: return named("polar_factor");
    case Operation::q_factor: return named("q_factor");
    case Operation::solve: return named("solve");
    case Operation::opaque: return named("compiled_gradient");
    case Operation::copy: case Operation::broadcast: case Operation::require: case Operation::allow:
    case Operation::with_gradient: break;
      // clang-format on
  }
  unhandled_enumerator();
}

std::string formula_text(const Line& line) {
  return (line.target.empty() ? "" : line.target + " = ") + LinePrinter::text_of(line.expression).words;
}

Lines in_force(Lines lines, Scope scope) {
  for (Line& line : lines.lines) {
    settle_conditions(line.expression, scope);
    const Expression& e = line.expression;
    if (e.kind == Expression::Kind::number) scope.names[line.target] = Tensor::number(e.number);
  }
  const Lines all = lines;
  std::erase_if(lines.lines, [&all](const Line& line) {
    const bool changes_nothing =
        line.expression.kind == Expression::Kind::name && line.expression.word == line.target;
    return line.target != "x" && (changes_nothing || !all.mentions(line.target));
  });
  return lines;
}

}  // namespace sgdref
