#include "sgdref/bound/products.hpp"

#include <numeric>

#include "sgdref/base/progress.hpp"
#include "sgdref/linalg/fast_product.hpp"

namespace sgdref {
namespace {

// Sixteen sums, each nearly exact at four operations a term. A sum starts at σ = 4Σ|a_k b_k|, so it stays within a
// factor 2 of itself, and the difference of two partial sums is exact. A second fma then gives what the first has
// rounded off. Only the sum of those remainders errs, by under 5n²u² Σ|a_k b_k|, which is 2⁻⁸¹ for n = 2048.
struct alignas(64) OffsetSums {
  std::array<double, sum_lanes> total, rest{};

  void add(std::size_t lane, double a, double b) {
    const double next = std::fma(a, b, total[lane]);
    rest[lane] += std::fma(a, b, total[lane] - next);
    total[lane] = next;
  }
};

constexpr std::size_t longest_panel = 2048;

// Where the sums of one panel go.
struct Totals {
  double *high, *low;
  const double* mass;
  std::size_t stride;

  void add(std::size_t at, double part, double rest) const {
    const DoubleDouble sum = DoubleDouble::sum(high[at], part);
    high[at] = sum.high;
    low[at] += sum.low + rest;
  }
};

// The lanes share one sum. What each has gained is a multiple of σ's last digit, so their total is exact.
DoubleDouble offset_dot(std::size_t n, const double* a, const double* b, double mass) {
  const double sigma = 4 * mass;
  OffsetSums sums;
  sums.total.fill(sigma);
  std::size_t k = 0;
  for (; k + sum_lanes <= n; k += sum_lanes) {
#pragma GCC unroll 4
    for (std::size_t lane = 0; lane < sum_lanes; ++lane) sums.add(lane, a[k + lane], b[k + lane]);
  }
  for (std::size_t lane = 0; k + lane < n; ++lane) sums.add(lane, a[k + lane], b[k + lane]);
  for (double& total : sums.total) total -= sigma;
  const auto folded = [](const std::array<double, sum_lanes>& s) {
    std::array<double, 4> t{};
    for (std::size_t l = 0; l < 4; ++l) t[l] = (s[l] + s[l + 8]) + (s[l + 4] + s[l + 12]);
    return (t[0] + t[2]) + (t[1] + t[3]);
  };
  return DoubleDouble(folded(sums.total), folded(sums.rest));
}

// A few columns of B at a time, which stay in the cache.
void add_dots(const FastProduct& p, const Totals& totals) {
  const std::size_t together = std::max<std::size_t>(1, 8192 / p.n);
  for (std::size_t first = 0; first < p.q; first += together) {
    for (std::size_t i = 0; i < p.m; ++i) {
      for (std::size_t j = first; j < std::min(p.q, first + together); ++j) {
        const std::size_t at = i + j * totals.stride;
        const DoubleDouble sum = offset_dot(p.n, p.A + i * p.stride_of_A, p.B + j * p.stride_of_B, totals.mass[at]);
        totals.add(at, sum.high, sum.low);
      }
    }
  }
}

// Each lane is the sum of one row.
void add_rows(const FastProduct& p, const Totals& totals, std::size_t first, std::size_t count) {
  for (std::size_t j = 0; j < p.q; ++j) {
    const std::size_t at = first + j * totals.stride;
    OffsetSums sums;
    for (std::size_t lane = 0; lane < count; ++lane) sums.total[lane] = 4 * totals.mass[at + lane];
    for (std::size_t k = 0; k < p.n; ++k) {
      const double* a = p.A + first + k * p.stride_of_A;
      const double b = p.B[k + j * p.stride_of_B];
#pragma GCC unroll 4
      for (std::size_t lane = 0; lane < count; ++lane) sums.add(lane, a[lane], b);
    }
    SGDREF_INDEPENDENT
    for (std::size_t lane = 0; lane < count; ++lane)
      totals.add(at + lane, sums.total[lane] - 4 * totals.mass[at + lane], sums.rest[lane]);
  }
}

void add_exactly(const FastProduct& p, const Totals& totals) {
  simd::vectorised([p, totals] {
    if (p.transposed) return add_dots(p, totals);
    std::size_t first = 0;
    for (; first + sum_lanes <= p.m; first += sum_lanes) add_rows(p, totals, first, sum_lanes);
    if (first < p.m) add_rows(p, totals, first, p.m - first);
  });
}

// A block of a factor, as the planes whose products are the Terms.
struct Panel {
  Matrix<double> mass, squares, rounded, inherited;

