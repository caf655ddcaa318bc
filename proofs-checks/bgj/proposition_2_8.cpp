// BGJ Proposition 2.8. The spiked tensor Y = W + λθ^⊗p with centred noise has φ(m) = −2λm^p, so its exponent is p.
// The mean runs over the centred law on W and −W, for a drawn W.
#include "kit/claim.hpp"

namespace sgdref::proofs::proposition_2_8 {

const Claim claim(__FILE__, Evidence::exact, "BGJ Proposition 2.8",
                  "The spiked tensor has φ = −2λm^p and exponent p");

bool holds(int shift) {
  const int p = any_int(1, 4);
  const int N = any_int(2, 4);
  const double lambda = any_fraction(0.1, 4);
  const Matrix<Quad> x = any_frame(N), theta = any_frame(N);
  const Matrix<Quad> signal = Quad(lambda) * tensor_power(theta, p);
  const Matrix<Quad> W = any_matrix(signal.size());
  const Model model = model_of(fmt::format(R"("spiked-tensor", "order": {}, "snr": {})", p, lambda));
  const Quad m = dot(x, theta);
  const int k = p + shift;
  return equal(population_loss(model, m), -2 * lambda * math::power(m, k), 8) &&
         equal(mean_slope(model, x, theta, {{{signal + W}}, {{signal - W}}}),
               -2 * lambda * k * math::power(m, k - 1) * (1 - m * m), 256) &&
         recovers_with_exponent(model, k);
}

RC_GTEST_PROP(proposition_2_8, Holds, ()) { RC_ASSERT(holds(0)); }

TEST(proposition_2_8, WrongVersions) {
  reject("exponent p + 1", always([] { return holds(1); }));
}

}  // namespace sgdref::proofs::proposition_2_8
