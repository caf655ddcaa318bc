#include "sgdref/language/syntax.hpp"

#include <boost/algorithm/string.hpp>

#include <charconv>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"

namespace sgdref {
namespace {

using Kind = Expression::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool in_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// By recursive descent, with Python's order of operators. `^` is a power, as in the formulas of one number.
class LineParser {
 public:
  LineParser(const Lines& lines, const Line& line)
      : lines_(&lines), line_(&line), text_(std::string_view(line.text).substr(0, line.text.find('#'))) {}

  [[nodiscard]] bool at_end() { return skip_blanks() == text_.size(); }

  // name = …, name += …, or an expression alone.
  void whole(Line& line) {
    const std::size_t start = skip_blanks();
    const Expression target{Kind::name, std::string(next_word()), 0, {}, start + 1};
    at_ += target.word.size();
    const std::string_view change = take_any({"+=", "-=", "*=", "/="});
    if (!target.word.empty() && (!change.empty() || take_equals())) {
      if (!is_plain_identifier(target.word)) fail(start, "this is no name that can be assigned");
      line.target = target.word;
    } else {
      at_ = start;
    }
    line.expression = expression();
    if (!line.target.empty() && !change.empty())
      line.expression = call(change.substr(0, 1), start, target, line.expression);
    if (at_end()) return;
    fail(at_, text_[at_] == ')' || text_[at_] == ']' ? "this bracket closes nothing"
              : text_[at_] == '='                    ? "only a name can be assigned"
                                                     : "expected an operator, such as * or @");
  }

 private:
  [[noreturn]] void fail(std::size_t at, std::string_view cause) const { lines_->refuse_at(*line_, at + 1, cause); }

  std::size_t skip_blanks() { return at_ = std::min(text_.find_first_not_of(" \t\r", at_), text_.size()); }
  bool sees(std::string_view token) { return text_.substr(skip_blanks()).starts_with(token); }
  std::string_view next_word() {
    const std::string_view rest = text_.substr(skip_blanks());
    return rest.substr(0, std::ranges::find_if_not(rest, in_name) - rest.begin());
  }

  bool take(std::string_view token) {
    const bool found = in_name(token[0]) ? next_word() == token : sees(token);
    if (found) at_ += token.size();
    return found;
  }
  std::string_view take_any(const Names& tokens) {
    const auto found = std::ranges::find_if(tokens, [this](std::string_view token) { return take(token); });
    return found != tokens.end() ? *found : "";
  }
  bool take_equals() { return !sees("==") && take("="); }
  void expect(std::string_view token) {
    if (!take(token)) fail(at_, fmt::format("expected '{}'", token));
  }

  // A chain such as a + b + … nests as deep as it is long, so its links count too, though for less than a bracket.
  void go_deeper(int links) {
    if ((depth_ += links) > 16 * limits::formula_depth)
      fail(at_, fmt::format("it is nested more than {} deep, which is the limit", limits::formula_depth));
  }

  template <class... Parts>
  static Expression call(std::string_view word, std::size_t at, Parts... parts) {
    Expression made{Kind::call, std::string(word == "^" ? "**" : word == "−" ? "-" : word), 0, {}, at + 1};
    (made.parts.push_back(std::move(parts)), ...);
    return made;
  }

  Expression expression() {
    go_deeper(16);
    Expression value = binary(0);
    if (const std::size_t at = skip_blanks(); take("if")) {
      Expression condition = binary(0);
      expect("else");
      value = call("", at, std::move(value), std::move(condition), expression());
      value.kind = Kind::conditional;
    }
    depth_ -= 16;
    return value;
  }

