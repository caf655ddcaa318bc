// Momentum μ. With G the direction so far, the buffer is M ← μM + G, and the step descends along M, or with
// Nesterov's variant along G + μM.
//
// Where the gradient is not projected this is PyTorch's optim.SGD, whose buffer starts at zero. Where it is, this
// is geoopt's RiemannianSGD: the buffer is carried along each step, and it starts as the first Euclidean gradient.
#pragma once

#include "sgdref/optimiser/buffer_error.hpp"
#include "sgdref/optimiser/retract.hpp"
#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

template <Scalar S>
struct MomentumBuffer {
  Matrix<S> M;
  Matrix<S> at;                      // the state at which M was formed; empty before the first step
  Matrix<S> U;                       // the move that was made from there, which only a Cayley map needs
  std::optional<BufferError> error;  // for the judge, on a manifold
};

struct Momentum {
  static constexpr std::array<std::string_view, 2> keys{"momentum", "nesterov"};
  static constexpr bool remembers = true;

  double mu = 0;
  bool nesterov = false;
  bool on_manifold = false;
  Space space;
  Retraction retraction = Retraction::polar;
  std::uint64_t factorises_every = 0;  // so many steps, if at all. Such a step is tested in norm

  static std::optional<Momentum> of(const Case& c, const Field& update) {
    const double mu = update.has("momentum") ? update["momentum"].non_negative() : 0;
    const bool nesterov = update.has("nesterov") && update["nesterov"].boolean();
    if (mu >= 1) update["momentum"].refuse("must be below 1");
    if (nesterov && mu == 0) update["nesterov"].refuse("has no meaning without update.momentum");
    if (mu == 0) return {};
    if (c.dynamics.kind == Dynamics::Kind::langevin)
      update["momentum"].refuse("has no meaning with the dynamics 'langevin'");
    if (c.update.retraction == Retraction::polar_tangent)
      update["momentum"].refuse("makes a step that is not tangent, which the retraction 'polar-tangent' needs");
    if (c.update.retraction == Retraction::qr_any_sign)
      update["momentum"].refuse("has no meaning with the retraction 'qr-any-sign', which may turn a column round");
    const bool factorises = c.space().point_test(c.update.retraction).compare == PointTest::Compare::span;
    return Momentum{mu,
                    nesterov,
                    c.update.gradient != Gradient::euclidean,
                    c.space(),
                    c.update.retraction,
                    factorises ? Retract::of(c, update)->every : 0};
  }

  template <Scalar S>
  void apply(Step<S>& step) const {
    auto& buffer = step.memory.template of<MomentumBuffer<S>>();
    Matrix<S>& M = buffer.M;
    if (on_manifold) carry(step, buffer);
    if (on_manifold) buffer.at = step.x;
    M = M.size() == 0 ? step.G : blend(M, step.G, buffer.error);
    // The error of the direction, where that is not the buffer itself.
    std::optional<BufferError> error = buffer.error;
    step.G = nesterov ? blend(M, step.G, error) : M;
    if constexpr (is_tracked<S>) {
      if (error && factorises_every != 0 && step.t % factorises_every == 0) error->spread_over(step.G);
    }
    if (on_manifold && is_cayley(retraction)) buffer.U = math::constant<S>(-step.eta) * step.G;
  }

 private:
  template <Scalar S>
  void carry(Step<S>& step, MomentumBuffer<S>& buffer) const {
    if (buffer.at.size() != 0) space.transport(retraction, buffer.at, buffer.U, step.x, buffer.M);
  }

  template <class V>
  void carry(Step<Tracked<V>>& step, MomentumBuffer<Tracked<V>>& buffer) const {
    if (!buffer.error) {
      buffer.error.emplace(space, retraction, step.x.rows(), step.x.columns());
      buffer.error->blend(0, errors_of(buffer.M.size() != 0 ? buffer.M : step.G));
    } else if (is_cayley(retraction)) {
      buffer.error->turn(buffer.at, buffer.U, step.x, buffer.M);
    } else {
      buffer.error->project(buffer.at, step.x, buffer.M);
    }
  }

  // μM + G.
  template <Scalar S>
  Matrix<S> blend(const Matrix<S>& M, const Matrix<S>& G, std::optional<BufferError>& /*error*/) const {
    return entrywise<S>([c = math::constant<S>(mu)](const S& Mi, const S& Gi) { return c * Mi + Gi; }, M, G);
  }

  // M's error shrinks by μ, and the new errors are added. Those are the roundings of a number that is no larger
  // than M's mass, whatever M's error is. So they do not feed on it, and the bound stays under 1/(1 − μ) times
  // theirs.
  template <class V>
  Matrix<Tracked<V>> blend(const Matrix<Tracked<V>>& M, const Matrix<Tracked<V>>& G,
                           std::optional<BufferError>& error) const {
    using T = Tracked<V>;
    const auto anew = [c = T(mu)](const T& Mi, const T& Gi) {
      return c * T(Mi.value, 0, std::min(Mi.mass, Mi.size() + Mi.error)) + Gi;
    };
    Matrix<T> sum = entrywise<T>(anew, M, G);
    if (error) error->blend(mu, errors_of(sum));
    add_errors(sum, mu * errors_of(M));
    return sum;
  }
};

// geoopt copies the first gradient into the buffer before it does anything else to it.
struct FirstBuffer {
  static std::optional<FirstBuffer> of(const Case& c, const Field& update) {
    const std::optional<Momentum> momentum = Momentum::of(c, update);
    return momentum && momentum->on_manifold ? std::optional(FirstBuffer{}) : std::nullopt;
  }

  template <Scalar S>
  void apply(Step<S>& step) const {
    auto& buffer = step.memory.template of<MomentumBuffer<S>>();
    if (buffer.M.size() == 0) buffer.M = step.G;
  }
};

}  // namespace sgdref::stages
