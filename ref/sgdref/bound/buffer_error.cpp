// The bound on the error δ of a momentum's buffer M.
//
// On a manifold, bounds taken entry by entry would double at each projection, although a projection or a rotation
// lengthens no error. So δ is bounded in norm too, for each point of the state: a column on spheres, and all
// columns on the Stiefel manifold. `tangent` bounds the part of δ that has been projected at the buffer's point,
// and `fresh` the rest.
#include "sgdref/bound/allowances.hpp"

namespace sgdref {
namespace {

// The points of an N×r array. Each is `width` columns.
struct Points {
  std::size_t N, width, count;

  [[nodiscard]] std::size_t size() const { return N * width; }

  [[nodiscard]] double norm_at(std::size_t p, const double* entries) const {
    return std::sqrt(dot(size(), entries + p * size(), entries + p * size()));
  }

  // M takes the norms of `old`. A buffer that has none yet has only fresh errors.
  void inherit(Planes& M, const Planes& old) const {
    if (!old.tangent.empty()) {
      std::tie(M.tangent, M.fresh) = std::tie(old.tangent, old.fresh);
      return;
    }
    M.fresh.resize(count);
    for (std::size_t p = 0; p < count; ++p) M.fresh[p] = norm_at(p, errors_of(old));
    M.tangent.assign(count, 0);
  }

  // For a test that asks only for the norm of the bounds: each entry gets an even share of δ's.
  void spread_over(Planes& M) const {
    for (std::size_t p = 0; p < count; ++p)
      std::fill_n(M.error.data() + p * size(), size(),
                  (M.tangent[p] + M.fresh[p]) / std::sqrt(static_cast<double>(size())));
  }
};

// M is μ·old + G, with only the new errors: those of G and of this rounding. The old error shrinks by μ.
void blend(const Points& points, Planes& M, const Planes& old, double mu) {
  if (points.count > 0) points.inherit(M, old);
  for (std::size_t p = 0; p < points.count; ++p) {
    M.tangent[p] *= mu;
    M.fresh[p] = mu * M.fresh[p] + points.norm_at(p, M.error.data());
  }
  each<double>(M.size(), [mu, error = M.error.data(), before = errors_of(old)](std::size_t i) {
    error[i] += mu * before[i];
  });
}

// M is `old`, which was formed at X, projected at Y, with only the projection's own errors.
void project(const Points& points, Planes& M, const Planes& old, const Planes& X, const Planes& Y,
             const Planes& defect) {
  points.inherit(M, old);
  const double* y = Y.high().data();
  const double* before = errors_of(old);
  const Matrix<double> apart = Y.high() - X.high();
  const double off_manifold = norm(defect.high());
  for (std::size_t p = 0; p < points.count; ++p) {
    // The projection takes Y·sym(Yᵀδ) from δ. For what is tangent at X, that is small when Y is near X.
    const double whole = M.tangent[p] + M.fresh[p];
    const double normal = std::min(1.0, points.norm_at(p, apart.data()) + off_manifold) * M.tangent[p] + M.fresh[p];
    M.tangent[p] = whole;
    M.fresh[p] = points.norm_at(p, M.error.data());
    for (std::size_t first = p * points.size(); first < p * points.size() + points.N; ++first) {
      double row = 0;
      for (std::size_t j = 0; j < points.width; ++j) row += math::power(y[first + j * points.N], 2);
      for (std::size_t j = 0; j < points.width; ++j)
        M.error[first + j * points.N] += std::min(before[first + j * points.N] + std::sqrt(row) * normal, whole);
    }
  }
}

// M is `old`, turned by the Cayley map of the move U. `missed` is the new state less the one that U leads to.
void turn(const Points& points, Planes& M, const Planes& old, const Planes& U, const Planes& missed) {
  points.inherit(M, old);
  for (std::size_t p = 0; p < points.count; ++p) {
    const double length = points.norm_at(p, U.high().data());
    const double solving = factorisation_error() * std::max(1.0, length);
    // The program's rotation differs from ours by twice the error of its U. That error has a bound, but the bound
    // holds δ's and would feed it. The new state shows it too, since the map's inverse has a slope of at most 1 +
    // ‖U‖².
    const double shown = (1 + length * length) * (points.norm_at(p, missed.high().data()) +
                                                  solving * std::sqrt(static_cast<double>(points.width)));
    M.fresh[p] +=
        (2 * std::min(points.norm_at(p, errors_of(U)), shown) + solving) * points.norm_at(p, M.high().data());
  }
  points.spread_over(M);
}

}  // namespace

void bound_buffer(const Value::Node& node, std::span<const Planes* const> further, Planes& M) {
  const auto allowance = static_cast<Allowance>(node.kind);
  const auto width = static_cast<std::size_t>(node.numbers[0]);
  const Points points{node.rows, width, width == 0 ? 0 : node.columns / width};
  if (allowance == Allowance::buffer_blended) return blend(points, M, *further[0], std::abs(further[1]->high()[0]));
  if (allowance == Allowance::buffer_projected)
    return project(points, M, *further[0], *further[1], *further[2], *further[3]);
  if (allowance == Allowance::buffer_turned) return turn(points, M, *further[0], *further[1], *further[2]);
  if (allowance == Allowance::buffer_in_norm) {
    points.inherit(M, M);
    return points.spread_over(M);
  }
  // The new roundings are those of a number that is no larger than M's mass, whatever M's error is. So they do not
  // feed on it, and the bound stays under 1/(1 − μ) times theirs.
  each<double>(M.size(), [value = M.high().data(), error = M.error.data(), mass = M.mass.data()](std::size_t i) {
    mass[i] = std::min(+mass[i], std::abs(value[i]) + error[i]);
    error[i] = 0;
  });
}

}  // namespace sgdref
