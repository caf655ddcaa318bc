// The tests of space/point_test.hpp: how a computed state y is compared with the exact step and its bounds.
#pragma once

#include "sgdref/judge/direction_test.hpp"

namespace sgdref {

// What `advance` made of x on the error-carrying scalar.
template <Scalar V>
struct ExactStep {
  const Matrix<Tracked<V>>& x;
  const Matrix<Tracked<V>>& U;
  const Matrix<Tracked<V>>& next;
  double printed = 0;  // the norm of the errors that printing has left in y
};

// Turns round each column of y that points away from R's. Free rows are left as they are.
template <Scalar V>
void match_signs(Matrix<V>& y, const Matrix<V>& R, std::size_t free_rows = 0) {
  const std::size_t N = R.rows() - free_rows;
  for (std::size_t j = 0; j < R.columns(); ++j) {
    if (math::approx(dot(N, R.column(j), y.column(j))) < 0)
      std::transform(y.column(j), y.column(j) + N, y.column(j), std::negate{});
  }
}

// |y_i − next_i| ≤ B_i for every i. The second chance is for one column of weights: the norm of several would let
// each cover the errors of another.
template <Scalar V>
Finding test_entries(const ExactStep<V>& exact, const Matrix<V>& y, bool second_chance) {
  using T = Tracked<V>;
  const auto bounds = entrywise<double>([](const T& z) { return coordinate_bound(z); }, exact.next);
  const auto errors =
      entrywise<double>([](const V& yi, const T& z) { return math::approx(yi - z.value); }, y, exact.next);
  const Matrix<double> U = approx(exact.U);
  Finding finding{.entry = largest_entry(entrywise<double>(std::divides{}, errors, bounds)),
                  .judged = std::isfinite(largest_magnitude(bounds)),
                  .resolution = 1 / largest_magnitude(entrywise<double>(std::divides{}, U, bounds)),
                  .update = norm(U)};
  finding.keep_worse(Finding::Test::coordinate, std::abs(errors[finding.entry]), bounds[finding.entry]);
  if (finding.fails() && second_chance) {
    const double size = std::max(norm(approx(exact.x)), norm(approx(exact.next)));
    pass_if_small_in_norm(ratio_in_norm(errors, bounds, U, size), finding);
  }
  return finding;
}

// y is a positive multiple of `next`, to the bounds of each coordinate, and has its length.
template <Scalar V>
Finding test_direction_and_length(const PointTest& test, const ExactStep<V>& exact, const Matrix<V>& y) {
  using T = Tracked<V>;
  // The error of what x + U is divided by changes only the length, so the coordinates' bounds are those of x + U.
  const Matrix<T> z = test.compare == PointTest::Compare::direction_of_sum ? exact.x + exact.U : exact.next;
  const V length = norm(values(exact.next));
  const double shrink = math::approx(length) / norm(approx(z));
  const double inherited = test.keeps_drift ? error_norm(exact.next) : 0;
  Finding finding{.judged = std::isfinite(error_norm(z) + inherited + shrink), .update = norm(approx(exact.U))};
  if (!finding.judged) return finding;

  DirectionTest direction;
  SharedErrors& shared = direction.shared;
  direction.weight.assign([shrink](const T& zi) { return 1 / (shrink * coordinate_bound(zi)); }, z);
  shared.p.assign([](const V& yi, double w) { return math::approx(yi) * w; }, y, direction.weight);
  shared.q.assign([shrink](const T& Ui, double w) { return -shrink * math::approx(Ui) * w; }, exact.U,
                  direction.weight);
  const auto residual = [&](const V& kappa, const V& /*gamma*/) {
    shared.r.assign([kappa](const V& yi, const T& ni, double w) { return math::approx(kappa * yi - ni.value) * w; },
                    y, exact.next, direction.weight);
  };
  const Matrix<double> rough = approx(y);
  direction.run<V>(math::approx(length), norm(rough), 0, residual, finding);
  finding.resolution = 2 / largest_magnitude(shared.q);

  const V found = norm(y);
  double off = std::abs(math::approx(found - length));
  if (test.or_normalised) off = std::min(off, std::abs(math::approx(found - V(1.0))));
  const double tolerance = norm_tolerance({rough.data(), rough.size()});
  finding.keep_worse(Finding::Test::norm, off, tolerance * math::approx(length) + inherited + exact.printed);
  return finding;
}

// With R the exact step and E = y − R, the parts of E across and within R's span have a bound each.
template <Scalar V>
Finding test_span(const PointTest& test, const ExactStep<V>& exact, Matrix<V> y) {
  const Matrix<V> X = values(exact.x);
  const Matrix<V> Z = X + values(exact.U);
  const Matrix<V> R = values(exact.next);
  const double size = norm(approx(Z));
  Finding finding{.judged = std::isfinite(error_norm(exact.U) + size * size), .update = norm(approx(exact.U))};
  if (!finding.judged) return finding;
  if (test.any_signs) match_signs(y, R);
  const Matrix<V> E = y - R;
  const Matrix<V> S = inner(R, E);
  finding.entry = largest_entry(approx(E));

  // The least singular value of Z is the retraction's sensitivity. It is 1 or more for a tangent step.
  const double least = std::sqrt(std::max(eigensystem(approx(inner(Z, Z))).values[0], 0.0));
  const double condition = size / least;
  const double factorising = factorisation_error();
  const Matrix<Tracked<V>> held = without_error(Z);
  const double of_gram_matrix = error_norm(inner(held, held)) / (size * size);
  const double both = 2 * error_norm(exact.U) / least + error_norm(exact.next) +
                      4 * roundoff.tiny * std::sqrt(static_cast<double>(E.size()));
  const double across = factorising * condition * (test.solves_system ? std::max(1.0, finding.update) : 1) + both;
  const double within = (of_gram_matrix + 2 * factorising) * condition * condition + both;
  const double error_across = norm(approx(E - R * S));
  const double error_within = norm(approx(S));

  // Forms of a step that agree on the manifold differ off it by the distance times the step. A run must not widen
  // its own bound, so only as much distance counts as rounding explains. A step that needs more is not judged.
  const double distance = test.keeps_drift ? norm(approx(defect(X))) : 0;
  const double off_manifold = 4 * std::min(distance, roundoff.drift) * finding.update;
  const double needed = std::max(error_across - across, error_within - within);
  finding.drifted = needed > off_manifold && needed <= 4 * distance * finding.update;
  finding.judged = std::isfinite(across + within) && !finding.drifted;
  finding.resolution = ((R.rows() > R.columns() ? across : within) + off_manifold) / finding.update;
  finding.keep_worse(Finding::Test::across_span, error_across, across + off_manifold);
  finding.right_direction = R.rows() > R.columns() && !finding.fails() && norm(approx(y)) > 0.5;
  finding.keep_worse(Finding::Test::within_span, error_within, within + off_manifold);
  return finding;
}

template <Scalar V>
Finding test_one_point(const PointTest& test, const ExactStep<V>& exact, const Matrix<V>& y) {
  switch (test.compare) {
    case PointTest::Compare::entries:
      return test_entries(exact, y, true);
    case PointTest::Compare::direction_of_sum:
    case PointTest::Compare::direction:
      return test_direction_and_length(test, exact, y);
    case PointTest::Compare::span:
      return test_span(test, exact, y);
  }
  unhandled_enumerator();
}

// Adds the finding on one part of a state. `entry` is its worst one's place in the whole.
inline void merge_part(const Finding& part, std::size_t entry, Finding& all) {
  if (!(part.ratio() <= all.ratio())) all.entry = entry;
  const double margin = std::max(all.margin, part.margin);
  all.keep_worse(part.test, part.error, part.bound);
  all.margin = margin;
  all.judged = all.judged && part.judged;
  all.drifted = all.drifted || part.drifted;
  all.by_norm = all.by_norm || part.by_norm;
  all.resolution = std::fmin(all.resolution, part.resolution);
  all.right_direction = all.right_direction && part.right_direction;
}

// The worst part decides: a column, unless a factorisation mixes them, or the free rows.
template <Scalar V>
Finding test_point(const PointTest& test, const ExactStep<V>& exact, const Matrix<V>& y) {
  const bool in_columns = (test.by_columns || test.compare == PointTest::Compare::entries) && y.columns() > 1;
  if (!in_columns && test.free_rows == 0) return test_one_point(test, exact, y);
  Finding all{.resolution = INFINITY, .update = norm(approx(exact.U)), .right_direction = true};
  const auto test_part = [&](std::size_t row, std::size_t rows, std::optional<std::size_t> column) {
    const auto part = [&]<class S>(const Matrix<S>& A) {
      return column ? Matrix<S>(A.column(*column) + row, A.column(*column) + row + rows) : rows_of(A, row, rows);
    };
    const ExactStep<V> of_part{part(exact.x), part(exact.U), part(exact.next), exact.printed};
    Finding found = row == 0 ? test_one_point(test, of_part, part(y)) : test_entries(of_part, part(y), false);
    if (row > 0) found.right_direction = !found.fails();
    merge_part(found, (column.value_or(0) + found.entry / rows) * y.rows() + row + found.entry % rows, all);
  };
  const std::size_t N = y.rows() - test.free_rows;
  for (std::size_t j = 0; in_columns && j < y.columns(); ++j) test_part(0, N, j);
  if (!in_columns) test_part(0, N, {});
  if (test.free_rows > 0) test_part(N, test.free_rows, {});
  return all;
}

}  // namespace sgdref
