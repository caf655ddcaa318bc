// The rule by norms, on the Stiefel manifold. Right runs under every convention are in verdicts.cpp.
#include "support/cases.hpp"
#include "support/judging.hpp"

namespace sgdref::test {
namespace {

TEST(VerifyStiefel, ARunPassesOnlyUnderItsOwnSettings) {
  const Json declared = case_of(R"({"kind": "multi-spike", "order": 3, "snrs": [2, 1.5, 1]})", 8, 12, 0.01, 1);
  for (const char* setting : {"step_size=0.0102", "update.retraction=qr", "update.retraction=cayley",
                              "update.gradient=euclidean", "update.gradient=canonical", "update.batch=2"}) {
    Json actual = declared;
    apply_settings(actual, {setting});
    for (const Format& format : {binary32, binary64}) {
      const Trajectory states = library_run(problem_of(actual), format);
      EXPECT_EQ(judged(problem_of(actual), states, format).word(), "pass") << setting;
      EXPECT_EQ(judged(problem_of(declared), states, format).first_bad_step, 1U) << setting;
    }
  }
}

}  // namespace
}  // namespace sgdref::test
