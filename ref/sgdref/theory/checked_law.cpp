#include "sgdref/theory/checked_law.hpp"

namespace sgdref {
namespace {

// The error of the fine grid is taken as so many times its change from the coarse one. An error of the order √h,
// which upwinding causes in the spread of T, is 1/(√2 − 1) times that change.
constexpr double changes_per_error = 2.5;

// What both grids share: a random start is taken at 2000 places, and a runway's time at 500.
constexpr double shared_error = 0.001;

// How far a quantile moves when its probability is off by `error`.
template <class Law>
double quantile_error(const Law& law, double q, double error) {
  const double value = law.quantile(q);
  return std::max(std::min(law.quantile(q + error), law.horizon()) - value, value - law.quantile(q - error));
}

}  // namespace

double CheckedLaw::Decile::relative_change() const {
  return fine == coarse ? 0 : std::max(fine, coarse) / std::min(fine, coarse) - 1;
}

CheckedLaw::CheckedLaw(const Case& c, double level, const MeanSlope& slope)
    : fine_(c, level, HittingLaw::Grade::fine, &slope),
      coarse_(
          [&, off = slope.off_by_its_error()] { return HittingLaw(c, level, HittingLaw::Grade::coarse, &off); }()),
      horizon_(fine_.horizon()) {
  std::vector<double> changes;
  for (int k = 1; k <= 9; ++k) {
    Decile& decile = deciles_.emplace_back(Decile{fine_.quantile(k / 10.0), coarse_.quantile(k / 10.0), 0});
    for (const double t : {decile.fine, decile.coarse}) {
      if (std::isfinite(t))
        decile.gap = std::max(decile.gap, std::abs(fine_.probability(t) - coarse_.probability(t)));
    }
    if (decile.fine > 0 && std::isfinite(decile.relative_change() + decile.fine))
      changes.push_back(decile.relative_change());
  }
  std::ranges::sort(changes);
  if (!changes.empty()) usual_change_ = changes[changes.size() / 2];
  sample_if_better(c, level);
  if (!sampled_) judge_the_grids(c);
  if (level > 1 - 1e-10) why_not_ = "the level is so near to 1 that a double does not resolve the moves there";
}

bool CheckedLaw::is_sound() const { return fine_.is_stable() && coarse_.is_stable(); }

void CheckedLaw::sample_if_better(const Case& c, double level) {
  double gap = fine_.ripple() > 0.05 ? fine_.ripple() : 0;
  double last = 1;     // the largest decile that is finite
  double arrived = 0;  // the share of runs that it stands for
  for (const Decile& decile : deciles_) {
    if (decile.relative_change() > 0.005) gap = std::max(gap, decile.gap);
    if (std::isinf(decile.fine)) continue;
    last = std::max(last, decile.fine);
    arrived += 0.1;
  }
  const double longest = SampledLaw::longest_horizon(c);
  if (is_sound()) {
    const double sampling_error = 1.5 / std::sqrt(SampledLaw::runs_within_reach(c, 2 * last));
    if (2 * last > longest || changes_per_error * gap < std::max(sampling_error, 0.015)) return;
  } else if (longest < 1) {
    return;
  }
  const double wanted = std::max(8 * last + 16, static_cast<double>(c.steps));
  SampledLaw runs(c, level, is_sound() ? std::min(wanted, longest) : longest);
  // Runs that are cut short say nothing of the later deciles.
  const double share = runs.probability(runs.horizon());
  if (share + runs.error_of(share) < (is_sound() ? arrived : 0.95)) return;
  horizon_ = runs.horizon();
  sampled_ = std::move(runs);
}

void CheckedLaw::judge_the_grids(const Case& c) {
  const std::string too_long =
      fmt::format("runs{} are too long to sample", c.update.batch > 1 ? " with this batch" : "");
  if (!is_sound()) {
    why_not_ = "on a grid its probabilities do not stay between 0 and 1, and " + too_long;
    return;
  }
  // Past this time a run waits for a rare event. Its rate may be uncertain, and still be known to be tiny.
  const double far = std::max({1e8, 1e3 / c.step_size, 4 * static_cast<double>(c.steps)});
  for (std::size_t k = 0; k < deciles_.size() && !why_not_; ++k) {
    const Decile& decile = deciles_[k];
    // Where the law is nearly flat, a small gap moves a decile far, and its error says so.
    const bool settled =
        decile.relative_change() < 0.3 || decile.gap < 0.02 || std::abs(decile.fine - decile.coarse) <= 1;
    const double sooner = std::min(decile.fine, decile.coarse);
    if (!settled && sooner > far) {
      horizon_ = std::min(horizon_, sooner / 4);
    } else if (!settled && k < 5) {
      why_not_ = fmt::format(
          "it does not settle as the grid is refined ({}% of runs take {:.3g} steps on one grid, and {:.3g} on a "
          "finer one), and {}",
          10 * (k + 1), decile.coarse, decile.fine, too_long);
    } else if (std::isinf(decile.fine)) {
      horizon_ = std::min(horizon_, sooner);
    }
  }
}

WithError CheckedLaw::probability(double steps) const {
  if (sampled_) {
    const double p = sampled_->probability(steps);
    const double later = steps > horizon_ ? (1 - p) / 2 : 0;
    return {p + later, sampled_->error_of(p) + later};
  }
  const double value = fine_.probability(steps);
  const double change = std::abs(value - coarse_.probability(steps));
  const double shift = usual_change_ * steps;
  const double by_shift = (fine_.probability(steps + shift) - fine_.probability(std::ceil(steps - shift))) / 2;
  return {value, std::min(changes_per_error * std::max(change, by_shift) + shared_error + fine_.ripple(), 1.0)};
}

WithError CheckedLaw::quantile(double q) const {
  const double value = sampled_ ? sampled_->quantile(q) : fine_.quantile(q);
  if (value > std::ceil(horizon_)) return {INFINITY, INFINITY};
  if (sampled_) return {value, quantile_error(*sampled_, q, sampled_->error_of(q))};
  // The two grids may cross at one decile by chance, so the change at the others counts too.
  const double coarse = std::min(coarse_.quantile(q), std::max(coarse_.horizon(), horizon_));
  const double change = std::max(std::abs(value - coarse), usual_change_ * value);
  const double by_ripple = fine_.ripple() > shared_error ? 1 : 0;
  return {value, changes_per_error * change + quantile_error(fine_, q, shared_error) + by_ripple};
}

}  // namespace sgdref
