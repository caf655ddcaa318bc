#include "sgdref/judge/heavy_ball.hpp"

namespace sgdref {

std::optional<Claim> as_heavy_ball(const Claim& claim, Transitions transitions, const Progress& progress) {
  Claim other = claim;
  const auto stage = other.find<stages::Momentum>();
  if (stage == other.stages.end() || std::get<stages::Momentum>(*stage).nesterov || claim.inputs.scheduled ||
      !claim.logged.empty() || claim.c.parameters().manifold().constrained() ||
      other.find<stages::SecondLayerRate>() != other.stages.end())
    return {};
  std::get<stages::Momentum>(*stage).from_states = true;

  const std::unique_ptr<Judge> judge = Judge::of(other);
  Gap gap;
  Matrix<double> before;
  double squares = 0;
  double with_the_last = 0;
  double ulps = 0;  // the sum of their squares
  for (std::uint64_t index = 0; index < transitions.size(); ++index) {
    const auto& [t, x, y] = transitions.read(index);
    if (const Finding finding = try_check(*judge, t, x, y); finding.fails() || !finding.judged) return {};
    judge->measure(x, y, gap);
    squares += dot(gap.error, gap.error);
    if (index > 0) with_the_last += dot(gap.error, before);
    std::swap(before, gap.error);
    for (const double yi : y.x)
      ulps += yi != 0 ? std::ldexp(4.0, 2 * (std::ilogb(yi) - claim.precision.storage.digits)) : 0;
    report(progress, static_cast<double>(index) / static_cast<double>(transitions.size()));
  }
  // One step of this form shows less of a small mistake w than a buffer does, so a program with a buffer must not
  // pass as it. In units of the last place, a rounding ρ of x has the variance 1/12. The heavy ball errs by one or
  // two fresh ones: its variance is at most 1/6, and neighbours have no correlation. With μ near 1, a buffer
  // errs by ρₜ − μρₜ₋₁ + w. Its correlation is under −¼ while w's variance is under 1/6, and its variance is over ¼
  // once w's is over 1/12.
  return with_the_last > -squares / 4 && squares < ulps / 4 ? std::optional(other) : std::nullopt;
}

}  // namespace sgdref
