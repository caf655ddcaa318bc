#include "sgdref/theory/overlap_nodes.hpp"

#include <boost/math/distributions/students_t.hpp>

#include "sgdref/base/bisect.hpp"
#include "sgdref/theory/landscape.hpp"

namespace sgdref {
namespace {

// A random start has |m| of the order 1/√N. At short steps the drift beats the noise far nearer to the equator than
// that, and if it vanishes there, runs wait on that smaller scale.
double scale_of_the_search(const OverlapMoves& step, double N) {
  const double at_equator = std::abs(step.from(0).drift);
  double scale = 1 / std::sqrt(N);
  for (int k = 0; k < 12; ++k, scale /= 3) {
    const Moves moves = step.from(scale);
    if (!(std::abs(moves.drift) > std::max(4 * moves.variance / scale, 2 * at_equator))) break;
  }
  return scale;
}

}  // namespace

// For a random x, m√(N − 1)/√(1 − m²) has Student's law with N − 1 degrees of freedom.
std::vector<double> start_overlaps_of(const Case& c) {
  if (c.start.kind == Start::Kind::given)
    refuse("{}: start: the law needs it random, or given by its overlap", c.name);
  if (c.start.kind == Start::Kind::overlap) return {c.start.value[0]};
  constexpr int count = 2000;
  const boost::math::students_t student(c.N() - 1);
  std::vector<double> overlaps;
  for (int k = 0; k < count; ++k) {
    const double u = (k + 0.5) / count;
    const double t = quantile(student, c.start.kind == Start::Kind::positive ? (1 + u) / 2 : u);
    overlaps.push_back(t / std::sqrt(c.N() - 1 + t * t));
  }
  return overlaps;
}

Spacing::Spacing(const Case& c, const OverlapMoves& step, std::span<const double> starts, double level)
    : level(level),
      N(c.N()),
      both_signs(is_even(c.model)),
      at_equator(scale_of_the_search(step, c.N())),
      at_bottom(std::max(1 + starts[starts.size() / 20], 1e-9)) {
  const double typical = starts[starts.size() / 2];
  at_level = std::max(std::abs(level - (both_signs ? std::abs(typical) : typical)) / 2, 1e-9 * (1 - level));
}

// About a point of rest, the overlap has a spread of the order (1 − m²)/√N.
void Spacing::crowd_at_the_level() { at_level = std::min(at_level, (1 - level * level) / std::sqrt(N)); }

double Spacing::coordinate(double m) const {
  const auto toward_the_level = [this](double m) {
    return std::asinh((m - level) / at_level) / 2 - std::log1p(-m);
  };
  return std::asinh(m / at_equator) + toward_the_level(m) +
         (both_signs ? -toward_the_level(-m) : std::log(1 + m + at_bottom));
}

OverlapNodes::OverlapNodes(const Spacing& spacing, const std::vector<double>& fixed, std::size_t count)
    : m_{fixed[0]}, both_signs_(spacing.both_signs) {
  const double cell =
      (spacing.coordinate(fixed.back()) - spacing.coordinate(fixed[0])) / static_cast<double>(count - 1);
  for (std::size_t i = 1; i < fixed.size(); ++i) {
    const double from = spacing.coordinate(fixed[i - 1]);
    const double to = spacing.coordinate(fixed[i]);
    const auto cells =
        static_cast<int>(std::clamp(std::round((to - from) / cell), 2.0, static_cast<double>(count)));
    for (int k = 1; k < cells; ++k) {
      const double wanted = std::lerp(from, to, static_cast<double>(k) / cells);
      m_.push_back(
          narrow_down(fixed[i - 1], fixed[i], 70, [&](double m) { return spacing.coordinate(m) < wanted; }).first);
    }
    m_.push_back(fixed[i]);
  }
}

void OverlapNodes::spread(double m, double probability, std::span<double> on_nodes) const {
  const std::size_t n = m_.size();
  if (m >= m_.back() || (both_signs_ && m <= m_[0])) {
    on_nodes[m > 0 ? n : n + 1] += probability;
    return;
  }
  // The nearest inner node. The moves come in no order, so a search with branches would mispredict half of them.
  std::size_t j = 1;
  for (std::size_t left = n - 2; left > 1; left -= left / 2)
    j += left / 2 * static_cast<std::size_t>(m - m_[j + left / 2 - 1] >= m_[j + left / 2] - m);
  const double d = m - m_[j];
  const double down = m_[j] - m_[j - 1];
  const double up = m_[j + 1] - m_[j];
  const double to_lower = d * (d - up) / (down * (down + up));
  const double to_upper = d * (d + down) / (up * (down + up));
  on_nodes[j - 1] += probability * to_lower;
  on_nodes[j] += probability * (1 - to_lower - to_upper);
  on_nodes[j + 1] += probability * to_upper;
}

// Moves of under half a cell are summed by their moments, since m + move would round them away.
std::vector<double> OverlapNodes::row_of(std::size_t i, const Moves& moves) const {
  const std::size_t n = m_.size();
  std::vector<double> row(n + 2);
  const double down = i > 0 ? m_[i] - m_[i - 1] : 0;
  const double up = i + 1 < n ? m_[i + 1] - m_[i] : 0;
  double mean = moves.drift;
  double square = 0;
  for (std::size_t k = 0; k < moves.sizes.size(); ++k) {
    const double move = moves.sizes[k];
    const double weight = moves.weights[k];
    if (move < -down / 2 || move > up / 2) {
      // At an end of the grid, a move outward leaves it however short it is.
      const bool leaves = (i + 1 == n && move > 0) || (i == 0 && move < 0);
      spread(leaves ? m_[i] : m_[i] + move, weight, row);
      mean -= weight * move;
    } else if (i == 0 || i + 1 == n) {
      row[i == 0 ? 1 : n - 2] += weight * std::abs(move) / (down + up);
    } else {
      square += weight * move * move;
    }
  }
  if (i == 0 || i + 1 == n) return row;
  row[i - 1] += (square - mean * up) / (down * (down + up));
  row[i + 1] += (square + mean * down) / (up * (down + up));
  // Where the drift beats the noise, one of these is negative. The least added variance mends it (upwinding).
  const double added = std::max({0.0, -row[i - 1] * down, -row[i + 1] * up});
  row[i - 1] += added / down;
  row[i + 1] += added / up;
  return row;
}

}  // namespace sgdref
