// A model that a case writes out: named parameters, inputs and constants, and a loss in NumPy's syntax.
#pragma once

#include "sgdref/language/interpreter.hpp"
#include "sgdref/model/model.hpp"

namespace sgdref {

struct CustomModel {
  // An input, a constant or a parameter's start. Without a formula or entries, its values must be given.
  struct Named {
    std::string name;
    Shape shape;  // for an input, that of one sample
    std::shared_ptr<const Lines> formula;
    std::vector<double> entries;  // in C order
    bool is_random = false;
  };

  std::vector<Parameter> parameters;
  std::vector<Named> starts;  // one for each parameter
  std::vector<Named> inputs;  // a sample has them one after another, in its first array
  std::vector<Named> constants;
  std::shared_ptr<const Lines> loss;         // without one, gradients come from the log
  decltype(Scope::on_demand) further_names;  // which a diagnosis gives to the loss

  [[nodiscard]] std::size_t sample_size() const;
  // Gives the scope the inputs, with the batch as their first axis, and the constants.
  void name_data(const Batch& batch, Scope& scope) const;
  // As a scope sees that constant.
  static Tensor constant_in(const Named& constant, const Constants* values);
};

Model parse_custom_model(const Field& model);
// `place` is for messages.
Model model_of(CustomModel described, const std::string& place);

// normal(…), uniform(…), rademacher(…) and randint(n, …), for formulas that draw. `draw(law, count)` records the
// next variates. A call without a shape has `shape`.
Functions random_functions(const std::function<Value(Law law, std::size_t count, double classes)>& draw,
                           const Shape& shape);

// A parameter's array, or any of its shape, as a formula sees it; and back.
Tensor tensor_of(const Parameter& p, const Value& A);
Value value_of(const Parameter& p, const Tensor& a);

}  // namespace sgdref
