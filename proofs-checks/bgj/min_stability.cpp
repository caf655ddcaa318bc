// BGJ §2.5.2. Two independent spiked tensors of orders p and q with one θ, under the sum of their losses, have the
// information exponent min(p, q).
#include "kit/claim.hpp"

namespace sgdref::proofs::min_stability {

const Claim claim(__FILE__, Evidence::exact, "BGJ §2.5.2", "The sum of two tensor losses has exponent min(p, q)");

bool holds(bool least) {
  const int p = any_int(1, 4), q = any_int(1, 4);
  const double lambda = any_fraction(0.1, 4), mu = any_fraction(0.1, 4);
  const Matrix<Quad> x = any_frame(3), theta = any_frame(3);
  const Model model =
      model_of(fmt::format(R"("tensor-tensor", "orders": [{}, {}], "snrs": [{}, {}])", p, q, lambda, mu));
  const SampleOf<Quad> mean_sample{{Quad(lambda) * tensor_power(theta, p), Quad(mu) * tensor_power(theta, q)}};
  const Quad m = dot(x, theta);
  const Quad slope = -2 * (lambda * p * math::power(m, p - 1) + mu * q * math::power(m, q - 1));
  return equal(mean_slope(model, x, theta, {mean_sample}), slope * (1 - m * m), 64) &&
         equal(population_loss(model, m, 1), slope, 64) &&
         recovers_with_exponent(model, least ? std::min(p, q) : std::max(p, q));
}

RC_GTEST_PROP(min_stability, Holds, ()) { RC_ASSERT(holds(true)); }

TEST(min_stability, WrongVersions) {
  reject("max(p, q)", always([] { return holds(false); }));
}

}  // namespace sgdref::proofs::min_stability
