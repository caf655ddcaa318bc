// Momentum μ. With G the direction so far, the buffer is M ← μM + G, and the step descends along M, or with
// Nesterov's variant along G + μM.
//
// Where the gradient is not projected this is PyTorch's optim.SGD, whose buffer starts at zero. Where it is, this
// is geoopt's RiemannianSGD: the buffer is carried along each step, and it starts as the first Euclidean gradient.
#pragma once

#include "sgdref/optimiser/retract.hpp"
#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

struct Momentum {
  static Names keys() { return {"momentum", "nesterov"}; }
  static constexpr bool remembers = true;

  double mu = 0;
  bool nesterov = false;
  bool on_manifold = false;
  Retraction retraction = Retraction::polar;
  std::uint64_t retracts_every = 0;  // so many steps, where that is known
  bool from_states = false;          // the buffer is taken from the last two states (judge/heavy_ball.hpp)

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
    return Momentum{mu, nesterov, c.update.gradient != Gradient::euclidean, c.update.retraction,
                    Retract::of(c, update)->every};
  }

  void record(Step& step) const {
    if (from_states) return record_without_buffer(step);
    for (Trained& p : step.parameters) {
      const bool carried = on_manifold && p.space.constrained();
      const std::size_t width = carried ? p.space.columns_of_a_point(p.columns) : 0;
      Value& M = step.buffer(p, "m");
      if (carried && !step.is_first()) M = carry(step, p, M, retraction);
      const bool at_zero = step.is_first() && M.node().operation == Operation::variable;
      M = at_zero ? p.G : blend(constant(mu), M, p.G, width);
      p.G = nesterov ? blend(constant(mu), M, p.G, width) : M;
      if (!carried) continue;
      if (is_tested_in_norm(step, p)) p.G = allow(Allowance::buffer_in_norm, p.G, {}, {static_cast<double>(width)});
      remember_for_carrying(step, p, -step.eta * p.G, retraction);
    }
  }

  // μM + G. `width` is the columns of a point where M is carried, and else 0.
  static Value blend(const Value& mu, const Value& M, const Value& G, std::size_t width) {
    return allow(Allowance::buffer_blended, mu * allow(Allowance::buffer_as_number, M) + G, {M, mu},
                 {static_cast<double>(width)});
  }

  // M, from the state X before the last step to the present one.
  static Value carry(Step& step, const Trained& p, const Value& M, Retraction retraction) {
    const auto width = static_cast<double>(p.space.columns_of_a_point(p.columns));
    const Value X = step.buffer(p, "before");
    const Value held = allow(Allowance::held_exactly, M);
    if (!is_cayley(retraction)) {
      const Value projected =
          p.space.transport(retraction, X, {}, p.x, allow(Allowance::projector_as_matrix, held, {p.x}));
      return allow(Allowance::buffer_projected, projected, {M, X, p.x, p.space.defect(X)}, {width});
    }
    const Value U = step.buffer(p, "move");
    const Value turned = allow(Allowance::held_exactly, p.space.transport(retraction, X, U, p.x, held));
    return allow(Allowance::buffer_turned, turned, {M, U, p.x - p.space.retract(retraction, X, U)}, {width});
  }

  static void remember_for_carrying(Step& step, const Trained& p, const Value& U, Retraction retraction) {
    step.buffer(p, "before") = p.x;
    if (is_cayley(retraction)) step.buffer(p, "move") = U;
  }

 private:
  // −ηM is the last move, and both of its ends are numbers that the program holds.
  void record_without_buffer(Step& step) const {
    for (Trained& p : step.parameters) {
      const Value last_move = allow(Allowance::held_exactly, p.x - std::exchange(step.buffer(p, "before"), p.x));
      if (!step.is_first()) p.G = p.G - constant(mu) * last_move / step.eta;
    }
  }

  bool is_tested_in_norm(Step& step, const Trained& p) const {
    return retracts_every != 0 && p.space.point_test(retraction).compare == PointTest::Compare::span &&
           step.when([every = retracts_every](const Occasion& occasion) { return occasion.t % every == 0; });
  }
};

// geoopt copies the first gradient into the buffer before it does anything else to it.
struct FirstBuffer {
  static std::optional<FirstBuffer> of(const Case& c, const Field& update) {
    const std::optional<Momentum> momentum = Momentum::of(c, update);
    return momentum && momentum->on_manifold ? std::optional(FirstBuffer{}) : std::nullopt;
  }

  static void record(Step& step) {
    for (const Trained& p : step.parameters) {
      if (step.is_first()) step.buffer(p, "m") = p.G;
    }
  }
};

}  // namespace sgdref::stages
