#include "sgdref/verify/judge.hpp"

#include "sgdref/sgd/step.hpp"
#include "sgdref/verify/fit.hpp"

namespace sgdref {
namespace {

// Roundings that a program may spend on a coordinate beyond the text's own: the division by the norm, a reciprocal,
// a second normalisation, and three for rearranged algebra.
constexpr double spare_roundings = 6;

std::size_t largest_entry(const Matrix<double>& a) {
  return std::max_element(a.begin(), a.end(), [](double u, double v) { return std::abs(u) < std::abs(v); }) -
         a.begin();
}

void keep_worse(Finding& finding, Finding::Test test, double error, double bound) {
  if (!(error / bound <= finding.ratio()))
    std::tie(finding.test, finding.error, finding.bound) = std::tie(test, error, bound);
}

// V stands in for exact arithmetic.
template <Scalar V>
class JudgeIn final : public Judge {
  using T = Tracked<V>;

 public:
  explicit JudgeIn(const Program& program)
      : program_(program), c_(program_.c), roundoff_(program.precision), stepper_(program.c, program.inputs) {}

  Finding check(std::uint64_t t, const State& x, const State& y) override {
    if (!std::isfinite(largest_magnitude(y.x))) {
      const auto bad = std::find_if(y.x.begin(), y.x.end(), [](double v) { return !std::isfinite(v); });
      return {Finding::Test::not_finite, static_cast<std::size_t>(bad - y.x.begin()),
              std::numeric_limits<double>::infinity()};
    }
    const auto bits = with_bits(256);
    const Scoped<Roundoff> scope(roundoff, roundoff_);
    form_update(t, x);
    load(y, y_);
    return by_coordinates() ? check_coordinates() : check_norms();
  }

  State simulate(std::uint64_t t, const State& x) override {
    const auto bits = with_bits(256);
    const Scoped<Roundoff> scope(roundoff, roundoff_);
    form_update(t, x);
    Matrix<V>& R = y_;
    R = values(x_);
    advance(R, g_.value * values(D_));
    const V factor = radius() * V(program_.free_signs ? -1.0 : 1.0) / (V(1.0) + V(program_.norm_epsilon));
    R.assign([factor](const V& v) { return factor * v; }, R);
    if constexpr (std::is_same_v<V, Real>) return state_of(R);
    return {approx(R), {}};
  }

 private:
  // A sphere's normalisation, or its exponential map, errs coordinate by coordinate. A factorisation errs by norms.
  [[nodiscard]] bool by_coordinates() const {
    const Retraction kind = c_.update.retraction;
    return c_.model.manifold == Manifold::sphere &&
           (kind == Retraction::polar || kind == Retraction::polar_tangent || kind == Retraction::exp);
  }
  [[nodiscard]] bool normalises() const { return program_.retracts && c_.update.retraction == Retraction::polar; }
  [[nodiscard]] V radius() const { return program_.radius_sqrt_n ? math::sqrt(V(c_.N())) : V(1.0); }

  static Matrix<V> values(const Matrix<T>& A) {
    return entrywise<V>([](const T& a) { return a.value; }, A);
  }

  void load(const State& state, Matrix<V>& out) const {
    if (state.has_tail()) {
      out = state.as<V>();
    } else {
      out.assign([](double v) { return V(v); }, state.x);
    }
    if (program_.radius_sqrt_n) out.assign([r = radius()](const V& v) { return v / r; }, out);
  }

  void advance(Matrix<V>& X, const Matrix<V>& U) const {
    if (program_.retracts) return retract(c_.model.manifold, c_.update.retraction, X, U);
    X = X + U;
  }

  void zero_dropped(Matrix<T>& A) const {
    if (program_.dropped.from_norm) return;
    for (std::size_t j = 0; j < A.columns(); ++j)
      std::fill(A.column(j + 1) - program_.dropped.count, A.column(j + 1), T(0.0));
  }

