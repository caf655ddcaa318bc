#include "sgdref/verify/judge.hpp"

#include "sgdref/verify/general_judge.hpp"
#include "sgdref/verify/index_judge.hpp"

namespace sgdref {
namespace {

template <Scalar V>
std::unique_ptr<Judge> judge_in(const Program& program, Judge::Purpose purpose) {
  if (suits_index_judge(program, purpose)) return std::make_unique<IndexJudge<V>>(program);
  require_room(program.c, sizeof(Tracked<V>));
  return std::make_unique<GeneralJudge<V>>(program);
}

template <class S>
Finding check_against(const Program& program, const Matrix<S>& start, const State& y) {
  const Roundoff r(program.precision);
  const double relative = std::min(norm_tolerance(program.precision, program.c.N()), 0.25 + r.u);
  const double absolute = 4 * r.tiny + (program.c.model.manifold == Manifold::stiefel ? 8 * r.u : 0);
  const Quad radius = program.radius_sqrt_n ? math::sqrt(Quad(program.c.N())) : 1;
  Finding finding{Finding::Test::start};
  for (std::size_t i = 0; i < start.size(); ++i) {
    const auto error = static_cast<double>(magnitude(y.entry<Quad>(i) / radius - start[i]));
    const double bound = relative * std::abs(math::approx(start[i])) + absolute;
    if (std::isfinite(finding.error) && !(error / bound <= finding.ratio())) {
      finding = {Finding::Test::start, i, std::isnan(error) ? std::numeric_limits<double>::infinity() : error,
                 bound};
    }
  }
  return finding;
}

}  // namespace

std::unique_ptr<Judge> Judge::of(const Program& program, Purpose purpose) {
  return program.precision.storage.digits > 53 ? judge_in<Real>(program, purpose)
                                               : judge_in<DoubleDouble>(program, purpose);
}

double judge_bytes(const Program& program) {
  const Case& c = program.c;
  if (suits_index_judge(program, Judge::Purpose::check)) return 10 * sizeof(double) * c.N();
  const double tracked =
      program.precision.storage.digits > 53 ? sizeof(Tracked<Real>) : sizeof(Tracked<DoubleDouble>);
  return tracked * (c.sample_entries() + 6 * c.N() * static_cast<double>(c.model.rank));
}

// ‖z‖² errs by γ_N + 2u, which the root halves; 4u for a hardware reciprocal root; 3u for dividing and storing.
double norm_tolerance(const Precision& precision, double N) {
  const Roundoff r(precision);
  return r.gamma(N) / 2 * (1 + r.gamma(N)) + 8 * r.u + N * r.tiny;
}

Finding check_start(const Program& program, const Matrix<double>& start, const State& y) {
  const Finding as_given = check_against(program, start, y);
  if (!as_given.fails()) return as_given;
  // A start saved in a narrower format than the run's moves by more than rounding when it is normalised.
  const Finding normalised = check_against(program, polar_factor(rounded_to<Quad>(start)), y);
  return normalised.fails() ? as_given : normalised;
}

}  // namespace sgdref
