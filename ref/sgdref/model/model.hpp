// A model as the rest of the library sees it. make_model (erase.hpp) builds one from a struct of formulas.
#pragma once

#include <any>
#include <functional>
#include <string>
#include <vector>

#include "sgdref/model/sample.hpp"
#include "sgdref/program/batch.hpp"
#include "sgdref/scalar/generic.hpp"
#include "sgdref/space/parameters.hpp"
#include "sgdref/special/gaussian.hpp"

namespace sgdref {

// The space that a model is written for. It is the default of a case's `space`, and it fixes the conventions of a
// tensor's signal and loss.
enum class Manifold { sphere, stiefel };

inline Space space_of(Manifold manifold) {
  switch (manifold) {
    case Manifold::sphere:
      return Space(Sphere{});
    case Manifold::stiefel:
      return Space(Stiefel{});
  }
  unhandled_enumerator();
}

// A tensor sample W + Σ_i snrs[i] v_i^⊗order; on the Stiefel manifold the spikes carry a further √N.
struct SpikedNoise {
  int order = 2;
  std::vector<double> snrs;
  Law law = Law::normal;
  double weight = 1;  // of its loss, on the sphere
};

// Where a ridge model's formulas are not smooth: in s = a·x, and in t = a·θ.
struct Kinks {
  std::vector<double> in_s;
  std::vector<double> in_t;
};

// A parameter that is trained beside the weights x.
struct FurtherParameter : Parameter {
  Matrix<double> start;
  bool stated = false;  // by the case, and not by default
};

// A sample of vectors: a = z + κ(e)θ and y = label(a·θ, e), where z has the law `features` and e the law `latent`.
struct Laws {
  Law features = Law::normal;
  Law latent = Law::normal;
};

struct CustomModel;  // custom.hpp

struct Model {
  template <class S>
  using Slope = S(const S& s, const S& y);

  std::string kind;
  Manifold manifold = Manifold::sphere;
  std::size_t rank = 1;          // r, the columns of x
  std::size_t teacher_rank = 1;  // the columns of θ; 0 for a model that can only judge given data
  std::vector<FurtherParameter> further;
  bool has_columns = false;  // files and reports show the state as N×r, even where r = 1
  bool labelled = false;
  // A program may form a matrix of the sample, such as aaᵀ, and multiply x by that, which rounds otherwise. That
  // holds where G is affine in x, in phase retrieval, and for any model that does not say.
  bool matrix_form = true;
  std::any formulas;  // the struct that the model was made from
  // Where the case writes the model out. Its loss and its gradient are those of the whole batch, and no sums.
  std::shared_ptr<const CustomModel> custom;

  std::function<void(const Source& source, const Matrix<double>& theta, Sample& sample)> draw;
  // A row with the loss of each sample, given the parameters in their order. It may be empty.
  std::function<Value(const Values& x, const Batch& batch)> loss;

  // Index models, where G = g a with g = slope(a·x, y). `label` and `shift` (κ) may be empty.
  Generic<Slope, Value, Lanes, double> slope;
  std::function<Lanes(const Lanes& s, const Lanes& y)> ridge_loss;
  std::function<Kinks()> kinks = [] { return Kinks{}; };
  double input_scale = 1;  // the functions here have it already
  Laws laws;
  std::function<Lanes(const Lanes& t, const Lanes& e)> label;
  std::function<Lanes(const Lanes& e)> shift;

  // All other models. A written gradient fixes the bits of runs, and without one it is derived from the loss.
  std::function<Values(const Values& x, const Batch& batch)> written_gradient;
  bool is_opaque = false;  // that gradient is compiled code
  std::vector<SpikedNoise> tensors;
  bool tensor_theory = false;  // the loss is the papers', so the shortcut, the chains and BGP's dynamics hold

  // Theory on the sphere; each may be empty. φ's derivative of any order, V(m) at dimension N, and u_0 … u_16.
  std::function<Estimate(Quad m, int order)> population;
  std::function<double(double m, double N)> noise;
  std::function<std::vector<Estimate>()> hermite;

  // For a state of several columns that has no tensors: the mean loss at X, if the teacher is V.
  std::function<double(const Matrix<double>& X, const Matrix<double>& V)> population_at;

  // The Euclidean gradient in each parameter, summed over the batch.
  [[nodiscard]] Values gradient(const Values& x, const Batch& batch) const;

  // With an x of N rows in that space.
  [[nodiscard]] Parameters parameters(std::size_t N, const Space& space) const;
  // The number of a further parameter among all, if there is one of that name.
  [[nodiscard]] std::optional<std::size_t> trains(std::string_view name) const;

  // The number of axes of each array of a sample.
  [[nodiscard]] std::vector<int> orders() const {
    std::vector<int> result;
    for (const SpikedNoise& tensor : tensors) result.push_back(tensor.order);
    return result.empty() ? std::vector{1} : result;
  }

  [[nodiscard]] bool gaussian() const {
    return laws.features == Law::normal &&
           std::all_of(tensors.begin(), tensors.end(), [](const SpikedNoise& t) { return t.law == Law::normal; });
  }
};

// φ(m), or its derivative of that order. It is computed in quad and rounded once to S.
template <class S>
S population_loss(const Model& model, S m, int order = 0) {
  return static_cast<S>(model.population(m, order).value);
}

}  // namespace sgdref