  const Matrix<T>& seen_by(bool blind, Matrix<T>& copy) const {
    if (!blind) return x_;
    zero_dropped(copy = x_);
    return copy;
  }

  // Runs the step's text up to U = g·D. Where U is linear in one number g and the step is x + U, g is kept apart,
  // because its error is the largest and all coordinates share it. Elsewhere g is exactly 1.
  void form_update(std::uint64_t t, const State& x) {
    load(x, y_);
    x_.assign([](const V& v) { return T(v, 0, std::abs(math::approx(v))); }, y_);
    T eta = stepper_.step_size(t);
    if (program_.step_scale != 1) eta = eta * T(program_.step_scale);
    eta.error += program_.step_slack * eta.mass;

    Matrix<T> copy;
    const Matrix<T>& x_in_gradient = seen_by(program_.dropped.from_gradient, copy);
    g_ = T(1.0);
    if (c_.model.slope && c_.update.batch == 1 && by_coordinates() && (normalises() || !program_.retracts)) {
      program_.inputs.sample(t - 1, sample_);
      D_.assign([](double a) { return T(a); }, sample_.arrays[0]);
      g_ = c_.model.slope.template in<T>()(dot(D_, x_in_gradient), T(sample_.label));
      g_.error += spare_roundings * roundoff.u * g_.mass;
    } else {
      stepper_.direction(x_in_gradient, t, D_);
    }
    // A program may apply I − xxᵀ as a matrix, and then G_i itself passes through a sum of N terms.
    D_.assign([gamma = roundoff.gamma(c_.N())](const T& G) { return T(G.value, G.error + gamma * G.mass, G.mass); },
              D_);
    to_update(c_.model.manifold, c_.update.gradient, seen_by(program_.dropped.from_projection, copy), eta, D_);
    zero_dropped(D_);
  }

  // y must be parallel to z = x + U within each coordinate's bound, and have the right length.
  Finding check_coordinates() {
    const std::size_t N = c_.dimension;
    const double g_size = g_.size();
    Matrix<T>& z = x_;
    if (normalises() || !program_.retracts) {
      z.assign([g = T(g_.value, 0, g_.mass + g_.error)](const T& xi, const T& Di) { return xi + g * Di; }, x_, D_);
    } else {
      Sphere::retract(c_.update.retraction, z, D_);
    }
    weight_.assign([u = spare_roundings * roundoff.u,
                    tiny = 4 * roundoff.tiny](const T& zi) { return 1 / (zi.error + u * zi.mass + tiny); },
                   z);
    const auto squares = [N](const auto& f) { return sum_of_products<double>(N, f, f); };
    const double z_length = std::sqrt(squares([&](std::size_t i) { return math::approx(z[i]); }));
    const double z_error = std::sqrt(squares([&](std::size_t i) { return z[i].error; }));
    const double D_length = std::sqrt(squares([&](std::size_t i) { return math::approx(D_[i]); }));
    std::fill(weight_.data() + N - program_.dropped.count, weight_.data() + N, 0.0);

    Finding finding;
    finding.judged = std::isfinite(z_error + g_.error + z_length);
    if (!finding.judged) return finding;
    if (z_length == 0) lose_rank();
    const V y_length = norm(y_);
    const double excess = math::approx(y_length - V(1.0));
    finding.distance = std::abs(excess * (2 + excess));
    finding.update = g_size * D_length;
    fit_direction(z, z_length / math::approx(y_length), finding);
    finding.resolution = (g_.error + 2 / largest_magnitude(shared_.q)) / g_size;
    finding.right_direction = !finding.fails();
    if (program_.dropped.count != 0 && !program_.dropped.from_norm) return finding;

    const std::size_t summed = N - program_.dropped.count;
    double error =
        std::abs(summed == N ? excess : math::approx(math::sqrt(dot(summed, y_.data(), y_.data())) - V(1.0)));
    double bound = norm_tolerance(program_.precision, c_.N()) + 2 * program_.norm_epsilon;
    if (!normalises()) {
      // Such a retraction hands on the length that it was given. geoopt's `exp` normalises small steps instead.
      const double as_given = std::abs(math::approx(y_length - norm(values(z))));
      error = program_.retracts && c_.update.retraction == Retraction::exp ? std::min(error, as_given) : as_given;
      bound = bound * z_length + z_error + g_.error * D_length;
    }
    keep_worse(finding, Finding::Test::norm, error, bound);
    return finding;
  }

