// BGJ Corollary 2.2. A single-index model's information exponent is the first j ≥ 1 with u_j(f) ≠ 0.
// f is built here as Σ c_j He_j, and reaches the library only as coefficients of powers.
#include "kit/claim.hpp"

namespace sgdref::proofs::corollary_2_2 {

const Claim claim(__FILE__, Evidence::exact, "BGJ Corollary 2.2", "The exponent is the first j ≥ 1 with u_j ≠ 0");

enum class Rule { first_hermite, first_power };

bool holds(Rule rule) {
  const int k = any_int(1, 5);
  std::array<int, 8> f{any_int(-3, 3)}, before{1}, He{0, 1};
  for (int j = 1; j <= 6; ++j) {
    const int c = j < k ? 0 : j == k ? any_int(1, 3) : any_int(-3, 3);
    std::array<int, 8> next{};  // He_{j+1} = z He_j − j He_{j−1}
    for (int i = 0; i < 8; ++i) {
      f[i] += c * He[i];
      next[i] = (i > 0 ? He[i - 1] : 0) - j * before[i];
    }
    before = std::exchange(He, next);
  }
  int power = 1;
  while (f[power] == 0) ++power;
  const std::string json = fmt::format(R"({{"polynomial": [{}]}})", fmt::join(f, ","));
  return recovers_with_exponent(single_index(json, json), rule == Rule::first_hermite ? k : power);
}

RC_GTEST_PROP(corollary_2_2, Holds, ()) { RC_ASSERT(holds(Rule::first_hermite)); }

TEST(corollary_2_2, ThePapersExamples) {
  for (const auto& [f, k] :
       {std::pair{"identity", 1}, {"sigmoid", 1}, {"relu", 1}, {"cube", 1}, {"abs", 2}, {"square", 2}, {"he3", 3}})
    EXPECT_TRUE(recovers_with_exponent(model_of(fmt::format(R"("single-index", "activation": "{}")", f)), k)) << f;
}

TEST(corollary_2_2, WrongVersions) {
  reject("the lowest power of z in f", always([] { return holds(Rule::first_power); }));
}

}  // namespace sgdref::proofs::corollary_2_2
