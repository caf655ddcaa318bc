#include "sgdref/diagnosis/failed_steps.hpp"

#include "sgdref/diagnosis/least_squares.hpp"
#include "sgdref/diagnosis/move_differences.hpp"

namespace sgdref {
namespace {

// Past this size a run has blown up, and its states tell nothing more.
constexpr double blown_up = 1e12;

void match_signs(Matrix<double>& ours, const Matrix<double>& theirs) {
  by_columns([](Matrix<double>& a, const Matrix<double>& b) { a = (dot(a, b) < 0 ? -1.0 : 1.0) * a; }, ours,
             theirs);
}

}  // namespace

StepTestbed::StepTestbed(const Claim& right, const Claim& base, Transitions& transitions, std::uint64_t first_bad,
                         Progress progress)
    : RuleTestbed(transitions, first_bad, std::move(progress)), right_(right), base_(base) {
  // Rows from all over the state, and its last ones, which are further parameters or those that a loop may miss.
  const std::size_t all = right.c.parameters().rows();
  const std::size_t stride = 1 + all / std::max<std::size_t>(256 / right.c.model.rank, 32);
  for (std::size_t i = 0; i < all; ++i) {
    if (i % stride == 0 || i + 4 >= all) rows_.push_back(i);
  }
  const std::uint64_t count = step_cost(right.c) < 4e3 ? 14 : step_cost(right.c) < 1e5 ? 8 : 4;
  const std::uint64_t from = first_bad - std::min<std::uint64_t>(first_bad, 1);
  for (std::uint64_t index = from; index < std::min(from + count, steps); ++index) take_in(index);

  const Transition& step = transitions.read(first_bad);
  const State x = step.x;
  const Matrix<double> theirs = right.c.parameters().move_between(x.x, step.y.x);
  if (const std::optional<State> y = simulate_at(base, transitions, first_bad)) {
    const Matrix<double> ours = right.c.parameters().move_between(x.x, y->x);
    const double ratio = norm(theirs) / norm(ours);
    if (std::isnormal(ratio)) likely_scale = dot(theirs, ours) < -0.5 * norm(theirs) * norm(ours) ? -ratio : ratio;
  }
}

Matrix<double> StepTestbed::sketch(const Matrix<double>& X) const {
  Matrix<double> part(rows_.size(), X.columns());
  for (std::size_t k = 0; k < part.size(); ++k) part[k] = X(rows_[k % rows_.size()], k / rows_.size());
  return part;
}

void StepTestbed::take_in(std::uint64_t index) {
  const Transition& step = transitions_.read(index);
  if (index != first_bad_ && !(norm(step.y.x) < blown_up)) return;
  probes_[index] = {sketch(step.x.x), sketch(step.y.x)};
  // Each step counts by its relative error, but one that hardly moves does not drown the others.
  std::vector<double> lengths;
  for (const auto& entry : probes_) lengths.push_back(norm(entry.second.y - entry.second.x));
  const double typical = median_of(lengths) / 3 + *std::ranges::max_element(lengths) * 1e-3;
  const auto [of_state, of_model] = roundoffs(base_);
  double squares = 0;
  for (auto& [its_index, probe] : probes_) {
    const double move = norm(probe.y - probe.x);
    const double error = std::max(of_state, 0x1p-53) * (norm(probe.x) + norm(probe.y)) + of_model * move;
    probe.weight = 1 / (move + typical + error + 1e-300);
    squares += math::power(probe.weight * error, 2);
  }
  rounding = std::sqrt(squares);
  gate = (1000 + 10 * std::sqrt(right_.c.N())) * rounding;
}

Matrix<double> StepTestbed::residual(const Claim& claim) {
  work += 25'000;
  Simulation simulation(claim, binary64);
  const bool remembers = claim.remembers();
  Matrix<double> all(rows_.size() * claim.c.model.rank * probes_.size());
  double* place = all.data();
  std::uint64_t next = 0;
  for (const auto& [index, probe] : probes_) {
    std::optional<State> y;
    for (next = remembers ? next : index; next <= index; ++next) {
      const Transition& step = transitions_.read(next);
      work += step_cost(claim.c);
      if (!(y = simulation.step(step.t, step.x))) return {};
    }
    Matrix<double> ours = sketch(y->x);
    if (claim.c.update.retraction == Retraction::qr_any_sign) match_signs(ours, probe.y);
    for (std::size_t k = 0; k < ours.size(); ++k) *place++ = probe.weight * (probe.y[k] - ours[k]);
  }
  return all;
}

double StepTestbed::misdirection(const Matrix<double>& residual) const {
  const double* place = residual.data();
  double off = 0;
  double whole = 0;
  for (const auto& [index, probe] : probes_) {
    for (std::size_t j = 0; j < probe.x.columns(); ++j) {
      const Matrix<double> x = column_of(probe.x, j);
      const Matrix<double> theirs = probe.weight * (column_of(probe.y, j) - x);
      Matrix<double> ours = theirs;
      for (std::size_t i = 0; i < ours.size(); ++i) ours[i] -= *place++;
      off += math::power(fit_linear(beside(x, ours), theirs).left, 2);
      whole += math::power(fit_linear(x, theirs).left, 2);
    }
  }
  return whole > 0 ? std::sqrt(off / whole) : 0;
}

bool RuleTestbed::within_bounds(const Claim& claim) {
  if ((starts_right && !starts_right(claim)) || !has_room_to_judge(claim)) return false;
  const double per_step = 20 * step_cost(claim.c);
  work += per_step * static_cast<double>(claim.remembers() ? first_bad_ + 1 : 1);
  if (const Finding first = check_at(claim, transitions_, first_bad_); first.fails() || !first.judged) return false;

  StepEvidence evidence{transitions_, true};
  judge_steps(claim, evidence, {.threads = 1}, progress_);
  const std::optional<std::uint64_t> bad = evidence.first_unjudged ? evidence.first_unjudged : evidence.first_bad;
  work += per_step * static_cast<double>(std::min<std::uint64_t>(bad.value_or(transitions_.size()), 1000));
  if (!bad) return evidence.bad == 0;
  // A program that blows up ends in numbers that no format holds, and so does its log.
  const Transition& step = transitions_.read(*bad);
  if (norm(step.x.x) > std::min(std::pow(claim.precision.storage.largest(), 0.125), blown_up) &&
      (evidence.first_unjudged || !all_finite(step.y.x))) {
    stopped_ = fmt::format(". That program overflows at step {}, and so the log is judged only so far", step.t);
    return true;
  }
  if (evidence.first_unjudged && claim.remembers() && step.t != *bad + 1 && *bad > first_bad_ + 3) {
    stopped_ = fmt::format(
        ". That program remembers, so it is judged only on the {} steps before the log's first gap", *bad);
    return true;
  }
  if (step.t == claim.c.steps + 1 && *bad > first_bad_ + 3) {
    stopped_ = ". The case does not have what that program's last step needs, so that step is not judged";
    return true;
  }
  counterexamples_.push_back(*bad);
  return false;
}

void RuleTestbed::note_where_it_stopped(std::vector<Explanation>& found) const {
  if (!found.empty()) found[0][0].diagnosis.message += stopped_;
}

bool StepTestbed::flips_a_column() {
  for (const auto& entry : probes_) {
    const std::optional<State> ours = simulate_at(base_, transitions_, entry.first);
    const Matrix<double>& theirs = transitions_.read(entry.first).y.x;
    for (std::size_t j = 0; ours && j < theirs.columns(); ++j) {
      if (dot(theirs.rows(), ours->x.column(j), theirs.column(j)) < 0) return true;
    }
  }
  return false;
}

bool StepTestbed::passes(const Claim& claim) {
  // A claim that would pass our own step too may fit only because its bounds are wider.
  // Two retractions are meant to: one differs from ours only by a drift, and the other leaves signs free.
  const Retraction retraction = claim.c.update.retraction;
  const bool another = retraction != right_.c.update.retraction;
  if (another && retraction == Retraction::qr_any_sign && !flips_a_column()) return false;
  const bool includes_ours = retraction == Retraction::keep_norm || retraction == Retraction::qr_any_sign;
  if (!includes_ours && claim.precision == right_.precision && claim.radius_sqrt_n == right_.radius_sqrt_n &&
      has_room_to_judge(claim)) {
    work += 20 * step_cost(claim.c);
    const std::optional<State> exact = simulate_at(right_, transitions_, first_bad_);
    if (exact && !check_at(claim, transitions_, first_bad_, &*exact).fails()) {
      // Another retraction still explains a narrow fail, if its own step takes up half of our bound.
      const std::optional<State> its = another ? simulate_at(claim, transitions_, first_bad_) : std::nullopt;
      if (!its || check_at(right_, transitions_, first_bad_, &*its).ratio() < 0.5) return false;
    }
  }
  return within_bounds(claim);
}

bool StepTestbed::widen(const Claim& claim) {
  std::vector<std::uint64_t> wanted = std::exchange(counterexamples_, {});
  wanted.resize(std::min<std::size_t>(wanted.size(), 2));
  // Besides, the shortest and the longest of our steps among the first, since options act by a step's length.
  std::map<double, std::uint64_t> by_length;
  Simulation simulation(base_, binary64);
  for (std::uint64_t index = 0; index < std::min<std::uint64_t>(steps, step_cost(claim.c) < 1e6 ? 64 : 4);
       ++index) {
    const Transition& step = transitions_.read(index);
    if (!simulation.step(step.t, step.x)) break;
    if (const double length = norm(simulation.update()); length > 0) by_length[length] = index;
  }
  if (!by_length.empty()) wanted.insert(wanted.end(), {by_length.begin()->second, by_length.rbegin()->second});
  const std::size_t before = probes_.size();
  for (const std::uint64_t index : wanted) take_in(index);
  return probes_.size() > before;
}

}  // namespace sgdref
