#include "sgdref/diagnosis/logged_entries.hpp"

#include "sgdref/diagnosis/least_squares.hpp"
#include "sgdref/diagnosis/simulation.hpp"

namespace sgdref {

EntryTestbed::EntryTestbed(const Claim& right, Suspects its_suspects, Transitions& transitions, std::uint64_t first,
                           std::uint64_t count, std::size_t entries, Progress progress)
    : RuleTestbed(transitions, first, std::move(progress)),
      right_(right),
      parameters_(right.c.parameters()),
      entries_(entries) {
  suspects = std::move(its_suspects);
  // One step of a large model has more numbers than any explanation.
  steps = std::max<std::uint64_t>(steps, right.c.state_entries() >= 12 ? 4 : 0);
  most_work = std::max(4e9, 100 * step_cost(right.c) * static_cast<double>(transitions.size()));
  std::set<std::uint64_t> indices;
  for (std::uint64_t index = first; index < std::min(first + count, transitions.size()); ++index)
    indices.insert(index);
  take_in(indices);
}

// Entries from all over the array, its last ones, and the worst.
EntryTestbed::Entries EntryTestbed::sketch(const ComparedArray& a, const State& y) {
  const Parameter& p = parameters_[a.parameter];
  const Matrix<double> values = a.beside.empty() ? p.taken_from(y.x) : y.logged.at(p.name + a.beside);
  std::vector<std::size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  const auto worst = order.begin() + static_cast<std::ptrdiff_t>(std::min(order.size(), entries_ / 4));
  std::ranges::partial_sort(order, worst, {}, [&a](std::size_t i) { return -std::abs(a.error[i]) / a.bound[i]; });
  std::set<std::size_t> places(order.begin(), worst);
  for (std::size_t k = 0; k < entries_; ++k) places.insert(values.size() - 1 - k * values.size() / entries_);
  // A few entries with very fine bounds must not drown the others.
  const double usual = median_of(std::vector(a.bound.begin(), a.bound.end()));
  Entries entries{a.parameter, a.beside, {places.begin(), places.end()}};
  for (const std::size_t i : places) {
    entries.values.push_back(values[i]);
    const double size = std::abs(a.ours[i]) + std::abs(a.ours[i] + a.error[i]);
    entries.weights.push_back(1 / std::max({a.bound[i], usual, 0x1p-50 * (std::abs(values[i]) + size), 1e-100}));
    signal_ = std::hypot(signal_, entries.weights.back() * size / 2);
  }
  return entries;
}

void EntryTestbed::take_in(const std::set<std::uint64_t>& indices) {
  GeneralJudge judge(right_);
  std::uint64_t next = 0;
  for (const std::uint64_t index : indices) {
    Finding finding;
    for (next = right_.remembers() ? next : index; next <= index; ++next) {
      const Transition& step = transitions_.read(next);
      finding = try_check(judge, step.t, step.x, step.y);
      work += 20 * step_cost(right_.c);
    }
    if (!finding.judged || finding.test == Finding::Test::not_finite || probes_.contains(index)) continue;
    const Transition& step = transitions_.read(index);
    for (const ComparedArray& a : judge.compared(step.x, step.y)) {
      if (suspects.part == Finding::Part::unknown || a.part == suspects.part)
        probes_[index].push_back(sketch(a, step.y));
    }
  }
  signal_ = std::max(signal_, 1.0);
  const Matrix<double> own = in_bounds(right_, binary64);
  const double within = std::sqrt(static_cast<double>(own.size())) / signal_;
  rounding = 0.02 * within;
  // An explanation must take most of the error away, and not only have wider bounds.
  gate = std::min(30 * within, 0.5 * norm(own) / signal_);
}

Matrix<double> EntryTestbed::in_bounds(const Claim& claim, const Precision& precision) {
  work += recording_cost(claim, suspects.part);
  Simulation simulation(claim, precision, suspects.part);
  std::vector<double> all;
  std::uint64_t next = 0;
  for (const auto& [index, arrays] : probes_) {
    std::optional<State> y;
    for (next = simulation.remembers() ? next : index; next <= index; ++next) {
      work += suspects.part == Finding::Part::update ? 30 * claim.c.state_entries() : step_cost(claim.c);
      if (!(y = simulation.step(transitions_.read(next)))) return {};
    }
    for (const auto& [k, beside, places, values, weights] : arrays) {
      const Matrix<double> ours =
          beside.empty() ? parameters_[k].taken_from(y->x) : y->logged[parameters_[k].name + beside];
      if (ours.size() != parameters_[k].size()) return {};
      for (std::size_t i = 0; i < places.size(); ++i) all.push_back(weights[i] * (values[i] - ours[places[i]]));
    }
  }
  return {all.data(), all.data() + all.size()};
}

// An edit may widen its own bounds without limit. So on many steps it must also take away nearly every error that
// is far outside the right claim's.
bool EntryTestbed::accounts_for_errors(const Claim& claim) {
  if (!many_steps_) {
    const auto count = static_cast<std::uint64_t>(std::clamp(1e7 / step_cost(right_.c), 3.0, 64.0));
    many_steps_ =
        std::make_unique<EntryTestbed>(right_, suspects, transitions_, first_bad_, count, entries_, Progress{});
    own_errors_ = many_steps_->in_bounds(right_, binary64);
  }
  const Matrix<double> left = many_steps_->in_bounds(claim, binary64);
  work += std::exchange(many_steps_->work, 0);
  std::size_t kept = 0;
  for (std::size_t i = 0; i < std::min(left.size(), own_errors_.size()); ++i)
    kept += std::abs(left[i]) > std::max(10.0, 0.01 * std::abs(own_errors_[i])) ? 1 : 0;
  return 10 * kept <= left.size();
}

bool EntryTestbed::passes(const Claim& claim) {
  if (!asks_for_its_part_alone) return within_bounds(claim) && accounts_for_errors(claim);
  GeneralJudge judge(claim);
  for (std::uint64_t index = 0; index < std::min(transitions_.size(), first_bad_ + 32); ++index) {
    const Transition& step = transitions_.read(index);
    work += 20 * step_cost(claim.c);
    const auto is_off = [this](const ComparedArray& a) { return a.part == suspects.part && !(a.ratio <= 1); };
    if (!try_check(judge, step.t, step.x, step.y).judged ||
        std::ranges::any_of(judge.compared(step.x, step.y), is_off))
      return false;
  }
  return accounts_for_errors(claim);
}

bool EntryTestbed::widen(const Claim& /*claim*/) {
  std::set<std::uint64_t> wanted;
  for (const std::uint64_t index : std::exchange(counterexamples_, {})) {
    if (wanted.size() < 2 && !probes_.contains(index)) wanted.insert(index);
  }
  const std::size_t before = probes_.size();
  if (!wanted.empty()) take_in(wanted);
  return probes_.size() > before;
}

}  // namespace sgdref
