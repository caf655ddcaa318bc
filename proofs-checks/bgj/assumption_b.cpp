// BGJ Assumption B, which Propositions 2.1 to 2.10 assert for their models. With H = L − φ, the spherical gradient
// has E(∇H·θ)² ≤ C and E‖∇H‖^(4+ι) ≤ C N^((4+ι)/2), with one C for every N. Here ι = 1.
//
// Reading, over a factor of 8 in N. Neither part needs a variance, which the heavy tails would hide.
// - With x and θ in the first two coordinates, the two dimensions share their seeds, and so those tails. A batch's
//   estimate of either C at most doubles, with probability 0.9 or more.
// - That cannot see how the entries add up along θ. So for vectors and matrices θ is also (1, …, 1)/√N, with other
//   seeds at each N. The estimate of the first C then grows by at most half, with probability ½ or more.
// Each comparison must reject a model whose C grows like √N. False alarms: 10⁻⁶ for each comparison.
//
// Sampling could miss an event as rare as that of refuted/isotropic_features.cpp. These laws have none.
#include "kit/claim.hpp"

namespace sgdref::proofs::assumption_b {

const Claim claim(__FILE__, Evidence::statistical, "BGJ Assumption B",
                  "E(∇H·θ)² and E‖∇H‖⁵/N^(5/2) do not grow with N, for each model with independent entries");

// θ and x are spread evenly over all N coordinates if `dense`, and N is then even.
std::array<double, 2> constants(const Model& model, std::size_t N, double m, std::uint64_t batch, bool dense) {
  Matrix<double> theta(N), across(N);
  if (dense) {
    for (std::size_t i = 0; i < N; ++i) {
      theta[i] = 1 / std::sqrt(static_cast<double>(N));
      across[i] = i % 2 == 0 ? theta[i] : -theta[i];
    }
  } else {
    theta[0] = across[1] = 1;
  }
  const Matrix<double> x = m * theta + std::sqrt(1 - m * m) * across;
  const double slope = population_loss(model, m, 1);
  std::array<double, 2> sums{};
  Sample sample;
  for (std::uint64_t row = 0; row < 32; ++row) {
    model.draw({batch, row}, theta, sample);
    const Matrix<double> H = gradient_error(model, x, theta, sample, slope);
    sums[0] += std::pow(dot(H, theta), 2);
    sums[1] += std::pow(dot(H, H) / static_cast<double>(N), 2.5);
  }
  return sums;
}

std::size_t smaller_dimension(const Model& model) { return std::array{64, 8, 5}.at(model.orders().back() - 1); }

// For each of the two constants.
std::array<Tally, 2> at_most_double(const Model& model, double m) {
  const std::size_t N = smaller_dimension(model);
  std::array<Tally, 2> result;
  for (std::uint64_t batch = 1; batch <= trials(); ++batch) {
    const auto small = constants(model, N, m, batch, false), large = constants(model, 8 * N, m, batch, false);
    for (const int k : {0, 1}) result[k].add(large[k] <= 2 * small[k]);
  }
  return result;
}

Tally keeps_its_median(const Model& model) {
  const std::size_t N = smaller_dimension(model);
  Tally result;
  for (std::uint64_t batch = 1; batch <= trials(64); ++batch)
    result.add(constants(model, 8 * N, 0.5, 2 * batch, true)[0] <=
               1.5 * constants(model, N, 0.5, 2 * batch + 1, true)[0]);
  return result;
}

TEST(assumption_b, Holds) {
  Tally least{1 << 30, 0};
  for (const auto& [name, model] : every_model()) {
    for (const double m : sized<Values>({0.5}, {0, 0.5, 0.9})) {
      for (const Tally& found : at_most_double(model, m)) EXPECT_TRUE(supports(found)) << name << " at m = " << m;
    }
    if (model.orders().back() > 2) continue;
    const Tally found = keeps_its_median(model);
    EXPECT_TRUE(found.at_least(0.5)) << name;
    if (found.successes < least.successes) least = found;
  }
  note(fmt::format("{} models, {} batches of 32 samples at each overlap", every_model().size(), trials()));
  note(fmt::format("dense θ, the least count: {} of {}", least.successes, least.trials));
  note_strength(fmt::format("dense θ: finds ¼ for ½ with power {:.3f}", least.power(0.5, 0.25)));
}

// The spiked vector W + θ, where entry i of W becomes change(W_i, i, N, ξ), and ξ is one random sign for them all.
Model with_noise(const std::function<double(double, std::size_t, double, double)>& change) {
  Model model = tensor(1);
  model.draw = [change, plain = model.draw](const Source& source, const Matrix<double>& theta, Sample& sample) {
    plain(source, theta, sample);
    Matrix<double>& Y = sample.arrays[0];
    const double xi = source.latent(Law::rademacher);
    for (std::size_t i = 0; i < Y.size(); ++i)
      Y[i] = theta[i] + change(Y[i] - theta[i], i, static_cast<double>(Y.size()), xi);
  };
  return model;
}

// Each model breaks one of the two bounds, and keeps the other.
TEST(assumption_b, ModelsThatBreakIt) {
  const auto along = at_most_double(
      with_noise([](double w, std::size_t i, double N, double) { return i < 2 ? w * std::pow(N, 0.25) : w; }), 0.5);
  reject("a model with noise of variance √N along θ", along[0].mostly());
  const auto across = at_most_double(
      with_noise([](double w, std::size_t i, double N, double) { return i < 2 ? w : w * std::pow(N, 0.1); }), 0.5);
  reject("a model with E‖∇H‖⁵ of order N³", across[1].mostly());
  EXPECT_TRUE(along[1].mostly() && across[0].mostly());
  const Model shared =
      with_noise([](double w, std::size_t, double N, double xi) { return w + xi / std::pow(N, 0.25); });
  reject("a model whose entries share a term of size N^(−1/4)", keeps_its_median(shared).at_least(0.5));
}

}  // namespace sgdref::proofs::assumption_b
