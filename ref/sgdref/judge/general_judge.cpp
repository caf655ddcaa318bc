#include "sgdref/judge/general_judge.hpp"

#include "sgdref/judge/logged_values.hpp"

namespace sgdref {
namespace {

// The worst part decides.
void merge_part(const Finding& part, Finding& all) {
  if (!(part.ratio() <= all.ratio()))
    std::tie(all.entry, all.part, all.beside) = std::tie(part.entry, part.part, part.beside);
  const double margin = std::max(all.margin, part.margin);
  all.keep_worse(part.test, part.error, part.bound);
  all.margin = margin;
  all.judged = all.judged && part.judged;
  all.drifted = all.drifted || part.drifted;
  all.by_norm = all.by_norm || part.by_norm;
  all.resolution = std::fmin(all.resolution, part.resolution);
  all.right_direction = all.right_direction && part.right_direction;
}

// From an entry of the parameter to one of the table.
void place_in_table(const Parameters& parameters, const Parameter& p, Finding& finding) {
  const auto [row, column] = p.place(finding.entry % p.rows, finding.entry / p.rows, parameters.columns());
  finding.entry = row + column * parameters.rows();
}

// An array that is zero in exact arithmetic, as the gradient of attention's key bias is, is under 2⁻⁸⁰ of the
// others in ours. An adaptive step may magnify that by 10⁸.
void forget_what_is_zero(const std::vector<double>& sizes, std::optional<double> Sight::*part,
                         std::vector<Sight>& sights) {
  const double largest = std::ranges::max(sizes);
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    if (!(sizes[k] > 0x1p-40 * largest)) (sights[k].*part).reset();
  }
}

}  // namespace

GeneralJudge::GeneralJudge(const Claim& claim)
    : Judge(claim),
      programs_(claim.with_narrowing(with_cut_at_gradients(claim))),
      machine_(claim.arithmetic()),
      printing_(claim.printing),
      radius_sqrt_n_(claim.radius_sqrt_n),
      remembers_(claim.remembers()),
      logged_(claim.logged) {}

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

// Buffers start at zero, whatever the log says. Returns whether the states have all that the step needs.
bool GeneralJudge::set_logged_values(std::uint64_t t, const State& x, const State& y) {
  const bool at_start = t == 1 || programs_.training.inputs.steps_taken(t - 1) == 0;
  return std::ranges::all_of(logged_, [&](const std::string& name) {
    const bool is_gradient = name.ends_with(".grad");
    const auto& values = (is_gradient || at_start ? y : x).logged;
    if (!values.contains(name) || !y.logged.contains(name)) return false;
    const Matrix<double>& A = values.at(name);
    machine_.variable(name).set_exactly(at_start && !is_gradient ? Matrix<double>(A.rows(), A.columns()) : A);
    return true;
  });
}

// A wrong gradient is named before anything that follows it.
void GeneralJudge::test_logged_values(const State& y, Finding& all) {
  const Parameters& parameters = programs_.parameters;
  const Model& model = programs_.training.c.model;
  std::vector<double> sizes(parameters.size());
  Finding of_gradients;
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    const Parameter& p = parameters[k];
    for (const auto& [name, values] : y.logged) {
      const bool is_gradient = name.ends_with(".grad");
      if (!name.starts_with(p.name + '.') || (is_gradient && (is_skipped_ || (model.custom && !model.loss))))
        continue;
      if (programs_.training.inputs.steps_taken(t_) == 0) continue;
      const Planes& exact = machine_.variable(is_gradient ? p.name + ".exact" : name);
      Finding part = test_logged(values, exact);
      place_in_table(parameters, p, part);
      part.beside = name.substr(p.name.size());
      part.part = is_gradient                          ? Finding::Part::gradient
                  : logged_.contains(p.name + ".grad") ? Finding::Part::update
                                                       : part.part;
      if (is_gradient)
        std::tie(sights_[k].gradient, sizes[k]) = std::pair(part.resolution, largest_magnitude(exact.high()));
      part.resolution = INFINITY;
      ratios_[name] = part.ratio();
      merge_part(part, all);
      if (is_gradient) merge_part(part, of_gradients);
    }
  }
  forget_what_is_zero(sizes, &Sight::gradient, sights_);
  // A logged gradient that is only rounding noise need not move its parameter.
  for (std::size_t k = 0; k < parameters.size() && model.loss && !is_skipped_; ++k) {
    Sight& sight = sights_[k];
    if (logged_.contains(parameters[k].name + ".grad") && !sight.gradient && sight.step >= 1) sight.step.reset();
  }
  if (of_gradients.fails()) all = of_gradients;
}

