#include "sgdref/theory/staying.hpp"

namespace sgdref {
namespace {

// The grid goes on past the level and has no exit: what would leave it stays at its end.
void add_with_closed_ends(std::span<const double> on_nodes, double* p) {
  const std::size_t n = on_nodes.size() - 2;
  for (std::size_t j = 0; j < n; ++j) p[j] += on_nodes[j];
  p[n - 1] += on_nodes[n];
  p[0] += on_nodes[n + 1];
}

}  // namespace

double staying_share(const Case& c, double level, const HittingLaw& law, HittingLaw::Grade grade,
                     const MeanSlope& slope) {
  const OverlapMoves step(c, HittingLaw::points_of(grade), slope);
  const std::vector<double> starts = start_overlaps_of(c);
  Spacing spacing(c, step, starts, level);
  spacing.crowd_at_the_level();
  // The pole itself may hold a run for ever, though none comes to it.
  const double top = 1 - (1 - level) / 256;
  const OverlapNodes m(spacing,
                       spacing.both_signs ? std::vector{-top, -level, level, top} : std::vector{-1.0, level, top},
                       3 * HittingLaw::nodes_of(grade) / 2);

  Matrix<double> generator(m.size(), m.size());
  Matrix<double> recovered(m.size());
  for (std::size_t i = 0; i < m.size(); ++i) {
    add_with_closed_ends(m.row_of(i, step.from(m[i])), generator.column(i));
    const double gauge = spacing.both_signs ? std::abs(m[i]) : m[i];
    recovered[i] = gauge > level ? 1 : gauge == level ? 0.5 : 0;
  }
  std::vector<double> on_nodes(m.size() + 2);
  for (const double start : starts) m.spread(start, 1 / static_cast<double>(starts.size()), on_nodes);
  Matrix<double> p(m.size());
  add_with_closed_ends(on_nodes, p.data());

  const double median = std::max(law.quantile(0.5), 1.0);
  const double last = std::max({64 * median, 1024.0, static_cast<double>(c.steps)});
  double least = 1;
  for (Strides strides(generator);;) {
    const double t = strides.steps();
    const Matrix<double> at_t = strides.after_one(p);
    const bool ends = t >= last || !strides.lengthen();
    if (t >= 8 * median || ends) {
      const double share = dot(recovered, at_t) / law.probability(std::max(t, 8 * median));
      // A grid whose chain is unstable shows nothing.
      least = std::min(least, std::abs(dot(recovered, at_t) - 0.5) < 1 ? share : 0);
    }
    if (ends) return least;
  }
}

}  // namespace sgdref
