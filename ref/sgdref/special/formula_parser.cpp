#include "sgdref/special/formula_parser.hpp"

#include <boost/algorithm/string.hpp>

#include <charconv>

#include "sgdref/special/term.hpp"

namespace sgdref {
namespace {

using Op = Formula::Op;

// The first nine are in the order of `Function`.
constexpr std::array<std::string_view, 21> function_names{
    "sqrt", "exp",  "log", "log1p", "tanh", "erf", "sin", "cos", "atan", "sigmoid", "softplus",
    "sinc", "relu", "abs", "sign",  "gelu", "he2", "he3", "min", "max",  "power"};

Term call(const std::string& name, const Term& a, const Term& b) {
  if (const std::optional<int> j = hermite_degree(name)) return Term(Op::hermite, {a}, *j);
  if (name == "sigmoid") return Term(Op::sigmoid, {a});
  if (name == "softplus") return Term(Op::softplus, {a});
  if (name == "sinc") return Term(Op::sinc, {a});
  if (name == "relu") return a * Term(Op::step, {a}, 0);
  if (name == "abs") return a * Term(Op::step, {a}, -1);
  if (name == "sign") return Term(Op::step, {a}, -1);
  if (name == "gelu") return 0.5 * a * (1 + Term(Function::erf, a / Term(Function::sqrt, 2)));
  if (name == "min" || name == "max") return Term(name == "min" ? Op::min : Op::max, {a, b});
  if (name == "power") return Term::power(a, b);
  return {static_cast<Function>(std::ranges::find(function_names, name) - function_names.begin()), a};
}

bool in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// By recursive descent:
//   sum     = product (("+" | "-") product)*
//   product = signed (("*" | "/") signed)*
//   signed  = ("+" | "-") signed | atom (("^" | "**") signed)?
//   atom    = number | name | name "(" sum ("," sum)? ")" | "(" sum ")"
class Parser {
 public:
  Parser(const Field& field, const Names& variables) : field_(field), variables_(variables), text_(field.text()) {}

  Formula whole() {
    if (text_.size() > limits::formula_characters) {
      field_.refuse(
          fmt::format("the formula has {} characters; the limit is {}", text_.size(), limits::formula_characters));
    }
    const Term result = sum();
    skip_blanks();
    if (at_ < text_.size()) fail(text_[at_] == ')' ? "this ')' closes nothing" : "expected an operator, such as *");
    return {result, shown(text_)};
  }

 private:
  static std::string shown(std::string text) {
    std::ranges::replace_if(
        text, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
    return text;
  }

  [[noreturn]] void fail(std::string_view cause) const {
    const std::size_t from = at_ > 40 ? at_ - 40 : 0;
    field_.refuse(fmt::format("at character {} of the formula \"{}{}⟨here⟩{:.40}\": {}", at_ + 1,
                              from > 0 ? "…" : "", shown(text_.substr(from, at_ - from)), shown(text_.substr(at_)),
                              cause));
  }

  void skip_blanks() { at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size()); }

  bool take(std::string_view token) {
    skip_blanks();
    const bool found = std::string_view(text_).substr(at_).starts_with(token);
    if (found) at_ += token.size();
    return found;
  }

  void expect(std::string_view token) {
    if (!take(token)) fail(fmt::format("expected '{}'", token));
  }

  Term sum() {
    for (Term value = product();;) {
      const bool plus = take("+");
      if (!plus && !take("-") && !take("−")) return value;
      value = plus ? value + product() : value - product();
    }
  }

  Term product() {
    for (Term value = with_sign();;) {
      const bool times = take("*") || take("·");
      if (!times && !take("/")) return value;
      value = times ? value * with_sign() : value / with_sign();
    }
  }

  // Every cycle of the grammar passes through here.
  Term with_sign() {
    if (++depth_ > limits::formula_depth)
      fail(fmt::format("it is nested more than {} deep, which is the limit", limits::formula_depth));
    Term value = 0;
    if (take("-") || take("−")) {
      value = -with_sign();
    } else if (take("+")) {
      value = with_sign();
    } else {
      value = atom();
      if (take("^") || take("**")) value = Term::power(value, with_sign());
    }
    --depth_;
    return value;
  }

  Term atom() {
    if (take("(")) {
      Term value = sum();
      expect(")");
      return value;
    }
    const char next = at_ < text_.size() ? text_[at_] : '\0';
    if (std::isdigit(static_cast<unsigned char>(next)) != 0 || next == '.') return number();
    if (!in_word(next)) fail("expected a number, a name or '('");
    return named();
  }

  Term number() {
    double value = 0;
    const auto [end, problem] = std::from_chars(&text_[at_], text_.data() + text_.size(), value);
    if (problem != std::errc{}) fail("this is no number that binary64 holds");
    at_ = end - text_.data();
    return value;
  }

  Term named() {
    const std::string_view rest = std::string_view(text_).substr(at_);
    const std::string name =
        boost::to_lower_copy(std::string(rest.begin(), std::ranges::find_if_not(rest, in_word)));
    Names known = variables_;
    known.push_back("pi");
    known.insert(known.end(), function_names.begin(), function_names.end());
    const auto index = std::ranges::find(known, name) - known.begin();
    const std::optional<int> degree = hermite_degree(name);
    if (index == std::ssize(known) && !degree)
      fail(fmt::format("unknown name '{:.40}'; {}", name, suggest(name, known)));
    if (degree && (name.size() > 4 || *degree > limits::degree))
      fail(fmt::format("the degree is above the limit of {}", limits::degree));
    at_ += name.size();
    if (index < std::ssize(variables_)) return {Op::variable, {}, static_cast<double>(index)};
    if (name == "pi") return {Op::pi, {}};

    const bool of_two = name == "min" || name == "max" || name == "power";
    expect("(");
    const Term a = sum();
    if (of_two) expect(",");
    const Term b = of_two ? sum() : 0;
    expect(")");
    return call(name, a, b);
  }

  const Field& field_;
  const Names& variables_;
  std::string text_;
  std::size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace

Formula parse_formula(const Field& field, const Names& variables) { return Parser(field, variables).whole(); }

std::optional<int> hermite_degree(std::string_view name) {
  if (name.size() <= 2 || !name.starts_with("he") || name.find_first_not_of("0123456789", 2) != name.npos)
    return {};
  int j = limits::degree + 1;  // which stays if the number is too large for an int
  std::from_chars(&name[2], name.data() + name.size(), j);
  return j;
}

bool looks_like_name(const std::string& text, const Names& variables) {
  std::vector<std::string> words;
  boost::split(words, plain_name(text), boost::is_any_of("-"));
  const auto is_plain = [&](const std::string& word) {
    return std::ranges::all_of(word, in_word) && std::ranges::count(variables, word) == 0;
  };
  return std::ranges::all_of(words, is_plain) &&
         (text.empty() || std::isalpha(static_cast<unsigned char>(text[0])) != 0);
}

}  // namespace sgdref
