#include "sgdref/judge/drift.hpp"

#include <fmt/format.h>

#include <bit>

#include "sgdref/judge/verdict.hpp"

namespace sgdref {
namespace {

// The largest power of two that is not above |a|.
double binade_of(double a) {
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(a) & std::bit_cast<std::uint64_t>(double{INFINITY}));
}

// An error in ulps, if storing could have made it. A larger one comes from the move, and a buffer may repeat it.
double of_storing(double ulps) { return std::abs(ulps) < 1.5 ? ulps : 0; }

double total_of(std::size_t n, const double* terms) {
  return sum_of_products<double>(
      n, [terms](std::size_t i) { return terms[i]; }, [](std::size_t /*i*/) { return 1.0; });
}

// A sum of terms with mean zero exceeds λ times the root of its squares with a probability of about 2 exp(−λ²/2).
// This λ makes that 10⁻⁵ for so many sums together.
double deviations_for(std::size_t sums) { return std::sqrt(2 * std::log(2e5 * static_cast<double>(sums))); }

}  // namespace

Drift::Drift(const Claim& claim)
    : claim_(&claim),
      parameters_(claim.c.parameters()),
      format_(claim.precision.storage),
      weights_(std::min(claim.c.dimension, std::max<std::size_t>(256 / claim.c.model.rank, 16))),
      outward_(claim.c.model.rank + parameters_.rows() - claim.c.dimension) {
  const Case& c = claim.c;
  for (std::size_t k = 1; k <= weights_; ++k) rows_.push_back(k * c.dimension / weights_ - 1);
  for (std::size_t i = c.dimension; i < parameters_.rows(); ++i) rows_.push_back(i);
  for (const Stage& stage : claim.stages) {
    if (const auto* decay = std::get_if<stages::WeightDecay>(&stage)) decay_ = std::abs(decay->lambda);
  }
  if (const stages::Rule* rule = claim.rule())
    decay_ = std::ranges::max(rule->recipes, {}, &stages::Rule::Recipe::decay).decay;
  const bool sums_are_finer = claim.precision.accumulator.digits > format_.digits + 8;
  if (c.space().constrained() && claim.lands(1) && sums_are_finer && !format_.flush && !claim.printing &&
      c.dimension >= 16)
    lengths_.resize(c.model.rank);
  grains_ = Matrix<double>(rows_.size() * c.model.rank);
  totals_ = Matrix<double>(grains_.size(), totals);
  in_step_.reshape(grains_.size(), 4);
}

std::size_t Drift::index_of(std::size_t k) const {
  return k / rows_.size() * parameters_.rows() + rows_[k % rows_.size()];
}

void Drift::add(const State& x, const Gap& gap, double eta) {
  const double least_normal = std::ldexp(1.0, std::max(format_.min_exponent(), -300));
  const double spacing = std::ldexp(2.0, -format_.digits);
  const double random = format_.rounding == Rounding::stochastic ? 1 : 0;
  const std::size_t n = grains_.size();
  const std::size_t r = x.x.columns();
  double* step = in_step_.data();
  for (std::size_t j = 0, at = 0; j < r; ++j) {
    for (const std::size_t i : rows_) {
      step[at] = x.x(i, j);
      step[at + n] = gap.move(i, j);
      step[at++ + 2 * n] = gap.error(i, j);
    }
  }
  for (std::size_t k = 0; k < n && claim_->printing; ++k)
    grains_[k] = std::max(grains_[k], claim_->printing.error_of(step[k]));

  // The four columns of `step` become each entry's errors away from zero, whether it missed the nearest number, and
  // the chance of that.
  each<double>(n, [=, sums = totals_.data(), grains = grains_.data()](std::size_t k) {
    const double move = step[k + n];
    const double error = step[k + 2 * n];
    const double after = step[k] + move;
    const double ulp = spacing * std::max(binade_of(after), +least_normal);
    // x is on the format's grid, so rounding x + move is rounding the move to whole ulps.
    const double per_ulp = 1 / ulp;
    const double to_nearest = ulp * std::nearbyint(move * per_ulp) - move;
    const double p = std::abs(to_nearest) * per_ulp;  // the chance of the other neighbour
    const auto walk = [&](Total sum, double d, double variance) {
      sums[k + sum * n] += d;
      sums[k + (sum + 1) * n] += d * d + variance;
    };
    walk(exact_sum, error, random * p * (1 - p) * ulp * ulp);
    walk(nearest_sum, error - to_nearest, 0);
    walk(move_sum, move, 0);
    grains[k] = std::max(+grains[k], +ulp);
    const double away = std::copysign(per_ulp, after);
    step[k] = of_storing(error * away);
    step[k + n] = of_storing((error - to_nearest) * away);
    step[k + 2 * n] = std::abs(error - to_nearest) > ulp / 2 ? 1 : 0;
    step[k + 3 * n] = p;
  });

  // Entries may round alike, as equal ones do, so a whole step counts as one term.
  for (std::size_t part = 0; part < outward_.size(); ++part) {
    const auto mean = [&](const double* errors) {
      if (part < r) return total_of(weights_, errors + part * rows_.size()) / static_cast<double>(weights_);
      double sum = 0;
      for (std::size_t j = 0; j < r; ++j) sum += errors[j * rows_.size() + weights_ + part - r];
      return sum / static_cast<double>(r);
    };
    outward_[part].from_exact.add(mean(step));
    outward_[part].from_nearest.add(mean(step + n));
  }
  for (std::size_t j = 0; j < lengths_.size(); ++j) {
    const double length =
        claim_->to_unit<double>() * std::sqrt(dot(claim_->c.dimension, x.x.column(j), x.x.column(j)));
    lengths_[j].add((length - 1) / (spacing / 2));
  }
  // A program may multiply by 1 − ηλ. Rounding that moves every entry one way, by at most ηλ or half an ulp.
  by_decay_ += std::min(std::abs(eta) * decay_ / format_.roundoff(), 0.5);
  not_nearest_ += total_of(n, step + 2 * n) / static_cast<double>(n);
  expected_far_ += total_of(n, step + 3 * n) / static_cast<double>(n);
  steps_ += 1;
}

