// The judge for G = g·a on the sphere, where the next state is a multiple of z = x + g·D, D = −η(a − (a·x)x).
// g's error is the largest, and all coordinates share it, so it is kept apart from their bounds.
//
// z_i is linear in x_i and a_i, and its bound in |x_i| and |a_i|. So one coordinate's formula is run on the tracked
// scalar three times, at (1, 0), (0, 1) and (0, 0), and every coordinate is a combination of those.
#pragma once

#include "sgdref/manifold/sphere.hpp"
#include "sgdref/verify/judge_in.hpp"
#include "sgdref/verify/sphere_tests.hpp"

namespace sgdref {

// It can simulate any retraction, and check those that only rescale z.
inline bool suits_index_judge(const Program& p, Judge::Purpose purpose) {
  const Retraction kind = p.c.update.retraction;
  const bool rescales = !p.retracts || kind == Retraction::polar || kind == Retraction::polar_tangent;
  return p.c.model.slope && p.c.update.batch == 1 && (rescales || purpose == Judge::Purpose::simulate);
}

template <Scalar V>
class IndexJudge final : public JudgeIn<V> {
  using T = Tracked<V>;
  using JudgeIn<V>::program_;

 public:
  using JudgeIn<V>::JudgeIn;

 private:
  // on_x·x_i + on_a·a_i, for the program's own x.
  template <class S>
  struct Linear {
    S on_x;
    S on_a;
    S operator()(const S& x, const S& a) const { return on_x * x + on_a * a; }
  };

  static Linear<double> rough(const Linear<V>& f) { return {math::approx(f.on_x), math::approx(f.on_a)}; }

  // a·x over the first n coordinates.
  Sum<T> product(const State& x, std::size_t n, double a_error) const {
    const double* a = sample_.arrays[0].data();
    const V unit = this->to_unit();
    const double mass = math::approx(unit) * sum_of_products<double>(
                                                 n, [a](std::size_t i) { return std::abs(a[i]); },
                                                 [&x](std::size_t i) { return std::abs(x.x[i]); });
    const V total = unit * sum_of_products<V>(
                               n, [a](std::size_t i) { return V(a[i]); }, this->entries(x));
    return Sum<T>{total, a_error * mass + (a_error > 0 ? program_.c.N() * roundoff.tiny : 0), mass};
  }

  void form_step(std::uint64_t t, const State& x) {
    const std::size_t N = program_.c.dimension;
    const auto& dropped = program_.dropped;
    program_.inputs.sample(t - 1, sample_);
    const auto error_of = [a = sample_.arrays[0].data()](std::size_t i) { return T(a[i]).error; };
    const bool rounds_a = program_.precision.storage.digits < 53 &&
                          sum_of_products<double>(N, error_of, [](std::size_t) { return 1.0; }) > 0;
    const double a_error = rounds_a ? roundoff.u : 0;

    const std::size_t in_gradient = N - (dropped.from_gradient ? dropped.count : 0);
    const std::size_t in_projection = N - (dropped.from_projection ? dropped.count : 0);
    const Sum<T> terms = product(x, in_gradient, a_error);
    const T s = terms.result(in_gradient);
    g_ = program_.c.model.slope.template in<T>()(s, T(sample_.label));
    g_.error += spare_roundings * roundoff.u * g_.mass;
    // In (aaᵀ)x each G_j has a sum of its own, with further products, so g's error is not shared.
    const double unshared = affine_ ? 2 * g_.error : 0;
    g_.error += program_.step_slack * g_.size();
    // (G·x)/g is s again. Each G_i has passed through the projector's sum, which at most doubles the error.
    T c = in_projection == in_gradient ? s : product(x, in_projection, a_error).result(in_projection);
    c.error *= 2;

    const T eta = this->step_size(t);
    const T g(g_.value, 0, g_.mass + g_.error);
    const double identity = affine_ ? this->error_of_identity() : 0;
    const auto coordinate = [&](const V& xi, double ai) {
      const T x_i(xi, 0, math::approx(xi));
      const T a_i = this->through_projector()(T(V(ai), ai * a_error + roundoff.tiny, ai));
      const T D = -eta * (program_.c.update.gradient == Gradient::euclidean ? a_i : a_i - c * x_i);
      T z = x_i + g * D;
      z.error += eta.mass * unshared * (ai + terms.mass * x_i.mass) + identity * x_i.mass;
      return std::pair(D, z);
    };
    const auto [D_x, z_x] = coordinate(this->to_unit(), 0);
    const auto [D_a, z_a] = coordinate(V(0.0), 1);
    D_ = {D_x.value, D_a.value};
    z_ = {z_x.value, z_a.value};
    bound_ = {coordinate_bound(z_x), coordinate_bound(z_a)};
    least_bound_ = coordinate_bound(coordinate(V(0.0), 0).second);
  }

  V square_of(const Linear<V>& f, const State& x) const {
    const auto entry = [f, xs = this->entries(x), a = sample_.arrays[0].data()](std::size_t i) {
      return f(xs(i), V(a[i]));
    };
    return sum_of_products<V>(x.x.size(), entry, entry);
  }

