// From a struct of formulas to a Model. docs/library.md lists the members that a struct must and may have.
#pragma once

#include "sgdref/arithmetic/opaque.hpp"
#include "sgdref/bound/tracked.hpp"
#include "sgdref/model/model.hpp"
#include "sgdref/model/ridge_theory.hpp"
#include "sgdref/model/tensor_noise.hpp"
#include "sgdref/scalar/interval.hpp"

namespace sgdref {

// The loss depends on x only through s = a·x.
template <class M>
concept IndexModel = requires(const M& m) {
  m.slope(1.0, 1.0);
};

// Its loss is a text on arrays. The signature is matched, since a template for scalars must not be tried on them.
template <class M>
concept ArrayModel = requires {
  static_cast<Value (M::*)(const Values&, const Batch&) const>(&M::loss);
};

// A model without tensors, which fills in what describes its samples and parameters itself.
template <class M>
concept DescribesItself = requires(const M& m, Model& model) {
  m.describe(model);
};

template <class M>
concept Labelled = requires(const M& m) {
  m.label(1.0, 1.0);
};

template <class M>
concept Shifted = requires(const M& m) {
  m.shift(1.0);
};

template <IndexModel M>
void describe_samples(const M& m, Model& model) {
  if constexpr (requires { m.laws(); }) model.laws = m.laws();
  model.labelled = Labelled<M>;
  model.draw = [m, laws = model.laws](const Source& source, const Matrix<double>& theta, Sample& sample) {
    Matrix<double>& a = sample.arrays[0];
    a.reshape(theta.rows(), 1);
    source.fill(laws.features, Stream::sample, a);
    const double e = source.latent(laws.latent);
    if constexpr (Shifted<M>)
      a.assign([kappa = m.shift(e)](double z, double v) { return to_binary32(z + kappa * v); }, a, theta);
    if constexpr (Labelled<M>) sample.label = to_binary32(m.label(dot(a, theta), e));
  };
  model.slope = decltype(model.slope)::from([m]<class S>(const S& s, const S& y) -> S {
    if constexpr (std::is_same_v<S, Lanes>) return simd::vectorised([&] { return m.slope(s, y); });
    return m.slope(s, y);
  });
  if constexpr (Labelled<M>)
    model.label = [m](const Lanes& t, const Lanes& e) { return simd::vectorised([&] { return m.label(t, e); }); };
  if constexpr (Shifted<M>) model.shift = [m](const Lanes& e) { return m.shift(e); };
  model.ridge_loss = [m](const Lanes& s, const Lanes& y) {
    return lanewise([&](double si, double yi) { return m.loss(si, yi); }, s, y);
  };
  if constexpr (requires { m.kinks(); }) model.kinks = [m] { return m.kinks(); };
}

template <DescribesItself M>
void describe_samples(const M& m, Model& model) {
  model.has_columns = true;
  m.describe(model);
}

template <class M>
void describe_samples(const M& m, Model& model) {
  if constexpr (requires { M::manifold; }) model.manifold = M::manifold;
  if constexpr (requires { M::tensor_theory; }) model.tensor_theory = M::tensor_theory;
  model.tensors = m.tensors();
  model.rank = model.teacher_rank = model.tensors[0].snrs.size();
  model.has_columns = model.manifold != Manifold::sphere;
  model.matrix_form = std::ranges::all_of(model.tensors, [](const SpikedNoise& Y) { return Y.order <= 2; });
  model.draw = [tensors = model.tensors, manifold = model.manifold](const Source& source, const Matrix<double>& V,
                                                                    Sample& sample) {
    draw_tensors(tensors, manifold, source, V, sample);
  };
}

template <IndexModel M>
void describe_loss(const M& m, Model& model) {
  model.loss = [m](const Values& x, const Batch& batch) {
    return m.loss(inner(x[0], batch.arrays[0]), batch.labels);
  };
}

template <class M>
requires(!IndexModel<M> && ArrayModel<M>) void describe_loss(const M& m, Model& model) {
  model.loss = [m](const Values& x, const Batch& batch) { return m.loss(x, batch); };
  if constexpr (requires(const Values& x, const Batch& batch) { m.gradient(x, batch); })
    model.written_gradient = [m](const Values& x, const Batch& batch) { return m.gradient(x, batch); };
}

// A gradient that is written for matrices of scalars cannot be recorded, so it is compiled for each of the
// library's.
template <class M>
void describe_loss(const M& m, Model& model) {
  const auto text = [m]<class S>(std::vector<Matrix<S>> in) -> Matrix<S> {
    in.resize(3);
    Matrix<S> G = m.gradient(std::as_const(in[0]), SampleOf<S>{{std::move(in[1]), std::move(in[2])}});
    if (G.size() != in[0].size()) refuse("the gradient of the model '{}' has another size than the state", M::kind);
    return G;
  };
  const auto code = std::make_shared<const Opaque>(
      Opaque::compiled_for<float, double, DoubleDouble, Quad, Real, Interval, Emulated, Bounded, Tracked<Real>>(
          text));
  model.is_opaque = true;
  model.written_gradient = [code, count = model.orders().size()](const Values& x, const Batch& batch) {
    Values operands{x[0]};
    operands.insert(operands.end(), batch.arrays.begin(), batch.arrays.begin() + count);
    return Values{batch.total(opaque(code, operands))};
  };
}

template <class M>
Model make_model(const M& m) {
  Model model;
  model.kind = M::kind;
  model.formulas = m;
  describe_samples(m, model);
  if constexpr (requires { m.matrix_form(); }) model.matrix_form = m.matrix_form();
  describe_loss(m, model);
  if constexpr (requires { m.population(Quad(0), 0); }) {
    model.population = [m](Quad at, int order) -> Estimate { return m.population(at, order); };
  }
  if constexpr (requires { m.noise(0.0, 2.0); }) model.noise = [m](double at, double N) { return m.noise(at, N); };
  if constexpr (requires { m.hermite(); }) model.hermite = [m] { return m.hermite(); };
  if constexpr (requires { m.has_closed_theory(); }) {
    if (!m.has_closed_theory()) use_quadrature(model);
  }
  return model;
}

}  // namespace sgdref
