// Recorded operations and a user's lines, as text in NumPy's syntax.
#pragma once

#include "sgdref/language/interpreter.hpp"

namespace sgdref {

// Writes assignments one after another. No name is assigned twice, and a part that is used twice gets a name.
class ValuePrinter {
 public:
  // From here on `a` is written as that name.
  void call(const Value& a, const std::string& name);
  // The lines that give `a` the name, or the name with a number if it is taken. There are none if it has a name.
  std::string assign(const std::string& name, const Value& a);

 private:
  struct Text {
    std::string words;
    int binding = 9;  // how tightly its last operator binds
  };

  void count_uses(const Value& a);
  Text text_of(const Value& a);
  Text spelt_out(const Value::Node& node);
  std::string define(const std::string& stem, const Value& a, const std::string& formula);

  std::map<const Value::Node*, std::pair<Value, std::string>> names_;
  std::map<const Value::Node*, int> uses_;
  std::map<std::string, int> stems_;
  std::string lines_;
};

std::string formula_text(const Line& line);

// A rule's lines, without the branches that the scope's settings rule out, and without those that then do nothing.
Lines in_force(Lines lines, Scope scope);

}  // namespace sgdref