  // What z is divided by, where that is not its own norm.
  V divisor(const State& x) const {
    return program_.retracts ? math::sqrt(V(1.0) + g_.value * g_.value * square_of(D_, x)) : V(1.0);
  }
  [[nodiscard]] bool normalises() const {
    return program_.retracts && program_.c.update.retraction == Retraction::polar;
  }

  Matrix<V> exact_step(std::uint64_t t, const State& x) override {
    form_step(t, x);
    const std::size_t N = x.x.size();
    const auto x_at = [unit = this->to_unit(), xs = this->entries(x)](std::size_t i) { return unit * xs(i); };
    Matrix<V> U(N);
    each<V>(N - (program_.dropped.from_norm ? 0 : program_.dropped.count),
            [step = Linear<V>{g_.value * D_.on_x, g_.value * D_.on_a}, xs = this->entries(x),
             a = sample_.arrays[0].data(), out = U.data()](std::size_t i) { out[i] = step(xs(i), V(a[i])); });

    // Every retraction stays in the plane of x and U, so it is taken there, in two coordinates.
    const V length = math::sqrt(sum_of_products<V>(N, x_at, x_at));
    const V along = sum_of_products<V>(N, x_at, [u = U.data()](std::size_t i) { return u[i]; }) / length;
    each<V>(N, [x_at, c = along / length, u = U.data()](std::size_t i) { u[i] = u[i] - c * x_at(i); });
    Matrix<V> point(2);
    Matrix<V> update(2);
    point[0] = length;
    update[0] = along;
    update[1] = norm(U);
    if (program_.retracts) {
      Sphere::retract(program_.c.update.retraction, point, update);
    } else {
      point = point + update;
    }
    const Linear<V> back{point[0] / length, math::approx(update[1]) > 0 ? point[1] / update[1] : V(0.0)};
    each<V>(N, [x_at, back, u = U.data()](std::size_t i) { u[i] = back(x_at(i), u[i]); });
    return U;
  }

  Finding check_finite(std::uint64_t t, const State& x, const State& y) override {
    form_step(t, x);
    const std::size_t N = program_.c.dimension;
    const Matrix<double>& a = sample_.arrays[0];
    const auto length_of = [N, xs = x.x.data(), as = a.data()](auto f) {
      const auto entry = [=](std::size_t i) { return f(xs[i], as[i]); };
      return std::sqrt(sum_of_products<double>(N, entry, entry));
    };
    const double z_length = length_of(rough(z_));
    const double D_length = length_of(rough(D_));
    Finding finding{.judged = std::isfinite(bound_(1, 1) + g_.error + z_length), .update = g_.size() * D_length};
    if (!finding.judged) return finding;
    if (z_length == 0) lose_rank();

    SharedErrors& shared = test_.shared;
    const auto bound = [f = bound_, least = least_bound_](double xi, double ai) {
      return f(std::abs(xi), std::abs(ai)) + least;
    };
    test_.weight.assign([bound](double xi, double ai) { return 1 / bound(xi, ai); }, x.x, a);
    std::fill(test_.weight.data() + N - program_.dropped.count, test_.weight.data() + N, 0.0);
    shared.p.assign([](double yi, double w) { return yi * w; }, y.x, test_.weight);
    shared.q.assign([D = rough(D_)](double xi, double ai, double w) { return -D(xi, ai) * w; }, x.x, a,
                    test_.weight);
    shared.r.reshape(N, 1);
    const auto residual = [&](const V& kappa, const V& gamma) {
      const Linear<V> z{z_.on_x + gamma * D_.on_x, z_.on_a + gamma * D_.on_a};
      each<V>(N, [kappa, z, xs = this->entries(x), ys = this->entries(y), as = a.data(), w = test_.weight.data(),
                  r = shared.r.data()](std::size_t i) {
        r[i] = math::approx(kappa * ys(i) - z(xs(i), V(as[i]))) * w[i];
      });
    };
    const V unit = this->to_unit();
    test_.template run<V>(z_length / norm(y.x), g_.error, residual, finding);
    finding.resolution = (g_.error + 2 / largest_magnitude(shared.q)) / g_.size();

    std::optional<HandedOn<V>> handed_on;
    if (!normalises()) {
      // Under polar-tangent ‖y‖² − 1 is about (‖x‖² − 1)/(1 + ‖U‖²), so g's error acts only through x's own drift.
      const V by = divisor(x);
      const double drift =
          program_.retracts ? 4 * std::abs(math::approx(square_of({unit, V(0.0)}, x) - V(1.0))) : 1;
      handed_on = {
          math::sqrt(square_of(z_, x)) / by,
          length_of(bound) / math::approx(by) + drift * g_.error * (D_length + std::abs(math::approx(D_.on_x)))};
    }
    test_length<V>(
        program_,
        [&](std::size_t n) { return unit * unit * sum_of_products<V>(n, this->entries(y), this->entries(y)); },
        handed_on, finding);
    return finding;
  }

  bool affine_ = this->gradient_is_affine();
  Sample sample_;
  T g_;
  Linear<V> D_;
  Linear<V> z_;
  Linear<double> bound_{};
  double least_bound_ = 0;
  DirectionTest test_;
};

}  // namespace sgdref
