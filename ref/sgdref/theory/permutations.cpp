#include "sgdref/theory/permutations.hpp"

#include <map>

#include "sgdref/theory/matrix_chain.hpp"
#include "sgdref/theory/spikes.hpp"

namespace sgdref {
namespace {

class Tally {
 public:
  using Outcome = std::vector<std::optional<std::size_t>>;

  // `T` has the time of each entry.
  void add(const Outcome& outcome, const Matrix<double>& T) {
    std::vector<double> times;
    for (std::size_t j = 0; j < outcome.size(); ++j) {
      if (const std::optional<std::size_t>& spike = outcome[j]) times.push_back(T(*spike, j));
    }
    std::ranges::sort(times);
    times_[outcome].push_back(std::move(times));
    ++count_;
  }

  [[nodiscard]] std::vector<Permutation> permutations() const {
    std::vector<Permutation> all;
    for (const auto& [outcome, runs] : times_) {
      Permutation& one = all.emplace_back(Permutation{outcome, static_cast<double>(runs.size()) / count_});
      for (std::size_t k = 0; k < runs[0].size(); ++k) {
        std::vector<double> times(runs.size());
        std::ranges::transform(runs, times.begin(), [k](const std::vector<double>& run) { return run[k]; });
        std::ranges::sort(times);
        one.times.push_back(times[times.size() / 2]);
      }
    }
    std::ranges::stable_sort(all, std::greater{}, &Permutation::probability);
    return all;
  }

 private:
  std::map<Outcome, std::vector<std::vector<double>>> times_;
  double count_ = 0;
};

// At the middles of so many equal shares. Each quantile would take a search, so only the ends of some wider shares
// get one. Between those the law is tabulated.
std::vector<double> quantiles_of(const HittingLaw& law, std::size_t count) {
  const double least = 0.5 / static_cast<double>(count);
  std::vector<std::pair<double, double>> table;  // of the probability, and the logarithm of 1 + the time
  double from = std::log1p(law.quantile(least));
  for (const double share : {0.05, 0.5, 0.9, 0.99, 1 - least}) {
    const double to = std::log1p(std::min(law.quantile(share), law.horizon()));
    for (int k = 0; k <= 32 && from <= to; ++k) {
      const double time = from + (to - from) * k / 32;
      table.emplace_back(std::max(law.probability(std::expm1(time)), table.empty() ? 0 : table.back().first), time);
    }
    from = std::max(from, to);
  }
  std::vector<double> quantiles(count, INFINITY);
  for (std::size_t k = 0; k < count; ++k) {
    const double q = (2 * static_cast<double>(k) + 1) * least;
    const auto above = std::ranges::lower_bound(table, q - 1e-6, {}, &std::pair<double, double>::first);
    if (above == table.end() && k + 1 == count && k > 0)
      quantiles[k] = quantiles[k - 1];  // by the search's rounding
    if (above == table.end()) continue;
    const auto below = above == table.begin() ? above : above - 1;
    const double share = above == below ? 1 : std::min((q - below->first) / (above->first - below->first), 1.0);
    quantiles[k] = std::expm1(std::lerp(below->second, above->second, share));
  }
  return quantiles;
}

}  // namespace

std::vector<Permutation> race_of_clocks(const std::vector<HittingLaw>& laws, std::size_t r) {
  // Each clock takes one of so many equally likely times. The sampling errs by at most 0.002 in a probability.
  constexpr std::size_t times = 1024, races = 1 << 16;
  std::vector<std::vector<double>> quantiles(laws.size());
  std::ranges::transform(laws, quantiles.begin(), [](const HittingLaw& law) { return quantiles_of(law, times); });
  Tally tally;
  std::vector<std::uint32_t> words(r * r);
  Matrix<double> T(r, r), speeds(r, r);
  for (std::uint64_t race = 0; race < races; ++race) {
    random_words({0, Stream::resampling, race}, 0, words);
    for (std::size_t k = 0; k < T.size(); ++k) {
      T[k] = quantiles[k][words[k] % times];
      speeds[k] = 1 / (1 + T[k] + words[k] * 0x1p-32);  // which breaks a tie by lot
    }
    Tally::Outcome outcome(r);
    for (const Selection& pick : greedy_maximum(speeds)) {
      if (pick.strength > 0) outcome[pick.column] = pick.spike;
    }
    tally.add(outcome, T);
  }
  return tally.permutations();
}

std::vector<Permutation> sampled_permutations(const Case& c, double level, std::size_t runs) {
  const std::size_t r = c.model.rank;
  Tally tally;
  for (std::size_t first = 0; first < runs; first += Lanes::count) {
    std::vector<std::uint64_t> seeds(Lanes::count);
    std::iota(seeds.begin(), seeds.end(), first);
    MatrixChains chains(c, seeds);
    std::vector T(Lanes::count, Matrix<double>(r, r));
    for (std::uint64_t t = 1; t <= c.steps; ++t) {
      chains.step();
      for (std::size_t lane = 0; lane < Lanes::count; ++lane) {
        const auto note = [=](double time, double m) {
          return time == 0 && std::abs(m) >= level ? static_cast<double>(t) : time;
        };
        T[lane].assign(note, T[lane], chains.overlaps(lane).M);
      }
    }
    for (std::size_t lane = 0; lane < Lanes::count; ++lane) {
      const Matrix<double> M = chains.overlaps(lane).M;
      tally.add(
          all_finite(M) ? recovery(M, std::max(level, recovery_threshold)).spike_of_column : Tally::Outcome(r),
          T[lane]);
    }
  }
  return tally.permutations();
}

}  // namespace sgdref