  // The block begins at entry `first`, and its columns are `stride` apart.
  void take(const Factor& factor, std::size_t first, std::size_t rows, std::size_t columns, std::size_t stride,
            bool as_roundings) {
    for (Matrix<double>* plane : {&mass, &squares}) plane->reshape(rows, columns);
    if (factor.error != nullptr) rounded.reshape(rows, columns), inherited.reshape(rows, columns);
    const double u = as_roundings ? roundoff.u : 0;
    const double u_cut = as_roundings ? roundoff.u_cut : 0;
    const bool one_run = rows == stride;
    const std::size_t n = one_run ? rows * columns : rows;
    for (std::size_t j = 0; j < (one_run ? 1 : columns); ++j) {
      const double* sizes = (factor.mass != nullptr ? factor.mass : factor.high) + first + j * stride;
      each<double>(n, [sizes, m = mass.column(j), s = squares.column(j)](std::size_t i) {
        m[i] = std::abs(sizes[i]);
        s[i] = sizes[i] * sizes[i];
      });
      if (factor.error == nullptr) continue;
      each<double>(n, [u, u_cut, m = mass.column(j), e = factor.error + first + j * stride, r = rounded.column(j),
                       rest = inherited.column(j)](std::size_t i) {
        const double one_rounding = std::min(+e[i], u * m[i]);
        r[i] = std::max(one_rounding, u_cut * m[i]);
        rest[i] = e[i] - one_rounding;
      });
    }
  }
};

// The Terms of one sum, in one pass. This is Sum<Tracked>::add on planes. `low` gains the products with the low
// parts.
Terms terms_of_dot(std::size_t n, const View<DoubleDouble>& a, const View<DoubleDouble>& b, double& low) {
  constexpr std::size_t lanes = 8;
  std::array<std::array<double, lanes>, 5> sums{};
  simd::vectorised([&, u = roundoff.u, u_cut = roundoff.u_cut] {
    auto local = sums;
    const auto add = [&](std::size_t lane, std::size_t k) {
      const double m_a = std::abs(a.mass[k]);
      const double m_b = std::abs(b.mass[k]);
      const double in_a = std::min(+a.error[k], u * m_a);
      const double in_b = std::min(+b.error[k], u * m_b);
      local[0][lane] += m_a * m_b;
      local[1][lane] += (m_a * m_b) * (m_a * m_b);
      local[2][lane] += std::max(+in_a, u_cut * m_a) * m_b + std::max(+in_b, u_cut * m_b) * m_a;
      local[3][lane] += (a.error[k] - in_a) * m_b + (b.error[k] - in_b) * m_a + a.error[k] * b.error[k];
      local[4][lane] += a.rest[k] * b.high[k] + a.high[k] * b.rest[k];
    };
    std::size_t k = 0;
    for (; k + lanes <= n; k += lanes) {
#pragma GCC unroll 2
      for (std::size_t lane = 0; lane < lanes; ++lane) add(lane, k + lane);
    }
    for (; k < n; ++k) add(0, k);
    sums = local;
  });
  const auto total = [&sums](std::size_t field) {
    return std::accumulate(sums.at(field).begin(), sums.at(field).end(), 0.0);
  };
  low += total(4);
  return {total(0), total(1), total(2), total(3)};
}

// The factors of one sum, with their masses for their sizes, so that it holds for an expansion of their formulas
// too.
Survey survey_of(std::size_t n, const Factor& A, std::size_t first_a, std::size_t stride, const Factor& B,
                 std::size_t first_b) {
  const auto signed_masses = [n](const Factor& factor, std::size_t first, std::size_t step) {
    const double* sizes = factor.mass != nullptr ? factor.mass : factor.high;
    std::vector<double> all(n);
    for (std::size_t k = 0; k < n; ++k)
      all[k] = std::copysign(sizes[first + k * step], factor.high[first + k * step]);
    return all;
  };
  return survey(signed_masses(A, first_a, stride), signed_masses(B, first_b, 1));
}

void set_zero(Matrix<double>& plane, std::size_t rows, std::size_t columns) {
  plane.reshape(rows, columns);
  std::fill_n(plane.data(), plane.size(), 0.0);
}

OpenSums& scratch_sums() {
  thread_local OpenSums sums;
  return sums;
}

}  // namespace

Factor::Factor(const Planes& planes, std::size_t first)
    : high(planes.high().data() + first),
      low(planes.low.size() != 0 ? planes.low.data() + first : nullptr),
      error(planes.error.size() != 0 ? planes.error.data() + first : nullptr),
      mass(planes.mass.size() != 0 ? planes.mass.data() + first : nullptr),
      wide(planes.wide.empty() ? nullptr : planes.wide.data() + first) {}

void OpenSums::open(Planes& result, std::size_t rows, std::size_t columns, bool wide) {
  result_ = &result;
  result.make_room(rows, columns, wide);
  for (Matrix<double>* plane : {&result.own, &result.error, &result.mass, &squares_, &rounded_})
    set_zero(*plane, rows, columns);
  std::fill_n(result.low.data(), result.low.size(), 0.0);
  if (wide) std::ranges::fill(result.wide, Real(0.0));
  partial_.reshape(0, 0);
}

void OpenSums::add(const ProductShape& shape, const Factor& A, const Factor& B, bool as_roundings,
                   std::size_t first) {
  thread_local Panel a, b;
  Planes& C = *result_;
  const std::size_t stride = shape.transposed ? shape.n : shape.m;
  const std::size_t depth = std::min(shape.n, longest_panel);
  // A panel of A should stay in the second cache, and be large beside one of B, which each product packs anew.
  const std::size_t height = (std::max(16384 / depth, 2 * shape.q) / sum_lanes + 1) * sum_lanes;
  for (std::size_t k = 0; k < shape.n; k += depth) {
    const std::size_t n = std::min(depth, shape.n - k);
    b.take(B, k, n, shape.q, shape.n, as_roundings);
    for (std::size_t i = 0; i < shape.m; i += height) {
      if (i + k > 0) poll();
      const std::size_t m = std::min(height, shape.m - i);
      const std::size_t corner = shape.transposed ? k + i * stride : i + k * stride;
      a.take(A, corner, shape.transposed ? n : m, shape.transposed ? m : n, stride, as_roundings);
      const auto of_panels = [&](const Matrix<double>& left, const Matrix<double>& right, Matrix<double>& sums) {
        add_product({m, n, shape.q, shape.transposed, left.data(), left.rows(), right.data(), n,
                     sums.data() + first + i, shape.m});
      };
      const auto of_factors = [&](const double* left, const double* right, Matrix<double>& sums) {
        return FastProduct{m,      n,         shape.q, shape.transposed,        left + corner,
                           stride, right + k, shape.n, sums.data() + first + i, shape.m};
      };
      of_panels(a.mass, b.mass, C.mass);
      of_panels(a.squares, b.squares, squares_);
      if (A.error != nullptr) of_panels(a.inherited, b.mass, C.error);
      if (B.error != nullptr) of_panels(a.mass, b.inherited, C.error);
      if (A.error != nullptr && B.error != nullptr) add_product(of_factors(A.error, B.error, C.error));
      if (A.error != nullptr && as_roundings) of_panels(a.rounded, b.mass, rounded_);
      if (B.error != nullptr && as_roundings) of_panels(a.mass, b.rounded, rounded_);
      if (A.wide != nullptr) continue;
      if (A.low != nullptr) add_product(of_factors(A.low, B.high, C.low));
      if (B.low != nullptr) add_product(of_factors(A.high, B.low, C.low));
      add_exactly(of_factors(A.high, B.high, C.own),
                  {&C.own[first + i], &C.low[first + i], &C.mass[first + i], shape.m});
    }
  }
  // A factor without errors is cut too.
  const double cuts =
      as_roundings ? roundoff.u_cut * ((A.error == nullptr ? 1 : 0) + (B.error == nullptr ? 1 : 0)) : 0;
  for (std::size_t i = first; i < first + shape.m * shape.q && cuts > 0; ++i) rounded_[i] += cuts * C.mass[i];
  for (std::size_t i = 0; i < shape.m * shape.q && A.wide != nullptr; ++i) {
    const Real* row = A.wide + (shape.transposed ? i % shape.m * stride : i % shape.m);
    const Real* column = B.wide + i / shape.m * shape.n;
    Real& sum = C.wide[first + i];
    for (std::size_t k = 0; k < shape.n; ++k) sum = sum + row[shape.transposed ? k : k * stride] * column[k];
  }
}

void OpenSums::set_dot(std::size_t entry, std::size_t n, const View<DoubleDouble>& a, const View<DoubleDouble>& b) {
  Planes& C = *result_;
  const Terms terms = terms_of_dot(n, a, b, C.low[entry]);
  std::tie(C.mass[entry], squares_[entry], rounded_[entry], C.error[entry]) =
      std::tie(terms.mass, terms.squares, terms.rounded, terms.inherited);
  const DoubleDouble sum = nearly_exact_dot(n, a.high, b.high, terms.mass);
  C.own[entry] = sum.high;
  C.low[entry] += sum.low;
}

void OpenSums::follow_partial_sums(const ProductShape& shape, const Factor& A, const Factor& B) {
  if (partial_.size() == 0) {
    for (Matrix<double>* plane : {&partial_, &least_, &most_}) set_zero(*plane, shape.m, shape.q);
  }
  for (std::size_t j = 0; j < shape.q; ++j) {
    for (std::size_t k = 0; k < shape.n; ++k) {
      each<double>(shape.m, [a = A.high + k * shape.m, b = B.high[k + j * shape.n], partial = partial_.column(j),
                             least = least_.column(j), most = most_.column(j)](std::size_t i) {
        const double sum = partial[i] + a[i] * b;
        partial[i] = sum;
        least[i] = std::min(+least[i], +sum);
        most[i] = std::max(+most[i], +sum);
      });
    }
  }
}

void OpenSums::settle_values() {
  Planes& C = *result_;
  if (!C.wide.empty()) {
    std::ranges::transform(C.wide, C.own.data(), math::approx<Real>);
    return;
  }
  each<double>(C.size(), [high = C.own.data(), low = C.low.data()](std::size_t i) {
    const DoubleDouble sum = DoubleDouble::sum(high[i], low[i]);
    high[i] = sum.high;
    low[i] = sum.low;
  });
}

void OpenSums::close(std::size_t n, bool through_matrix, const std::function<Survey(std::size_t)>& look) {
  settle_values();
  Planes& C = *result_;
  const auto close_one = [rule = SumRule(static_cast<double>(n)), high = C.own.data(), errors = C.error.data(),
                          masses = C.mass.data(), squares = squares_.data(),
                          rounded = rounded_.data()](std::size_t i, bool by_matrix, const Survey& found) {
    const Terms terms{masses[i], squares[i], rounded[i], errors[i]};
    const double size = std::abs(high[i]);
    errors[i] = rule.error(terms, size, found) + (by_matrix ? rule.error_through_matrix(terms, size) : 0);
    masses[i] = by_matrix ? SumRule::mass_through_matrix(terms, size) : size;
  };
  if (!wants_survey(n) && through_matrix)
    return each<double>(C.size(), [close_one](std::size_t i) { close_one(i, true, {}); });
  if (!wants_survey(n)) return each<double>(C.size(), [close_one](std::size_t i) { close_one(i, false, {}); });
  for (std::size_t i = 0; i < C.size(); ++i) {
    if (i % 1024 == 1023) poll();
    close_one(i, through_matrix, look(i));
  }
}

void OpenSums::close_batch(double n, const Roundoff* of_products) {
  settle_values();
  Planes& C = *result_;
  // Autodiff takes a sample's product as a matrix product too, and may cut its factors.
  const double u = of_products != nullptr ? of_products->u : 0;
  const double cuts = of_products != nullptr ? 2 * of_products->u_cut : 0;
  const double underflow = of_products != nullptr ? n * of_products->tiny : 0;
  // Each addition also rounds the errors that came before it.
  const double growth = 1 + std::expm1(n * roundoff.u);
  // Where the partial sums were not followed, they are known to have gone from 0 to the total.
  const bool followed = partial_.size() != 0;
  each<double>(C.size(), [=, rule = SumRule(n), errors = C.error.data(), masses = C.mass.data(),
                          squares = squares_.data(), most = followed ? most_.data() : C.own.data(),
                          least = followed ? least_.data() : zeros(C.size())](std::size_t i) {
    const double inherited = errors[i] + u * (masses[i] + errors[i]) + cuts * masses[i] + underflow;
    errors[i] = growth * (inherited + rule.error_over_batch({masses[i], squares[i]}, std::abs(most[i] - least[i])));
  });
}

void multiply(const ProductShape& shape, const Planes& A, const Planes& B, Planes& result, bool through_matrix,
              std::size_t groups) {
  const auto [m, n, q, transposed] = shape;
  OpenSums& sums = scratch_sums();
  sums.open(result, m, q * groups, !A.wide.empty());
  for (std::size_t g = 0; g < groups; ++g)
    sums.add(shape, Factor(A, g * m * n), Factor(B, g * n * q), true, g * m * q);
  sums.close(n, through_matrix, [&](std::size_t entry) {
    const std::size_t i = entry % shape.m;
    const std::size_t j = entry / shape.m;
    return survey_of(shape.n, Factor(A, j / shape.q * shape.m * shape.n), shape.transposed ? i * shape.n : i,
                     shape.transposed ? 1 : shape.m, Factor(B), j * shape.n);
  });
}

void multiply_columns(std::size_t columns, const Planes& A, const Planes& B, Planes& result) {
  OpenSums& sums = scratch_sums();
  const std::size_t n = A.size() / columns;
  sums.open(result, 1, columns, !A.wide.empty());
  for (std::size_t j = 0; j < columns; ++j) {
    if (A.wide.empty()) {
      sums.set_dot(j, n, view_of<DoubleDouble>(A) + j * n, view_of<DoubleDouble>(B) + j * n);
    } else {
      sums.add({.n = n}, Factor(A, j * n), Factor(B, j * n), true, j);
    }
  }
  sums.close(n, false, [&](std::size_t j) { return survey_of(n, Factor(A), j * n, 1, Factor(B), j * n); });
}

DoubleDouble nearly_exact_dot(std::size_t n, const double* a, const double* b, double mass) {
  return simd::vectorised([=] {
    DoubleDouble sum;
    for (std::size_t k = 0; k < n; k += longest_panel)
      sum = sum + offset_dot(std::min(longest_panel, n - k), a + k, b + k, mass);
    return sum;
  });
}

void set_given(Planes& planes, const Matrix<double>& entries, bool wide) {
  planes.given = &entries;
  planes.error.reshape(0, 0);
  planes.mass.reshape(0, 0);
  if (wide) planes.wide = std::vector<Real>(entries.begin(), entries.end());
  const bool rounds = simd::vectorised([&entries] {
    std::int64_t count = 0;
    for (const double a : entries) count += Bounded(a).error > 0 ? 1 : 0;
    return count > 0;
  });
  if (rounds) planes.error.assign([](double a) { return Bounded(a).error; }, entries);
}

Planes inner_of_given(const Matrix<double>& A, const Matrix<double>& B) {
  Planes a, b, sums;
  set_given(a, A, false);
  set_given(b, B, false);
  multiply({A.columns(), A.rows(), B.columns()}, a, b, sums);
  return sums;
}

}  // namespace sgdref
