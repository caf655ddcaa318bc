#include "sgdref/diagnosis/simulation.hpp"

#include "sgdref/judge/logged_values.hpp"
#include "sgdref/model/custom.hpp"

namespace sgdref {

Simulation::Simulation(const Claim& claim, bool own_rounding)
    : Simulation(claim, own_rounding                          ? claim.precision
                        : claim.precision.storage.digits > 53 ? binary128
                                                              : binary64) {}

Simulation::Simulation(const Claim& claim, const Precision& precision, Finding::Part only)
    : Simulation(claim, claim.logged.empty() ? Training(claim) : with_cut_at_gradients(claim, only), precision) {}

Simulation::Simulation(const Claim& claim, const Training& training, const Precision& precision)
    : path_(Path::in(precision, claim.with_narrowing(training), 0)),
      to_unit_(claim.to_unit<Quad>()),
      wide_(precision.storage.digits > 53),
      remembers_(training.remembers()),
      taken_(claim.inputs.taken) {}

std::optional<State> Simulation::step(const Transition& logged) {
  const bool at_start = logged.t == 1 || (taken_ && taken_(logged.t - 1) == 0);
  for (const auto& [name, values] : logged.y.logged) {
    const auto before = logged.x.logged.find(name);
    const bool is_known = !at_start && before != logged.x.logged.end();
    path_->set(name, name.ends_with(".grad") ? values : is_known ? before->second : 0.0 * values);
  }
  std::optional<State> y = step(logged.t, logged.x);
  for (const auto& [name, values] : logged.y.logged) {
    if (y)
      y->logged[name] = path_->variable(name.ends_with(".grad") ? name.substr(0, name.size() - 4) + "exact" : name);
  }
  return y;
}

std::optional<State> Simulation::step(std::uint64_t t, const State& x) {
  const auto scaled = [this](const State& state, Quad factor) {
    return wide_ ? state_of(factor * state.as<Quad>()) : State{static_cast<double>(factor) * state.x, {}};
  };
  path_->move_to(to_unit_ == 1 ? x : scaled(x, to_unit_));
  try {
    path_->step(t);
  } catch (const Breakdown&) {
    return {};
  }
  return to_unit_ == 1 ? path_->state() : scaled(path_->state(), 1 / to_unit_);
}

std::optional<State> simulate_at(const Claim& claim, Transitions& transitions, std::uint64_t index,
                                 bool own_rounding) {
  Simulation simulation(claim, own_rounding);
  std::optional<State> y;
  for (std::uint64_t next = claim.remembers() ? 0 : index; next <= index; ++next) {
    const Transition& step = transitions.read(next);
    y = simulation.step(step.t, step.x);
  }
  return y;
}

bool takes_the_same_steps(const Claim& one, const Claim& other, State x, std::uint64_t first) {
  Simulation ours(one, binary64);
  Simulation theirs(other, binary64);
  const auto count = static_cast<std::uint64_t>(std::clamp(1e6 / step_cost(one.c), 2.0, 24.0));
  for (std::uint64_t t = first; t < first + count && t <= one.c.steps; ++t) {
    const std::optional<State> y = ours.step(t, x);
    const std::optional<State> z = theirs.step(t, x);
    if (!y || !z) return !y && !z;
    // Two formulas for one gradient round differently, by far less than this.
    const double move = norm(ours.update());
    if (!(norm(ours.update() - theirs.update()) <= 1e-11 * move &&
          distance_between(*y, *z) <= 1e-11 * move + 1e-14 * norm(y->x)))
      return false;
    x = *y;
  }
  return true;
}

double recording_cost(const Claim& claim, Finding::Part part) {
  double cost =
      1e5 + (part == Finding::Part::gradient ? 0 : 2e5 * static_cast<double>(claim.c.parameters().size()));
  if (part == Finding::Part::update || !claim.c.model.custom || !claim.c.model.loss) return cost;
  for (const Line& line : claim.c.model.custom->loss->lines) cost += 4e3 * static_cast<double>(line.text.size());
  return cost;
}

double step_cost(const Case& c) {
  if (c.model.custom) return 1e4 + 2 * c.formula_entries + static_cast<double>(c.update.batch) * c.state_entries();
  const auto r = static_cast<double>(c.model.rank);
  const double factorising = c.space().mixes_columns() ? 10 * r : 0;
  return 1500 + (8 + factorising) * r * c.N() +
         static_cast<double>(c.update.batch) * (300 * r + (3 + r) * c.sample_entries());
}

State stored_in(const Format& format, const State& state) {
  if (format.digits > 53) return state;
  if (format == binary64) return {state.x, {}};
  const Rounder round(format, 0);
  State stored{state.x, {}};
  for (std::size_t i = 0; i < stored.x.size(); ++i) stored.x[i] = round(DoubleDouble(stored.x[i]));
  return stored;
}

}  // namespace sgdref
