// The test of a log of overlaps against a chain's law.
//
// From a logged overlap the chain is run 15 times to the next logged step. If the log has the chain's law, the rank
// of its own value among the 15 is uniform on 0 … 15, and by the Markov property the ranks of disjoint stretches
// are independent. So the Dvoretzky–Kiefer–Wolfowitz inequality and Hoeffding's hold for them exactly, at any size.
#pragma once

#include "sgdref/base/progress.hpp"
#include "sgdref/theory/chain.hpp"

namespace sgdref {

inline constexpr std::size_t replicas = Lanes::count - 1;

// Rounding blurs a rank into a range. Each statistic takes the end of it that is kinder to the log.
struct Ranks {
  std::array<double, Lanes::count> least{}, most{};
  double count = 0;

  void add(double value, const Lanes& others, double blur);
  // The larger of two statistics over its threshold, each of which is passed with a probability of at most `rate`.
  [[nodiscard]] double ratio(double rate) const;
};

// A seed for each lane, far from the small ones that a log made by our own chain would have.
std::vector<std::uint64_t> lane_seeds(std::uint64_t seed);

struct Stretch {
  std::uint64_t steps;
  double from;
  double to;
  double norm = 1;  // at its start
};

struct OverlapLog {
  std::vector<double> m;  // by rows
  std::size_t runs = 1;
  std::vector<std::uint64_t> step;
  double blur = 0;           // how far rounding may have moved an overlap, for each step taken
  std::vector<double> norm;  // ‖x‖ beside each m, for free weights; or at the start alone, if the log has no more

  [[nodiscard]] double at(std::size_t row, std::size_t run) const { return m[row * runs + run]; }
  [[nodiscard]] Stretch stretch(std::size_t row, std::size_t rows, std::size_t run) const {
    return {step[row + rows] - step[row], at(row, run), at(row + rows, run),
            norm.empty() ? 1 : norm[row * runs + run]};
  }
  [[nodiscard]] double blur_over(const Stretch& stretch) const {
    return blur * (1 + std::sqrt(static_cast<double>(stretch.steps)));
  }
};

// Where the chain ends a stretch, in each lane. Simulators with different seeds are independent.
class Simulator {
 public:
  Simulator(const Case& c, std::uint64_t seed);
  Lanes operator()(const Stretch& stretch);

 private:
  SphereChains chains_;
};

// The test's statistic over its threshold, which a log with the law of c's chain exceeds with at most the
// probability `rate`. With `faked`, the log's own value at the end of each stretch gives way to that of another
// case's chain.
double law_ratio(const Case& c, const OverlapLog& log, double rate, const Progress& progress,
                 const Case* faked = nullptr);

// The root mean square of the log's moves from one row to the next, over that of the chain's from the same
// overlaps.
double move_ratio(const Case& c, const OverlapLog& log);

}  // namespace sgdref
