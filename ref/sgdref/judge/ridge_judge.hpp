// The fast judge, for one sample of a ridge model on the sphere. There G = g·a, and the next state is a multiple of
// z = x + g·D with D = −η(a − (a·x)x). tests/judge/fast_judge.cpp holds it to the general judge.
//
// g's error is the largest, and all coordinates share it, so it is kept apart from their bounds.
// z_i is linear in x_i and a_i, and its bound in |x_i| and |a_i|. So one coordinate's formula is run on the tracked
// scalar three times, at (1, 0), (0, 1) and (0, 0), and every coordinate is a combination of those.
#pragma once

#include "sgdref/judge/direction_test.hpp"

namespace sgdref {

inline bool suits_ridge_judge(const Claim& claim) {
  const std::optional<PlainStep> step = as_plain_step(claim.stages);
  const bool printed = claim.printing || claim.inputs.of_samples || claim.inputs.of_labels;
  return !printed && claim.c.model.slope && step && !step->full_batch && step->update.batch == 1 &&
         step->space.is<Sphere>() &&
         (step->update.retraction == Retraction::polar || step->update.retraction == Retraction::polar_tangent);
}

template <Scalar V>
class RidgeJudge final : public Judge {
  using T = Tracked<V>;

 public:
  explicit RidgeJudge(const Claim& claim)
      : Judge(claim),
        claim_(claim),
        update_(as_plain_step(claim.stages)->update),
        arithmetic_(claim.arithmetic<V>()) {}

  void measure(const State& x, const State& y, Gap& gap) override {
    const auto settings = arithmetic_.open(1);
    const std::size_t N = claim_.c.dimension;
    const Matrix<double>& a = sample_.arrays[0];
    const V unit = claim_.to_unit<V>();
    // A rough length errs along R, and that part is left out to 106 bits. Quad needs more.
    const V shrink = std::is_same_v<V, Real> ? unit * math::sqrt(square_of({V(1.0), V(0.0)}, y) / square_of(z_, x))
                                             : V(1 / z_length_);
    const Linear<V> R{shrink * z_.on_x, shrink * z_.on_a};
    gap.error.reshape(N, 1);
    each<V>(N, [R, unit, xs = entries(x), ys = entries(y), as = a.data(), error = gap.error.data()](std::size_t i) {
      error[i] = math::approx(unit * ys(i) - R(xs(i), V(as[i])));
    });
    // z has no tangent part at R, so that of R − x is that of gD.
    gap.move.assign(rough({g_.value * D_.on_x, g_.value * D_.on_a}), x.x, a);
    gap.at_kink = at_kink_;
    test_.weight.assign(rough(R), x.x, a);  // a buffer that is free between two checks
    gap.keep_tangent_parts(Space(Sphere{}), test_.weight);
    gap.scale_by(1 / math::approx(unit));
  }

 private:
  // A function from an index to that entry of the state. Tails matter only in judging quad.
  static auto entries(const State& state) {
    if constexpr (std::is_same_v<V, Real>) {
      return [&state](std::size_t i) { return state.entry<V>(i); };
    } else {
      return [x = state.x.data()](std::size_t i) { return V(x[i]); };
    }
  }

  // on_x·x_i + on_a·a_i, for the program's own x.
  template <class S>
  struct Linear {
    S on_x;
    S on_a;
    S operator()(const S& x, const S& a) const { return on_x * x + on_a * a; }
  };

  static Linear<double> rough(const Linear<V>& f) { return {math::approx(f.on_x), math::approx(f.on_a)}; }

  // What the model gives: s = a·x, g, and the error of each G_i/g.
  struct FromModel {
    T s;
    double mass;  // Σ|a_i x_i|
    double relative_error;
    double absolute_error;
  };

