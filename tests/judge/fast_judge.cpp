// The fast judge for ridge models is held to the general one, which runs the step's own text.
#include "sgdref/judge/judge.hpp"
#include "support/cases.hpp"
#include "support/judging.hpp"

namespace sgdref::test {
namespace {

struct TwoJudges {
  Json json;
  Claim claim;
  State x;
  State exact;  // step 1 from x in MPFR, as a golden takes it

  static TwoJudges random(Dice& dice) {
    std::string model = random_sphere_model(dice);
    while (has_tensors(model)) model = random_sphere_model(dice);
    Json json = random_case(dice, model, 1, 1e-3, 3);
    json["update"] = dice.among(
        std::vector<Json>{Json::object(), {{"gradient", "euclidean"}}, {{"retraction", "polar-tangent"}}});
    auto [c, inputs] = problem_of(json);
    // The judged program holds x exactly, whatever its format.
    inputs.start.assign([](double xi) { return to_binary32(xi); }, inputs.start);
    const Claim claim{{c, inputs}, dice.among(std::array{binary32, binary64, binary128})};
    const auto path = Path::in_bits(256, claim);
    path->step(1);
    return {json, claim, {inputs.start, {}}, path->state()};
  }

  [[nodiscard]] Finding fast(const State& y) const { return Judge::of(claim)->check(1, x, y); }
  [[nodiscard]] Finding general(const State& y) const { return Judge::general(claim)->check(1, x, y); }
};

// Otherwise the properties below would compare the general judge with itself.
RC_GTEST_PROP(FastJudge, IsTheOneThatRidgeModelsGet, ()) {
  Dice dice;
  const Claim claim = TwoJudges::random(dice).claim;
  const auto fast = Judge::of(claim);
  const auto general = Judge::general(claim);
  const Judge& one = *fast;
  const Judge& other = *general;
  RC_ASSERT(typeid(one) != typeid(other));
}

// The exact step has been rounded once, and every bound has room for more than six roundings.
RC_GTEST_PROP(FastJudge, AgreesOnTheExactStep, ()) {
  Dice dice;
  const TwoJudges two = TwoJudges::random(dice);
  const Finding fast = two.fast(two.exact);
  const Finding general = two.general(two.exact);
  RC_ASSERT(fast.judged && general.judged);
  RC_ASSERT(fast.ratio() <= 1.0 / 3 && general.ratio() <= 1.0 / 3);
  RC_ASSERT(std::abs(fast.update - general.update) <= 1e-12 * (1 + general.update));
}

// The fast judge is sharper, because it knows that g's error is shared. It spends six spare roundings on g as well
// as on each coordinate, and takes the error of G·x as twice that of a·x. So what it passes, the general judge
// finds within three of its bounds. The errors tried run from far below rounding to far above it.
RC_GTEST_PROP(FastJudge, PassesNothingThatTheGeneralOneRulesOut, ()) {
  Dice dice;
  const TwoJudges two = TwoJudges::random(dice);
  const Matrix<Quad> exact = two.exact.as<Quad>();
  Matrix<double> one_entry = 0.0 * two.x.x;
  one_entry[dice.between(0, static_cast<int>(one_entry.size()) - 1)] = 1;
  for (const Matrix<double>& along :
       {two.exact.x, two.exact.x - two.x.x, dice.normals(one_entry.size(), 1), one_entry}) {
    bool failed = norm(along) < 1e-6;
    for (double size = two.claim.precision.storage.roundoff() / 4; size < 1e3; size *= 2) {
      const State y = state_of(exact + Quad(size) * rounded_to<Quad>(along));
      if (two.fast(y).fails()) {
        failed = true;
        break;
      }
      if (!(two.general(y).ratio() <= 3)) RC_FAIL(fmt::format("{}: an error of {}", two.json.dump(), size));
    }
    RC_ASSERT(failed);
  }
}

}  // namespace
}  // namespace sgdref::test
