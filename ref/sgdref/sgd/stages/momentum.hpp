// Momentum μ. With G the direction so far, the buffer is M ← μM + G, and the step descends along M, or with
// Nesterov's variant along G + μM.
//
// Where the gradient is not projected this is PyTorch's optim.SGD, whose buffer starts at zero. Where it is, this
// is geoopt's RiemannianSGD: the buffer is carried along each step, and it starts as the first Euclidean gradient.
#pragma once

#include "sgdref/linalg/tracked_matrix.hpp"
#include "sgdref/sgd/step.hpp"

namespace sgdref::stages {

template <Scalar S>
struct MomentumBuffer {
  Matrix<S> M;
  Matrix<S> at;           // the state at which M was formed; empty before the first step
  Matrix<S> U;            // the move that was made from there, which only a Cayley map needs
  double error_norm = 0;  // for the judge: a bound on the norm of M's error
};

struct Momentum {
  static constexpr std::array<std::string_view, 2> keys{"momentum", "nesterov"};
  static constexpr bool remembers = true;

  double mu = 0;
  bool nesterov = false;
  bool on_manifold = false;
  Space space;
  Retraction retraction = Retraction::polar;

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
    return Momentum{mu, nesterov, c.update.gradient != Gradient::euclidean, c.space(), c.update.retraction};
  }

  template <Scalar S>
  void apply(Step<S>& step) const {
    auto& buffer = step.memory.template of<MomentumBuffer<S>>();
    Matrix<S>& M = buffer.M;
    if (on_manifold && buffer.at.size() != 0) carry(step, buffer);
    if (on_manifold) buffer.at = step.x;
    const auto blend = [mu = math::constant<S>(mu)](const S& Mi, const S& Gi) { return mu * Mi + Gi; };
    if constexpr (is_tracked<S>) note_new_errors(blend, step.G, buffer);
    M = M.size() == 0 ? step.G : entrywise<S>(blend, M, step.G);
    step.G = nesterov ? entrywise<S>(blend, M, step.G) : M;
    if (on_manifold && is_cayley(retraction)) buffer.U = math::constant<S>(-step.eta) * step.G;
  }

 private:
  template <Scalar S>
  void carry(Step<S>& step, MomentumBuffer<S>& buffer) const {
    space.transport(retraction, buffer.at, buffer.U, step.x, buffer.M);
  }

  // Bounds taken entry by entry would double at each projection, although a projection or a rotation lengthens no
  // error. So the error δ that M has already is carried by its norm, and only the new roundings entry by entry.
  template <class V>
  void carry(Step<Tracked<V>>& step, MomentumBuffer<Tracked<V>>& buffer) const {
    using T = Tracked<V>;
    Matrix<T>& M = buffer.M;
    const auto entries = static_cast<double>(M.size());
    if (is_cayley(retraction)) {
      // The rotation itself errs by twice U's error, and by the solution of its system.
      const double turn = 2 * error_norm(buffer.U) + 32 * roundoff.u * std::max(1.0, norm(approx(buffer.U)));
      Matrix<V> turned = values(M);
      space.transport(retraction, values(buffer.at), values(buffer.U), values(step.x), turned);
      buffer.error_norm += turn * (norm(approx(turned)) + buffer.error_norm);
      // The test of a Cayley step asks only for the norm of these bounds.
      M.assign(
          [share = buffer.error_norm / std::sqrt(entries)](const T& Mi) { return T(Mi.value, share, Mi.mass); },
          without_error(turned));
      return;
    }
    Matrix<T> projected = without_error(values(M));
    allow_error(projected, error_through_matrix(projected, step.x), projected);  // as in the stage Project
    space.transport(retraction, buffer.at, buffer.U, step.x, projected);
    // The projection changes entry (i, j) of δ by at most ‖row i of X‖·‖δ‖.
    const std::vector<double> rows = row_norms(approx(step.x));
    const double before = std::exchange(buffer.error_norm, buffer.error_norm + error_norm(projected));
    for (std::size_t i = 0; i < M.size(); ++i)
      projected[i].error += std::min(M[i].error + rows[i % M.rows()] * before, before);
    M = std::move(projected);
  }

  // ‖δ‖ shrinks by μ, and grows by G's errors and by the roundings of μM + G.
  template <class V, class Blend>
  void note_new_errors(const Blend& blend, const Matrix<Tracked<V>>& G, MomentumBuffer<Tracked<V>>& buffer) const {
    using T = Tracked<V>;
    const auto fresh = [&](const T& Mi, const T& Gi) { return blend(T(Mi.value, 0, Mi.mass + Mi.error), Gi); };
    buffer.error_norm =
        mu * buffer.error_norm + error_norm(buffer.M.size() == 0 ? G : entrywise<T>(fresh, buffer.M, G));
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
    if (buffer.M.size() != 0) return;
    buffer.M = step.G;
    if constexpr (is_tracked<S>) buffer.error_norm = error_norm(step.G);
  }
};

}  // namespace sgdref::stages
