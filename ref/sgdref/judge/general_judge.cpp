#include "sgdref/judge/general_judge.hpp"

namespace sgdref {
namespace {

// The worst part decides.
void merge_part(const Finding& part, Finding& all) {
  if (!(part.ratio() <= all.ratio())) all.entry = part.entry;
  const double margin = std::max(all.margin, part.margin);
  all.keep_worse(part.test, part.error, part.bound);
  all.margin = margin;
  all.judged = all.judged && part.judged;
  all.drifted = all.drifted || part.drifted;
  all.by_norm = all.by_norm || part.by_norm;
  all.resolution = std::fmin(all.resolution, part.resolution);
  all.right_direction = all.right_direction && part.right_direction;
}

}  // namespace

GeneralJudge::GeneralJudge(const Claim& claim)
    : Judge(claim),
      programs_(claim),
      machine_(claim.arithmetic()),
      printing_(claim.printing),
      radius_sqrt_n_(claim.radius_sqrt_n),
      remembers_(claim.remembers()) {}

void GeneralJudge::on_our_scale(const State& state, const Parameter& p, Planes& planes) const {
  const auto scaled = [&]<Scalar V>(const Matrix<V>& X) {
    planes.set_exactly(radius_sqrt_n_ ? V(1.0) / math::sqrt(V(programs_.training.c.N())) * X : X);
  };
  // Tails matter only in judging quad.
  if (machine_.arithmetic.is_wide()) return scaled(p.taken_from(state.as<Real>()));
  if (radius_sqrt_n_) return scaled(rounded_to<DoubleDouble>(p.taken_from(state.x)));
  if (programs_.parameters.size() > 1) return planes.set_exactly(p.taken_from(state.x));
  planes.set_exactly(Matrix<double>());
  planes.given = &state.x;
}

Matrix<double> GeneralJudge::printed(const State& state) const {
  return (radius_sqrt_n_ ? 1 / std::sqrt(programs_.training.c.N()) : 1) * printing_errors(printing_, state.x);
}

bool GeneralJudge::take(std::uint64_t t, const State& x, Sums sums) {
  const bool again = t == t_ && x == from_;
  if (again && bounded_.contains(sums)) return true;
  const std::uint64_t last = std::exchange(t_, 0);
  if (remembers_ && (t != last + 1 || std::exchange(broken_, true))) return false;
  const Parameters& parameters = programs_.parameters;
  if (!again) {
    from_ = x;
    bounded_.clear();
  }
  for (const Parameter& p : parameters) {
    on_our_scale(from_, p, machine_.variable(p.name));
    if (printing_) add_errors(machine_.variable(p.name), p.taken_from(printed(x)));
  }
  const std::uint64_t kinks_before = kinks_met;
  const StepProgram* program = nullptr;
  try {
    program = &programs_.run(machine_, t);
  } catch (const Breakdown& breakdown) {
    if (breakdown.cause() != Breakdown::Cause::overflow) throw;
    return false;
  }
  at_kink_ = kinks_met != kinks_before;
  exact_.resize(parameters.size());
  update_ = 0;
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    const StepProgram::Outputs& numbers = program->parameters[k];
    const BoundedStep bounded{machine_.variable(parameters[k].name), machine_.output(numbers.move.value()),
                              machine_.output(numbers.sum.value_or(numbers.next)), machine_.output(numbers.next)};
    if (!again) exact_[k].prepare(parameters[k], k == 0, numbers.test, bounded);
    exact_[k].add_bounds(bounded);
    update_ = std::hypot(update_, norm(bounded.U.high()));
  }
  t_ = t;
  bounded_.insert(sums);
  broken_ = false;
  return true;
}

Finding GeneralJudge::check_finite(std::uint64_t t, const State& x, const State& y, Sums sums, double enough) {
  machine_.arithmetic.sums = sums;
  const auto settings = machine_.arithmetic.open(t);
  if (!take(t, x, sums)) return {.judged = false};

  const Parameters& parameters = programs_.parameters;
  Finding all{.resolution = INFINITY, .update = update_, .right_direction = true};
  double distance = 0;
  Planes computed;
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    const Parameter& p = parameters[k];
    const ExactStep& exact = exact_[k];
    on_our_scale(y, p, computed);
    exact.match_signs(computed);
    // The error of printing x has gone through the step. That of printing y is allowed to what y is compared with.
    PrintedErrors errors;
    if (printing_) errors = {p.taken_from(printed(x)), p.taken_from(printed(y)), norm(printed(y)), 1 + update_};
    for (std::size_t point = 0; point < exact.points(); ++point) {
      Finding part = exact.test(point, computed, errors);
      const auto [row, column] = p.place(part.entry % p.rows, part.entry / p.rows, parameters.columns());
      part.entry = row + column * parameters.rows();
      distance = std::hypot(distance, part.distance);
      if (parameters.size() * exact.points() == 1) {
        all = part;
      } else {
        merge_part(part, all);
      }
      if (all.judged && all.margin > enough) return all;
    }
    // The test of a direction has measured the distance.
    const PointTest::Compare compare = exact.kind().compare;
    const bool measured =
        compare == PointTest::Compare::direction || compare == PointTest::Compare::direction_of_sum;
    if (measured || !p.space.constrained() || std::isfinite(enough)) continue;
    const auto of_computed = [&]<Scalar V>() { return p.space.distance(values_of<V>(computed)); };
    distance = std::hypot(distance, in_exact_numbers(!computed.wide.empty(), of_computed));
  }
  all.distance = distance;
  return all;
}

void GeneralJudge::measure(const State& x, const State& y, Gap& gap) {
  const auto settings = machine_.arithmetic.open(t_);
  const Parameters& parameters = programs_.parameters;
  std::vector<Gap> parts(parameters.size());
  Planes planes;
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    const ExactStep& exact = exact_[k];
    on_our_scale(x, parameters[k], planes);
    parts[k].move = difference(exact.next(), planes);
    on_our_scale(y, parameters[k], planes);
    exact.match_signs(planes);
    parts[k].error = difference(planes, exact.next());
    if (exact.kind().compare != PointTest::Compare::entries)
      parts[k].keep_tangent_parts(parameters[k].space, exact.next().high());
  }
  gap.move = parameters.table_of<double>([&](std::size_t k) { return std::move(parts[k].move); });
  gap.error = parameters.table_of<double>([&](std::size_t k) { return std::move(parts[k].error); });
  gap.at_kink = at_kink_;
  gap.scale_by(radius_sqrt_n_ ? std::sqrt(programs_.training.c.N()) : 1);
}

}  // namespace sgdref
