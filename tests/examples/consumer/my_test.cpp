#include <sgdref/testing/gtest.hpp>

#include <numeric>

// The code under test: online PCA in float, with the factor 2 of the gradient as a parameter.
static std::vector<float> my_pca(const sgdref::Problem& problem, float two) {
  std::vector<float> x(problem.inputs.start.begin(), problem.inputs.start.end());
  std::vector<float> states = x;
  sgdref::Sample sample;
  for (std::uint64_t t = 0; t < problem.c.steps; ++t) {
    problem.inputs.sample(t, sample);
    const std::vector<float> a(sample.arrays[0].begin(), sample.arrays[0].end());
    const float s = std::inner_product(a.begin(), a.end(), x.begin(), 0.0F);
    for (std::size_t i = 0; i < x.size(); ++i)
      x[i] += static_cast<float>(problem.c.step_size) * two * s * (a[i] - s * x[i]);
    const float length = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0F));
    for (float& xi : x) states.push_back(xi /= length);
  }
  return states;
}

TEST(MySgd, FollowsTheReference) {
  const sgdref::Problem problem = sgdref::open_problem(CATALOGUE "/pca");
  EXPECT_TRUE(sgdref::is_right_trajectory(problem, my_pca(problem, 2)));
}

TEST(MySgd, HalfTheStepIsDiagnosed) {
  const sgdref::Problem problem = sgdref::open_problem(CATALOGUE "/pca");
  const auto result = sgdref::is_right_trajectory(problem, my_pca(problem, 1));
  EXPECT_FALSE(result);
  EXPECT_NE(std::string(result.message()).find("step-scale"), std::string::npos);
}