  // Seeks κ > 0 and |γ| ≤ g's error with |κy_i − z_i − γD_i| ≤ B_i for all i. Any such pair proves the step right.
  void fit_direction(const Matrix<T>& z, double first_kappa, Finding& finding) {
    shared_.p.assign([](const V& y, double w) { return math::approx(y) * w; }, y_, weight_);
    shared_.q.assign([](const T& D, double w) { return -math::approx(D) * w; }, D_, weight_);
    shared_.least_gamma = -g_.error;
    shared_.most_gamma = g_.error;
    V kappa(first_kappa);
    V gamma(0.0);
    // The fit is in double, so a correction of many bounds is followed by a fresh, exact residual.
    double before = 0;
    for (int round = 0; round < 5 && (round == 0 || before > 1e9); ++round) {
      shared_.r.assign(
          [kappa, gamma](const V& y, const T& zi, const T& D, double w) {
            return math::approx(kappa * y - zi.value - gamma * D.value) * w;
          },
          y_, z, D_, weight_);
      before = largest_magnitude(shared_.r);
      SharedErrors::Fit fit = shared_.least_squares();
      if (!(math::approx(kappa) + fit.kappa > math::approx(kappa) / 8)) fit = {};  // y points elsewhere altogether
      shared_.apply(fit);
      kappa = kappa + V(fit.kappa);
      gamma = gamma + V(fit.gamma);
    }
    double ratio = largest_magnitude(shared_.r);
    // If some fit has all residuals within 1, the least-squares fit has them within √N.
    if (ratio > 1 && ratio * ratio <= 2 * c_.N()) {
      SharedErrors other = shared_;
      const SharedErrors::Fit fit = other.search();
      other.apply(fit);
      if (largest_magnitude(other.r) <= 1 && math::approx(kappa) + fit.kappa > 0)
        ratio = largest_magnitude((shared_ = other).r);
    }
    finding.error = ratio;
    if (ratio <= 1) return;
    finding.entry = largest_entry(shared_.r);
    finding.bound = 1 / (weight_[finding.entry] * z_scale(first_kappa));
    finding.error = std::isnan(ratio) ? std::numeric_limits<double>::infinity() : ratio * finding.bound;
  }

  // Errors are reported in y's own units.
  static double z_scale(double kappa) { return std::isnormal(kappa) ? kappa : 1; }

