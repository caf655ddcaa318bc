// For r spikes in normal noise, the chain in R^(3r) and the shortcut without a tensor both have exactly the law of
// the dense simulation. Each entry of M is compared, and so are m_12 − m_21, which shows turns within the frame,
// and ‖M‖. False alarms: 10⁻⁶ for each of them.
#include "kit/claim.hpp"
#include "sgdref/arithmetic/machine.hpp"
#include "sgdref/model/tensor_noise.hpp"
#include "sgdref/optimiser/training.hpp"

namespace sgdref::proofs::spike_chain {

const Claim claim(__FILE__, Evidence::statistical, "sgdref, spike chain",
                  "For r spikes the chain and the shortcut have the law of the dense simulation");

std::uint64_t sample_size() { return sized(2000, 20000); }

std::vector<Values> laws(const std::function<Matrix<double>(std::uint64_t)>& run, std::uint64_t stream) {
  const std::uint64_t runs = sample_size();
  std::vector<Values> result;
  for (std::uint64_t k = 0; k < runs; ++k) {
    const Matrix<double> M = run(stream * runs + k);
    Values numbers(M.begin(), M.end());
    numbers.insert(numbers.end(), {M(0, 1) - M(1, 0), norm(M)});
    result.resize(numbers.size());
    for (std::size_t i = 0; i < numbers.size(); ++i) result[i].push_back(numbers[i]);
  }
  return result;
}

// One step with √p Ξ for the noise, which is the wrong law for p = 2.
Matrix<double> step_with_plain_noise(Case c, std::uint64_t run) {
  c.seed += run;
  const Inputs inputs = drawn_inputs(c);
  const SpikedNoise& noise = c.model.tensors[0];
  const auto step = [&](const Value& X, const Value& Xi) {
    const Value signal = gradient_in_law(noise, std::sqrt(c.N()), Value(inputs.theta), X, 0.0 * X);
    const Value G = column_weights(noise, Manifold::stiefel, X.columns()) * (signal + std::sqrt(noise.order) * Xi);
    return polar_factor(X - c.step_size * Stiefel::project(Gradient::riemannian, X, G));
  };
  const Matrix<double>& X = inputs.start;
  return inner(inputs.theta, evaluate(step, X, normal_matrix({c.seed, Stream::sample}, X.rows(), X.columns())));
}

bool agree(const std::vector<Values>& a, const std::vector<Values>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), same_law);
}

std::vector<Values> laws(const Case& c, Method method, std::uint64_t stream) {
  return laws([&](std::uint64_t run) { return simulate(c, method, run); }, stream);
}

TEST(spike_chain, AgreesInLaw) {
  for (const int p : {2, 3}) {
    for (const auto& [snrs, N, m0] :
         {std::tuple{Values{1.2, 1}, 6.0, std::optional(0.8)}, {{1.5, 1, 0.5}, 10.0, std::nullopt}}) {
      Case c = setting(spikes(p, snrs), N, 0.1 * N, 1, m0);
      if (!m0) c.start.kind = Start::Kind::uniform;
      c.steps = 3;
      Case shortcut = c, quieter = c;
      shortcut.shortcut = true;
      quieter.update.batch = 4;
      const std::vector<Values> dense = laws(c, Method::full, 0);
      EXPECT_TRUE(agree(dense, laws(c, Method::chain, 1))) << "p = " << p << ", N = " << N;
      EXPECT_TRUE(agree(dense, laws(shortcut, Method::full, 2))) << "p = " << p << ", N = " << N;
      if (m0) reject("half the noise", agree(dense, laws(quieter, Method::chain, 1)));
    }
  }
  note_strength(fmt::format("finds a gap of {:.3f} between distributions", same_law_resolution(sample_size())));
}

TEST(spike_chain, OnlyMatricesNeedSymmetricNoise) {
  const auto plain_noise_agrees = [](int p) {
    Case c = setting(spikes(p, {1.2, 1}), 6, 0.6, 1, 0.8);
    c.steps = 1;
    return agree(laws(c, Method::full, 0),
                 laws([&](std::uint64_t run) { return step_with_plain_noise(c, run); }, 1));
  };
  EXPECT_TRUE(plain_noise_agrees(3));
  reject("noise that is not symmetrised for p = 2", plain_noise_agrees(2));
}

}  // namespace sgdref::proofs::spike_chain
