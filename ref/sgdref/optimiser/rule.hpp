// The step of each parameter as lines of formulas: the user's own update.rule, or a library's optimiser. It takes
// the place of the stages from WeightDecay to Scale.
#pragma once

#include "sgdref/language/interpreter.hpp"
#include "sgdref/optimiser/schedule.hpp"

namespace sgdref::stages {

struct Rule {
  static Names keys() { return {"optimiser", "rule", "groups"}; }
  static constexpr bool remembers = true;

  struct Recipe {
    std::string name;  // of the library's optimiser, if it is one
    std::shared_ptr<const Lines> lines;
    decltype(Scope::on_demand) settings;
    std::string settings_text;  // for `show`
    double rate = 1;            // which multiplies η
    Schedule rates;
    double decay = 1e300;  // the largest weight decay that it may have
  };

  std::string place;            // for messages
  std::vector<Recipe> recipes;  // one for each parameter

  // Whether the update needs this stage. Plain SGD has stages of its own, which fix the bits of its runs.
  static bool is_asked_by(const Field& update);
  // The keys that the update's rule or optimiser adds.
  static std::vector<std::string> keys_of(const Field& update);
  static std::optional<Rule> of(const Case& c, const Field& update);

  void record(Step& step) const;
};

}  // namespace sgdref::stages