void Drift::merge(const Drift& later) {
  totals_ = totals_ + later.totals_;
  grains_.assign([](double a, double b) { return std::max(a, b); }, grains_, later.grains_);
  for (std::size_t k = 0; k < outward_.size(); ++k) outward_[k].merge(later.outward_[k]);
  for (std::size_t j = 0; j < lengths_.size(); ++j) lengths_[j].merge(later.lengths_[j]);
  by_decay_ += later.by_decay_;
  not_nearest_ += later.not_nearest_;
  expected_far_ += later.expected_far_;
  steps_ += later.steps_;
}

// Right programs have small biases too, such as that of a rounded step size or norm. So an entry drifts only if its
// errors come to an eighth of how far the exact steps take it, or take a typical entry of its column.
std::optional<std::string> Drift::entry_that_drifts() const {
  const Case& c = claim_->c;
  const auto travel = [this](std::size_t entry) {
    return std::max(std::abs(totals_(entry, move_sum)), std::sqrt(totals_(entry, move_squares)));
  };
  std::vector<double> typical(c.model.rank);
  for (std::size_t k = 0; k < grains_.size(); ++k) {
    if (k % rows_.size() < weights_)
      typical[k / rows_.size()] += math::power(travel(k), 2) / static_cast<double>(weights_);
  }
  const double deviations = deviations_for(grains_.size());
  for (std::size_t k = 0; k < grains_.size(); ++k) {
    const double reach =
        std::max(travel(k), k % rows_.size() < weights_ ? std::sqrt(typical[k / rows_.size()]) : 0);
    const double allowed = reach / 8 + 4 * grains_[k];
    const Walk from_exact = walk_of(k, exact_sum);
    const Walk from_nearest = walk_of(k, nearest_sum);
    if (from_exact.beyond(deviations) <= allowed) continue;
    if (format_.rounding == Rounding::nearest && from_nearest.beyond(deviations) <= allowed) continue;
    return fmt::format(
        "the errors of {} add up to {:.2g}, while the exact steps move it by {:.2g}; one cause of that is {}",
        name_of_entry(c, index_of(k)), from_exact.sum, travel(k),
        format_.rounding == Rounding::stochastic ? "stochastic rounding whose noise is not fresh at each step"
                                                 : "a rounding that favours one side");
  }
  return {};
}

// Truncation errs toward zero by half an ulp on average, however long the steps are. Half of that is asked for.
// On a manifold a rounded norm moves every entry the same way, so only free entries count.
std::optional<std::string> Drift::leaning() const {
  const Case& c = claim_->c;
  if (claim_->precision.autocast || claim_->precision.operands || claim_->precision.narrowing)
    return {};  // the gradient's errors drown it
  const auto leans = [&, deviations = deviations_for(outward_.size())](const Walk& walk) {
    return walk.beyond(deviations) > 0 && std::abs(walk.sum) > steps_ / 4 + by_decay_;
  };
  for (std::size_t k = 0; k < outward_.size(); ++k) {
    const Parameter& p = parameters_[k < c.model.rank ? 0 : parameters_.at_row(c.dimension + k - c.model.rank)];
    if (p.space.constrained() || !leans(outward_[k].from_exact) || !leans(outward_[k].from_nearest)) continue;
    const double mean = outward_[k].from_exact.sum / steps_;
    return fmt::format("the errors of {} add up: on average each is {:.2g} of a unit in the last place {}",
                       k < c.model.rank ? name_of_column(c, p, k) : p.name, std::abs(mean),
                       mean < 0 ? "toward zero, as when the state is truncated" : "away from zero");
  }
  return {};
}

// There truncation shows in the length: half an ulp of each entry is 0.72u of it on average. A rounded norm leaves
// it up to u short for a while, but steps lengthen it again, so that on average it is under u/2 short.
std::optional<std::string> Drift::falling_short() const {
  for (std::size_t j = 0; j < lengths_.size(); ++j) {
    if (lengths_[j].beyond(deviations_for(lengths_.size())) <= 0 || lengths_[j].sum > -0.55 * steps_) continue;
    return fmt::format(
        "the errors of {} add up: on average it is {:.2g} roundings too short, as when the state is truncated "
        "toward zero",
        name_of_column(claim_->c, parameters_[0], j), -lengths_[j].sum / steps_);
  }
  return {};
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
  if (auto words = falling_short()) return words;
  if (auto words = never_random()) return words;
  return entry_that_drifts();
}

}  // namespace sgdref
