// The public generator of steps: a right kernel never fails on it, and a wrong one shrinks to its least N.
#include <numeric>

#include "sgdref/testing/rapidcheck.hpp"
#include "support/cases.hpp"
#include "support/judging.hpp"

namespace sgdref::test {
namespace {

constexpr const char* tanh_model = R"({"kind": "single-index", "activation": "tanh"})";

// From a size of `least` on, its dot product takes whole blocks of eight only.
std::vector<float> blocked_step(const StepExample<float>& e, std::size_t least) {
  const auto dot = [least](const std::vector<float>& a, const std::vector<float>& b) {
    const auto n = static_cast<std::ptrdiff_t>(a.size() < least ? a.size() : a.size() / 8 * 8);
    return std::inner_product(a.begin(), a.begin() + n, b.begin(), 0.0F);
  };
  const float s = dot(e.sample, e.x);
  const float p = std::tanh(s);
  std::vector<float> z = e.x;
  for (std::size_t i = 0; i < z.size(); ++i)
    z[i] -= e.eta * 2 * (p - e.label) * (1 - p * p) * (e.sample[i] - s * e.x[i]);
  const float length = std::sqrt(std::inner_product(z.begin(), z.end(), z.begin(), 0.0F));
  for (float& entry : z) entry /= length;
  return z;
}

RC_GTEST_PROP(StepExamples, ARightKernelPasses, ()) {
  const auto example = *steps<float>(tanh_model);
  example.check(blocked_step(example, SIZE_MAX));
}

RC_GTEST_PROP(StepExamples, OurOwnStepNeverFailsInAnyModel, ()) {
  Dice dice;
  const std::string model = random_model(dice);
  RC_PRE(model.find("tensor-tensor") == std::string::npos);
  const auto example =
      *steps<float>(model, dice.among(std::array{"{}", R"({"batch": 3})", R"({"retraction": "qr"})"}));
  const Matrix<double> next = transpose(library_run(example.problem, binary32).at(1));
  const Verdict verdict = example.verdict(std::vector(next.begin(), next.end()), false);
  if (verdict.outcome == Verdict::Outcome::fail) RC_FAIL(verdict.reason);
}

TEST(StepExamples, ADroppedRemainderShrinksToTheLeastSizeThatHasOne) {
  for (const auto& [from, least] : {std::pair{2, 2}, {8, 9}, {32, 33}}) {
    const auto result = rc::detail::checkTestable([first = from] {
      const auto example = *steps<float>(tanh_model);
      RC_ASSERT(example.verdict(blocked_step(example, first), false).outcome != Verdict::Outcome::fail);
    });
    const auto& failure = result.get<rc::detail::FailureResult>();
    const std::string& printed = failure.counterExample.at(0).second;
    EXPECT_NE(printed.find(fmt::format("{{.N = {}, .scale = 0, .length = 0,", least)), std::string::npos)
        << printed;
  }
}

}  // namespace
}  // namespace sgdref::test
