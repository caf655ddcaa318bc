#include "sgdref/verify/drift.hpp"

#include <fmt/format.h>

#include <bit>

#include "sgdref/verify/verdict.hpp"

namespace sgdref {
namespace {

// The largest power of two that is not above |a|.
double binade_of(double a) {
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(a) & std::bit_cast<std::uint64_t>(double{INFINITY}));
}

// A sum of terms with mean zero exceeds λ times the root of its squares with a probability of about 2 exp(−λ²/2).
// This λ makes that 10⁻⁵ for so many sums together.
double deviations_for(std::size_t sums) { return std::sqrt(2 * std::log(2e5 * static_cast<double>(sums))); }

}  // namespace

Drift::Drift(const Claim& claim) : claim_(&claim), format_(claim.precision.storage) {
  const Case& c = claim.c;
  const std::size_t watched = std::min(c.dimension, std::max<std::size_t>(256 / c.model.rank, 4));
  for (std::size_t k = 1; k <= watched; ++k) rows_.push_back(k * c.dimension / watched - 1);
  for (std::size_t i = c.dimension; i < c.state_rows(); ++i) rows_.push_back(i);
  // A factor such as 1 − ηλ or 1/‖z‖ is itself rounded, which moves every entry the same way.
  const bool decays = std::ranges::any_of(
      claim.stages, [](const Stage& stage) { return std::holds_alternative<stages::WeightDecay>(stage); });
  first_plain_ = decays ? rows_.size() : c.space().constrained() ? watched : 0;
  entries_.resize(rows_.size() * c.model.rank);
}

std::size_t Drift::index_of(std::size_t k) const {
  return k / rows_.size() * claim_->c.state_rows() + rows_[k % rows_.size()];
}

void Drift::add(const State& x, const Gap& gap) {
  const double least_normal = std::ldexp(1.0, std::max(format_.min_exponent(), -300));
  const double spacing = std::ldexp(2.0, -format_.digits);
  const bool stochastic = format_.rounding == Rounding::stochastic;
  const bool printed = static_cast<bool>(claim_->printing);
  double outward_from_exact = 0;
  double outward_from_nearest = 0;
  double not_nearest = 0;
  double expected_far = 0;
  for (std::size_t j = 0; j < x.x.columns(); ++j) {
    for (std::size_t k = 0; k < rows_.size(); ++k) {
      const double before = x.x(rows_[k], j);
      const double move = gap.move(rows_[k], j);
      const double error = gap.error(rows_[k], j);
      const double ulp = spacing * std::max(binade_of(before + move), least_normal);
      // x is on the format's grid, so rounding x + move is rounding the move to whole ulps.
      const double per_ulp = 1 / ulp;
      const double to_nearest = ulp * std::rint(move * per_ulp) - move;
      const double p = std::abs(to_nearest) * per_ulp;  // the chance of the other neighbour
      Entry& entry = entries_[j * rows_.size() + k];
      entry.errors.from_exact.add(error, stochastic ? p * (1 - p) * ulp * ulp : 0);
      entry.errors.from_nearest.add(error - to_nearest);
      entry.moves.add(move);
      entry.grain = std::max({entry.grain, ulp, printed ? claim_->printing.error_of(before) : 0});
      not_nearest += std::abs(error - to_nearest) > ulp / 2 ? 1 : 0;
      expected_far += p;
      if (k < first_plain_) continue;
      const double outward = std::copysign(per_ulp, before + move);
      outward_from_exact += std::clamp(error * outward, -1.0, 1.0);
      outward_from_nearest += std::clamp((error - to_nearest) * outward, -1.0, 1.0);
    }
  }
  // Entries may round alike, as equal ones do, so a whole step counts as one term.
  const auto all = static_cast<double>(entries_.size());
  const double plain = std::max(1.0, static_cast<double>((rows_.size() - first_plain_) * x.x.columns()));
  outward_.from_exact.add(outward_from_exact / plain);
  outward_.from_nearest.add(outward_from_nearest / plain);
  not_nearest_ += not_nearest / all;
  expected_far_ += expected_far / all;
  steps_ += 1;
}

