// The judge for every other step: the step's own text is run on the tracked scalar, entry by entry.
#pragma once

#include "sgdref/sgd/step.hpp"
#include "sgdref/verify/judge_in.hpp"
#include "sgdref/verify/sphere_tests.hpp"

namespace sgdref {

template <Scalar V>
class GeneralJudge final : public JudgeIn<V> {
  using T = Tracked<V>;
  using JudgeIn<V>::program_;

 public:
  explicit GeneralJudge(const Program& program)
      : JudgeIn<V>(program), c_(program_.c), stepper_(program_.c, program_.inputs) {}

 private:
  static Matrix<V> values(const Matrix<T>& A) {
    return entrywise<V>([](const T& a) { return a.value; }, A);
  }
  static double error_norm(const Matrix<T>& A) {
    return norm(entrywise<double>([](const T& a) { return a.error; }, A));
  }

  [[nodiscard]] Matrix<V> load(const State& state) const {
    Matrix<V> X(state.x.rows(), state.x.columns());
    const V unit = this->to_unit();
    for (std::size_t i = 0; i < X.size(); ++i) X[i] = unit * this->entries(state)(i);
    return X;
  }

  [[nodiscard]] Matrix<T> without_dropped(Matrix<T> A, bool drops) const {
    for (std::size_t j = 0; drops && j < A.columns(); ++j)
      std::fill(A.column(j + 1) - program_.dropped.count, A.column(j + 1), T(0.0));
    return A;
  }

  // The part of Langevin's noise that the projection removes.
  [[nodiscard]] Matrix<T> normal_noise(std::uint64_t t, const T& h) const {
    Matrix<double> Xi;
    program_.inputs.noise(t, Xi);
    const T size = math::sqrt(T(2.0) * h / T(c_.dynamics.beta));
    const Matrix<T> noise = entrywise<T>([size](double xi) { return size * T(xi); }, Xi);
    Matrix<T> minus_tangent = noise;
    to_update(c_.model.manifold, c_.update.gradient, x_, T(1.0), minus_tangent);
    return noise + minus_tangent;
  }

  [[nodiscard]] bool takes_norm_of_update() const {
    return program_.retracts && c_.update.retraction != Retraction::polar &&
           !factorises(c_.model.manifold, c_.update.retraction);
  }

  // A program takes ‖U‖² from its U, or as η²(‖G‖² − (G·x)²); it does not expand G inside the square. So in the
  // retraction U_i has the mass η(|G_i| + |x_i| Σ|G_j x_j|), which is far below its own where G's formula cancels.
  void note_terms(const T& eta, const Matrix<T>& G) {
    terms_.assign([most = eta.size() + eta.error](const T& Gi) { return most * (Gi.size() + Gi.error); }, G);
    const double along = dot(terms_, entrywise<double>([](const T& xi) { return xi.mass; }, x_));
    terms_.assign([along](double term, const T& xi) { return term + along * xi.mass; }, terms_, x_);
  }

  void form_update(std::uint64_t t, const State& x) {
    const auto& dropped = program_.dropped;
    x_.assign([](const V& v) { return T(v, 0, std::abs(math::approx(v))); }, load(x));
    stepper_.direction(without_dropped(x_, dropped.from_gradient), t, U_);
    U_.assign(this->through_projector(), U_);
    T eta = this->step_size(t);
    eta.error += program_.step_slack * eta.mass;
    if (takes_norm_of_update()) note_terms(eta, U_);
    to_update(c_.model.manifold, c_.update.gradient, without_dropped(x_, dropped.from_projection), eta, U_);
    if (const double gamma = this->error_of_identity(); gamma > 0)
      U_.assign([gamma](const T& Ui, const T& xi) { return T(Ui.value, Ui.error + gamma * xi.mass, Ui.mass); }, U_,
                x_);
    if (!program_.projects_noise) U_ = U_ + normal_noise(t, eta);
    if (program_.grassmann) U_ = U_ - x_ * inner(x_, U_);
    U_ = without_dropped(std::move(U_), !dropped.from_norm);
  }

  template <class S>
  [[nodiscard]] Matrix<S> advanced(Matrix<S> X, const Matrix<S>& U) const {
    if (!program_.retracts) return X + U;
    retract(c_.model.manifold, c_.update.retraction, X, U);
    return X;
  }

  Matrix<V> exact_step(std::uint64_t t, const State& x) override {
    form_update(t, x);
    return advanced(values(x_), values(U_));
  }

  Finding check_finite(std::uint64_t t, const State& x, const State& y) override {
    form_update(t, x);
    return factorises(c_.model.manifold, c_.update.retraction) ? check_norms(load(y)) : check_coordinates(load(y));
  }

