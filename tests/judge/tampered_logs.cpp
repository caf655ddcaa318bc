// A program that stands still, or writes noise, over some stretch and in some part of its state never passes,
// unless that is lost in rounding. The program goes on from what it wrote, so no later jump gives it away.
#include "support/cases.hpp"
#include "support/judging.hpp"

namespace sgdref::test {
namespace {

Json random_case_with_options(Dice& dice) {
  const std::string model = dice.between(0, 2) == 0 ? random_model(dice) : dice.among(wide_models(dice.fork()));
  const int N = has_tensors(model) ? dice.between(3, 6) : dice.between(4, 70);
  Json json = case_of(model, N, dice.between(4, 80), dice.scale(1e-5, 0.3) / N, dice.seed());
  json["space"] = dice.among(std::array{"sphere", "stiefel", "euclidean"});
  if (json["space"] != "euclidean") add_random_update(dice, json);
  const std::vector<std::pair<const char*, Json>> options{{"momentum", dice.among(std::array{0.5, 0.9, 0.99})},
                                                          {"clip", dice.scale(0.1, 10)},
                                                          {"weight_decay", dice.scale(1e-4, 1)},
                                                          {"sam", 0.05},
                                                          {"retract_every", 3}};
  for (const auto& [key, value] : options) {
    Json with = json;
    with["update"][key] = value;
    try {
      parse_case(with, "test");
      if (dice.between(0, 2) == 0) json = with;
    } catch (const InputError&) {  // it does not go with the others
    }
  }
  return json;
}

// Some rows of some columns, over the steps first … last.
struct Tampering {
  std::uint64_t first, last;
  std::size_t row = 0, rows, column = 0, columns;
  bool noise;

  Tampering(Dice& dice, const Case& c)
      : first(dice.between(1, static_cast<int>(c.steps))),
        last(dice.between(static_cast<int>(first), static_cast<int>(c.steps))),
        rows(c.parameters().rows()),
        columns(c.model.rank),
        noise(dice.between(0, 1) == 1) {
    if (dice.between(0, 2) == 0) return;
    column = dice.between(0, static_cast<int>(columns) - 1);
    columns = 1;
    const int further = dice.between(0, static_cast<int>(c.model.further.size()));
    row = further == 0 ? 0 : c.dimension + further - 1;
    rows = further == 0 ? c.dimension : 1;
  }

  [[nodiscard]] Matrix<double> part_of(const Matrix<double>& X) const {
    Matrix<double> part(rows, columns);
    for (std::size_t k = 0; k < part.size(); ++k) part[k] = X(row + k % rows, column + k / rows);
    return part;
  }
  void put(const Matrix<double>& part, Matrix<double>& X) const {
    for (std::size_t k = 0; k < part.size(); ++k) X(row + k % rows, column + k / rows) = part[k];
  }
};

struct TamperedRun {
  Trajectory states;
  bool visible = false;
};

// The change is visible if, in the stretch, it comes to over 32 roundings of the part at each step, and to more
// than the part's longest move in the whole run. At a kink a right program may lose two whole steps, or half of
// what a buffer holds, so there it must also be more than 3 such moves and nearly all of the part's moves together.
TamperedRun tampered_run(const Problem& problem, const Precision& precision, const Tampering& how, Dice& dice) {
  const Case& c = problem.c;
  const auto path = Path::in(precision, {c, problem.inputs}, 0);
  const Rounder store(precision.storage.plain(), 0);
  TamperedRun run{{path->rounded()}};
  double changes = 0;
  double moves = 0;
  double longest = 0;
  for (std::uint64_t t = 1; t <= c.steps; ++t) {
    path->step(t);
    Matrix<double> X = path->rounded();
    const Matrix<double> before = how.part_of(run.states.back());
    const Matrix<double> right = how.part_of(X);
    moves += dot(right - before, right - before);
    longest = std::max(longest, dot(right - before, right - before));
    if (t >= how.first && t <= how.last) {
      // The noise stays on the manifold, and has any size from the state's down to rounding.
      if (how.noise) how.put(right + dice.scale(1e-7, 1) * dice.normals(how.rows, how.columns), X);
      const bool lands = Training(c, problem.inputs).lands(t) || how.noise;
      how.put(how.noise ? how.part_of(lands ? c.parameters().nearest(X) : X) : before, X);
      if (precision.storage.digits < 53) X.assign([&](double x) { return store(DoubleDouble(x)); }, X);
      const Matrix<double> change = how.part_of(X) - right;
      changes += dot(change, change) - math::power(32 * precision.storage.roundoff() * norm(right), 2);
      path->move_to({X, {}});
    }
    run.states.push_back(X);
  }
  const std::string model = c.json->at("model").dump();
  const bool kinks = model.find("relu") != std::string::npos || model.find("abs") != std::string::npos;
  run.visible = changes > (kinks ? std::max(9 * longest, 0.9 * moves) : longest);
  return run;
}

RC_GTEST_PROP(TamperedLogs, NeverPassWhereTheChangeIsVisible, ()) {
  Dice dice;
  int visible = 0;
  for (int attempt = 0; attempt < 200 && visible < 5; ++attempt) {
    const Json json = random_case_with_options(dice);
    const Problem problem = problem_of(json);
    const Precision precision = parse_precision(dice.among(
        std::array{"double", "float", "float", "amp-bfloat16", "amp-half", "bfloat16+float", "gpu-tf32"}));
    const Tampering how(dice, problem.c);
    TamperedRun run;
    try {
      run = tampered_run(problem, precision, how, dice);
    } catch (const Breakdown&) {
      continue;
    }
    if (!run.visible) continue;
    ++visible;
    if (!decided(problem, run.states, precision).passed()) continue;
    RC_FAIL(fmt::format("{} in {}: {} in {} rows from {}, {} columns from {}, at steps {} to {}", json.dump(),
                        precision.name(), how.noise ? "noise" : "frozen", how.rows, how.row, how.columns,
                        how.column, how.first, how.last));
  }
  RC_ASSERT(visible == 5);
}

// Otherwise a verdict that never passed would meet the property above.
RC_GTEST_PROP(TamperedLogs, TheSameRunsUntouchedNeverFailAndMostlyPass, ()) {
  Dice dice;
  for (int attempt = 0; attempt < 20; ++attempt) {
    const Json json = random_case_with_options(dice);
    const Problem problem = problem_of(json);
    const Precision precision = parse_precision(dice.among(std::array{"float", "amp-bfloat16", "half+float"}));
    try {
      const Verdict verdict = decided(problem, library_run(problem, precision), precision);
      if (verdict.outcome == Verdict::Outcome::fail) RC_FAIL(json.dump() + "\n" + verdict_text(verdict));
      if (verdict.passed()) return;
    } catch (const Breakdown&) {  // free weights may overflow
    }
  }
  RC_FAIL("none of 20 right runs has passed");
}

}  // namespace
}  // namespace sgdref::test
