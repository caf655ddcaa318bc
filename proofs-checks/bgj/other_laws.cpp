// BGJ Theorem 1.3 for the models of Propositions 2.5, 2.7 and 2.8, whose inputs need not be normal. No chain has
// their law, so these are full runs, from a uniform start on the upper half sphere.
//
// Reading: near m = 1 the drift 2(1 − m)|φ'(1)| meets the shrinkage δV(1)/2, at the gap 1 − m = δV(1)/(4|φ'(1)|).
// On Theorem 1.3's schedule, 1 − m_T (1 − |m_T| for k = 2) is at most twice that gap with probability 0.9 or more.
// False alarms: 10⁻⁶ for each model.
#include "kit/claim.hpp"
#include "sgdref/experiments/statistics.hpp"

namespace sgdref::proofs::other_laws {

const Claim claim(__FILE__, Evidence::statistical, "BGJ Theorem 1.3, other laws",
                  "m_T → 1 from a random start with Laplace, uniform and ±1 inputs too");

// In units of the predicted gap. Each model has |φ'(1)| = a.
Values gaps(const Learner& learner, double V_at_one, const Schedule& schedule) {
  const Case c = learner.on(schedule);
  Values found;
  for (std::uint64_t run = 0; run < trials(); ++run) {
    const double m = simulate(c, Method::full, run)[0];
    found.push_back((1 - (learner.k == 2 ? std::abs(m) : m)) * 4 * learner.a / (c.step_size * c.N() * V_at_one));
  }
  return found;
}

Tally within(const Values& found, double limit) {
  return tally(found, [=](double gap) { return gap <= limit; });
}

void check(const Learner& learner, double V_at_one, double N) {
  ASSERT_FALSE(learner.model.gaussian());
  Schedule schedule = recovery_schedule(learner.k, N);
  const Values found = gaps(learner, V_at_one, schedule);
  expect_mostly(fmt::format("{}, N = {}, median gap {:.2f} of that predicted", learner.name, N, median(found)),
                within(found, 2));
  reject("¾ of the predicted gap", within(found, 0.75).mostly());
  schedule.alpha /= std::log(N);
  reject("α smaller by log N at the same step", within(gaps(learner, V_at_one, schedule), 2).mostly());
}

TEST(other_laws, Recover) {
  check({"regression, Laplace", model_of(R"("linear-regression", "noise": 0.5, "law": "laplace")"), 1, 2, 9}, 1,
        sized(64, 256));
  check({"PCA, uniform", model_of(R"("online-pca", "snr": 1, "law": "uniform")"), 2, 2, 4}, 8, sized(48, 128));
  check({"tensor 2, ±1", model_of(R"("spiked-tensor", "order": 2, "snr": 1, "law": "rademacher")"), 2, 4, 8}, 8,
        sized(32, 48));
}

}  // namespace sgdref::proofs::other_laws
