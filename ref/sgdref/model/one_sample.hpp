// A model's texts on one sample and one state that are at hand, for measurements and checks.
#pragma once

#include "sgdref/arithmetic/machine.hpp"
#include "sgdref/model/model.hpp"

namespace sgdref {

// A text that gives one array, as a function of the table X of all parameters and of a sample. It is recorded at
// the first call, and later calls must have the same shapes.
template <Scalar S>
class OnOneSample {
 public:
  OnOneSample(const Model& model, std::function<Value(const Values& x, const Batch& batch)> text)
      : model_(&model), evaluator_([text = std::move(text)](const Values& in) {
          return Values{text(Values(in.begin() + 3, in.end()), Batch{{flat(in[0]), flat(in[1])}, in[2]})};
        }) {}

  Matrix<S> operator()(const Matrix<S>& X, const SampleOf<S>& sample) {
    if (parameters_.size() == 0) parameters_ = model_->parameters(X.rows() - model_->parameters(0, {}).rows(), {});
    std::vector<Matrix<S>> arguments{sample.arrays[0], sample.arrays[1],
                                     Matrix<S>(&sample.label, &sample.label + 1)};
    for (const Parameter& parameter : parameters_) arguments.push_back(parameter.taken_from(X));
    return evaluator_(std::move(arguments));
  }

 private:
  const Model* model_;
  Parameters parameters_;
  Evaluator<S> evaluator_;
};

// The text of the Euclidean gradient, as a table like X.
inline auto gradient_table(const Model& model) {
  return [&model](const Values& x, const Batch& batch) {
    return model.parameters(x[0].rows(), {}).table_of(model.gradient(x, batch));
  };
}

template <Scalar S>
S loss_at(const Model& model, const Matrix<S>& X, const SampleOf<S>& sample) {
  return OnOneSample<S>(model, model.loss)(X, sample)[0];
}

template <Scalar S>
Matrix<S> gradient_at(const Model& model, const Matrix<S>& X, const SampleOf<S>& sample) {
  return OnOneSample<S>(model, gradient_table(model))(X, sample);
}

}  // namespace sgdref
