// BGJ §4.1. In every step r = ‖x + U‖ has r² = 1 + ‖U‖², so 1 ≤ r ≤ 1 + ‖U‖²/2. Normalising therefore moves the
// overlap little: |m' − (m + U·θ)| ≤ ½‖U‖²|m + U·θ|. The steps are the library's, in quad, on every model.
#include "kit/claim.hpp"
#include "sgdref/run/stepper.hpp"

namespace sgdref::proofs::section_4_1 {

const Claim claim(__FILE__, Evidence::exact, "BGJ §4.1",
                  "Normalising changes m by at most ½‖U‖² of itself, in every step");

bool holds(double radial, double along_theta, Gradient gradient = Gradient::riemannian) {
  static const std::vector<Named> models = every_model();
  const Model& model = models[any_int(0, static_cast<int>(models.size()) - 1)].model;
  const int N = any_int(2, 6);
  Case c = setting(model, N, std::ldexp(1.0, any_int(-12, 2)), 1);
  c.seed = any_int(0, 1000);
  c.update.gradient = gradient;
  const Inputs inputs = drawn_inputs(c);
  const Matrix<Quad> theta = rounded_to<Quad>(inputs.theta);
  Stepper<Quad> stepper({c, inputs});
  Matrix<Quad> x = any_frame(N);
  for (std::uint64_t t = 1; t <= 4; ++t) {
    const Matrix<Quad> before = x;
    stepper.step(x, t);
    const Matrix<Quad> z = before + stepper.update();
    const Quad U2 = dot(stepper.update(), stepper.update());
    const Quad r = norm(z);
    const Quad rounding = 0x1p-96 * (1 + U2);
    if (!(equal(r * r, 1 + U2, 1 + U2) && r >= 1 - rounding && r <= 1 + radial * U2 + rounding &&
          magnitude(dot(x, theta) - dot(z, theta)) <= along_theta * U2 * magnitude(dot(z, theta)) + rounding))
      return false;
  }
  return true;
}

RC_GTEST_PROP(section_4_1, Holds, ()) { RC_ASSERT(holds(0.5, 0.5)); }

TEST(section_4_1, WrongVersions) {
  reject("r ≤ 1 + 0.49‖U‖²", always([] { return holds(0.49, 0.5); }));
  reject("0.49 for ½ in the bound on m", always([] { return holds(0.5, 0.49); }));
  reject("without the projection", always([] { return holds(0.5, 0.5, Gradient::euclidean); }));
}

}  // namespace sgdref::proofs::section_4_1
