// The verdict on bfloat16 runs, which depends on the declared accumulator.
#include <bit>

#include "support/cases.hpp"
#include "support/judging.hpp"

namespace sgdref::test {
namespace {

// To nearest even, on the bits, as accelerators do it.
float bf16(double value) {
  const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return std::bit_cast<float>((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
}

// Linear regression with every result stored in bfloat16 and every sum kept in float.
Trajectory bfloat16_run(const Problem& problem) {
  const auto stored = [](const Matrix<double>& A) {
    return entrywise<double>([](double a) { return bf16(a); }, A);
  };
  const auto sum = [](const Matrix<double>& a, const Matrix<double>& b) {
    float total = 0;
    for (std::size_t i = 0; i < a.size(); ++i) total += static_cast<float>(a[i] * b[i]);
    return double{bf16(total)};
  };
  Trajectory states{stored(problem.inputs.start)};
  Sample sample;
  for (std::uint64_t t = 0; t < problem.c.steps; ++t) {
    problem.inputs.sample(t, sample);
    const Matrix<double> x = states.back();
    const Matrix<double> a = stored(sample.arrays[0]);
    const Matrix<double> G = stored(2.0 * bf16(sum(a, x) - bf16(sample.label)) * a);
    const Matrix<double> tangent = stored(G - stored(sum(G, x) * x));
    const Matrix<double> z = stored(x - stored(double{bf16(problem.c.step_size)} * tangent));
    states.push_back(entrywise<double>([r = bf16(std::sqrt(sum(z, z)))](double zi) { return bf16(zi / r); }, z));
  }
  return states;
}

Problem regression_problem(int N) {
  return problem_of(case_of(R"({"kind": "linear-regression", "noise": 0.5})", N, 32, 0.5 / N, 1));
}

TEST(MixedPrecision, WithFloatSumsARightRunPassesAndAFrozenOneFails) {
  const Precision declared(bfloat16, binary32);
  for (const int N : {16, 64, 1000}) {
    const Problem problem = regression_problem(N);
    const Trajectory right = bfloat16_run(problem);
    EXPECT_EQ(judged(problem, right, declared).word(), "pass") << N;
    EXPECT_EQ(judged(problem, library_run(problem, declared), declared).word(), "pass") << N;
    EXPECT_EQ(judged(problem, Trajectory(right.size(), right[0]), declared).word(), "fail") << N;
    EXPECT_EQ(judged(problem, right, binary32).word(), "fail") << N;
  }
}

TEST(MixedPrecision, WithBfloat16SumsOfAThousandTermsNothingIsDecided) {
  const Problem problem = regression_problem(1000);
  const Trajectory right = library_run(problem, bfloat16);
  EXPECT_EQ(judged(problem, right, bfloat16).word(), "undecided");
  EXPECT_EQ(judged(problem, Trajectory(right.size(), right[0]), bfloat16).word(), "undecided");
}

RC_GTEST_PROP(MixedPrecision, NoEmulatedRunIsFailed, ()) {
  Dice dice;
  const Json json = random_case(dice, random_model(dice), 12, 1e-3, 0.1);
  const Problem problem = problem_of(json);
  for (const char* name : {"bfloat16+float", "half+float", "tf32:toward-zero", "p16:stochastic"}) {
    const Precision precision = parse_precision(name);
    const Verdict verdict = judged(problem, library_run(problem, precision), precision);
    if (verdict.outcome == Verdict::Outcome::fail) RC_FAIL(json.dump() + "\n" + verdict_text(verdict));
  }
}

}  // namespace
}  // namespace sgdref::test
