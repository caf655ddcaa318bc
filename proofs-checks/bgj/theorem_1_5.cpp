// BGJ Theorem 1.5. For k ≥ 2 nearly all the time goes into the search. The descent from m = ε to 1 − ε takes O(N/δ)
// steps (printed as O(N)), a vanishing share of the whole, and m then stays above 1 − 2ε.
//
// Reading, with ε = ¼ in the threshold setting, each with probability 0.9 or more: the descent takes at most twice
// the time of the flow dm/dτ = 2k m^(k−1)(1 − m²); its share is under ¾ of that at a smaller N; m stays above ½.
// False alarms: 10⁻⁶ for each comparison.
#include "kit/claim.hpp"

namespace sgdref::proofs::theorem_1_5 {

const Claim claim(__FILE__, Evidence::statistical, "BGJ Theorem 1.5",
                  "For k ≥ 2 the descent takes O(N/δ) steps, a vanishing share, and m then stays high");

struct Phases {
  double searched = INFINITY, arrived = INFINITY;  // in τ = ηt
  double lowest = 1;                               // after arriving

  [[nodiscard]] double descent() const { return arrived - searched; }
  [[nodiscard]] double share() const { return descent() / arrived; }
};

std::vector<Phases> phases(const Case& c) {
  std::vector<Phases> runs(32);
  follow(c, runs.size(), [&](std::size_t i, std::uint64_t t, double m) {
    const double tau = c.step_size * static_cast<double>(t);
    if (m >= 0.25) runs[i].searched = std::min(runs[i].searched, tau);
    if (m >= 0.75) runs[i].arrived = std::min(runs[i].arrived, tau);
    if (runs[i].arrived <= tau) runs[i].lowest = std::min(m, runs[i].lowest);
  });
  return runs;
}

std::vector<Phases> phases(int k, double N) {
  Case c = threshold_setting(k, N);
  c.steps /= 5;  // still well past the flow's time
  c.seed = c.dimension;
  return phases(c);
}

bool stays_high(const Phases& run) { return std::isfinite(run.arrived) && run.lowest > 0.5; }

bool mostly(const std::vector<Phases>& runs, const std::function<bool(const Phases&)>& success) {
  Tally result;
  for (const Phases& run : runs) result.add(success(run));
  return result.mostly();
}

bool share_falls(const std::vector<Phases>& small, const std::vector<Phases>& large) {
  Tally falls;
  for (std::size_t i = 0; i < small.size(); ++i) falls.add(large[i].share() < 0.75 * small[i].share());
  return falls.mostly();
}

TEST(theorem_1_5, Holds) {
  for (const int k : {2, 3}) {
    const double N = k == 2 ? sized(32768, 131072) : sized(1024, 2048);
    const std::vector<Phases> small = phases(k, k == 2 ? 512 : 256), large = phases(k, N);
    const auto clock = [k](double m) {
      return k == 2 ? std::log(m * m / (1 - m * m)) / 8 : (std::atanh(m) - 1 / m) / 6;
    };
    const double limit = 2 * (clock(0.75) - clock(0.25));
    const double delta = threshold_setting(k, N).step_size * N;
    EXPECT_TRUE(mostly(large, [&](const Phases& run) { return run.descent() <= limit; })) << k;
    EXPECT_TRUE(share_falls(small, large)) << k;
    EXPECT_TRUE(mostly(large, stays_high)) << k;
    reject("a descent of O(N) steps, whatever δ",
           mostly(large, [&](const Phases& run) { return run.descent() <= limit * delta; }));
    reject("m stays high at δ = 1 too", mostly(phases(setting(tensor(k), 256, 1, 2, 0.8)), stays_high));
    Values shares;
    for (const Phases& run : large) shares.push_back(run.share());
    note(fmt::format("k = {}, N = {}: the descent's share is {:.2f}", k, N, mean(shares)));
  }
  reject("the share vanishes for k = 1 too", share_falls(phases(1, 512), phases(1, 32768)));
}

}  // namespace sgdref::proofs::theorem_1_5
