#include "sgdref/judge/independence.hpp"

#include <numeric>

#include "sgdref/linalg/matrix.hpp"

namespace sgdref {
namespace {

constexpr double score_variance = (Lanes::count + 1.0) / (3 * (Lanes::count - 1.0));

// Shared samples may push two runs the same way, the same way outward where m and −m are alike, or equally far.
// Each kind has a column for each run, and a row for each stretch.
using Scores = std::array<Matrix<double>, 3>;

Scores scores_of(const Case& c, const OverlapLog& log, const Progress& progress) {
  // Free weights without their norms give only their first stretch.
  const std::size_t all = !log.norm.empty() && log.norm.size() < log.m.size() ? 1 : log.step.size() - 1;
  const double cost =
      static_cast<double>((log.step[all] - log.step[0]) * c.update.batch) / static_cast<double>(all);
  const auto affordable = static_cast<std::size_t>(std::clamp(4e6 / cost, 400.0, 4e4));
  const std::size_t stretches = std::min(all, std::max<std::size_t>(affordable / log.runs, 64));
  const std::size_t runs = std::min(log.runs, affordable / stretches);
  Scores scores;
  scores.fill(Matrix<double>(stretches, runs));
  Simulator chain(c, 2);
  for (std::size_t k = 0; k < stretches; ++k) {
    const std::size_t row = k * all / stretches;
    for (std::size_t run = 0; run < runs; ++run) {
      const Stretch stretch = log.stretch(row, 1, run);
      const Lanes others = chain(stretch);
      const double blur = log.blur_over(stretch);
      const auto move = [&](double m) { return std::abs(m - stretch.from); };
      // Rounding can bias the score of a run at rest. The spare lane says which are, and that leaves the mean 0.
      if (move(others[replicas]) < 10 * blur) continue;
      const auto sign = [&](double gap) { return (gap > blur ? 1.0 : gap < -blur ? -1.0 : 0.0) / replicas; };
      for (std::size_t lane = 0; lane < replicas; ++lane) {
        scores[0](k, run) += sign(stretch.to - others[lane]);
        scores[2](k, run) += sign(move(stretch.to) - move(others[lane]));
      }
      scores[1](k, run) = std::copysign(1.0, stretch.from) * scores[0](k, run);
    }
    report(progress, static_cast<double>(k) / static_cast<double>(stretches));
  }
  return scores;
}

// Let S = Σ w s, where each weight w is known before its score s, and V = σ²Σw². Robbins' normal mixture says that
// |S| ever passes this threshold, as the terms are added, with a probability of at most α. So runs that move
// together only at first show too. Any ρ will do that is fixed beforehand, and a hundredth of the V that is
// expected does well.
double threshold(double V, double rho, double alpha) {
  return std::sqrt((V + rho) * (std::log1p(V / rho) - 2 * std::log(alpha)));
}

// The weight of a run's score is the sum of the scores of so many runs before it. If they are `learnt`, each counts
// as far as it has agreed with this run in earlier rows, which finds agreements of either sign.
double pooled_ratio(const Matrix<double>& s, std::size_t reach, bool learnt, double alpha) {
  const double v = score_variance;
  double rho = 0;
  for (std::size_t run = 0; run < s.columns(); ++run)
    rho += v * v * (learnt ? v * v : 1) * static_cast<double>(std::min(run, reach) * s.rows()) / 100;
  Matrix<double> agreement(learnt ? reach : 0, s.columns());
  double S = 0;
  double V = 0;
  double worst = 0;
  for (std::size_t k = 0; k < s.rows(); ++k) {
    double before = 0;
    for (std::size_t run = 1; run < s.columns(); ++run) {
      before += s(k, run - 1) - (run > reach ? s(k, run - 1 - reach) : 0);
      double weight = learnt ? 0 : before;
      for (std::size_t back = 0; learnt && back < std::min(run, reach); ++back) {
        weight += agreement(back, run) / std::sqrt(static_cast<double>(k + 1)) * s(k, run - 1 - back);
        agreement(back, run) += s(k, run) * s(k, run - 1 - back);
      }
      S += weight * s(k, run);
      V += v * weight * weight;
    }
    worst = std::max(worst, std::abs(S) / threshold(V, rho, alpha));
  }
  return worst;
}

// For each pair, the scores of the first run are the weights of the second's.
void find_the_worst_pair(const Matrix<double>& s, double alpha, Dependence& worst) {
  const auto runs = static_cast<double>(s.columns());
  const double rho = score_variance * score_variance * static_cast<double>(s.rows()) / 100;
  std::vector<double> thresholds(s.rows());
  for (std::size_t i = 0; i < s.columns(); ++i) {
    double V = 0;
    for (std::size_t k = 0; k < s.rows(); ++k) {
      V += score_variance * s(k, i) * s(k, i);
      thresholds[k] = threshold(V, rho, alpha / (runs * (runs - 1) / 2));
    }
    for (std::size_t j = i + 1; j < s.columns(); ++j) {
      double S = 0;
      double ratio = 0;
      for (std::size_t k = 0; k < s.rows(); ++k) {
        S += s(k, i) * s(k, j);
        ratio = std::max(ratio, std::abs(S) / thresholds[k]);
      }
      if (ratio > worst.ratio) worst = {ratio, fmt::format("runs {} and {}", i, j)};
    }
  }
}

}  // namespace

Dependence dependence_of(const Case& c, const OverlapLog& log, double rate, const Progress& progress) {
  Dependence worst;
  const double alpha = rate / 12;  // Bonferroni: four sums for each of three kinds of score
  for (const Matrix<double>& s : scores_of(c, log, progress)) {
    const double pooled = std::max({pooled_ratio(s, s.columns(), false, alpha), pooled_ratio(s, 1, false, alpha),
                                    pooled_ratio(s, 64, true, alpha)});
    if (pooled > worst.ratio) worst = {pooled, "the runs"};
    // In fewer rows no pair could reach its threshold.
    if (s.rows() >= 16) find_the_worst_pair(s, alpha, worst);
  }
  return worst;
}

std::optional<std::pair<std::size_t, std::size_t>> repeated_run(const OverlapLog& log, double rate) {
  const auto comes_before = [&](std::size_t a, std::size_t b) {
    for (std::size_t row = 0; row < log.step.size(); ++row) {
      if (log.at(row, a) != log.at(row, b)) return log.at(row, a) < log.at(row, b);
    }
    return false;
  };
  std::vector<std::size_t> order(log.runs);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, comes_before);
  for (std::size_t k = 1; k < order.size(); ++k) {
    if (comes_before(order[k - 1], order[k])) continue;
    // Roughly, a move is repeated with the probability of its blur over its length.
    double chance = static_cast<double>(log.runs) * static_cast<double>(log.runs) / 2;
    for (std::size_t row = 1; row < log.step.size(); ++row)
      chance *= std::min(1.0, log.blur / std::abs(log.at(row, order[k]) - log.at(row - 1, order[k])));
    if (chance < rate) return std::pair(order[k - 1], order[k]);
  }
  return {};
}

}  // namespace sgdref
