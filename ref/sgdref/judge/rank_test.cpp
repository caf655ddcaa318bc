#include "sgdref/judge/rank_test.hpp"

namespace sgdref {
namespace {

constexpr std::uint64_t most_stretches = 20'000;  // of each length
constexpr double most_chain_steps = 4e6;          // likewise

// Disjoint stretches of 1, 8, 64, … rows: short ones see the noise, and long ones the drift.
// Free weights are a chain only together with their norm. Without it in the log, each run gives its first stretch.
std::vector<std::vector<Stretch>> stretches_of(const Case& c, const OverlapLog& log) {
  std::vector<std::vector<Stretch>> families;
  for (std::size_t rows = 1; rows < log.step.size(); rows *= 8) {
    const std::uint64_t each_run =
        !log.norm.empty() && log.norm.size() < log.m.size() ? 1 : (log.step.size() - 1) / rows;
    const auto all = static_cast<double>(each_run * log.runs);
    const double cost = static_cast<double>(log.step[each_run * rows] - log.step[0]) *
                        static_cast<double>(log.runs * c.update.batch);
    const auto stride = static_cast<std::uint64_t>(
        std::ceil(std::max(all / most_stretches, std::min(cost / most_chain_steps, all / 200))));
    std::vector<Stretch>& family = families.emplace_back();
    for (std::uint64_t k = 0; k < each_run * log.runs; k += stride)
      family.push_back(log.stretch(k % each_run * rows, rows, k / each_run));
    if (family.size() < 8 && families.size() > 1) families.pop_back();
  }
  return families;
}

}  // namespace

void Ranks::add(double value, const Lanes& others, double blur) {
  std::size_t low = 0;
  std::size_t high = 0;
  for (std::size_t k = 0; k < replicas; ++k) {
    low += others[k] < value - blur ? 1 : 0;
    high += others[k] > value + blur ? 0 : 1;
  }
  least.at(low) += 1;
  most.at(high) += 1;
  count += 1;
}

double Ranks::ratio(double rate) const {
  double gap = 0;
  double mean_low = 0;
  double mean_high = 0;
  double below_low = 0;
  double below_high = 0;
  for (std::size_t k = 0; k < Lanes::count; ++k) {
    const double uniform = static_cast<double>(k + 1) / Lanes::count;
    below_high += most[k];
    below_low += least[k];
    gap = std::max({gap, below_high / count - uniform, uniform - below_low / count});
    mean_low += least[k] * static_cast<double>(k) / replicas / count;
    mean_high += most[k] * static_cast<double>(k) / replicas / count;
  }
  // A uniform rank is sub-Gaussian with its own variance, so Chernoff's bound for the mean is the normal one.
  const double variance = (Lanes::count * Lanes::count - 1.0) / (12 * replicas * replicas);
  const double level = std::log(2 / rate) / count;
  return std::max(gap / std::sqrt(level / 2),
                  std::max(mean_low - 0.5, 0.5 - mean_high) / std::sqrt(2 * variance * level));
}

std::vector<std::uint64_t> lane_seeds(std::uint64_t seed) {
  std::vector<std::uint64_t> all(Lanes::count);
  for (std::size_t k = 0; k < all.size(); ++k) all[k] = ~(seed * Lanes::count + k);
  return all;
}

Simulator::Simulator(const Case& c, std::uint64_t seed) : chains_(c, lane_seeds(seed)) {}

Lanes Simulator::operator()(const Stretch& stretch) {
  chains_.m = Lanes(stretch.from);
  chains_.length = Lanes(stretch.norm);
  for (std::uint64_t left = stretch.steps; left > 0;)
    left -= chains_.advance(std::min<std::uint64_t>(left, SphereChains::block)).size();
  return chains_.m;
}

double move_ratio(const Case& c, const OverlapLog& log) {
  Simulator reference(c, 0);
  double theirs = 0;
  double ours = 0;
  const auto families = stretches_of(c, log);
  for (const Stretch& stretch : families.at(0)) {
    theirs += math::power(stretch.to - stretch.from, 2);
    for (const double m : reference(stretch).lane) ours += math::power(m - stretch.from, 2) / Lanes::count;
  }
  return std::sqrt(theirs / ours);
}

double law_ratio(const Case& c, const OverlapLog& log, double rate, const Progress& progress, const Case* faked) {
  const auto families = stretches_of(c, log);
  Simulator reference(c, 0);
  Simulator fake(faked != nullptr ? *faked : c, 1);
  double worst = 0;
  for (std::size_t f = 0; f < families.size() && worst <= 1; ++f) {
    // Where a run has come to rest, every rank is a tie, and ties hide what the other stretches show. So the moving
    // ones are also tested alone. The spare lane picks them, which leaves their ranks uniform.
    struct Kinds {
      Ranks place;
      Ranks reach;  // of the distance moved, which sees the size of the noise
    } all, moving;
    for (const Stretch& stretch : families[f]) {
      const Lanes others = reference(stretch);
      const Lanes moves = lanewise([&](double m) { return std::abs(m - stretch.from); }, others);
      const double to = faked != nullptr ? fake(stretch)[0] : stretch.to;
      const double blur = log.blur_over(stretch);
      for (Kinds* kinds : {&all, &moving}) {
        if (kinds == &moving && moves[replicas] < 100 * blur) continue;
        kinds->place.add(to, others, blur);
        kinds->reach.add(std::abs(to - stretch.from), moves, blur);
      }
      report(progress, (static_cast<double>(f) + all.place.count / static_cast<double>(families[f].size())) /
                           static_cast<double>(families.size()));
    }
    // Bonferroni: two statistics, of two kinds of rank, on two sets of stretches, for each family.
    for (const Ranks& ranks : {all.place, all.reach, moving.place, moving.reach}) {
      if (ranks.count > 0) worst = std::max(worst, ranks.ratio(rate / (8 * static_cast<double>(families.size()))));
    }
  }
  return worst;
}

}  // namespace sgdref