  FromModel run_model(std::uint64_t t, const State& x) {
    const auto settings = arithmetic_.open(t, Part::model);
    const std::size_t N = x.x.size();
    claim_.inputs.sample(claim_.inputs.row_of(t - 1), sample_);
    const double* a = sample_.arrays[0].data();
    const auto sum = [N](auto first, auto second) { return sum_of_products<double>(N, first, second); };
    const auto one = [](std::size_t) { return 1.0; };
    const bool rounds_a =
        roundoff.precision.storage.digits < 53 && sum([a](std::size_t i) { return T(a[i]).error; }, one) > 0;
    const double in_a = std::max(rounds_a ? roundoff.u : 0, roundoff.u_cut);

    const V unit = claim_.to_unit<V>();
    const auto term = [a, xs = x.x.data(), scale = math::approx(unit)](std::size_t i) {
      return std::abs(a[i] * xs[i]) * scale;
    };
    const double mass = sum(term, one);
    // An input below the least normal number errs absolutely, and Σ|x_i| ≤ √N.
    const Terms terms{mass, sum(term, term), (in_a + roundoff.u_cut) * mass,
                      rounds_a ? std::sqrt(claim_.c.N()) * roundoff.tiny : 0};
    const V total = unit * sum_of_products<V>(
                               N, [a](std::size_t i) { return V(a[i]); }, entries(x));
    Survey found;
    if (wants_survey(N)) {
      found = survey({a, N}, {x.x.data(), N});
      for (double* size : {&found.reach, &found.seen, &found.seen_in_factors}) *size *= math::approx(unit);
    }
    const T s = Sum<T>{total, terms}.result(N, found);
    const Model& model = claim_.c.model;
    const std::uint64_t kinks_before = kinks_met;
    g_ = model.slope.in<T>()(model.matrix_form ? through_outer_product(s, terms) : s, T(sample_.label));
    at_kink_ = kinks_met != kinks_before;
    g_.error += spare_roundings * roundoff.u * g_.mass;
    // The product g·a_i is rounded in the model's format, and its factors may be cut first.
    const double of_product = claim_.precision.autocast ? roundoff.u : 0;
    return {s, mass, in_a + roundoff.u_cut + of_product, roundoff.tiny};
  }

  void form_step(std::uint64_t t, const State& x) {
    const std::size_t N = claim_.c.dimension;
    const bool matrix_form = claim_.c.model.matrix_form;
    const bool projects = update_.gradient != Gradient::euclidean;
    const FromModel model = run_model(t, x);
    const T g(g_.value, 0, g_.mass + g_.error);
    // In (aaᵀ)x each G_j has a sum of its own, so g's error is not shared.
    const double unshared = matrix_form ? g_.error : 0;
    shared_error_ = g_.error - unshared;
    // (G·x)/g is s again. Each G_i has passed through the projector's sum, which at most doubles the error.
    T c = model.s;
    c.error *= 2;
    // The allowances of the stages Project and Retract.
    if (projects && roundoff.sums != Sums::sharp_floor) {
      const double off = std::abs(math::approx(square_of({claim_.to_unit<V>(), V(0.0)}, x) - V(1.0)));
      c.error += std::min(off, roundoff.drift) * c.size();
    }
    const double long_sum = error_beside_small_terms({sample_.arrays[0].data(), N}, {x.x.data(), N});
    const double a_error = model.relative_error + (projects ? long_sum + 2 * roundoff.u_cut : 0);
    const double identity = matrix_form && !projects ? long_sum : 0;

    const T eta(claim_.inputs.step_size(t));
    const auto coordinate = [&](const V& xi, double ai) {
      const T x_i(xi, 0, math::approx(xi));
      const T a_i(V(ai), ai * a_error + model.absolute_error, ai);
      const T D = -eta * (projects ? a_i - c * x_i : a_i);
      T z = x_i + g * D;
      z.error += eta.mass * (unshared * (ai + (projects ? model.mass * x_i.mass : 0)) + model.absolute_error) +
                 identity * x_i.mass;
      return std::pair(D, z);
    };
    const auto [D_x, z_x] = coordinate(claim_.to_unit<V>(), 0);
    const auto [D_a, z_a] = coordinate(V(0.0), 1);
    D_ = {D_x.value, D_a.value};
    z_ = {z_x.value, z_a.value};
    bound_ = {coordinate_bound(z_x), coordinate_bound(z_a)};
    least_bound_ = coordinate_bound(coordinate(V(0.0), 0).second);
  }

