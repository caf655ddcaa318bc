#include "sgdref/theory/overlap_grid.hpp"

#include <boost/math/distributions/students_t.hpp>

#include <numeric>

#include "sgdref/base/bisect.hpp"
#include "sgdref/base/progress.hpp"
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

// Nodes crowd wherever the law changes on a small scale: about the equator, toward a pole, and before the level.
struct Spacing {
  double level;
  bool both_signs;
  double at_equator, at_level, at_bottom;  // the scales

  // The nodes are evenly spaced in this function of m.
  [[nodiscard]] double coordinate(double m) const {
    const auto toward_the_level = [this](double m) {
      return std::asinh((m - level) / at_level) / 2 - std::log1p(-m);
    };
    return std::asinh(m / at_equator) + toward_the_level(m) +
           (both_signs ? -toward_the_level(-m) : std::log(1 + m + at_bottom));
  }

  // About so many nodes, among which are these rising ones, the first and the last included.
  [[nodiscard]] std::vector<double> nodes(const std::vector<double>& fixed, int count) const {
    std::vector<double> found{fixed[0]};
    const double cell = (coordinate(fixed.back()) - coordinate(fixed[0])) / (count - 1);
    for (std::size_t i = 1; i < fixed.size(); ++i) {
      const double from = coordinate(fixed[i - 1]);
      const double to = coordinate(fixed[i]);
      const double cells = std::clamp<double>(std::round((to - from) / cell), 2, count);
      for (int k = 1; k < cells; ++k) {
        const auto falls_short = [&](double m) { return coordinate(m) < std::lerp(from, to, k / cells); };
        found.push_back(narrow_down(fixed[i - 1], fixed[i], 70, falls_short).first);
      }
      found.push_back(fixed[i]);
    }
    return found;
  }
};

// Whether the drift crosses a cell of width h, toward that sign, before the noise does; and in small moves.
bool outruns_the_noise(const Moves& moves, double sign, double h) {
  const double b = sign * moves.drift;
  if (!(b * h > moves.variance && b < 2 * h)) return false;
  double in_jumps = 0;
  for (std::size_t k = 0; k < moves.sizes.size(); ++k) {
    const double off = moves.sizes[k] - moves.drift;
    in_jumps += std::abs(off) > 3 * h ? moves.weights[k] * off * off : 0;
  }
  return in_jumps < moves.variance / 5;
}

// Sets each diagonal entry so that its column sums to zero. Small probabilities then keep their relative accuracy.
void conserve_probability(Matrix<double>& generator) {
  for (std::size_t i = 0; i < generator.columns(); ++i) {
    // Subnormal numbers would slow the products down.
    std::replace_if(
        generator.column(i), generator.column(i + 1), [](double p) { return std::abs(p) < 1e-150; }, 0.0);
    generator(i, i) = 0;
    generator(i, i) = -std::accumulate(generator.column(i), generator.column(i + 1), 0.0);
  }
}

double largest_entry(const Matrix<double>& A) {
  return std::abs(*std::ranges::max_element(A, {}, [](double a) { return std::abs(a); }));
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

OverlapGrid::OverlapGrid(const Case& c, double level, Grade grade, Reach reach, const MeanSlope& slope)
    : step_(c, std::size_t{2048} << (2 * static_cast<int>(grade)), slope),
      starts_(start_overlaps_of(c)),
      both_signs_(is_even(c.model)) {
  const int count = (76 << static_cast<int>(grade)) + 1;
  Spacing spacing{
      .level = level,
      .both_signs = both_signs_,
      .at_equator = scale_of_the_search(step_, c.N()),
      .at_level = std::max(std::abs(level - gauge(starts_[starts_.size() / 2])) / 2, 1e-9 * (1 - level)),
      .at_bottom = std::max(1 + starts_[starts_.size() / 20], 1e-9)};
  const std::vector ends{both_signs_ ? -level : -1, level};
  if (reach == Reach::to_the_level) {
    m_ = spacing.nodes(ends, count);
    if (outruns_the_noise(step_.from(level), 1, level - m_[m_.size() - 2])) return;
  }
  // Runs linger about the level. About a point of rest, the overlap has a spread of the order (1 − m²)/√N.
  spacing.at_level = std::min(spacing.at_level, (1 - level * level) / std::sqrt(c.N()));
  // The pole itself may hold a run for ever, though none comes to it.
  const double top = 1 - (1 - level) / 256;
  const auto past = both_signs_ ? std::vector{-top, -level, level, top} : std::vector{-1.0, level, top};
  m_ = reach == Reach::to_the_level ? spacing.nodes(ends, count) : spacing.nodes(past, 3 * count / 2);
}

void OverlapGrid::spread(double m, double probability, std::span<double> on_nodes) const {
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
std::vector<double> OverlapGrid::row_of(std::size_t i) const {
  const Moves moves = step_.from(m_[i]);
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

void OverlapGrid::gather(std::span<const double> on_nodes, States states, double* on_states) const {
  for (int j = -1; j <= size(); ++j)
    on_states[std::clamp(j, states.first, states.last) - states.first] += j < 0 ? on_nodes.back() : on_nodes[j];
}

Runway OverlapGrid::runway(double sign, int most) const {
  std::vector<Runway::Mark> marks;
  for (int k = 0; k < most && (sign > 0 || both_signs_); ++k) {
    const int i = sign > 0 ? size() - 1 - k : k;
    const Moves moves = step_.from(m_[i]);
    if (!outruns_the_noise(moves, sign, i == 0 ? m_[1] - m_[0] : m_[i] - m_[i - 1])) break;
    marks.push_back({sign * m_[i], sign * moves.drift, moves.variance, sign * moves.third});
  }
  return Runway(std::move(marks));
}

Matrix<double> OverlapGrid::generator(States states, bool ends_are_exits) const {
  const int count = states.last - states.first + 1;
  const int exit = ends_are_exits ? 1 : 0;
  Matrix<double> A(count, count);
  for (int k = exit; k < count - exit; ++k) gather(row_of(states.first + k), states, A.column(k));
  return A;
}

Matrix<double> OverlapGrid::at_start(States states, std::span<const double> some_starts) const {
  std::vector<double> on_nodes(m_.size() + 2);
  for (const double m : some_starts) spread(m, 1 / static_cast<double>(starts_.size()), on_nodes);
  Matrix<double> p(states.last - states.first + 1);
  gather(on_nodes, states, p.data());
  return p;
}

// While few runs leave their node within a stride, A grows in proportion to it.
Strides::Strides(Matrix<double> generator) : A_(std::move(generator)) {
  conserve_probability(A_);
  steps_ = std::exp2(std::clamp(std::floor(-std::log2(256 * largest_entry(A_))), 0.0, 200.0));
  A_ = steps_ * A_;
}

// The square of I + A is taken as I + 2A + A², which loses nothing where A is within rounding of 0.
bool Strides::lengthen() {
  poll();
  const Matrix<double> change = A_ + A_ * A_;
  if (!(largest_entry(change) > 1e-9 * largest_entry(A_))) return false;
  A_ = A_ + change;
  conserve_probability(A_);
  steps_ *= 2;
  return true;
}

}  // namespace sgdref
