#include "sgdref/judge/sight.hpp"

namespace sgdref {

void Sights::add(const std::vector<Sight>& of_step) {
  best_.resize(std::max(best_.size(), of_step.size()));
  for (std::size_t k = 0; k < of_step.size(); ++k) {
    for (const auto part : {&Sight::step, &Sight::gradient}) {
      const std::optional<double>& here = of_step[k].*part;
      if (here) best_[k].*part = std::fmin(*here, (best_[k].*part).value_or(INFINITY));
    }
  }
}

std::optional<Doubt> Sights::weigh(const Case& c, Verdict& verdict) const {
  const Parameters parameters = c.parameters();
  for (std::size_t k = 0; k < best_.size(); ++k) {
    const auto& [step, gradient] = best_[k];
    const std::string& name = parameters[k].name;
    if (gradient >= 1)
      return Doubt{Doubt::Kind::unseen,
                   fmt::format("the bound on {}.grad is as large as that gradient; take a wider precision", name)};
    if (step >= 1)
      return Doubt{Doubt::Kind::unseen,
                   fmt::format("{} would pass too if it never moved; take a larger step or a wider precision{}",
                               name, gradient ? "" : ", or log its gradient")};
  }
  // A program's own rounding may hide as much as the bound again.
  const auto surely = [](const std::optional<double>& share) {
    return share ? std::optional(2 * *share) : std::nullopt;
  };
  for (const auto& [step, gradient] : best_) {
    verdict.smallest_step_error = std::max(verdict.smallest_step_error, surely(step));
    verdict.smallest_gradient_error = std::max(verdict.smallest_gradient_error, surely(gradient));
  }
  if (verdict.smallest_step_error) return {};
  return Doubt{Doubt::Kind::unseen, "no step moves any parameter"};
}

}  // namespace sgdref