  Expression binary(std::size_t level) {
    static const std::array<Names, 7> operators{{{"or"},
                                                 {"and"},
                                                 {"<=", ">=", "==", "!=", "<", ">"},
                                                 {"|"},
                                                 {"&"},
                                                 {"+", "-", "−"},
                                                 {"*", "//", "/", "@"}}};
    constexpr std::size_t comparisons = 2;
    if (level == operators.size()) return with_sign();
    const int depth = depth_;
    if (const std::size_t at = skip_blanks(); level == comparisons && take("not")) {
      go_deeper(16);
      Expression negated = call("not", at, binary(level));
      depth_ = depth;
      return negated;
    }
    Expression value = binary(level + 1);
    for (int links = 0;; ++links) {
      const std::size_t at = skip_blanks();
      const std::string_view word = take_any(operators.at(level));
      if (word.empty()) break;
      if (level == comparisons && links > 0) fail(at, "comparisons cannot be chained; write (a < b) & (b < c)");
      go_deeper(1);
      value = call(word, at, std::move(value), binary(level + 1));
    }
    depth_ = depth;
    return value;
  }

  Expression with_sign() {
    const int depth = depth_;
    const std::size_t start = skip_blanks();
    const std::string_view sign = take_any({"-", "−", "+", "~"});
    if (!sign.empty()) go_deeper(16);
    Expression value = sign.empty()  ? with_suffixes(atom())
                       : sign == "+" ? with_sign()
                                     : call(sign, start, with_sign());
    if (const std::size_t at = skip_blanks(); !take_any({"**", "^"}).empty()) {
      go_deeper(16);
      value = call("**", at, std::move(value), with_sign());
    }
    depth_ = depth;
    return value;
  }

  Expression with_suffixes(Expression value) {
    for (;; go_deeper(1)) {
      const std::size_t at = skip_blanks();
      if (take("[")) {
        value = call("", at, std::move(value));
        value.kind = Kind::index;
        items("]", value, [this] { return index_item(); });
      } else if (take(".")) {
        const std::string_view word = next_word();
        if (word.empty() || !take(word)) fail(at_, "expected a name after '.', as in .T");
        // The name of a library before a function's, as in np.tanh(…), says nothing here.
        const bool of_library = value.kind == Kind::name && std::ranges::count(libraries, value.word) > 0;
        if (of_library) value = {Kind::name, std::string(word), 0, {}, at + 2};
        if (!of_library) value = call(word, at + 1, std::move(value));
        if (!of_library && take("(")) items(")", value, [this] { return argument(); });
      } else if (value.kind == Kind::name && take("(")) {
        value.kind = Kind::call;
        items(")", value, [this] { return argument(); });
      } else {
        return value;
      }
    }
  }

  // They become further parts of `list`. Returns whether there was a comma.
  template <class Item>
  bool items(std::string_view closing, Expression& list, const Item& item) {
    bool comma = false;
    while (!take(closing)) {
      list.parts.push_back(item());
      if (sees(closing)) continue;
      if (!take(",")) fail(at_, fmt::format("expected '{}'", closing));
      comma = true;
    }
    return comma;
  }

  Expression argument() {
    const std::size_t start = skip_blanks();
    const std::string_view word = next_word();
    at_ += word.size();
    if (word.empty() || !take_equals()) return at_ = start, expression();
    Expression named = call(word, start, expression());
    named.kind = Kind::keyword;
    return named;
  }

  Expression index_item() {
    Expression slice{Kind::slice, "", 0, {}, skip_blanks() + 1};
    if (take("...")) return {Kind::ellipsis, "", 0, {}, slice.column};
    const Expression none{Kind::name, "None", 0, {}, slice.column};
    do {
      slice.parts.push_back(sees(":") || (!slice.parts.empty() && (sees(",") || sees("]"))) ? none : expression());
    } while (slice.parts.size() < 3 && take(":"));
    if (slice.parts.size() == 1) return std::move(slice.parts[0]);
    slice.parts.resize(3, none);
    return slice;
  }

