// The random words and the laws of the variates.
#include <algorithm>

#include "sgdref/random/variates.hpp"
#include "support/dice.hpp"
#include "support/statistics.hpp"

namespace sgdref::test {
namespace {

using Block = std::array<std::uint32_t, 4>;

Block block_at(const Address& address, std::uint64_t block) {
  Block words{};
  random_words(address, 4 * block, words);
  return words;
}

// Random123's known answers. The counter is (block, stream, row) and the key is the seed, low halves first.
TEST(Philox, GivesTheKnownAnswers) {
  EXPECT_EQ(block_at({0, Stream::theta, 0}, 0), (Block{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(block_at({0x299f31d0a4093822, static_cast<Stream>(0x85a308d3), 0x0370734413198a2e}, 0x243f6a88),
            (Block{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

RC_GTEST_PROP(Variates, ARowDrawnAtOnceEqualsItsEntriesDrawnAlone, ()) {
  Dice dice;
  const auto law = static_cast<Law>(dice.between(0, 4));
  const Address address{static_cast<std::uint64_t>(dice.seed()), Stream::sample, 7};
  std::vector<double> row(dice.between(1, 2100));
  draw(law, address, row);
  for (std::size_t i = 0; i < row.size(); ++i) {
    RC_ASSERT(row[i] == draw_one(law, address, i));
    if (law != Law::unit) RC_ASSERT(row[i] == static_cast<double>(static_cast<float>(row[i])));
  }
}

double distribution_function(Law law, double x) {
  switch (law) {
    case Law::normal:
      return std::erfc(-x / std::numbers::sqrt2) / 2;
    case Law::rademacher:
      return x < -1 ? 0 : x < 1 ? 0.5 : 1;
    case Law::uniform:
      return std::clamp(0.5 + x / std::sqrt(12.0), 0.0, 1.0);
    case Law::laplace:
      return 0.5 + std::copysign(0.5 * std::expm1(-std::abs(x) * std::numbers::sqrt2), x);
    default:
      return std::clamp(x, 0.0, 1.0);
  }
}

// Five laws: a false alarm has probability under 5·10⁻⁹. Each sample, made 5% wider, must be rejected.
TEST(Variates, FollowTheirLaws) {
  constexpr int n = 400'000;
  for (const Law law : {Law::normal, Law::rademacher, Law::uniform, Law::laplace, Law::unit}) {
    std::vector<double> values(n);
    draw(law, {1, Stream::sample, 0}, values);
    std::sort(values.begin(), values.end());
    const auto distance = [&](double stretch) {
      double worst = 0;
      for (int k = -256; k <= 256; ++k) {
        const auto below = std::upper_bound(values.begin(), values.end(), k / 64.0 / stretch) - values.begin();
        worst = worse(worst, std::abs(static_cast<double>(below) / n - distribution_function(law, k / 64.0)));
      }
      return worst;
    };
    EXPECT_LE(distance(1), frequency_limit(n)) << static_cast<int>(law);
    EXPECT_GT(distance(1.05), frequency_limit(n)) << static_cast<int>(law);
  }
}

}  // namespace
}  // namespace sgdref::test
