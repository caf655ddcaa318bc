#include "sgdref/judge/point_tests.hpp"

#include "sgdref/bound/products.hpp"

namespace sgdref {
namespace {

Real square_of(std::size_t n, const View<Real>& a) { return dot(n, a.rest, a.rest); }

DoubleDouble square_of(std::size_t n, const View<DoubleDouble>& a) {
  return nearly_exact_dot(n, a.high, a.high, dot(n, a.high, a.high)) + DoubleDouble(2 * dot(n, a.high, a.rest));
}

double norm_of(std::size_t n, const double* a) { return std::sqrt(dot(n, a, a)); }

template <Scalar V>
Matrix<double> rounded_difference(std::size_t n, const View<V>& y, const View<V>& x) {
  Matrix<double> gap;
  gap.reshape(n, 1);
  each<V>(n, [y, x, out = gap.data()](std::size_t i) { out[i] = math::approx(y.value(i) - x.value(i)); });
  return gap;
}

// Eigenvectors Q of ZᵀZ that are not quite orthogonal leave the error S = QᵀQ − I within the span. It is symmetric,
// and in their basis its diagonal is zero, so it is orthogonal to I and to ZᵀZ. Only that much is allowed. A
// mistake of length has a part along I, and an orthonormalisation that is not finished has one along ZᵀZ. The
// program's own ZᵀZ is within `bound` of ours.
double ratio_beside_eigenvectors(const Matrix<double>& S, const Matrix<double>& uneven, double bound,
                                 double condition) {
  const auto r = static_cast<double>(S.rows());
  const double along_identity = std::abs(dot(S, Matrix<double>::identity(S.rows(), S.rows())));
  const double along_gram = std::abs(dot(S, uneven)) / (norm(uneven) + norm(S));
  const double others = std::max({norm(0.5 * (S - transpose(S))), along_identity, along_gram});
  return std::max(others / bound, norm(S) / (bound + eigenvector_error(S.rows()) * condition * condition / r));
}

}  // namespace

Matrix<double> difference(const Planes& y, const Planes& x) {
  Matrix<double> gap = in_exact_numbers(
      !y.wide.empty(), [&]<Scalar V>() { return rounded_difference(y.size(), view_of<V>(y), view_of<V>(x)); });
  gap.reshape(y.high().rows(), y.high().columns());
  return gap;
}

Matrix<double> ExactStep::at(std::size_t point, const Matrix<double>& plane) const {
  const std::size_t n = rows_ * width_;
  Matrix<double> part(plane.data() + point * n, plane.data() + (point + 1) * n);
  part.reshape(rows_, width_);
  return part;
}

void ExactStep::prepare(const Parameter& parameter, bool second_chance, const PointTest& test,
                        const BoundedStep& step) {
  std::tie(test_, second_chance_, rows_) = std::tie(test, second_chance, parameter.rows);
  is_weights_ = parameter.first_row == 0;
  const bool by_columns = test.by_columns || (test.compare == PointTest::Compare::entries && rows_ > 1);
  width_ = by_columns ? 1 : parameter.columns;
  std::tie(next_.own, next_.low, next_.wide) = std::tie(step.next.high(), step.next.low, step.next.wide);
  U_ = step.U.high();
}

void ExactStep::add_bounds(const BoundedStep& step) {
  Bounds& kept = bounds_[roundoff.sums];
  // The error of what x + U is divided by changes only the length, so there the coordinates' bounds are those of x
  // + U.
  const Planes& z = test_.compare == PointTest::Compare::direction_of_sum ? step.sum : step.next;
  if (test_.compare != PointTest::Compare::span) {
    kept.of_entries.reshape(z.size(), 1);
    const double spare =
        !second_chance_ && test_.compare == PointTest::Compare::entries ? roundings_for_algebra : spare_roundings;
    fill_each(z.size(), kept.of_entries.data(), [spare, error = errors_of(z), mass = masses_of(z)](std::size_t i) {
      return coordinate_bound(error[i], std::abs(mass[i]), spare);
    });
  }
  kept.points.assign(points(), {});
  for (std::size_t k = 0; k < points(); ++k)
    in_exact_numbers(!next_.wide.empty(), [&]<Scalar V>() { prepare_point<V>(k, step, kept.points[k]); });
}

template <Scalar V>
void ExactStep::prepare_point(std::size_t point, const BoundedStep& step, Point& p) {
  const std::size_t n = rows_ * width_;
  const auto norm_in = [&](const double* plane) { return norm_of(n, plane + point * n); };
  p.update = norm_in(U_.data());
  if (test_.compare == PointTest::Compare::entries) {
    p.size = std::max(norm_in(step.x.high().data()), norm_in(next_.own.data()));
    return;
  }
  const bool is_span = test_.compare == PointTest::Compare::span;
  if (is_span || test_.keeps_drift) p.inherited = norm_in(errors_of(step.next));
  if (!is_span) {
    const Planes& z = test_.compare == PointTest::Compare::direction_of_sum ? step.sum : step.next;
    const V length = math::sqrt(square_of(n, view_of<V>(next_) + point * n));
    store(room_in<V>(lengths_, points(), 1), point, {length, 0, 0});
    p.size = norm_in(z.high().data());
    p.judged = std::isfinite(norm_in(errors_of(z)) + p.inherited + math::approx(length) / p.size);
    return;
  }
  p.size = norm_in(step.sum.high().data());
  p.of_move = norm_in(errors_of(step.U));
  p.judged = std::isfinite(p.of_move + p.size * p.size);
  if (!p.judged) return;
  const auto gram_of = [&](const Planes& A) {
    Planes held = part_of(A, point * n, n);
    held.error = held.mass = {};
    Planes gram;
    multiply({width_, rows_, width_}, held, held, gram);
    return gram;
  };
  const Planes gram = gram_of(step.sum);
  // The least singular value of x + U is the retraction's sensitivity. It is 1 or more for a tangent step.
  p.least = std::sqrt(std::max(eigensystem(gram.high()).values[0], 0.0));
  p.uneven = gram.high() - p.size * p.size / static_cast<double>(width_) * Matrix<double>::identity(width_, width_);
  p.of_gram = error_norm(gram) / (p.size * p.size);
  if (test_.keeps_drift)
    p.distance = norm(approx(values_of<V>(gram_of(step.x)) - Matrix<V>::identity(width_, width_)));
}

Matrix<double> ExactStep::bounds_of_entries() const {
  Matrix<double> B = test_.compare == PointTest::Compare::span ? Matrix<double>(next_.size()) : bounds().of_entries;
  for (std::size_t i = 0; i < B.size() && test_.compare != PointTest::Compare::entries; ++i)
    B[i] += 16 * roundoff.u + bounds().points[i / (rows_ * width_)].of_move;
  B.reshape(next_.high().rows(), next_.high().columns());
  return B;
}

void ExactStep::match_signs(Planes& y) const {
  if (!test_.any_signs) return;
  y.own_entries();
  for (std::size_t first = 0; first < y.size(); first += rows_) {
    if (!(dot(rows_, next_.own.data() + first, y.own.data() + first) < 0)) continue;
    for (std::size_t i = first; i < first + rows_; ++i) {
      y.own[i] = -y.own[i];
      if (y.low.size() != 0) y.low[i] = -y.low[i];
      if (!y.wide.empty()) y.wide[i] = -y.wide[i];
    }
  }
}

// |y_i − next_i| ≤ B_i for every i. The second chance is for one column of weights: the norm of several would let
// each cover the errors of another.
template <Scalar V>
Finding ExactStep::test_entries(std::size_t point, const Planes& y, const PrintedErrors& printed) const {
  const std::size_t n = rows_ * width_;
  const Matrix<double> errors = rounded_difference(n, view_of<V>(y) + point * n, view_of<V>(next_) + point * n);
  Matrix<double> B = at(point, bounds().of_entries);
  if (printed.of_y.size() != 0) B = B + at(point, printed.of_y);
  const Matrix<double> U = at(point, U_);
  Finding finding{.entry = largest_entry(entrywise<double>(std::divides{}, errors, B)),
                  .judged = std::isfinite(largest_magnitude(B)),
                  .resolution = 1 / largest_magnitude(entrywise<double>(std::divides{}, U, B)),
                  .update = bounds().points[point].update};
  finding.keep_worse(Finding::Test::coordinate, std::abs(errors[finding.entry]), B[finding.entry]);
  if (finding.fails() && rows_ > 1 && second_chance_)
    pass_if_small_in_norm(ratio_in_norm(errors, B, U, bounds().points[point].size), finding);
  finding.right_direction = !is_weights_ && !finding.fails();
  return finding;
}

// y is a positive multiple of `next`, to the bounds of each coordinate, and has its length.
template <Scalar V>
Finding ExactStep::test_direction_and_length(std::size_t point, const Planes& y,
                                             const PrintedErrors& printed) const {
  const Point& p = bounds().points[point];
  Finding finding{.judged = p.judged, .update = p.update};
  if (!finding.judged) return finding;
  const std::size_t n = rows_;
  const View<V> ys = view_of<V>(y) + point * n;
  const View<V> next = view_of<V>(next_) + point * n;
  const V length = view_of<V>(lengths_).value(point);
  const double shrink = math::approx(length) / p.size;
  const double* by_printing = or_zeros(printed.of_y, y.size()) + point * n;

  thread_local DirectionTest direction;  // for its buffers
  SharedErrors& shared = direction.shared;
  for (Matrix<double>* column : {&direction.weight, &shared.p, &shared.q, &shared.r}) column->reshape(n, 1);
  each<double>(n, [=, stretch = test_.compare == PointTest::Compare::direction_of_sum ? printed.stretch : 1,
                   B = bounds().of_entries.data() + point * n, U = U_.data() + point * n,
                   w = direction.weight.data(), ps = shared.p.data(), qs = shared.q.data()](std::size_t i) {
    const double weight = 1 / (shrink * (B[i] + stretch * by_printing[i]));
    w[i] = weight;
    ps[i] = ys.high[i] * weight;
    qs[i] = -shrink * U[i] * weight;
  });
  const auto residual = [&](const V& kappa, const V& /*gamma*/) {
    each<V>(n, [kappa, ys, next, w = direction.weight.data(), r = shared.r.data()](std::size_t i) {
      r[i] = math::approx(kappa * ys.value(i) - next.value(i)) * w[i];
    });
  };
  const V square = square_of(n, ys);
  const V found = math::sqrt(square);
  finding.distance = std::abs(math::approx(square - V(1.0)));
  direction.run<V>(math::approx(length), math::approx(found), 0, residual, finding);
  finding.resolution = 2 / largest_magnitude(shared.q);

  double off = std::abs(math::approx(found - length));
  if (test_.or_normalised) off = std::min(off, std::abs(math::approx(found - V(1.0))));
  const double inherited = p.inherited + (test_.keeps_drift ? norm_of(n, by_printing) : 0);
  finding.keep_worse(Finding::Test::norm, off,
                     norm_tolerance({ys.high, n}) * math::approx(length) + inherited + printed.of_all_y);
  return finding;
}

// With R the exact step and E = y − R, the parts of E across and within R's span have a bound each.
template <Scalar V>
Finding ExactStep::test_span(std::size_t point, const Planes& y, const PrintedErrors& printed) const {
  const Point& p = bounds().points[point];
  Finding finding{.judged = p.judged, .update = p.update};
  if (!finding.judged) return finding;
  const std::size_t n = rows_ * width_;
  // E is small, so doubles can split it, but for quad.
  using W = std::conditional_t<std::is_same_v<V, Real>, Real, double>;
  Matrix<W> R, E;
  if constexpr (std::is_same_v<V, Real>) {
    R = values_of<Real>(part_of(next_, point * n, n));
    E = values_of<Real>(part_of(y, point * n, n)) - R;
  } else {
    R = at(point, next_.own);
    E = rounded_difference(n, view_of<V>(y) + point * n, view_of<V>(next_) + point * n);
  }
  R.reshape(rows_, width_);
  E.reshape(rows_, width_);
  const Matrix<W> S = inner(R, E);
  finding.entry = largest_entry(approx(E));

  double of_move = p.of_move;
  double of_next = p.inherited;
  if (printed.of_y.size() != 0) {
    of_move += norm(printed.stretch * at(point, printed.of_y) + at(point, printed.of_x));
    of_next += norm(at(point, printed.of_y));
  }
  const double condition = p.size / p.least;
  const double factorising = factorisation_error();
  const double both = 2 * of_move / p.least + of_next + 4 * roundoff.tiny * std::sqrt(static_cast<double>(n));
  const double across = factorising * condition * (test_.solves_system ? std::max(1.0, p.update) : 1) + both;
  const double within = (p.of_gram + 2 * factorising) * condition * condition + both;
  const double error_across = norm(approx(E - R * S));
  double error_within = norm(approx(S));
  if (test_.by_eigenvectors && std::is_same_v<W, double> && error_within > within)
    error_within =
        std::min(error_within, within * ratio_beside_eigenvectors(approx(S), p.uneven, within, condition));

  // Forms of a step that agree on the manifold differ off it by the distance times the step. A run must not widen
  // its own bound, so only as much distance counts as rounding explains. A step that needs more is not judged.
  const double off_manifold = 4 * std::min(p.distance, roundoff.drift) * p.update;
  const double needed = std::max(error_across - across, error_within - within);
  finding.drifted = needed > off_manifold && needed <= 4 * p.distance * p.update;
  finding.judged = std::isfinite(across + within) && !finding.drifted;
  finding.resolution = ((rows_ > width_ ? across : within) + off_manifold) / p.update;
  finding.keep_worse(Finding::Test::across_span, error_across, across + off_manifold);
  finding.right_direction = rows_ > width_ && !finding.fails() && norm_of(n, y.high().data() + point * n) > 0.5;
  finding.keep_worse(Finding::Test::within_span, error_within, within + off_manifold);
  return finding;
}

Finding ExactStep::test(std::size_t point, const Planes& y, const PrintedErrors& printed) const {
  Finding finding = in_exact_numbers(!next_.wide.empty(), [&]<Scalar V>() {
    switch (test_.compare) {
      case PointTest::Compare::entries:
        return test_entries<V>(point, y, printed);
      case PointTest::Compare::direction_of_sum:
      case PointTest::Compare::direction:
        return test_direction_and_length<V>(point, y, printed);
      case PointTest::Compare::span:
        return test_span<V>(point, y, printed);
    }
    unhandled_enumerator();
  });
  finding.entry += point * rows_ * width_;
  return finding;
}

}  // namespace sgdref
