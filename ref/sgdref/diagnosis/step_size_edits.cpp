// Edits of the step size: a constant factor, or a schedule.
#include "sgdref/diagnosis/edit.hpp"

namespace sgdref {
namespace {

Diagnosis scale_diagnosis(const Case& c, double factor) {
  const auto B = static_cast<double>(c.update.batch);
  if (factor == 0) {
    return {"frozen",
            "matches if the state never moves: the update is not applied, is applied to a copy, or is lost to "
            "rounding"};
  }
  if (factor == -1) {
    return {"sign",
            "matches if the step is -1 times the case's: it climbs the loss. Subtract the gradient, or negate the "
            "loss"};
  }
  if (factor == B && B > 1) {
    return {
        "summed-batch",
        fmt::format(
            "matches if the step is {} times the case's, as when the batch's gradients are summed and not averaged",
            B)};
  }
  if (factor == c.N()) {
    return {"delta-for-eta",
            fmt::format("matches if the step is N = {} times the case's, as when δ stands where η = δ/N belongs",
                        c.dimension)};
  }
  if (factor == 1 / c.N()) {
    return {"delta-for-eta", fmt::format("matches if the step is 1/N = 1/{} times the case's, as when step_size, "
                                         "which is η already, is divided by N again",
                                         c.dimension)};
  }
  return step_scale_diagnosis(factor);
}

// What Edit needs of a claim to scale its step.
struct StepSize {
  Case sizes;  // only N and the batch
  std::optional<double> eta;

  explicit StepSize(const Claim& claim) : sizes{.dimension = claim.c.dimension, .update = claim.c.update} {
    if (!claim.inputs.scheduled) eta = claim.c.step_size;
  }

  [[nodiscard]] Edit times(double factor) const {
    Edit edit{.slot = Slot::scale,
              .diagnosis = scale_diagnosis(sizes, factor),
              .change = [factor](Claim& p) { p = with_step_factor(std::move(p), factor); },
              .step_factor = factor};
    if (!eta || !(factor > 0)) return edit;
    // A product such as 0.1·3 is written as the short decimal that it misses by a rounding.
    const double product = factor * *eta;
    const double near = std::stod(fmt::format("{:.12g}", product));
    edit.words = {"--set",
                  fmt::format("step_size={}", std::abs(near - product) <= 0x1p-52 * product ? near : product)};
    return edit;
  }
};

// Step t = 1, 2, … has factor(t) times its step size.
void schedule(Claim& claim, const std::function<double(double)>& factor) {
  claim.inputs.step_size = [factor, eta = claim.inputs.step_size](std::uint64_t t) {
    return factor(static_cast<double>(t)) * eta(t);
  };
}

Diagnosis schedule_diagnosis(std::string_view factor) {
  return {"schedule", fmt::format("matches if the step size of step t = 1, 2, … is multiplied by {}; a case gives "
                                  "a schedule as step_size.npy",
                                  factor)};
}

}  // namespace

Claim with_step_factor(Claim claim, double factor) {
  claim.inputs.step_size = [eta = claim.inputs.step_size, factor](std::uint64_t t) { return factor * eta(t); };
  return claim;
}

Diagnosis step_scale_diagnosis(double scale) {
  const char* cause = scale == 0.5 ? "a ½ in the loss, or a factor 2 missing from its gradient"
                      : scale == 2 ? "a loss that lacks the case's ½"
                      : scale < 0  ? "a step up the loss, with another learning rate"
                                   : "a constant factor in the loss, or another learning rate";
  return {"step-scale", fmt::format("matches if the step is {:#.{}g} times the case's, as with {}", scale,
                                    std::abs(scale - 1) < 1e-3 ? 12 : 4, cause)};
}

Family step_scales(const Claim& claim) {
  const Case& c = claim.c;
  Family family{Slot::scale, {{1}}, [size = StepSize(claim)](const Family::Values& v) { return size.times(v[0]); }};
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
  const StepSize size(claim);
  for (const double factor : {0.0, -1.0, static_cast<double>(c.update.batch), 0.5, 2.0, c.N(), 1 / c.N()}) {
    if (factor != 1) offer.edits.push_back(size.times(factor));
  }
  if (!claim.inputs.scheduled) return;
  const auto add = [&](std::string message, const std::function<std::uint64_t(std::uint64_t)>& entry) {
    offer.add(Slot::schedule, {"schedule", std::move(message)}, [entry](Claim& p) {
      p.inputs.step_size = [entry, eta = p.inputs.step_size](std::uint64_t t) { return eta(entry(t)); };
    });
  };
  add("matches if step_size.npy is ignored after its first entry", [](std::uint64_t) { return 1; });
  add("matches if step t takes entry t of step_size.npy; entry t − 1 belongs to it",
      [T = c.steps](std::uint64_t t) { return std::min(t + 1, T); });
}

void rarer_step_size_edits(const Claim& claim, Offer& offer) {
  offer.add(Slot::scale, {"lower-precision", "matches if the step size is rounded to float"}, [](Claim& p) {
    p.inputs.step_size = [eta = p.inputs.step_size](std::uint64_t t) { return to_binary32(eta(t)); };
  });
  if (claim.c.steps < 3) return;
  if (claim.inputs.scheduled) {
    offer.add(Slot::schedule,
              {"schedule", "matches if step t takes entry t − 2 of step_size.npy; entry t − 1 belongs to it"},
              [](Claim& p) {
                p.inputs.step_size = [eta = p.inputs.step_size](std::uint64_t t) {
                  return eta(std::max<std::uint64_t>(t, 2) - 1);
                };
              });
  }
  const auto T = static_cast<double>(claim.c.steps);
  const auto fit = [&](std::string_view text, double start, double (*factor)(double t, double v)) {
    offer.fit(Slot::schedule, schedule_diagnosis(text), {start}, "",
              [factor](Claim& p, double v) { schedule(p, [factor, v](double t) { return factor(t, v); }); });
  };
  fit("t^(−%v)", 0.5, [](double t, double p) { return std::pow(t, -p); });
  fit("%v^(t − 1)", 0.99, [](double t, double gamma) { return std::pow(gamma, t - 1); });
  offer.usually(0.99);
  fit("1/(1 + %v·(t − 1))", 0.05, [](double t, double k) { return 1 / (1 + k * (t - 1)); });
  fit("1/√(1 + %v·(t − 1))", 0.05, [](double t, double k) { return 1 / std::sqrt(1 + k * (t - 1)); });
  fit("1 − (t − 1)/%v", T, [](double t, double last) { return 1 - (t - 1) / last; });
  fit("½(1 + cos(π(t − 1)/%v))", T,
      [](double t, double last) { return (1 + std::cos(std::numbers::pi * (t - 1) / last)) / 2; });
  fit("min(1, t/%v)", 10, [](double t, double last) { return std::min(1.0, t / last); });
  fit("min(1, (t − 1)/%v)", 10, [](double t, double last) { return std::min(1.0, (t - 1) / last); });
}

}  // namespace sgdref
