// The law of one step on spiked tensors: its mean, and the shortcut that does without the tensor.
#include "sgdref/theory/spikes.hpp"

#include "sgdref/model/tensor_noise.hpp"
#include "sgdref/optimiser/training.hpp"
#include "sgdref/run/stepper.hpp"
#include "support/cases.hpp"
#include "support/statistics.hpp"

namespace sgdref::test {
namespace {

constexpr std::uint64_t update_draws = 20'000;

std::string multi_spike(int p) {
  return fmt::format(R"({{"kind": "multi-spike", "order": {}, "snrs": [1.5, 1]}})", p);
}

Json spiked_case(const std::string& model) {
  Json json = case_of(model, 5, 1, 0.25, 1);
  json["start"]["overlap"] = json_of(model_of(model).rank == 1 ? "0.6" : "[[0.6, -0.3], [0.2, 0.5]]");
  return json;
}

// The U of step t, taken from the start.
Matrix<double> update_at(Stepper<double>& stepper, Matrix<double> X, std::uint64_t t) {
  stepper.step(X, t);
  return stepper.update();
}

// Eight means: a false alarm has probability 3·10⁻⁷.
TEST(SpikeStep, TheMeanOfTheUpdateIsThePopulationVelocity) {
  for (const int p : {2, 3}) {
    const auto [c, inputs] = problem_of(spiked_case(multi_spike(p)));
    Stepper<double> stepper({c, inputs});
    Means velocity;
    for (std::uint64_t t = 1; t <= update_draws; ++t)
      velocity.add(1 / (c.step_size * std::sqrt(c.N())) * inner(inputs.theta, update_at(stepper, inputs.start, t)));
    const Matrix<double> claimed = spike_velocity(c.model.tensors[0], inner(inputs.theta, inputs.start));
    EXPECT_LE(velocity.worst_z(claimed), z_limit) << p;
    EXPECT_GT(velocity.worst_z(1.05 * claimed), z_limit) << p;
  }
}

// U is normal, so its first and second moments are its law. Steps from `first` on use samples of their own.
Means moments_of_update(const Training& training, std::uint64_t first) {
  Stepper<double> stepper(training);
  Means moments;
  for (std::uint64_t t = first; t < first + update_draws; ++t) {
    const Matrix<double> U = update_at(stepper, training.inputs.start, t);
    std::vector<double> values(U.begin(), U.end());
    for (std::size_t i = 0; i < U.size(); ++i) {
      for (std::size_t j = 0; j <= i; ++j) values.push_back(U[i] * U[j]);
    }
    moments.add(values);
  }
  return moments;
}

Training training_of(const Json& json) {
  const Problem problem = problem_of(json);
  return {problem.c, problem.inputs};
}

Training shortcut_of(Json json) {
  json["shortcut"] = true;
  return training_of(json);
}

// 190 means: a false alarm has probability 8·10⁻⁶.
TEST(SpikeStep, TheShortcutHasTheLawOfTheDenseTensor) {
  for (const std::string& model :
       {multi_spike(2), multi_spike(3), std::string(R"({"kind": "spiked-tensor", "order": 1, "snr": 1})"),
        std::string(R"({"kind": "spiked-tensor", "order": 2, "snr": 1})"),
        std::string(R"({"kind": "tensor-tensor", "orders": [2, 3], "snrs": [1, 2]})")}) {
    const Json json = spiked_case(model);
    const Means dense = moments_of_update(training_of(json), 1);
    EXPECT_LE(moments_of_update(shortcut_of(json), 1 + update_draws).worst_z(dense), z_limit) << model;
  }
}

TEST(SpikeStep, TheSameTestRejectsOrderTwoWithoutSymmetrising) {
  const Json json = spiked_case(multi_spike(2));
  Training wrong = shortcut_of(json);
  const Model right = wrong.c.model;
  // The signal's part is the shortcut's at Ξ = 0. The noise √2 Ξ is added as it is.
  wrong.c.model.written_gradient = [&right](const Values& x, const Batch& batch) {
    const Value Xi = reshape(batch.arrays[0], x[0].rows(), x[0].columns());
    const Value noise = column_weights(right.tensors[0], right.manifold, Xi.columns()) * (std::numbers::sqrt2 * Xi);
    return Values{right.gradient(x, {{0.0 * batch.arrays[0]}})[0] + noise};
  };
  EXPECT_GT(moments_of_update(wrong, 1 + update_draws).worst_z(moments_of_update(training_of(json), 1)), z_limit);
}

}  // namespace
}  // namespace sgdref::test