bool GeneralJudge::take(std::uint64_t t, const State& x, const State& y, Sums sums) {
  const bool again = t == t_ && logged_.empty() && x == from_;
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
  if (!set_logged_values(t, x, y)) return false;
  const std::uint64_t kinks_before = kinks_met;
  const StepProgram* program = nullptr;
  try {
    program = &programs_.run(machine_, t);
  } catch (const Breakdown& breakdown) {
    if (breakdown.cause() != Breakdown::Cause::overflow) throw;
    return false;
  }
  at_kink_ = kinks_met != kinks_before;
  is_skipped_ = program->is_skipped;
  exact_.resize(parameters.size());
  update_ = 0;
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    const StepProgram::Outputs& numbers = program->parameters[k];
    const BoundedStep bounded{machine_.variable(parameters[k].name), machine_.output(numbers.move.value()),
                              machine_.output(numbers.sum.value_or(numbers.next)), machine_.output(numbers.next)};
    if (!again) exact_[k].prepare(parameters[k], !programs_.training.has_formulas(), numbers.test, bounded);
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
  if (!take(t, x, y, sums)) return {.judged = false};

  const Parameters& parameters = programs_.parameters;
  Finding all{.resolution = INFINITY, .update = update_, .right_direction = true};
  double distance = 0;
  Planes computed;
  sights_.assign(parameters.size(), {});
  ratios_.clear();
  std::vector<double> moves(parameters.size());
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
      place_in_table(parameters, p, part);
      part.part = logged_.empty() || !logged_.contains(p.name + ".grad") ? part.part : Finding::Part::update;
      // On a manifold an error of 8 roundings in norm has its second chance.
      const double in_norm =
          exact.kind().compare == PointTest::Compare::entries ? 0 : 8 * roundoff.u_float / part.update;
      sights_[k].step = std::fmin(sights_[k].step.value_or(INFINITY), part.resolution + in_norm);
      moves[k] = std::max(moves[k], part.update);
      distance = std::hypot(distance, part.distance);
      ratios_[p.name] = std::fmax(ratios_[p.name], part.ratio());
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
  forget_what_is_zero(moves, &Sight::step, sights_);
  if (!logged_.empty()) test_logged_values(y, all);
  all.distance = distance;
  return all;
}

// Where rounding may be all there is to a gradient, an adaptive rule can move that entry either way by as much as
// it moves any. Only an error beyond that counts. A dead neuron's gradient is not lost, but zero in every program.
void GeneralJudge::excuse_lost_gradients(const Parameter& p, Gap& gap) {
  const Training& training = programs_.training;
  if (training.rule() == nullptr || !training.c.model.loss || is_skipped_ || logged_.contains(p.name + ".grad"))
    return;
  const Planes& G = machine_.variable(p.name + ".exact");
  const double usual = 4 * std::max(largest_magnitude(gap.move), training.inputs.step_size(t_));
  each<double>(p.size(), [usual, zero = 1e3 * roundoff.tiny, g = G.high().data(), e = errors_of(G),
                          error = gap.error.data()](std::size_t i) {
    const bool is_lost = std::abs(g[i]) <= e[i] / 2 && e[i] > zero;
    error[i] = is_lost && std::abs(error[i]) <= usual ? 0 : +error[i];
  });
}

std::vector<ComparedArray> GeneralJudge::compared(const State& x, const State& y) {
  using Part = Finding::Part;
  const auto settings = machine_.arithmetic.open(t_);
  std::vector<ComparedArray> arrays;
  Planes planes;
  for (std::size_t k = 0; k < exact_.size(); ++k) {
    const Parameter& p = programs_.parameters[k];
    const Part after = logged_.contains(p.name + ".grad") ? Part::update : Part::unknown;
    ComparedArray& move = arrays.emplace_back(ComparedArray{k, "", after, ratios_.at(p.name)});
    on_our_scale(x, p, planes);
    move.ours = difference(exact_[k].next(), planes);
    on_our_scale(y, p, planes);
    exact_[k].match_signs(planes);
    move.error = difference(planes, exact_[k].next());
    move.bound = exact_[k].bounds_of_entries();
    if (printing_) move.bound = move.bound + p.taken_from(printed(y));
    for (const auto& [name, values] : y.logged) {
      if (!name.starts_with(p.name + '.') || !ratios_.contains(name)) continue;
      const bool is_gradient = name.ends_with(".grad");
      const Planes& exact = machine_.variable(is_gradient ? p.name + ".exact" : name);
      arrays.push_back({k, name.substr(p.name.size()), is_gradient ? Part::gradient : after, ratios_.at(name),
                        exact.high(), values - exact.high(), bounds_of_entries(exact)});
    }
  }
  return arrays;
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
    excuse_lost_gradients(parameters[k], parts[k]);
    if (exact.kind().compare != PointTest::Compare::entries)
      parts[k].keep_tangent_parts(parameters[k].space, exact.next().high());
  }
  gap.move = parameters.table_of<double>([&](std::size_t k) { return std::move(parts[k].move); });
  gap.error = parameters.table_of<double>([&](std::size_t k) { return std::move(parts[k].error); });
  gap.at_kink = at_kink_;
  gap.sights = sights_;
  gap.scale_by(radius_sqrt_n_ ? std::sqrt(programs_.training.c.N()) : 1);
}

}  // namespace sgdref
