// The stream against two outside sources: its authors' Random123, and the known answers, which a NumPy port made.
#include <Random123/philox.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <nlohmann/json.hpp>

#include "sgdref/io/files.hpp"
#include "sgdref/random/variates.hpp"

namespace known_answers {

using namespace sgdref;

RC_GTEST_PROP(Stream, EqualsRandom123,
              (std::uint64_t seed, std::uint64_t row, std::uint32_t first_block, std::uint8_t count)) {
  const auto low = [](std::uint64_t n) { return static_cast<std::uint32_t>(n); };
  first_block /= 2;
  std::vector<std::uint32_t> words(count);
  random_words({seed, Stream::sample_2, row}, 4 * std::uint64_t{first_block}, words);
  for (std::uint32_t i = 0; i < count; ++i) {
    RC_ASSERT(words[i] ==
              philox4x32_R(10, {{first_block + i / 4, 4, low(row), low(row >> 32)}}, {{low(seed), low(seed >> 32)}})
                  .v[i % 4]);
  }
}

TEST(Stream, GivesTheKnownVariatesAloneAndInVectors) {
  const Json answers = read_json(SGDREF_DATA "/random-known-answers.json").at("variates");
  ASSERT_GE(answers.size(), 40U);
  for (const Json& answer : answers) {
    const Law law = Field(answer, "known answers").choice<Law>("law", law_names);
    const std::vector<std::uint32_t> words(9, answer.at("word").get<std::uint32_t>());
    std::vector<double> values(9);
    variates(law, words, values.data());
    EXPECT_EQ(values, std::vector(9, std::stod(answer.at("value").get<std::string>()))) << answer;
  }
}

}  // namespace known_answers
