// The step, for every scalar, model, manifold and convention:
//     G = ∇L(x; sample),   U = −η P_x(G),   x ← retraction of x + U.
#pragma once

#include <optional>

#include "sgdref/manifold/sphere.hpp"
#include "sgdref/model/tensor_noise.hpp"
#include "sgdref/sgd/inputs.hpp"

namespace sgdref {

// G ← U = −η P_x(G).
template <Scalar S>
void to_update(Manifold manifold, Gradient kind, const Matrix<S>& x, const S& eta, Matrix<S>& G) {
  on(manifold, [&](auto m) { m.project(kind, x, G); });
  G.assign([minus_eta = S(-eta)](const S& Gi) { return minus_eta * Gi; }, G);
}

template <Scalar S>
void retract(Manifold manifold, Retraction kind, Matrix<S>& x, const Matrix<S>& U) {
  on(manifold, [&](auto m) { m.retract(kind, x, U); });
}

// Feeds the step with a case's inputs. It holds buffers only: step t depends on nothing but x and t.
template <Scalar S>
class Stepper {
 public:
  Stepper(const Case& c, Inputs inputs) : case_(c), inputs_(std::move(inputs)) {
    if (c.shortcut) case_.model = with_shortcut(c.model, inputs_.theta);
  }

  const SampleOf<S>& sample(std::uint64_t row) {
    if (row != loaded_row_) {
      loaded_row_.reset();
      inputs_.sample(row, raw_);
      as_scalar(raw_, rounded_);
      loaded_row_ = row;
    }
    if constexpr (std::is_same_v<S, double>) return raw_;
    return rounded_;
  }

  [[nodiscard]] S step_size(std::uint64_t t) const { return S(inputs_.step_size(t)); }

  // What step t descends along: the mean gradient of its batch, or the gradient on a flow's fixed tensor.
  void direction(const Matrix<S>& x, std::uint64_t t, Matrix<S>& G) {
    const std::uint64_t B = case_.update.batch;
    const std::uint64_t first = case_.dynamics.full_batch() ? 0 : (t - 1) * B;
    gradient(case_.model, x, sample(first), G);
    for (std::uint64_t k = 1; k < B; ++k) {
      gradient(case_.model, x, sample(first + k), term_);
      G.assign([](const S& sum, const S& term) { return sum + term; }, G, term_);
    }
    if (B > 1) G.assign([count = S(static_cast<double>(B))](const S& sum) { return sum / count; }, G);

    if (case_.dynamics.kind == Dynamics::Kind::langevin) {
      // −h∇L + √(2h/β)Ξ = −h(∇L − √(2/(βh))Ξ).
      inputs_.noise(t, Xi_);
      const S size = math::sqrt(S(S(2.0) / (S(case_.dynamics.beta) * step_size(t))));
      G.assign([size](const S& Gi, double xi) { return Gi - size * S(xi); }, G, Xi_);
    }
  }

  void step(Matrix<S>& x, std::uint64_t t) {
    direction(x, t, U_);
    to_update(case_.model.manifold, case_.update.gradient, x, step_size(t), U_);
    retract(case_.model.manifold, case_.update.retraction, x, U_);
  }

  // The U of the last step.
  [[nodiscard]] const Matrix<S>& update() const { return U_; }

 private:
  Case case_;
  Inputs inputs_;
  std::optional<std::uint64_t> loaded_row_;
  Sample raw_;
  SampleOf<S> rounded_;
  Matrix<S> U_;
  Matrix<S> term_;
  Matrix<double> Xi_;
};

}  // namespace sgdref
