#include "sgdref/judge/judge.hpp"

#include "sgdref/bound/shadows.hpp"
#include "sgdref/judge/general_judge.hpp"
#include "sgdref/judge/ridge_judge.hpp"

namespace sgdref {
namespace {

// Double-double stands in for exact arithmetic, but quad needs more.
bool needs_mpfr(const Claim& claim) { return claim.precision.storage.digits > 53; }

double tracked_bytes(const Claim& claim) {
  return needs_mpfr(claim) ? sizeof(Tracked<Real>) : sizeof(Tracked<DoubleDouble>);
}

// For each entry of a sample.
double sample_bytes(const Claim& claim) {
  return needs_mpfr(claim) || claim.c.model.is_opaque ? tracked_bytes(claim) : sizeof(double);
}

// The mean size of a number in a sample, six states, and what a user's formulas keep.
double bytes_for_limit(const Claim& claim) {
  const double in_states = 6 * claim.c.state_entries();
  const double in_sample = claim.c.sample_entries();
  const double in_formulas = claim.c.formula_entries / 4;
  const double with_shadows = tracked_bytes(claim) + shadow_count * sizeof(double);
  return (sample_bytes(claim) * in_sample + tracked_bytes(claim) * in_states + with_shadows * in_formulas) /
         (in_sample + in_states + in_formulas);
}

Finding not_finite(const State& state) {
  return {
      .test = Finding::Test::not_finite, .entry = largest_entry(state.x), .error = INFINITY, .margin = INFINITY};
}

template <class S>
Finding check_against(const Claim& claim, const Matrix<S>& start, const State& y) {
  const auto settings = with_roundoff(claim.precision, claim.sums());
  const Roundoff& r = roundoff;
  const Matrix<double> rough = approx(start);
  double relative = 0;
  for (std::size_t j = 0; j < rough.columns(); ++j)
    relative = std::max(relative, std::fmin(norm_tolerance({rough.column(j), rough.rows()}), 0.25 + r.u));
  // Columns that are made orthogonal once more move in norm, and not each entry by a share of itself.
  const bool mixes =
      std::ranges::any_of(claim.c.parameters(), [](const Parameter& p) { return p.space.mixes_columns(); });
  const double absolute = 4 * r.tiny + (mixes ? 8 * r.u : 0);
  const auto to_unit = claim.to_unit<Quad>();
  Finding finding{Finding::Test::start};
  for (std::size_t i = 0; i < start.size(); ++i) {
    const auto error = static_cast<double>(magnitude(y.entry<Quad>(i) * to_unit - start[i]));
    const double bound = relative * std::abs(math::approx(start[i])) + absolute +
                         claim.to_unit<double>() * claim.printing.error_of(y.x[i]);
    if (std::isfinite(finding.error) && !(error / bound <= finding.ratio())) {
      finding = {Finding::Test::start, i, std::isnan(error) ? std::numeric_limits<double>::infinity() : error,
                 bound};
    }
  }
  return finding;
}

}  // namespace

void Gap::keep_tangent_parts(const Space& space, const Matrix<double>& R) {
  space.keep_tangent_part(R, move);
  if (norm(error) < 1) space.keep_tangent_part(R, error);
}

void Gap::scale_by(double factor) {
  if (factor == 1) return;
  move = factor * move;
  error = factor * error;
}

std::unique_ptr<Judge> Judge::of(const Claim& claim) {
  if (!suits_ridge_judge(claim)) return general(claim);
  if (needs_mpfr(claim)) return std::make_unique<RidgeJudge<Real>>(claim);
  return std::make_unique<RidgeJudge<DoubleDouble>>(claim);
}

std::unique_ptr<Judge> Judge::general(const Claim& claim) {
  require_room(claim.c, bytes_for_limit(claim));
  return std::make_unique<GeneralJudge>(claim);
}

Finding Judge::check(std::uint64_t t, const State& x, const State& y, double enough) {
  poll();
  if (!std::isfinite(largest_magnitude(y.x))) return not_finite(y);
  // Nearly every right step is well within the floor of the sharp bound, which spares the survey of its sums.
  const bool floor_first = sums_ == Sums::sharp && may_retry_;
  Finding finding = check_finite(t, x, y, floor_first ? Sums::sharp_floor : sums_, (floor_first ? 4 : 1) * enough);
  if (finding.judged && std::isfinite(enough) && finding.margin <= enough) return finding;
  if (floor_first && finding.judged && finding.margin > 4 * enough) {
    Finding proved = check_finite(t, x, y, Sums::worst_case, enough);
    if (proved.judged && proved.margin > enough) return proved;
  }
  if (floor_first && (!finding.judged || finding.by_norm || !(finding.ratio() <= 0.5)))
    finding = check_finite(t, x, y, sums_, enough);
  // In a spot check no earlier step has looked at x.
  return finding.judged || all_finite(x.x) ? finding : not_finite(x);
}

double judge_bytes(const Claim& claim) {
  const Case& c = claim.c;
  if (suits_ridge_judge(claim)) return 10 * sizeof(double) * c.N();
  return bytes_for_limit(claim) * (c.sample_entries() + 6 * c.state_entries() + c.formula_entries / 4);
}

bool has_room_to_judge(const Claim& claim) {
  return suits_ridge_judge(claim) || has_room(claim.c, bytes_for_limit(claim));
}

// The root halves the error of ‖z‖². Then 4u for a hardware reciprocal root, and 3u for dividing and storing.
double norm_tolerance(std::span<const double> y) {
  const auto square = [y](std::size_t i) { return y[i] * y[i]; };
  const double total = dot(y.size(), y.data(), y.data());
  if (!(total > 0)) return 8 * roundoff.u;
  const Terms terms{total, sum_of_products<double>(y.size(), square, square), 2 * roundoff.u_cut * total};
  const double share =
      SumRule(static_cast<double>(y.size())).error(terms, total, wants_survey(y.size()) ? survey(y, y) : Survey{}) /
      total;
  return share / 2 * (1 + share) + 7 * roundoff.u;
}

double norm_tolerance(const Precision& precision, double N) {
  const Roundoff r(precision);
  return r.gamma(N) / 2 * (1 + r.gamma(N)) + 8 * r.u + r.u_cut + N * r.tiny;
}

Finding check_start(const Claim& claim, const Matrix<double>& start, const State& y) {
  Finding as_given = check_against(claim, start, y);
  if (!as_given.fails()) return as_given;
  // A start saved in a narrower format than the run's moves by more than rounding when it is normalised.
  const Finding normalised = check_against(claim, claim.c.parameters().nearest(rounded_to<Quad>(start)), y);
  return normalised.fails() ? as_given : normalised;
}

}  // namespace sgdref