void Drift::merge(const Drift& later) {
  for (std::size_t k = 0; k < entries_.size(); ++k) {
    entries_[k].errors.merge(later.entries_[k].errors);
    entries_[k].moves.merge(later.entries_[k].moves);
    entries_[k].grain = std::max(entries_[k].grain, later.entries_[k].grain);
  }
  outward_.merge(later.outward_);
  not_nearest_ += later.not_nearest_;
  expected_far_ += later.expected_far_;
  steps_ += later.steps_;
}

// Right programs have small biases too, such as that of a rounded step size or norm. So an entry drifts only if its
// errors come to an eighth of how far the exact steps take it, or take a typical entry of its column.
std::optional<std::string> Drift::entry_that_drifts() const {
  const Case& c = claim_->c;
  const auto travel = [](const Entry& entry) {
    return std::max(std::abs(entry.moves.sum), std::sqrt(entry.moves.squares));
  };
  const std::size_t weights = rows_.size() - c.model.free_rows.size();
  std::vector<double> typical(c.model.rank);
  for (std::size_t k = 0; k < entries_.size(); ++k) {
    if (k % rows_.size() < weights)
      typical[k / rows_.size()] += math::power(travel(entries_[k]), 2) / static_cast<double>(weights);
  }
  const double deviations = deviations_for(entries_.size());
  for (std::size_t k = 0; k < entries_.size(); ++k) {
    const Entry& entry = entries_[k];
    const double reach =
        std::max(travel(entry), k % rows_.size() < weights ? std::sqrt(typical[k / rows_.size()]) : 0);
    const double allowed = reach / 8 + 4 * entry.grain;
    const auto& [from_exact, from_nearest] = entry.errors;
    if (from_exact.beyond(deviations) <= allowed) continue;
    if (format_.rounding == Rounding::nearest && from_nearest.beyond(deviations) <= allowed) continue;
    return fmt::format(
        "the errors of {} add up to {:.2g}, while the exact steps move it by {:.2g}; one cause of that is {}",
        name_of_entry(c, index_of(k)), from_exact.sum, travel(entry),
        format_.rounding == Rounding::stochastic ? "stochastic rounding whose noise is not fresh at each step"
                                                 : "a rounding that favours one side");
  }
  return {};
}

// Truncation errs toward zero by half an ulp on average, however long the steps are. Half of that is asked for.
std::optional<std::string> Drift::leaning() const {
  const auto leans = [this](const Walk& walk) {
    return walk.beyond(deviations_for(1)) > 0 && std::abs(walk.sum) > steps_ / 4;
  };
  if (!leans(outward_.from_exact) || !leans(outward_.from_nearest)) return {};
  const double mean = outward_.from_exact.sum / steps_;
  return fmt::format("the errors add up: on average each is {:.2g} of a unit in the last place {}", std::abs(mean),
                     mean < 0 ? "toward zero, as when the state is truncated" : "away from zero");
}

// Terms between 0 and 1 whose means add up to μ ≥ 20 fall below μ/8 with a probability under 10⁻⁵ (Chernoff).
std::optional<std::string> Drift::never_random() const {
  if (format_.rounding != Rounding::stochastic || expected_far_ < 20 || not_nearest_ >= expected_far_ / 8)
    return {};
  return fmt::format(
      "the rounding is declared to be stochastic, which would miss the nearest number in {:.2g}% of the entries, "
      "and the log misses it in {:.2g}%",
      100 * expected_far_ / steps_, 100 * not_nearest_ / steps_);
}

std::optional<std::string> Drift::found() const {
  if (format_.rounding == Rounding::toward_zero) return {};  // which is declared to drift
  if (auto words = leaning()) return words;
  if (auto words = never_random()) return words;
  return entry_that_drifts();
}

}  // namespace sgdref
