// The gradient is taken again, on the same batch, at x + ρG; or for sharpness-aware minimisation (SAM) at
// x + ρG/‖G‖. G is the Euclidean gradient, and its norm is over all parameters.
#pragma once

#include "sgdref/optimiser/mean_gradient.hpp"
#include "sgdref/optimiser/schedule.hpp"

namespace sgdref::stages {

struct LookAhead {
  static Names keys() { return {"lookahead", "sam"}; }

  double rho = 0;
  bool normalised = false;
  MeanGradient gradient;
  Schedule rhos;

  static std::optional<LookAhead> of(const Case& c, const Field& update) {
    Schedule of_ahead, of_sam;
    const double ahead = update.has("lookahead") ? of_ahead.read(c, update["lookahead"], &Field::number) : 0;
    const double sam = update.has("sam") ? of_sam.read(c, update["sam"], &Field::non_negative) : 0;
    if (ahead != 0 && sam != 0) update.refuse("give 'lookahead' or 'sam', not both");
    if (ahead == 0 && sam == 0) return {};
    return LookAhead{ahead + sam, sam != 0, *MeanGradient::of(c, update), sam != 0 ? of_sam : of_ahead};
  }

  void record(Step& step) const {
    if (normalised) {
      shift_by_length_rho(step);
    } else {
      for (Trained& p : step.parameters) p.shift = rhos.or_fixed(rho) * p.G;
    }
    const Values here = step.all(&Trained::x);
    for (Trained& p : step.parameters) p.x = p.x + p.shift;
    gradient.record(step);
    for (std::size_t k = 0; k < here.size(); ++k) step.parameters[k].x = here[k];
  }

 private:
  void shift_by_length_rho(Step& step) const {
    for (Trained& p : step.parameters) p.G = allow(Allowance::counted_as_numbers, p.G, {}, {1});
    const Value length = allow(Allowance::sam_epsilon, step.norm_of_G());
    const Value factor = choose(length, rhos.or_fixed(rho) / length, Value(0.0));
    for (Trained& p : step.parameters)
      p.shift = allow(Allowance::sam_without_direction, factor * p.G, {p.G, length}, {rho});
  }
};

}  // namespace sgdref::stages
