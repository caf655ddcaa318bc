// Patterns on the lines of a step. A pattern is itself a formula, in which
//   A, B, C and D  stand for any part, E for all that has matched, and LINE for its whole line;
//   F and G        for any function, which keeps its further arguments;
//   REST           for the arguments after the first, and EPS and AXIS for those of these names;
//   V              for a number that is fitted.
// Below its top, a pattern looks through a name to the line that has assigned it.
#pragma once

#include <map>
#include <optional>

#include "sgdref/language/syntax.hpp"

namespace sgdref {

// A part of a line that is a value, and no shape or index; or an argument that says along which axis.
struct Site {
  const Lines* lines = nullptr;
  std::size_t line = 0;
  Expression* e = nullptr;
  const Expression* parent = nullptr;  // none for a whole line
  std::string key;                     // of the argument that it is, if that has a name

  // What an earlier line has assigned, if `name` is a name.
  [[nodiscard]] const Expression* definition(const Expression& name) const;
  // The site itself, or its definition.
  [[nodiscard]] const Expression& meaning() const;
};

// Each comes after those inside it.
std::vector<Site> sites_of(Lines& lines);

// Whether it calls a function that computes, unlike an operator or a change of shape.
bool is_function(const Expression& e);

class Pattern {
 public:
  using Bindings = std::map<std::string, const Expression*>;

  Pattern() = default;
  Pattern(const std::string& text);                          // NOLINT(google-explicit-constructor)
  Pattern(const char* text) : Pattern(std::string(text)) {}  // NOLINT(google-explicit-constructor)

  explicit operator bool() const { return line_.has_value(); }
  [[nodiscard]] std::optional<Bindings> match(const Site& site) const;
  // What is new in it has the column 0.
  [[nodiscard]] Line filled(const Bindings& bindings, double v) const;

 private:
  std::optional<Line> line_;
};

}  // namespace sgdref
