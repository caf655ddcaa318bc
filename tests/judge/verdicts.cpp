// The verdict on right and wrong programs in float and double.
#include "support/outside_sgd.hpp"

namespace sgdref::test {
namespace {

using Outcome = Verdict::Outcome;

constexpr std::array native_formats{binary32, binary64};

void require_verdict(bool as_expected, const Json& json, const Verdict& verdict) {
  if (!as_expected) RC_FAIL(json.dump() + "\n" + verdict_text(verdict));
}

// From steps far below float's rounding to steps longer than x.
RC_GTEST_PROP(Verify, NeverFailsACorrectRun, ()) {
  Dice dice;
  for (int k = 0; k < 5; ++k) {
    const std::string model = random_sphere_model(dice);
    const Json json = random_case(dice, model, 12, dice.among(std::array{1e-9, 1e-2}), 10);
    const Problem problem = problem_of(json);
    for (const Format& format : native_formats) {
      const Verdict verdict = judged(problem, outside_run(problem, format, Style::random(dice)), format);
      require_verdict(verdict.outcome != Outcome::fail, json, verdict);
    }
  }
}

RC_GTEST_PROP(Verify, PassesTheLibrarysOwnRunUnderEveryConvention, ()) {
  Dice dice;
  const std::string stiefel = fmt::format(R"({{"kind": "multi-spike", "order": {}, "snrs": {}}})",
                                          dice.between(2, 3), list_text(dice.reals(dice.between(1, 3), 0.5, 2)));
  for (const std::string& model : {random_model(dice), stiefel}) {
    Json json = random_case(dice, model, 12, 0.01, 0.1);
    add_random_update(dice, json);
    const Problem problem = problem_of(json);
    const Format format = dice.among(native_formats);
    const Verdict verdict = judged(problem, library_run(problem, format), format);
    require_verdict(verdict.passed(), json, verdict);
  }
}

const std::vector<std::pair<Slip, std::string>> slips{{Slip::long_step, "step-scale"},
                                                      {Slip::no_projection, "no-projection"},
                                                      {Slip::no_normalisation, "no-normalisation"},
                                                      {Slip::dropped_coordinate, "dropped-coordinates"},
                                                      {Slip::shifted_sample, "sample-offset"}};

// The same program without the slip must pass, or failing everything would do.
RC_GTEST_PROP(Verify, FailsEachSlipAtALargeStep, ()) {
  Dice dice;
  const std::string model = random_sphere_model(dice);
  const Json json = random_case(dice, model, 32, 0.3, 1);
  const Problem problem = problem_of(json);
  const Format format = dice.among(native_formats);
  Style style = Style::random(dice);
  const Verdict right = judged(problem, outside_run(problem, format, style), format);
  require_verdict(right.passed(), json, right);
  for (const auto& slip : slips) {
    style.slip = slip.first;
    const Verdict wrong = decided(problem, outside_run(problem, format, style), format);
    require_verdict(wrong.outcome == Outcome::fail, json, wrong);
  }
}

Problem he3_problem(int N, int steps, double eta) {
  return problem_of(case_of(R"({"kind": "single-index", "activation": "he3", "noise": 0.25})", N, steps, eta, 1));
}

TEST(Verify, NamesEachSlip) {
  const Problem problem = he3_problem(32, 16, 0x1p-8);
  for (const Format& format : native_formats) {
    for (const auto& [slip, id] : slips) {
      const Verdict verdict = judged(problem, outside_run(problem, format, {.slip = slip}), format);
      EXPECT_EQ(verdict.first_bad_step, 1U) << id;
      EXPECT_EQ(verdict.diagnosis.empty() ? "" : verdict.diagnosis[0].id, id) << verdict_text(verdict);
    }
  }
}

TEST(Verify, NamesTheStepAndTheCoordinateOfOneWrongNumber) {
  const Problem problem = he3_problem(32, 16, 0x1p-8);
  for (const double factor : {1 + 1e-9, double{NAN}, double{INFINITY}}) {
    Trajectory states = outside_run(problem, binary64);
    states[9][20] *= factor;
    const Verdict verdict = judged(problem, states, binary64);
    ASSERT_EQ(verdict.outcome, Outcome::fail) << factor;
    EXPECT_EQ(verdict.first_bad_step, 9U) << factor;
    EXPECT_EQ(verdict.finding->entry, 20U) << factor;
  }
}

TEST(Verify, ARunTooWeakToTellIsUndecided) {
  // The update is about 10⁻¹⁰ of a coordinate: float cannot show it, and double can.
  const Problem problem = he3_problem(32, 16, 1e-12);
  const Verdict weak = judged(problem, outside_run(problem, binary32), binary32);
  EXPECT_EQ(weak.outcome, Outcome::undecided);
  EXPECT_EQ(weak.exit_status(), 3);
  EXPECT_EQ(std::count(weak.blind_to.begin(), weak.blind_to.end(), "frozen"), 1);
  EXPECT_EQ(judged(problem, outside_run(problem, binary64), binary64).outcome, Outcome::pass);
}

// Threads take 256 steps at a time, so a later fault can be met before an earlier one.
TEST(Verify, TheVerdictDoesNotDependOnTheThreads) {
  const Problem problem = he3_problem(32, 1500, 0x1p-10);
  const Trajectory right = outside_run(problem, binary32);
  Trajectory wrong = right;
  for (const std::size_t t : {500, 515, 1030}) wrong[t][3] += 0.01;
  for (const Trajectory& states : {right, wrong}) {
    const Verdict alone = judged(problem, states, binary32, 1);
    EXPECT_EQ(alone.passed(), states == right);
    EXPECT_EQ(alone.first_bad_step.value_or(0), states == right ? 0U : 500U);
    for (const std::size_t threads : {2, 3, 8}) {
      EXPECT_EQ(verdict_json(judged(problem, states, binary32, threads), problem.c).dump(),
                verdict_json(alone, problem.c).dump());
    }
  }
}

}  // namespace
}  // namespace sgdref::test
