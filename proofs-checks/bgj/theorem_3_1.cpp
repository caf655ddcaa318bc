// BGJ Theorem 3.1, weak recovery. If φ' < 0 only on (0, ρ), the conditions of Theorem 1.3 still take m from any
// start of order 1/√N to a level that does not depend on N. Reading: on mis-specified models with φ = c − 2(m^k −
// m^(k+1)), so ρ = k/(k + 1), a run from 1/√N reaches ¾ρ by τ = 2 with probability 0.9 or more. False alarms: 10⁻⁶
// for each k.
#include "kit/claim.hpp"

namespace sgdref::proofs::theorem_3_1 {

const Claim claim(__FILE__, Evidence::statistical, "BGJ Theorem 3.1", "Assumption A up to ρ gives weak recovery");

TEST(theorem_3_1, Holds) {
  for (const int k : {1, 2}) {
    const auto f = [k](int last) {
      return fmt::format(R"({{"hermite": [{}1, {}]}})", k == 1 ? "0, " : "0, 0, ", last);
    };
    const double N = k == 1 ? sized(256, 4096) : sized(64, 256);
    const double delta = k == 1 ? 0.002 : 0.0004;
    const Case c = setting(single_index(f(1), f(-1)), N, delta, 2 / delta, 1 / std::sqrt(N));
    expect_mostly(fmt::format("k = {}, N = {}", k, N), arrivals(c, trials(), 0.75 * k / (k + 1)));
    reject("it reaches 1.1ρ", arrivals(c, 16, 1.1 * k / (k + 1)).mostly());
  }
}

}  // namespace sgdref::proofs::theorem_3_1
