// Gradient flow and Langevin dynamics.
#include "sgdref/model/one_sample.hpp"
#include "sgdref/optimiser/training.hpp"
#include "sgdref/run/stepper.hpp"
#include "support/cases.hpp"
#include "support/judging.hpp"
#include "support/statistics.hpp"

namespace sgdref::test {
namespace {

// The largest change of the loss over one step, and the change over all.
std::pair<double, double> changes_of_loss(Json json, int samples) {
  json["dynamics"] = json_of(fmt::format(R"({{"kind": "flow", "samples": {}}})", samples));
  const Problem problem = problem_of(json);
  Sample tensor;
  problem.inputs.sample(0, tensor);
  std::vector<double> losses;
  for (const Matrix<double>& X : library_run(problem, binary64))
    losses.push_back(loss_at(problem.c.model, X, tensor));
  double largest = -INFINITY;
  for (std::size_t t = 1; t < losses.size(); ++t) largest = worse(largest, losses[t] - losses[t - 1]);
  return {largest, losses.back() - losses[0]};
}

// A step under 2/Λ descends, and the loss's curvature Λ is at most p²λ‖Y‖, a few hundred here. The loss, under 30,
// is evaluated to a few dozen roundings.
RC_GTEST_PROP(FullBatch, TheFlowsLossNeverRisesAtASmallStep, ()) {
  Dice dice;
  std::vector<std::string> models = every_model(dice.fork());
  std::erase_if(models, [](const std::string& model) { return !has_tensors(model); });
  const Json json = random_case(dice, dice.among(models), 200, 1e-3, 5e-3);
  const auto [largest, total] = changes_of_loss(json, dice.between(1, 20));
  RC_ASSERT(largest <= 1e-13);
  RC_ASSERT(total < 0.0);
}

TEST(FullBatch, TheFlowsLossRisesAtALargeStep) {
  const Json json = case_of(R"({"kind": "multi-spike", "order": 3, "snrs": [2, 1]})", 5, 200, 1, 1);
  EXPECT_GT(changes_of_loss(json, 4).first, 1e-13);
}

// Runs 2000 chains with no loss from one start, with the noise's first entry stretched. The result is the worst
// z-score against the uniform law, under which an entry has the moments 0, 1/N and 3/(N(N + 2)) of orders 1, 2
// and 4. The step commutes with rotations, so that law is invariant at any step size.
double langevin_z(const std::string& model, double stretch) {
  constexpr std::uint64_t chains = 2000;
  constexpr std::uint64_t steps = 40;  // each keeps under 0.8 of the start, so the memory is far below the noise
  Json json = case_of(model, 4, 1, 0.5, 1);
  json["dynamics"] = json_of(R"({"kind": "langevin", "samples": 1, "beta": 2})");
  const Problem problem = problem_of(json);
  Inputs inputs = problem.inputs;
  inputs.sample = [](std::uint64_t /*row*/, Sample& sample) { sample.arrays[0] = Matrix<double>(16); };
  inputs.noise = [&](std::uint64_t t, Matrix<double>& Xi) {
    problem.inputs.noise(t, Xi);
    Xi[0] *= stretch;
  };
  Stepper<double> stepper({problem.c, inputs});
  Means first, second, fourth;
  Mean squared_step;
  for (std::uint64_t chain = 0; chain < chains; ++chain) {
    Matrix<double> X = inputs.start;
    for (std::uint64_t t = 1; t <= steps; ++t) {
      stepper.step(X, chain * steps + t);
      squared_step.add(dot(stepper.update(), stepper.update()));
    }
    first.add(X);
    second.add(entrywise<double>([](double x) { return x * x; }, X));
    fourth.add(entrywise<double>([](double x) { return x * x * x * x; }, X));
  }
  const auto all = [&](double value) { return std::vector(inputs.start.size(), value); };
  // The uniform law does not depend on the temperature, so that is checked apart: E‖U‖² = (2h/β) dim.
  if (stretch == 1) {
    EXPECT_LE(squared_step.z(0.5 * (problem.c.model.rank == 1 ? 3 : 5)), z_limit);
  }
  return worse(first.worst_z(all(0)), worse(second.worst_z(all(1 / 4.0)), fourth.worst_z(all(3 / 24.0))));
}

// 38 means: a false alarm has probability 2·10⁻⁶.
TEST(FullBatch, LangevinWithNoLossKeepsTheUniformLaw) {
  for (const char* model : {R"({"kind": "spiked-tensor", "order": 2, "snr": 1})",
                            R"({"kind": "multi-spike", "order": 2, "snrs": [2, 1]})"}) {
    EXPECT_LE(langevin_z(model, 1), z_limit) << model;
    EXPECT_GT(langevin_z(model, 2), z_limit) << model;
  }
}

}  // namespace
}  // namespace sgdref::test