  Expression atom() {
    Expression value{Kind::tuple, "", 0, {}, skip_blanks() + 1};
    const auto item = [this] { return expression(); };
    if (take("[")) return items("]", value, item), value;
    if (take("(")) return !items(")", value, item) && value.parts.size() == 1 ? std::move(value.parts[0]) : value;
    const char next = at_ < text_.size() ? text_[at_] : '\0';
    if (next == '\'' || next == '"') {
      const std::size_t end = text_.find(next, at_ + 1);
      if (end == std::string_view::npos) fail(at_, "this quote is not closed");
      std::tie(value.kind, value.word) = std::pair(Kind::text, text_.substr(at_ + 1, end - at_ - 1));
      at_ = end + 1;
    } else if (is_digit(next) || next == '.') {
      const auto [end, problem] = std::from_chars(&text_[at_], text_.data() + text_.size(), value.number);
      if (problem != std::errc{}) fail(at_, "this is no number that binary64 holds");
      value.kind = Kind::number;
      at_ = end - text_.data();
    } else {
      std::tie(value.kind, value.word) = std::pair(Kind::name, next_word());
      if (value.word.empty()) fail(at_, "expected a number, a name or '('");
      at_ += value.word.size();
    }
    return value;
  }

  static constexpr std::array<std::string_view, 3> libraries{"np", "jnp", "linalg"};

  const Lines* lines_;
  const Line* line_;
  std::string_view text_;
  std::size_t at_ = 0;
  int depth_ = 0;
};

std::string text_of(const Field& field) {
  if (!field.is_list()) return field.text();
  std::vector<std::string> texts;
  for (const Field& item : field.list(limits::program_characters)) texts.push_back(item.text());
  return boost::join(texts, "\n");
}

}  // namespace

bool has_word(const Expression& expression, std::string_view word) {
  return (expression.word == word && (expression.kind == Kind::name || expression.kind == Kind::call)) ||
         std::ranges::any_of(expression.parts, [word](const Expression& part) { return has_word(part, word); });
}

Lines::Lines(const Field& field) : Lines(field.place(), text_of(field)) {}

Lines::Lines(std::string where, std::string_view text) : place(std::move(where)) {
  if (text.size() > limits::program_characters)
    refuse("{}: has {} characters; the limit is {}", place, text.size(), limits::program_characters);
  std::vector<std::string> texts;
  boost::split(texts, text, boost::is_any_of("\n"));
  for (std::size_t k = 0; k < texts.size(); ++k) {
    Line line{.text = texts[k], .number = k + 1};
    LineParser parser(*this, line);
    if (parser.at_end()) continue;
    parser.whole(line);
    lines.push_back(std::move(line));
  }
  if (lines.empty()) refuse("{}: has no formula", place);
}

void Lines::refuse_at(const Line& line, std::size_t column, std::string_view cause) const {
  std::string shown = line.text;
  std::ranges::replace_if(
      shown, [](unsigned char c) { return c < ' '; }, ' ');
  const std::size_t at = std::min(column - 1, shown.size());
  std::size_t from = at > 40 ? at - 40 : 0;
  const auto goes_on = [](char c) { return (c & 0xc0) == 0x80; };  // a later byte of a character
  while (from > 0 && goes_on(shown[from])) --from;
  const auto characters = column - std::count_if(shown.data(), shown.data() + at, goes_on);
  refuse("{}: line {}, column {}: {}, in \"{}{}⟨here⟩{:.40}\"", place, line.number, characters, cause,
         from > 0 ? "…" : "", shown.substr(from, at - from), shown.substr(at));
}

bool Lines::assigns(std::string_view name) const { return std::ranges::count(lines, name, &Line::target) > 0; }

bool Lines::mentions(std::string_view name) const {
  return std::ranges::any_of(lines, [name](const Line& line) { return has_word(line.expression, name); });
}

bool is_plain_identifier(std::string_view name) {
  static const Names reserved{"None", "True", "False", "if", "else", "and", "or", "not", "np", "jnp", "linalg"};
  return !name.empty() && name.size() <= 100 && !is_digit(name[0]) && std::ranges::all_of(name, in_name) &&
         std::ranges::count(reserved, name) == 0;
}

}  // namespace sgdref