  // With R the exact step and E = y − R, the parts of E across and within R's span have a bound each.
  Finding check_norms() {
    Matrix<V> R = values(x_);
    const Matrix<V> U = values(D_);
    const double drift = norm(approx(defect(R)));
    const Matrix<V> Z = R + U;
    const double size = norm(approx(Z));
    const double update_error = norm(entrywise<double>([](const T& u) { return u.error; }, D_));
    Finding finding;
    finding.judged = std::isfinite(update_error + size * size);
    if (!finding.judged) return finding;
    advance(R, U);
    const Matrix<double> Q = approx(R);
    for (std::size_t j = 0; program_.free_signs && j < Q.columns(); ++j) {
      if (math::approx(dot(Q.rows(), R.column(j), y_.column(j))) < 0)
        std::transform(y_.column(j), y_.column(j + 1), y_.column(j), std::negate{});
    }
    const Matrix<double> E = approx(y_ - R);
    const Matrix<double> S = inner(Q, E);
    finding.entry = largest_entry(E);
    finding.distance = norm(approx(defect(y_)));
    finding.update = norm(approx(U));

    // The least singular value of Z is the retraction's sensitivity. It is 1 or more for a tangent step.
    const double least =
        program_.retracts ? std::sqrt(std::max(eigensystem(approx(inner(Z, Z))).values[0], 0.0)) : 1;
    const double condition = size / least;
    const bool cayley =
        c_.update.retraction == Retraction::cayley || c_.update.retraction == Retraction::cayley_plain;
    // 32u in float and wider, measured. Narrower formats are factorised in float.
    const double factorising = 8 * roundoff.u + 24 * std::min(roundoff.u, 0x1p-24);
    // Forms of a step that agree on the manifold differ off it by the distance times the step.
    const double off_manifold = repairs(c_.update.retraction) ? 0 : 4 * drift * finding.update;
    const double both = 2 * update_error / least + off_manifold +
                        4 * roundoff.tiny * std::sqrt(static_cast<double>(E.size())) +
                        2 * program_.norm_epsilon * size;
    const double across = factorising * condition * (cayley ? std::max(1.0, finding.update) : 1) + both;
    const double within = (roundoff.gamma(c_.N()) + 2 * factorising) * condition * condition + both;
    finding.judged = std::isfinite(across + within);
    finding.resolution = (Q.rows() > Q.columns() ? across : within) / finding.update;
    keep_worse(finding, Finding::Test::across_span, norm(program_.retracts ? E - Q * S : E), across);
    if (program_.retracts) keep_worse(finding, Finding::Test::within_span, norm(S), within);
    return finding;
  }

  Program program_;
  const Case& c_;
  Roundoff roundoff_;
  Stepper<T> stepper_;
  Sample sample_;
  Matrix<T> x_;
  Matrix<T> D_;
  T g_;
  Matrix<V> y_;
  Matrix<double> weight_;  // 1/B_i
  SharedErrors shared_;
};

}  // namespace

std::unique_ptr<Judge> Judge::of(const Program& program) {
  const bool quad = program.precision.storage.digits > 53;
  require_room(program.c, quad ? sizeof(Tracked<Real>) : sizeof(Tracked<DoubleDouble>));
  if (quad) return std::make_unique<JudgeIn<Real>>(program);
  return std::make_unique<JudgeIn<DoubleDouble>>(program);
}

double judge_bytes(const Case& c, const Precision& precision) {
  const double tracked = precision.storage.digits > 53 ? sizeof(Tracked<Real>) : sizeof(Tracked<DoubleDouble>);
  return tracked * (c.sample_entries() + 4 * c.N() * static_cast<double>(c.model.rank));
}

// ‖z‖² errs by γ_N + 2u, which the root halves; 4u for a hardware reciprocal root; 3u for dividing and storing.
double norm_tolerance(const Precision& precision, double N) {
  const Roundoff r(precision);
  return r.gamma(N) / 2 * (1 + r.gamma(N)) + 8 * r.u + N * r.tiny;
}

Finding check_start(const Program& program, const Matrix<double>& start, const State& y) {
  const Roundoff r(program.precision);
  const double relative = std::min(norm_tolerance(program.precision, program.c.N()), 0.25 + r.u);
  const double absolute = 4 * r.tiny + (program.c.model.manifold == Manifold::stiefel ? 8 * r.u : 0);
  const Quad radius = program.radius_sqrt_n ? math::sqrt(Quad(program.c.N())) : 1;
  Finding finding{Finding::Test::start};
  for (std::size_t i = 0; i < start.size(); ++i) {
    const auto error = static_cast<double>(magnitude(y.entry<Quad>(i) / radius - start[i]));
    const double bound = relative * std::abs(start[i]) + absolute;
    if (std::isfinite(finding.error) && !(error / bound <= finding.ratio())) {
      finding = {Finding::Test::start, i, std::isnan(error) ? std::numeric_limits<double>::infinity() : error,
                 bound};
    }
  }
  return finding;
}

}  // namespace sgdref
