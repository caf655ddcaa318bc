// BGJ Proposition 2.4. A generalised linear model with normal features, the loss b(s) − ys and an increasing mean
// b' has φ(m) = E b(Z) − u_1(b')m with u_1(b') > 0. So its exponent is 1, and Assumption A holds. Here u_1(b')
// comes from Stein's identity, as E b''(Z).
#include "kit/claim.hpp"

namespace sgdref::proofs::proposition_2_4 {

const Claim claim(__FILE__, Evidence::exact, "BGJ Proposition 2.4", "GLMs have φ = c − u_1(b')m and exponent 1");

struct Family {
  Model model;
  Quad mean_b, mean_curvature;
};

const Family& any_family() {
  const auto glm = [](const char* name) { return model_of(fmt::format(R"("glm", "family": "{}")", name)); };
  static const std::vector<Family> families{
      {glm("linear"), 0.5, 1},
      {glm("poisson"), math::exp(Quad(0.5)), math::exp(Quad(0.5))},
      {glm("logistic"), normal_mean([](Quad z) { return math::log1p(math::exp(z)); }),
       normal_mean([](Quad z) { return 1 / (2 + math::exp(z) + math::exp(-z)); })}};
  return families[any_int(0, 2)];
}

bool holds(int k) {
  const Family& family = any_family();
  const Quad m = any_fraction(-1, 1);
  return equal(population_loss(family.model, m), family.mean_b - family.mean_curvature * math::power(m, k), 4) &&
         recovers_with_exponent(family.model, k);
}

RC_GTEST_PROP(proposition_2_4, Holds, ()) { RC_ASSERT(holds(1)); }

TEST(proposition_2_4, WrongVersions) {
  reject("φ quadratic in m", always([] { return holds(2); }));
}

}  // namespace sgdref::proofs::proposition_2_4
