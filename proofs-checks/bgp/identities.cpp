// The algebra behind BGP. With M = VᵀX, Y = W + √N Σ λ_i v_i^⊗p and D_ij = p λ_i λ_j m_ij^(p−1):
//   the population loss is Φ = −√N Σ_ij λ_i λ_j m_ij^p;
//   P_X(G) = G − ½X(XᵀG + GᵀX) is tangent, so Z = X + U has ZᵀZ = I + UᵀU;
//   in τ = η√N t the mean step is dM/dτ = D − ½M(MᵀD + DᵀM);
//   for p = 2 and λ = 1, S = MᵀM obeys dS/dτ = 4(S − S²), so its eigenvalues rise to 1;
//   near the start m = m_0(1 − cτ)^(−1/(p−2)), with c = p(p − 2) λ_i λ_j m_0^(p−2).
#include "kit/claim.hpp"
#include "sgdref/model/one_sample.hpp"
#include "sgdref/space/stiefel.hpp"
#include "sgdref/theory/spikes.hpp"

namespace sgdref::proofs::identities {

const Claim claim(__FILE__, Evidence::exact, "BGP, population dynamics",
                  "The loss, the projection, dM/dτ and its solution near the start");

struct Instance {
  int p = any_int(2, 4);
  std::size_t N = any_int(3, 4);
  Values lambda{any_fraction(2, 3), any_fraction(0.5, 2)};
  Model model = spikes(p, lambda);
  Matrix<Quad> V = any_frame(N, 2), X = any_frame(N, 2), M = inner(V, X);

  // The dense gradient on the tensor without noise, whose spikes have the factor N^(power/2).
  [[nodiscard]] Matrix<Quad> mean_gradient(int power = 1) const {
    const auto spike = [&](std::size_t i) {
      return Quad(lambda[i]) * tensor_power(transpose(rows_of(transpose(V), i, 1)), p);
    };
    return gradient_at<Quad>(model, X, {{math::power(math::sqrt(Quad(N)), power) * (spike(0) + spike(1))}});
  }

  [[nodiscard]] Matrix<Quad> projected(const Matrix<Quad>& G) const {
    return evaluate(std::bind_front(Stiefel::project, Gradient::riemannian), X, G);
  }
};

constexpr double scale = 256;  // above p√N λ²

// The loss is homogeneous of degree p in X, so it is ⟨∇L, X⟩/p.
bool has_loss(bool root_of_N) {
  const Instance s;
  return equal(dot(s.mean_gradient(root_of_N ? 1 : s.p), s.X) / s.p,
               spike_loss(s.model.tensors[0], static_cast<double>(s.N), s.M), scale);
}

bool is_tangent(bool symmetrised) {
  const Instance s;
  Matrix<Quad> U = any_matrix(s.N, 2);
  if (symmetrised) {
    U = s.projected(U);
  } else {
    U = U - s.X * (Quad(0.5) * inner(s.X, U));
  }
  return equal(defect(s.X + U), inner(U, U), scale);
}

// Entry by entry, the correction is ½ Σ_kl m_il (m_kl D_kj + D_kl m_kj).
bool has_velocity(bool index_il) {
  const Instance s;
  const Matrix<Quad>& M = s.M;
  const auto D = [&](int i, int j) { return s.p * s.lambda[i] * s.lambda[j] * math::power(M(i, j), s.p - 1); };
  Matrix<Quad> expected(2, 2);
  for (const int i : {0, 1}) {
    for (const int j : {0, 1}) {
      expected(i, j) = D(i, j);
      for (const int k : {0, 1}) {
        for (const int l : {0, 1})
          expected(i, j) -= (index_il ? M(i, l) : M(l, j)) * (M(k, l) * D(k, j) + D(k, l) * M(k, j)) / 2;
      }
    }
  }
  const Matrix<Quad> G = s.projected(s.mean_gradient());
  return equal(spike_velocity(s.model.tensors[0], M), expected, scale) &&
         equal(inner(s.V, G), -math::sqrt(Quad(s.N)) * expected, scale);
}

bool is_logistic(double first_snr) {
  const Matrix<Quad> M = Instance().M;
  const Matrix<Quad> dM = spike_velocity({2, {first_snr, 1}}, M), S = inner(M, M);
  return equal(inner(M, dM) + inner(dM, M), Quad(4) * (S - S * S), scale);
}

// Separating dm/dτ = p w m^(p−1) gives τ. The library works in double here; `at` has a condition number of at most
// (ε/m_0)^(p−2) ≤ 2¹⁰, so 2⁻³⁸ allows 32 roundings.
bool solves_early_growth(bool factor_p) {
  const EarlyGrowth growth{any_int(3, 4), any_fraction(0.5, 4), any_fraction(0.01, 0.2)};
  const double epsilon = any_fraction(0.25, 0.5);
  const int q = growth.p - 2;
  const double tau =
      (std::pow(growth.m0, -q) - std::pow(epsilon, -q)) / (q * (factor_p ? growth.p : 1) * growth.weight);
  return std::abs(growth.time_to(epsilon) / tau - 1) <= 0x1p-38 &&
         std::abs(growth.at(tau) / epsilon - 1) <= 0x1p-38;
}

RC_GTEST_PROP(identities, Loss, ()) { RC_ASSERT(has_loss(true)); }
RC_GTEST_PROP(identities, Projection, ()) { RC_ASSERT(is_tangent(true)); }
RC_GTEST_PROP(identities, Velocity, ()) { RC_ASSERT(has_velocity(true)); }
RC_GTEST_PROP(identities, EqualSpikes, ()) { RC_ASSERT(is_logistic(1)); }
RC_GTEST_PROP(identities, NearTheStart, ()) { RC_ASSERT(solves_early_growth(true)); }

TEST(identities, WrongVersions) {
  reject("a signal of √(N^p)", always([] { return has_loss(false); }));
  reject("no GᵀX in the projection", always([] { return is_tangent(false); }));
  reject("m_lj for m_il in the correction", always([] { return has_velocity(false); }));
  reject("the equation for MᵀM at unequal λ", always([] { return is_logistic(2); }));
  reject("no factor p near the start", always([] { return solves_early_growth(false); }));
}

}  // namespace sgdref::proofs::identities
