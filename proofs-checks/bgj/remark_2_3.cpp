// BGJ Remark 2.3. If the fitted f and the true f* share only A = u_2(f)u_2(f*) and B = u_4(f)u_4(f*), then
// φ = c − 2(Am² + Bm⁴), and
//   A > 0, B ≥ −A/2   strong recovery, k = 2         A > 0, B < −A/2     a stall at m = √(A/(−2B))
//   A = 0, B > 0      strong recovery, k = 4         A < 0, or A = 0 > B  no recovery;    A = B = 0  φ is flat.
#include "kit/claim.hpp"
#include "sgdref/theory/landscape.hpp"

namespace sgdref::proofs::remark_2_3 {

const Claim claim(__FILE__, Evidence::exact, "BGJ Remark 2.3",
                  "A mis-specified activation gives strong, weak or no recovery, by the signs of A and B");

bool holds(double boundary) {
  using Outcome = Landscape::Outcome;
  const int A = any_int(-2, 4);
  const int B = any_int(-4, 2);
  const Model model =
      single_index(R"({"hermite": [0, 0, 1, 1, 1]})", fmt::format(R"({{"hermite": [0, 1, {}, 0, {}]}})", A, B));
  const Quad m = any_fraction(-1, 1);
  if (!equal(population_loss(model, m), 4 + A * A + B * B - 2 * (A + B * m * m) * m * m, 64)) return false;
  const Landscape shape = landscape(model);
  if (A == 0 && B == 0) return shape.outcome == Outcome::flat;
  if (shape.exponent != (A == 0 ? 4 : 2)) return false;
  if (A < 0 || (A == 0 && B < 0)) return shape.outcome == Outcome::none;
  if (B >= -boundary * A) return shape.outcome == Outcome::strong_recovery;
  return shape.outcome == Outcome::stall && equal(shape.rho * shape.rho, Quad(A) / (-2 * B));
}

RC_GTEST_PROP(remark_2_3, Holds, ()) { RC_ASSERT(holds(0.5)); }

TEST(remark_2_3, WrongVersions) {
  reject("strong recovery down to B = −A", always([] { return holds(1); }));
}

}  // namespace sgdref::proofs::remark_2_3
