// A batch and a schedule, against a step worked by hand. The verifier shares this code, so it cannot check it.
#include "support/cases.hpp"
#include "support/exact.hpp"
#include "support/judging.hpp"

namespace sgdref::test {
namespace {

TEST(Batch, EachStepTakesTheMeanOfItsOwnRowsAtItsOwnSize) {
  const Json json = json_of(R"({"model": {"kind": "linear-regression"}, "dimension": 2, "steps": 2,
                                "start": {"x": [1, 0]}, "update": {"batch": 2}})");
  const Arrays arrays{{"samples", Array::of("samples", {4, 2}, {1, 1, 0, 2, 1, 0, 0, 1})},
                      {"labels", Array::of("labels", {4}, {2, 0.5, 0.8, 1.6})},
                      {"step_size", Array::of("step_size", {2}, {0.375, 1.25})}};
  const Trajectory x = library_run(make_problem(parse_case(json, "test", Needs::inputs_given), arrays), binary64);
  // Step 1: G = (−1, −2), so x + U = (1, 0.75). Step 2: G = (0, −1), projected (0.48, −0.64), so x + U =
  // (0.2, 1.4). Each step is a dozen roundings of numbers below 2.
  EXPECT_NEAR(x.at(1)[0], 0.8, 48 * u_double);
  EXPECT_NEAR(x.at(1)[1], 0.6, 48 * u_double);
  EXPECT_NEAR(x.at(2)[0], 1 / std::sqrt(50.0), 48 * u_double);
  EXPECT_NEAR(x.at(2)[1], 7 / std::sqrt(50.0), 48 * u_double);
}

}  // namespace
}  // namespace sgdref::test
