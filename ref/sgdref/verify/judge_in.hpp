// What the two kinds of judge share. V stands in for exact arithmetic.
#pragma once

#include "sgdref/verify/fit.hpp"
#include "sgdref/verify/judge.hpp"

namespace sgdref {

template <Scalar V>
class JudgeIn : public Judge {
 public:
  explicit JudgeIn(Program program) : program_(std::move(program)), roundoff_(program_.precision) {
    // Langevin's noise enters the direction as √(2/(βh)), and h is the scaled step.
    if (program_.step_scale > 0) program_.c.dynamics.beta *= program_.step_scale;
  }

  Finding check(std::uint64_t t, const State& x, const State& y) final {
    if (!std::isfinite(largest_magnitude(y.x))) return {Finding::Test::not_finite, largest_entry(y.x), INFINITY};
    const auto bits = with_bits(256);
    const Scoped<Roundoff> scope(roundoff, roundoff_);
    const Finding finding = check_finite(t, x, y);
    // In a spot check no earlier step has looked at x.
    return finding.judged || all_finite(x.x) ? finding
                                             : Finding{Finding::Test::not_finite, largest_entry(x.x), INFINITY};
  }

  State simulate(std::uint64_t t, const State& x) final {
    const auto bits = with_bits(256);
    const Scoped<Roundoff> scope(roundoff, roundoff_);
    Matrix<V> R = exact_step(t, x);
    const V factor = V(program_.free_signs ? -1.0 : 1.0) / (to_unit() * (V(1.0) + V(program_.norm_epsilon)));
    R.assign([factor](const V& v) { return factor * v; }, R);
    return state_of(R);
  }

 protected:
  virtual Finding check_finite(std::uint64_t t, const State& x, const State& y) = 0;
  // On the manifold of radius 1.
  virtual Matrix<V> exact_step(std::uint64_t t, const State& x) = 0;

  // The factor that takes the program's states there.
  [[nodiscard]] V to_unit() const {
    return program_.radius_sqrt_n ? V(1.0) / math::sqrt(V(program_.c.N())) : V(1.0);
  }

  // A function from an index to that entry of the state. Tails matter only in judging quad.
  static auto entries(const State& state) {
    if constexpr (std::is_same_v<V, Real>) {
      return [&state](std::size_t i) { return state.entry<V>(i); };
    } else {
      return [x = state.x.data()](std::size_t i) { return V(x[i]); };
    }
  }

  [[nodiscard]] Tracked<V> step_size(std::uint64_t t) const {
    Tracked<V> eta(program_.inputs.step_size(t));
    if (program_.step_scale != 1) eta = eta * Tracked<V>(program_.step_scale);
    return eta;
  }

  // A program may apply I − xxᵀ as a matrix, and then G_i itself passes through a sum of N terms.
  [[nodiscard]] auto through_projector() const {
    return [gamma = roundoff.gamma(program_.c.N())](const Tracked<V>& G) {
      return Tracked<V>(G.value, G.error + gamma * G.mass, G.mass);
    };
  }

  // Where G is affine in x, a program may form its matrix, such as aaᵀ, and multiply x by that.
  [[nodiscard]] bool gradient_is_affine() const {
    const Model& model = program_.c.model;
    if (!model.slope) {
      return !model.tensors.empty() &&
             std::all_of(model.tensors.begin(), model.tensors.end(), [](const auto& Y) { return Y.order <= 2; });
    }
    const auto g = [&](double s) { return model.slope.template in<double>()(s, 1.0); };
    const double rise = g(0.75) - g(-1.25);
    return std::abs(g(2.75) - g(0.75) - rise) + std::abs(g(-1.25) - g(-3.25) - rise) < 1e-12 * std::abs(rise);
  }

  // Without the projection the whole step is then a matrix, (I + 2ηaaᵀ)x, and x_i too passes through a sum.
  [[nodiscard]] double error_of_identity() const {
    const bool is_matrix = program_.c.update.gradient == Gradient::euclidean && gradient_is_affine();
    return is_matrix ? roundoff.gamma(program_.c.N()) : 0;
  }

  Program program_;

 private:
  Roundoff roundoff_;
};

}  // namespace sgdref