  V square_of(const Linear<V>& f, const State& x) const {
    const auto entry = [f, xs = entries(x), a = sample_.arrays[0].data()](std::size_t i) {
      return f(xs(i), V(a[i]));
    };
    return sum_of_products<V>(x.x.size(), entry, entry);
  }

  Finding check_finite(std::uint64_t t, const State& x, const State& y, Sums sums) override {
    arithmetic_.sums = sums;
    const auto settings = arithmetic_.open(t);
    form_step(t, x);
    const std::size_t N = claim_.c.dimension;
    const Matrix<double>& a = sample_.arrays[0];
    const auto length_of = [N, xs = x.x.data(), as = a.data()](auto f) {
      const auto entry = [=](std::size_t i) { return f(xs[i], as[i]); };
      return std::sqrt(sum_of_products<double>(N, entry, entry));
    };
    const double z_length = z_length_ = length_of(rough(z_));
    const double D_length = length_of(rough(D_));
    Finding finding{.judged = std::isfinite(bound_(1, 1) + g_.error + z_length), .update = g_.size() * D_length};
    if (!finding.judged) return finding;
    if (z_length == 0) lose_rank();

    SharedErrors& shared = test_.shared;
    const auto bound = [f = bound_, least = least_bound_](double xi, double ai) {
      return f(std::abs(xi), std::abs(ai)) + least;
    };
    test_.weight.assign([bound](double xi, double ai) { return 1 / bound(xi, ai); }, x.x, a);
    shared.p.assign([](double yi, double w) { return yi * w; }, y.x, test_.weight);
    shared.q.assign([D = rough(D_)](double xi, double ai, double w) { return -D(xi, ai) * w; }, x.x, a,
                    test_.weight);
    shared.r.reshape(N, 1);
    const auto residual = [&](const V& kappa, const V& gamma) {
      const Linear<V> z{z_.on_x + gamma * D_.on_x, z_.on_a + gamma * D_.on_a};
      each<V>(N, [kappa, z, xs = entries(x), ys = entries(y), as = a.data(), w = test_.weight.data(),
                  r = shared.r.data()](std::size_t i) {
        r[i] = math::approx(kappa * ys(i) - z(xs(i), V(as[i]))) * w[i];
      });
    };
    test_.run<V>(z_length, norm(y.x), shared_error_, residual, finding);
    finding.resolution = (shared_error_ + 2 / largest_magnitude(shared.q)) / g_.size();

    const V unit = claim_.to_unit<V>();
    const V square = unit * unit * sum_of_products<V>(N, entries(y), entries(y));
    finding.distance = std::abs(math::approx(square - V(1.0)));
    V length(1.0);
    double inherited = 0;
    if (update_.retraction == Retraction::polar_tangent) {
      // ‖y‖² − 1 is about (‖x‖² − 1)/(1 + ‖U‖²), so g's error acts only through x's own drift.
      const V divisor = math::sqrt(V(1.0) + g_.value * g_.value * square_of(D_, x));
      const double drift = 4 * std::abs(math::approx(square_of({unit, V(0.0)}, x) - V(1.0)));
      length = math::sqrt(square_of(z_, x)) / divisor;
      inherited = length_of(bound) / math::approx(divisor) +
                  drift * g_.error * (D_length + std::abs(math::approx(D_.on_x)));
    }
    finding.keep_worse(Finding::Test::norm, std::abs(math::approx(math::sqrt(square) - length)),
                       norm_tolerance({y.x.data(), N}) * math::approx(length) + inherited);
    return finding;
  }

  Claim claim_;
  Update update_;
  Arithmetic<T> arithmetic_;
  Sample sample_;
  T g_;
  double shared_error_ = 0;  // the range of γ
  Linear<V> D_;
  Linear<V> z_;
  double z_length_ = 0;
  bool at_kink_ = false;
  Linear<double> bound_{};
  double least_bound_ = 0;
  DirectionTest test_;
};

}  // namespace sgdref
