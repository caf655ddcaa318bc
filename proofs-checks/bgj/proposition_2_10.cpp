// BGJ Proposition 2.10. The mixture of N(θ, I) and N(−θ, I) with weights w and 1 − w, under its negative
// log-likelihood, meets Assumption A. Its exponent is 2 for w = ½, and 1 otherwise.
#include "kit/claim.hpp"

namespace sgdref::proofs::proposition_2_10 {

const Claim claim(__FILE__, Evidence::exact, "BGJ Proposition 2.10",
                  "The Gaussian mixture has exponent 2 at equal weights, and 1 otherwise");

struct Mixture {
  double w;
  Model model;
};

const std::vector<Mixture>& mixtures() {
  static const auto all = [] {
    std::vector<Mixture> made;
    for (const double w : {0.125, 0.5, 0.515625, 0.75})
      made.push_back({w, model_of(fmt::format(R"("mixture", "weight": {})", w))});
    return made;
  }();
  return all;
}

bool has_population_loss(double share_of_log_odds) {
  const Mixture& mixture = mixtures()[any_int(0, 3)];
  const Quad w = mixture.w;
  const Quad m = any_fraction(-1, 1);
  const Quad h = share_of_log_odds * math::log(w / (1 - w));
  const auto loss = [h](Quad s) { return -math::log((math::exp(s + h) + math::exp(-s - h)) / 2); };
  return equal(population_loss(mixture.model, m),
               normal_mean([&](Quad z) { return w * loss(z + m) + (1 - w) * loss(z - m); }), 4);
}

bool has_exponents(int at_equal_weights) {
  return std::all_of(mixtures().begin(), mixtures().end(), [&](const Mixture& mixture) {
    return recovers_with_exponent(mixture.model, mixture.w == 0.5 ? at_equal_weights : 1);
  });
}

RC_GTEST_PROP(proposition_2_10, PopulationLoss, ()) { RC_ASSERT(has_population_loss(0.5)); }

TEST(proposition_2_10, Exponents) { EXPECT_TRUE(has_exponents(2)); }

TEST(proposition_2_10, WrongVersions) {
  reject("h = log(w/(1 − w))", always([] { return has_population_loss(1); }));
  reject("exponent 1 at every weight", has_exponents(1));
}

}  // namespace sgdref::proofs::proposition_2_10
