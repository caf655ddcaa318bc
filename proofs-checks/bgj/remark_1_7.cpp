// BGJ Remark 1.7. The theorems hold for a φ that depends on N, if the φ' are equicontinuous and uniformly negative
// on (0, 1), and the bounds (1.5) of Definition 1.2 are uniform in N. For k ≥ 2, φ'(0) = 0, so we read "uniformly
// negative" as on each closed interval within (0, 1).
//
// Reading: the sum of the losses of two tensors has φ = −2λm^k − 2m^(k+2), with exponent k for every λ > 0. With
// λ_N swinging between ½ and 2 it meets the conditions, and with λ_N = 1/√N it does not. On Theorem 1.3's schedule
// for k = 1 and 2, |m_T| ≥ 0.9 with probability 0.9 or more. False alarms: 10⁻⁶ for each k and N.
#include "kit/claim.hpp"

namespace sgdref::proofs::remark_1_7 {

const Claim claim(__FILE__, Evidence::statistical, "BGJ Remark 1.7",
                  "φ may depend on N, if Assumption A and the bounds that define the exponent are uniform in N");

Tally recovers(int k, double N, double lambda) {
  const Model model =
      model_of(fmt::format(R"("tensor-tensor", "orders": [{}, {}], "snrs": [{}, 1])", k, k + 2, lambda));
  const Schedule schedule = recovery_schedule(k, N);
  return tally(last_overlaps(setting(model, N, schedule.delta, schedule.alpha), trials()),
               [k](double m) { return (k == 2 ? std::abs(m) : m) >= 0.9; });
}

TEST(remark_1_7, Holds) {
  for (const int k : {1, 2}) {
    for (const auto& [N, lambda] : {std::pair{256.0, 0.5}, {1024.0, 2.0}, {sized(2048.0, 4096.0), 0.5}})
      expect_mostly(fmt::format("k = {}, N = {}, λ = {}", k, N, lambda), recovers(k, N, lambda));
    reject("exponent k at every N is enough, with λ = 1/√N", recovers(k, 1024, 1.0 / 32).mostly());
  }
}

}  // namespace sgdref::proofs::remark_1_7
