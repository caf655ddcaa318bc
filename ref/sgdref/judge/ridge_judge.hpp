// The fast judge, for one sample of a ridge model on the sphere. There G = g·a, and the next state is a multiple of
// z = x + g·D with D = −η(a − (a·x)x). tests/judge/fast_judge.cpp holds it to the general judge.
//
// g's error is the largest, and all coordinates share it, so it is kept apart from their bounds.
// z_i is linear in x_i and a_i, and its bound in |x_i| and |a_i|. So one coordinate's formula is run on the tracked
// scalar three times, at (1, 0), (0, 1) and (0, 0), and every coordinate is a combination of those.
#pragma once

#include "sgdref/arithmetic/machine.hpp"
#include "sgdref/judge/direction_test.hpp"

namespace sgdref {

inline bool suits_ridge_judge(const Claim& claim) {
  const std::optional<PlainStep> step = as_plain_step(claim.c, claim.stages);
  const bool printed = claim.printing || claim.inputs.of_samples || claim.inputs.of_labels;
  return !printed && !claim.precision.narrowing && claim.logged.empty() && !claim.inputs.samples_at &&
         claim.c.model.slope && step && !step->full_batch && step->update.batch == 1 &&
         step->space.constrains_each_column() &&
         (step->update.retraction == Retraction::polar || step->update.retraction == Retraction::polar_tangent);
}

template <Scalar V>
class RidgeJudge final : public Judge {
  using T = Tracked<V>;

 public:
  explicit RidgeJudge(const Claim& claim)
      : Judge(claim),
        claim_(claim),
        update_(as_plain_step(claim.c, claim.stages)->update),
        slope_(slope_of(claim.c.model)),
        machine_(claim.arithmetic()) {}

  // y = (z + γD + the residual)/κ. The exact step R is along z, so z has no tangent part there, and that of R − x
  // is that of gD.
  void measure(const State& x, const State& /*y*/, Gap& gap) override {
    const auto settings = arithmetic_.open(1);
    const std::size_t N = claim_.c.dimension;
    const double unit = claim_.to_unit<double>();
    gap.move.reshape(N, 1);
    gap.error.reshape(N, 1);
    each<double>(N, [D = rough(D_), z = rough(z_), bound = bound_, least = least_bound_,
                     g = math::approx(g_.value) / unit, gamma = test_.fitted.gamma,
                     per_kappa = 1 / test_.fitted.kappa, per_length = 1 / z_length_, xs = x.x.data(),
                     as = sample_.arrays[0].data(), r = test_.shared.r.data(), move = gap.move.data(),
                     error = gap.error.data(), R = test_.weight.data()](std::size_t i) {
      move[i] = g * D(xs[i], as[i]);
      error[i] = per_kappa * (r[i] * (bound(std::abs(xs[i]), std::abs(as[i])) + least) + gamma * D(xs[i], as[i]));
      R[i] = per_length * z(xs[i], as[i]);  // in a buffer that is free between two checks
    });
    gap.at_kink = at_kink_;
    for (Matrix<double>* part : {&gap.move, &gap.error}) Sphere::keep_tangent_part(test_.weight, *part);
  }

 private:
  static Program slope_of(const Model& model) {
    const Scoped<Recorder> settings(recorder, {{.model = true}});
    return {{model.slope.in<Value>()(Value::variable("s", 1, 1), Value::variable("y", 1, 1))}, Purpose::bound};
  }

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

  // κy − z(x, a). Only the leading products cancel, so only they are split.
  static double residual_of(const V& kappa, const V& y, const Linear<V>& z, const V& x, double a) {
    if constexpr (std::is_same_v<V, Real>) {
      return math::approx(kappa * y - z(x, V(a)));
    } else {
      const V of_y = V::product(kappa.high, y.high);
      const V of_x = V::product(z.on_x.high, x.high);
      const V of_a = V::product(z.on_a.high, a);
      const V apart = V::sum(of_y.high, -of_x.high);
      const double small = std::fma(kappa.low, y.high, of_y.low) - std::fma(z.on_x.low, x.high, of_x.low) -
                           std::fma(z.on_a.low, a, of_a.low);
      return (apart.high - of_a.high) + (apart.low + small);
    }
  }

  // a·x, given Σ|a_i x_i|.
  static V dot_with(const double* a, const State& x, double mass) {
    if constexpr (std::is_same_v<V, Real>) {
      return sum_of_products<V>(
          x.x.size(), [a](std::size_t i) { return V(a[i]); }, entries(x));
    } else {
      return nearly_exact_dot(x.x.size(), a, x.x.data(), mass);
    }
  }

  // What the model gives: s = a·x, g, and the error of each G_i/g.
  struct FromModel {
    T s;
    double mass;  // Σ|a_i x_i|
    double relative_error;
    double absolute_error;
  };

