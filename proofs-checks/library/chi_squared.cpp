// The chains' χ² generator has the χ² law. The distribution function comes from the recurrence in ν, which shares
// nothing with the generator. False alarms: 10⁻⁶ for each ν.
#include "kit/claim.hpp"
#include "sgdref/random/variates.hpp"

namespace sgdref::proofs::chi_squared {

const Claim claim(__FILE__, Evidence::statistical, "sgdref, χ² variates",
                  "The chains' generator has the χ² law, from 1 to 10⁵ degrees of freedom");

// F_{ν+2}(x) = F_ν(x) − (x/2)^(ν/2) e^(−x/2)/Γ(ν/2 + 1).
double cdf(int nu, double x) {
  double F = nu % 2 == 0 ? 1 : std::erf(std::sqrt(std::max(x, 0.0) / 2));
  for (int k = nu % 2; k < nu; k += 2) F -= std::exp(k / 2.0 * std::log(x / 2) - x / 2 - std::lgamma(k / 2.0 + 1));
  return F;
}

Values normals() {
  Values x(sized(200000, 2000000));
  draw(Law::normal, {1, Stream::chain, 0}, x);
  return x;
}

TEST(chi_squared, HasItsLaw) {
  for (const int nu : {1, 2, 3, 6, 31, 2998, 100000}) {
    Values x = normals();
    std::vector<std::uint32_t> words(x.size());
    random_words({1, Stream::chain, 1}, 0, words);
    to_chi_squared(nu, x, words.data(), {1, Stream::chain_retry, 0});
    EXPECT_TRUE(has_law(x, [nu](double at) { return cdf(nu, at); })) << "ν = " << nu;
    if (nu < 100) reject("one more degree of freedom", has_law(x, [nu](double at) { return cdf(nu + 1, at); }));
  }
  note_strength(fmt::format("finds a gap of {:.3f} between distributions", law_resolution(normals().size())));
}

TEST(chi_squared, WrongVersions) {
  Values x = normals();
  const double d = 3 / 2.0 - 1 / 3.0;
  for (double& value : x) value = 2 * d * std::pow(1 + value / std::sqrt(9 * d), 3);
  reject("the proposal, never rejected", has_law(x, [](double at) { return cdf(3, at); }));
}

}  // namespace sgdref::proofs::chi_squared
