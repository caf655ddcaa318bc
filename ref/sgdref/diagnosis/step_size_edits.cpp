// Edits of the step size: a constant factor, or a schedule.
#include "sgdref/diagnosis/changes.hpp"

namespace sgdref {
namespace {

Diagnosis scale_diagnosis(double N, double B, double factor) {
  const auto named = [](const char* id, const std::string& size, const char* cause) {
    return Diagnosis{id, fmt::format("matches if the step is {} times the case's{}", size, cause)};
  };
  if (factor == 0)
    return {"frozen",
            "matches if the state never moves: the update is not applied, is applied to a copy, or is lost to "
            "rounding"};
  if (factor == -1) return named("sign", "-1", ": it climbs the loss. Subtract the gradient, or negate the loss");
  if (factor == B && B > 1)
    return named("summed-batch", fmt::to_string(B), ", as when the batch's gradients are summed and not averaged");
  if (factor == N)
    return named("delta-for-eta", fmt::format("N = {}", N), ", as when δ stands where η = δ/N belongs");
  if (factor == 1 / N)
    return named("delta-for-eta", fmt::format("1/N = 1/{}", N),
                 ", as when step_size, which is η already, is divided by N again");
  return step_scale_diagnosis(factor);
}

// The edit that scales the claim's step, as a function of the factor.
std::function<Edit(const Family::Values&)> scaled_step(const Claim& claim) {
  const Case& c = claim.c;
  return [N = c.N(), B = c.update.batch, eta = c.step_size, scheduled = claim.inputs.scheduled](const auto& v) {
    const double factor = v[0];
    Edit edit{.slot = Slot::scale,
              .diagnosis = scale_diagnosis(N, B, factor),
              .change = [factor](Claim& p) { p = with_step_factor(std::move(p), factor); },
              .step_factor = factor};
    if (scheduled || !(factor > 0)) return edit;
    // A product such as 0.1·3 is written as the short decimal that it misses by a rounding.
    const double product = factor * eta;
    const double near = std::stod(fmt::format("{:.12g}", product));
    edit.words = {"--set",
                  fmt::format("step_size={}", std::abs(near - product) <= 0x1p-52 * product ? near : product)};
    return edit;
  };
}

// Step t has the step size of step entry(t).
Change taking_step_sizes(const RowMap& entry) {
  return misreading(&Inputs::step_size, [entry](auto& eta, std::uint64_t t) { return eta(entry(t)); });
}

}  // namespace

Claim with_step_factor(Claim claim, double factor) {
  claim.inputs.step_size = [eta = claim.inputs.step_size, factor](std::uint64_t t) { return factor * eta(t); };
  return claim;
}

Diagnosis step_scale_diagnosis(double scale) {
  const char* cause = scale == 0.5 ? "a ½ in the loss, or a factor 2 missing from its gradient"
                      : scale == 2 ? "a loss that is twice the case's, or twice the learning rate"
                      : scale < 0  ? "a step up the loss, with another learning rate"
                                   : "a constant factor in the loss, or another learning rate";
  return {"step-scale", fmt::format("matches if the step is {:#.{}g} times the case's, as with {}", scale,
                                    std::abs(scale - 1) < 1e-3 ? 12 : 4, cause)};
}

Family step_scales(const Claim& claim) {
  const Case& c = claim.c;
  Family family{Slot::scale, {{1}}, scaled_step(claim)};
  for (const double n :
       {c.N(), std::sqrt(c.N()), static_cast<double>(c.update.batch), static_cast<double>(c.model.rank)})
    family.likely.insert(family.likely.end(), {n, 1 / n});
  // Another round learning rate.
  for (int exponent = -9; exponent < 2 && !claim.inputs.scheduled; ++exponent) {
    for (const int digit : {1, 2, 3, 5})
      family.likely.push_back(std::stod(fmt::format("{}e{}", digit, exponent)) / c.step_size);
  }
  return family;
}

void common_step_size_edits(const Claim& claim, Offer& offer) {
  const Case& c = claim.c;
  const auto times = scaled_step(claim);
  for (const double factor : {0.0, -1.0, static_cast<double>(c.update.batch), 0.5, 2.0, c.N(), 1 / c.N()}) {
    if (factor != 1) offer.edits.push_back(times({factor}));
  }
  if (!claim.inputs.scheduled) return;
  const Topic schedule{offer, Slot::schedule, "schedule"};
  schedule.add("matches if step_size.npy is ignored after its first entry",
               taking_step_sizes([](std::uint64_t /*t*/) { return 1; }));
  schedule.add("matches if step t takes entry t of step_size.npy; entry t − 1 belongs to it",
               [T = c.steps](Claim& p) {
                 taking_step_sizes([T](std::uint64_t t) { return std::min(t + 1, T); })(p);
                 p.c.steps = T - 1;  // the case has no entry T
               });
}

void rarer_step_size_edits(const Claim& claim, Offer& offer) {
  Topic{offer, Slot::scale, "lower-precision"}.add(
      "matches if the step size is rounded to float",
      misreading(&Inputs::step_size, [](auto& eta, std::uint64_t t) { return to_binary32(eta(t)); }));
  if (const auto samples_at = claim.inputs.samples_at) {
    const auto share = [=, B = static_cast<double>(claim.c.update.batch)](std::uint64_t t) {
      return samples_at(t) / B;
    };
    Topic{offer, Slot::gradient, "batch"}.add(
        "matches if the sum over a short batch is divided by the full batch size",
        on_the_gradient(on_each([share](Trained& p) { p.G = Step::number("filled", share) * p.G; })));
  }
  if (claim.c.steps < 3) return;
  const Topic schedule{offer, Slot::schedule, "schedule"};
  for (std::uint64_t n = 2; claim.inputs.scheduled && n <= std::min<std::uint64_t>(claim.c.steps / 2, 16); ++n) {
    schedule.add(fmt::format("matches if the schedule advances only once in {} steps", n),
                 taking_step_sizes([n](std::uint64_t t) { return (t - 1) / n + 1; }));
    offer.edits.back().is_general = true;
  }
  if (claim.inputs.scheduled)
    schedule.add("matches if step t takes entry t − 2 of step_size.npy; entry t − 1 belongs to it",
                 taking_step_sizes([](std::uint64_t t) { return std::max<std::uint64_t>(t, 2) - 1; }));
  const auto T = static_cast<double>(claim.c.steps);
  const auto fit = [&](const std::string& text, double start, double (*factor)(double t, double v)) {
    const auto change = [factor](double v) {
      return misreading(&Inputs::step_size, [=](auto& eta, std::uint64_t t) { return factor(t, v) * eta(t); });
    };
    schedule.fit("matches if the step size of step t = 1, 2, … is multiplied by " + text +
                     "; a case gives a schedule as step_size.npy",
                 {start}, {}, change);
  };
  fit("t^(−%v)", 0.5, [](double t, double p) { return std::pow(t, -p); });
  fit("%v^(t − 1)", 0.99, [](double t, double gamma) { return std::pow(gamma, t - 1); });
  offer.families.back().usual = 0.99;
  fit("1/(1 + %v·(t − 1))", 0.05, [](double t, double k) { return 1 / (1 + k * (t - 1)); });
  fit("1/√(1 + %v·(t − 1))", 0.05, [](double t, double k) { return 1 / std::sqrt(1 + k * (t - 1)); });
  fit("1 − (t − 1)/%v", T, [](double t, double last) { return 1 - (t - 1) / last; });
  fit("½(1 + cos(π(t − 1)/%v))", T,
      [](double t, double last) { return (1 + std::cos(std::numbers::pi * (t - 1) / last)) / 2; });
  fit("min(1, t/%v)", 10, [](double t, double last) { return std::min(1.0, t / last); });
  fit("min(1, (t − 1)/%v)", 10, [](double t, double last) { return std::min(1.0, (t - 1) / last); });
}

}  // namespace sgdref
