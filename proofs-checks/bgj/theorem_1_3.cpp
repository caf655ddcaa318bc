// BGJ Theorem 1.3, strong recovery. From a uniform start on the upper half sphere m_T → 1 in probability, if
//     α ≫ 1, log²N, N^(k−2) log²N     and     αδ ≫ 1, log N, N^((k−2)/2)     for k = 1, 2, ≥ 3,
// αδ² → 0, and α is at most polynomial. The condition on αδ is the proof's: see refuted/step_window.cpp.
//
// Reading: along such a sequence, m_T ≥ 1 − 2δ (|m_T| for even k) with probability 0.9 or more. The noise holds the
// tensor model at 1 − δ/2. Where runs cost too much, the exact law must give that probability to reaching 0.9.
// False alarms: 10⁻⁶ for each model and N.
#include "kit/claim.hpp"

namespace sgdref::proofs::theorem_1_3 {

const Claim claim(__FILE__, Evidence::statistical, "BGJ Theorem 1.3",
                  "Above the sample threshold, m_T → 1 from a random start");

// 1 − m_T in units of δ, where α is the schedule's times `time_factor`.
Values gaps(const Learner& learner, double N, std::size_t runs, double time_factor = 1) {
  Schedule schedule = recovery_schedule(learner.k, N);
  schedule.alpha *= time_factor;
  Values found = last_overlaps(learner.on(schedule), runs);
  for (double& m : found) m = (1 - (learner.k == 2 ? std::abs(m) : m)) / schedule.delta;
  return found;
}

Tally within(const Values& found, double limit) {
  return tally(found, [=](double gap) { return gap <= limit; });
}

void check(const Learner& learner, const Values& dimensions, std::size_t runs) {
  for (const double N : dimensions) {
    const Values found = gaps(learner, N, runs);
    expect_mostly(fmt::format("{}, N = {}", learner.name, N), within(found, 2));
    if (!learner.model.tensors.empty()) reject("the tensor ends above 1 − 0.4δ", within(found, 0.4).mostly());
  }
  const double N = dimensions[0];
  reject("α smaller by log²N at the same step",
         within(gaps(learner, N, 64, std::pow(std::log(N), -2)), 2).mostly());
}

TEST(theorem_1_3, Tensors) {
  for (const int k : {1, 2}) check(tensor_learner(k), {128, sized(512.0, 4096.0)}, trials(64));
  check(tensor_learner(3), {32, sized(64.0, 128.0)}, trials(64));
}

TEST(theorem_1_3, SingleIndexModels) {
  check(single_index_learner(1), {128, sized(512.0, 4096.0)}, trials());
  check(single_index_learner(2), sized<Values>({128}, {128, 1024}), trials());
  check(single_index_learner(3), {sized(16.0, 32.0)}, trials());
}

TEST(theorem_1_3, ByTheExactLaw) {
  for (const Learner& learner : sized<std::vector<Learner>>({tensor_learner(3)}, every_learner())) {
    Values chances;
    for (const double N : {1e3, 1e12}) chances.push_back(learner.chance(recovery_schedule(learner.k, N), 0.9));
    EXPECT_TRUE(chances[0] >= 0.9 && chances[1] >= 0.9) << learner.name;
    note(fmt::format("{}, law at N = 10³ and 10¹²: {:.3f}", learner.name, fmt::join(chances, " and ")));
  }
}

}  // namespace sgdref::proofs::theorem_1_3