  Finding check_coordinates(const Matrix<V>& y) {
    const std::size_t N = c_.dimension;
    const bool normalises = program_.retracts && c_.update.retraction == Retraction::polar;
    Matrix<T> z = x_ + U_;
    Matrix<T> next = z;
    if (takes_norm_of_update()) {
      const auto lighter = [](const T& Ui, double terms) {
        return T(Ui.value, Ui.error + spare_roundings * roundoff.u * Ui.mass, std::max(Ui.size(), terms));
      };
      try {
        Sphere::retract(c_.update.retraction, next = x_, entrywise<T>(lighter, U_, terms_));
      } catch (const Breakdown&) {
        return {.judged = false};
      }
      if (c_.update.retraction == Retraction::exp) z = next;
    }
    const double z_length = norm(approx(z));
    Finding finding{.judged = std::isfinite(error_norm(z) + error_norm(next) + z_length),
                    .update = norm(approx(U_))};
    if (!finding.judged) return finding;
    if (z_length == 0) lose_rank();

    test_.weight.assign([](const T& zi) { return 1 / coordinate_bound(zi); }, z);
    std::fill(test_.weight.data() + N - program_.dropped.count, test_.weight.data() + N, 0.0);
    test_.shared.p.assign([](const V& yi, double w) { return math::approx(yi) * w; }, y, test_.weight);
    test_.shared.q.assign([](const T& Ui, double w) { return -math::approx(Ui) * w; }, U_, test_.weight);
    const auto residual = [&](const V& kappa, const V& /*gamma*/) {
      test_.shared.r.assign(
          [kappa](const V& yi, const T& zi, double w) { return math::approx(kappa * yi - zi.value) * w; }, y, z,
          test_.weight);
    };
    test_.template run<V>(z_length / norm(approx(y)), 0, residual, finding);
    finding.resolution = 2 / largest_magnitude(test_.shared.q);

    std::optional<HandedOn<V>> handed_on;
    if (!normalises) handed_on = {norm(values(next)), error_norm(next)};
    test_length<V>(
        program_, [&](std::size_t n) { return dot(n, y.data(), y.data()); }, handed_on, finding);
    return finding;
  }

  // With R the exact step and E = y − R, the parts of E across and within R's span have a bound each.
  Finding check_norms(Matrix<V> y) {
    const Matrix<V> X = values(x_);
    const Matrix<V> Z = X + values(U_);
    const double size = norm(approx(Z));
    Finding finding{.judged = std::isfinite(error_norm(U_) + size * size), .update = norm(approx(U_))};
    if (!finding.judged) return finding;
    const Matrix<V> R = advanced(X, values(U_));
    for (std::size_t j = 0; program_.free_signs && j < R.columns(); ++j) {
      if (math::approx(dot(R.rows(), R.column(j), y.column(j))) < 0)
        std::transform(y.column(j), y.column(j + 1), y.column(j), std::negate{});
    }
    const Matrix<V> E = y - R;
    const Matrix<V> S = inner(R, E);
    finding.entry = largest_entry(approx(E));
    finding.distance = norm(approx(defect(y)));

    // The least singular value of Z is the retraction's sensitivity. It is 1 or more for a tangent step.
    const double least =
        program_.retracts ? std::sqrt(std::max(eigensystem(approx(inner(Z, Z))).values[0], 0.0)) : 1;
    const double condition = size / least;
    const bool cayley =
        c_.update.retraction == Retraction::cayley || c_.update.retraction == Retraction::cayley_plain;
    // 32u in float and wider, measured. Narrower formats are factorised in float.
    const double factorising = 8 * roundoff.u + 24 * std::min(roundoff.u, 0x1p-24);
    // Forms of a step that agree on the manifold differ off it by the distance times the step.
    const double off_manifold = repairs(c_.update.retraction) ? 0 : 4 * norm(approx(defect(X))) * finding.update;
    const double both = 2 * error_norm(U_) / least + off_manifold +
                        4 * roundoff.tiny * std::sqrt(static_cast<double>(E.size())) +
                        2 * program_.norm_epsilon * size;
    const double across = factorising * condition * (cayley ? std::max(1.0, finding.update) : 1) + both;
    const double within = (roundoff.gamma(c_.N()) + 2 * factorising) * condition * condition + both;
    finding.judged = std::isfinite(across + within);
    finding.resolution = (R.rows() > R.columns() ? across : within) / finding.update;
    finding.keep_worse(Finding::Test::across_span, norm(approx(program_.retracts ? E - R * S : E)), across);
    finding.right_direction = R.rows() > R.columns() && !finding.fails();
    if (program_.retracts) finding.keep_worse(Finding::Test::within_span, norm(approx(S)), within);
    return finding;
  }

  const Case& c_;
  Stepper<T> stepper_;
  Matrix<T> x_;
  Matrix<T> U_;
  Matrix<double> terms_;
  DirectionTest test_;
};

}  // namespace sgdref
