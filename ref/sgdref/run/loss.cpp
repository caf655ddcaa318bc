#include "sgdref/run/loss.hpp"

#include "sgdref/model/custom.hpp"

namespace sgdref {

BatchLoss::BatchLoss(Case c, Inputs inputs) : c_(std::move(c)), inputs_(std::move(inputs)) {
  if (!c_.model.loss)
    refuse("{}: model: has no 'loss', so it can only be verified, against logged gradients", c_.name);
}

double BatchLoss::operator()(const Matrix<double>& x, std::uint64_t t) {
  const std::uint64_t samples = inputs_.samples_at ? inputs_.samples_at(t) : c_.update.batch;
  if (samples == 0) return NAN;
  if (!programs_.contains(samples)) {
    const Scoped<Recorder> plainly(recorder, {});
    Step step(c_, inputs_, reader_, {t});
    step.reuse = c_.reuse;
    programs_.try_emplace(samples, Values{c_.model.loss(step.all(&Trained::x), step.whole_batch())}, Purpose::run);
  }
  for (const Parameter& p : c_.parameters()) machine_.variable(p.name) = p.taken_from(x);
  try {
    machine_.run(programs_.at(samples), t);
  } catch (const Breakdown&) {
    return NAN;
  }
  return machine_.output(0)[0];
}

std::function<double(const Matrix<double>& x)> held_out_loss(const Case& c, const Inputs& drawn) {
  const std::uint64_t B = c.update.batch;
  const std::uint64_t batches = c.model.custom->inputs.empty() ? 1 : (held_out_samples + B - 1) / B;
  const auto samples = std::make_shared<std::vector<Sample>>(batches * B);
  for (std::uint64_t k = 0; k < samples->size(); ++k) drawn.sample((1ULL << 52) + k, (*samples)[k]);
  Inputs inputs{.sample = [samples](std::uint64_t row, Sample& sample) { sample = (*samples)[row]; }};
  inputs.constants = drawn.constants;
  Case fresh = c;
  fresh.reuse = 1;
  return [loss = std::make_shared<BatchLoss>(fresh, inputs), batches](const Matrix<double>& x) {
    double sum = 0;
    for (std::uint64_t t = 1; t <= batches; ++t) sum += (*loss)(x, t);
    return sum / static_cast<double>(batches);
  };
}

}  // namespace sgdref
