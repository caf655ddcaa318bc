// BGJ Lemma 4.2. Normalising takes a term of second order in δ from the overlap, and a small enough δ keeps that
// term below a share of the drift. Our copy lacks the lemma's formulas. With −φ'(m) ≈ a m^(k−1), we test this:
//
//     if ‖∇L‖²/N ≤ ℓ, m ≥ m_low > 0, and δ ≤ a m_low^max(k−2,0)/ℓ, then m − m/‖x + U‖ ≤ ½ηa m^(k−1).
//
// The paper takes m_low of order 1/√N, which is why δ must be of order N^(−(k−2)/2). The steps are the library's,
// in quad, and each has the least ℓ and the largest δ that the statement allows.
#include "kit/claim.hpp"
#include "sgdref/run/stepper.hpp"

namespace sgdref::proofs::lemma_4_2 {

const Claim claim(__FILE__, Evidence::exact, "BGJ Lemma 4.2 †",
                  "Below a bound on δ, what normalising takes from m is at most half the drift");

// m_low is `floor` times m.
bool holds(double share, double floor) {
  static const std::vector<Learner> learners = every_learner();
  const Learner& learner = learners[any_int(0, static_cast<int>(learners.size()) - 1)];
  const int N = any_int(3, 12);
  Case c = setting(learner.model, N, N, 1, any_fraction(0.01, 0.9));
  c.seed = any_int(0, 1000);
  const auto step = [&c] {
    const Inputs inputs = drawn_inputs(c);
    Stepper<Quad> stepper({c, inputs});
    Matrix<Quad> x = rounded_to<Quad>(inputs.start);
    stepper.step(x, 1);
    return dot(stepper.update(), stepper.update());
  };
  const Quad level = step() / N;  // at η = 1 the update is the gradient
  if (level == 0) return true;
  const Quad m = c.start.value[0];
  const Quad delta = learner.a * math::power(Quad(floor * m), std::max(learner.k - 2, 0)) / level;
  c.step_size = static_cast<double>(delta / N * (1 - 0x1p-52));  // rounded down
  return m - m / math::sqrt(1 + step()) <=
         share * c.step_size * learner.a * math::power(m, learner.k - 1) + 0x1p-96;
}

RC_GTEST_PROP(lemma_4_2, Holds, ()) { RC_ASSERT(holds(0.5, 1) && holds(0.5, any_fraction(0.01, 1))); }

TEST(lemma_4_2, WrongVersions) {
  reject("0.49 of the drift", always([] { return holds(0.49, 1); }));
  reject("down to m = m_low/2", always([] { return holds(0.5, 2); }));
}

}  // namespace sgdref::proofs::lemma_4_2
