#include "sgdref/theory/overlap_grid.hpp"

#include <numeric>

#include "sgdref/base/progress.hpp"

namespace sgdref {
namespace {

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

OverlapNodes nodes_up_to_the_level(const OverlapMoves& step, Spacing spacing, std::size_t count) {
  const std::vector ends{spacing.both_signs ? -spacing.level : -1, spacing.level};
  OverlapNodes m(spacing, ends, count);
  if (outruns_the_noise(step.from(spacing.level), 1, spacing.level - m[m.size() - 2])) return m;
  spacing.crowd_at_the_level();
  return {spacing, ends, count};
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

OverlapGrid::OverlapGrid(const OverlapMoves& step, const Spacing& spacing, std::size_t nodes)
    : m_(nodes_up_to_the_level(step, spacing, nodes)), end_(m_.size()) {
  for (std::size_t exit = 0; exit < (spacing.both_signs ? 2 : 1); ++exit) {
    const double sign = exit_signs.at(exit);
    std::vector<Runway::Mark> marks;
    while (first_ < end_) {
      const std::size_t i = exit == 0 ? end_ - 1 : first_;
      const Moves moves = step.from(m_[i]);
      if (!outruns_the_noise(moves, sign, i == 0 ? m_[1] - m_[0] : m_[i] - m_[i - 1])) break;
      marks.push_back({sign * m_[i], sign * moves.drift, moves.variance, sign * moves.third});
      exit == 0 ? --end_ : ++first_;
    }
    runways_.at(exit) = Runway(std::move(marks));
  }
  generator_ = Matrix<double>(end_ - first_ + 2, end_ - first_ + 2);
  for (std::size_t i = first_; i < end_; ++i) {
    const std::vector<double> row = m_.row_of(i, step.from(m_[i]));
    for (std::size_t j = 0; j < row.size(); ++j) generator_(state_of(j), state_of(i)) += row[j];
  }
}

std::size_t OverlapGrid::state_of(std::size_t node) const {
  const bool below = node < first_ || node == m_.size() + 1;
  return below ? end_ - first_ + 1 : std::min(node, end_) - first_;
}

void OverlapGrid::place(double m, double probability, Matrix<double>& p) const {
  std::vector<double> on_nodes(m_.size() + 2);
  m_.spread(m, probability, on_nodes);
  for (std::size_t j = 0; j < on_nodes.size(); ++j) p[state_of(j)] += on_nodes[j];
}

}  // namespace sgdref
