// Lines of NumPy, as trees. They are data: nothing here or later runs them as code. docs/formulas.md has the
// grammar.
#pragma once

#include <string>
#include <vector>

#include "sgdref/base/fields.hpp"

namespace sgdref {

struct Expression {
  enum class Kind {
    number,
    text,         // in quotes
    name,         // which may be None, True or False
    ellipsis,     // ...
    tuple,        // in either kind of bracket
    slice,        // its start, stop and step
    keyword,      // name=part, in a call
    call,         // of a function or an operator. A method or an attribute is a call with its object first
    index,        // the array, and what is in the brackets
    conditional,  // the first part if the second, else the third
  };

  Kind kind = Kind::number;
  std::string word;
  double number = 0;
  std::vector<Expression> parts;
  std::size_t column = 0;  // from 1
};

// Whether it has that name, or calls a function of that name.
bool has_word(const Expression& expression, std::string_view word);

struct Line {
  std::string target;  // the name that it assigns, if it does
  Expression expression;
  std::string text;
  std::size_t number = 1;
};

struct Lines {
  std::string place;  // such as "case.json: model.loss"
  std::vector<Line> lines;

  // One text, or a list of them. A text may have several lines.
  explicit Lines(const Field& field);
  Lines(std::string where, std::string_view text);

  [[noreturn]] void refuse_at(const Line& line, std::size_t column, std::string_view cause) const;
  [[nodiscard]] bool assigns(std::string_view name) const;
  // Whether any line has that name, or calls a function of that name.
  [[nodiscard]] bool mentions(std::string_view name) const;
};

// Letters, digits and underscores, with no digit first, and no word of the language itself.
bool is_plain_identifier(std::string_view name);

}  // namespace sgdref