  FromModel run_model(std::uint64_t t, const State& x) {
    const auto settings = arithmetic_.open(t, {.model = true});
    const std::size_t N = x.x.size();
    if (std::exchange(sampled_, 0) != t) claim_.inputs.sample(claim_.inputs.row_of(t - 1), sample_);
    sampled_ = t;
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
    const V total = unit * dot_with(a, x, mass / math::approx(unit));
    Survey found;
    if (wants_survey(N)) {
      found = survey({a, N}, {x.x.data(), N});
      for (double* size : {&found.reach, &found.seen, &found.seen_in_factors}) *size *= math::approx(unit);
    }
    const T s = Sum<T>{total, terms}.result(N, found);
    const Model& model = claim_.c.model;
    const std::uint64_t kinks_before = kinks_met;
    T through_matrix = s;
    if (model.matrix_form) {
      through_matrix.error += SumRule(claim_.c.N()).error_through_matrix(terms, s.size());
      through_matrix.mass = SumRule::mass_through_matrix(terms, s.size());
    }
    store(room_in<V>(machine_.variable("s"), 1, 1), 0, through_matrix);
    store(room_in<V>(machine_.variable("y"), 1, 1), 0, T(sample_.label));
    machine_.run(slope_, t);
    g_ = view_of<V>(machine_.output(0))[0];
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
    const auto bound_of = [](const T& z) { return coordinate_bound(z.error, z.mass); };
    const auto [D_x, z_x] = coordinate(claim_.to_unit<V>(), 0);
    const auto [D_a, z_a] = coordinate(V(0.0), 1);
    D_ = {D_x.value, D_a.value};
    z_ = {z_x.value, z_a.value};
    bound_ = {bound_of(z_x), bound_of(z_a)};
    least_bound_ = bound_of(coordinate(V(0.0), 0).second);
  }

  V square_of(const Linear<V>& f, const State& x) const {
    const auto entry = [f, xs = entries(x), a = sample_.arrays[0].data()](std::size_t i) {
      return f(xs(i), V(a[i]));
    };
    return sum_of_products<V>(x.x.size(), entry, entry);
  }

  // B_i as a function of x_i and a_i.
  auto coordinate_bounds() const {
    return
        [f = bound_, least = least_bound_](double xi, double ai) { return f(std::abs(xi), std::abs(ai)) + least; };
  }

  // A margin m in either form of the test puts a multiple of y within ‖B‖ + γ‖D‖ + m(‖B‖ + 8u‖z‖) of z, in norm. So
  // y's distance from the line of z, which takes a few sums in double, gives an m that the margin cannot be below.
  double least_margin(const State& x, const State& y, double D_length) const {
    const auto sum = [N = x.x.size()](auto first, auto second) {
      return sum_of_products<double>(N, first, second);
    };
    const double *xs = x.x.data(), *as = sample_.arrays[0].data(), *ys = y.x.data();
    const auto of_y = [ys](std::size_t i) { return ys[i]; };
    const auto of_z = [z = rough(z_), xs, as](std::size_t i) { return z(xs[i], as[i]); };
    const auto bound = [f = coordinate_bounds(), xs, as](std::size_t i) { return f(xs[i], as[i]); };
    const double yy = sum(of_y, of_y);
    const auto off = [of_z, ys, kappa = sum(of_y, of_z) / yy](std::size_t i) { return kappa * ys[i] - of_z(i); };
    // κ is rounded too, which leaves a part along y. Half of the distance is given up for the errors of taking that
    // off.
    const double all = sum(off, off);
    const double across = all - math::power(sum(off, of_y), 2) / yy;
    const double distance = across > 1e-6 * all ? std::sqrt(across) / 2 : 0;
    const double B = std::sqrt(sum(bound, bound)) + 0x1p-50 * z_length_;
    return (distance - B - shared_error_ * D_length) / (B + 8 * roundoff.u_float * z_length_);
  }

  Finding check_finite(std::uint64_t t, const State& x, const State& y, Sums sums, double enough) override {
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
    if (const double least = std::isfinite(enough) ? least_margin(x, y, D_length) : 0; least > enough) {
      finding.margin = finding.error = least;
      return finding;
    }

    SharedErrors& shared = test_.shared;
    const auto bound = coordinate_bounds();
    for (Matrix<double>* column : {&test_.weight, &shared.p, &shared.q, &shared.r}) column->reshape(N, 1);
    each<double>(N, [bound, D = rough(D_), xs = x.x.data(), as = a.data(), ys = y.x.data(), w = test_.weight.data(),
                     p = shared.p.data(), q = shared.q.data()](std::size_t i) {
      const double weight = 1 / bound(xs[i], as[i]);
      w[i] = weight;
      p[i] = ys[i] * weight;
      q[i] = -D(xs[i], as[i]) * weight;
    });
    const auto residual = [&](const V& kappa, const V& gamma) {
      const Linear<V> z{z_.on_x + gamma * D_.on_x, z_.on_a + gamma * D_.on_a};
      each<V>(N,
              [kappa, z, xs = entries(x), ys = entries(y), as = a.data(), w = test_.weight.data(),
               r = shared.r.data()](std::size_t i) { r[i] = residual_of(kappa, ys(i), z, xs(i), as[i]) * w[i]; });
    };
    const double y_length = norm(y.x);
    test_.run<V>(z_length, y_length, shared_error_, residual, finding);
    finding.resolution = (shared_error_ + 2 / largest_magnitude(shared.q)) / g_.size();

    const V unit = claim_.to_unit<V>();
    const V square = unit * unit *
                     (std::is_same_v<V, Real> ? sum_of_products<V>(N, entries(y), entries(y))
                                              : dot_with(y.x.data(), y, y_length * y_length));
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
  Program slope_;
  Machine<BoundArithmetic> machine_;
  BoundArithmetic& arithmetic_ = machine_.arithmetic;
  Sample sample_;
  std::uint64_t sampled_ = 0;  // the step whose sample that is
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
