#include "sgdref/theory/ode.hpp"

#include <boost/numeric/odeint/stepper/generation/generation_controlled_runge_kutta.hpp>
#include <boost/numeric/odeint/stepper/generation/generation_dense_output_runge_kutta.hpp>
#include <boost/numeric/odeint/stepper/generation/generation_runge_kutta_dopri5.hpp>

namespace sgdref {

std::vector<Matrix<double>> solve_ode(const std::function<Matrix<double>(const Matrix<double>&)>& field,
                                      const Matrix<double>& start, const std::vector<double>& times) {
  namespace odeint = boost::numeric::odeint;
  using Flat = std::vector<double>;
  const auto shaped = [&](const Flat& flat) {
    Matrix<double> M = start;
    std::copy(flat.begin(), flat.end(), M.data());
    return M;
  };
  const auto system = [&](const Flat& flat, Flat& derivative, double /*tau*/) {
    const Matrix<double> D = field(shaped(flat));
    derivative.assign(D.begin(), D.end());
  };
  constexpr double absolute_error = 1e-14;
  constexpr double relative_error = 1e-9;
  auto stepper = odeint::make_controlled(absolute_error, relative_error, odeint::runge_kutta_dopri5<Flat>());
  Flat state(start.begin(), start.end());
  std::vector<Matrix<double>> solution;
  double tau = 0;
  double h = 1e-3 / (1 + norm(field(start)));
  bool at_rest = false;
  int attempts_left = 1'000'000;  // only a field that overflows uses these up
  for (const double until : times) {
    for (; tau < until && !at_rest && attempts_left > 0; --attempts_left) {
      const Matrix<double> before = shaped(state);
      const bool last = h >= until - tau;
      double attempt = last ? until - tau : h;
      const bool accepted = stepper.try_step(system, state, tau, attempt) == odeint::success;
      if (!last || !accepted) h = attempt;
      if (last && accepted) tau = until;
      // At a stable point the step is held down by stability alone, and a long time would take for ever.
      // The state then trembles by what the stepper tolerates, which near 0 is the absolute error.
      const double trembling = 10 * (absolute_error + relative_error * norm(before));
      at_rest = accepted && !last && tau > 1000 * h && norm(shaped(state) - before) < trembling;
    }
    solution.push_back((attempts_left > 0 ? 1.0 : std::nan("")) * shaped(state));
  }
  return solution;
}

std::vector<Matrix<double>> solve_ode_within(double tolerance,
                                             const std::function<Matrix<double>(const Matrix<double>&)>& field,
                                             const Matrix<double>& start, const std::vector<double>& times) {
  namespace odeint = boost::numeric::odeint;
  using Flat = std::vector<double>;
  const auto system = [&](const Flat& flat, Flat& derivative, double /*tau*/) {
    const Matrix<double> D = field({flat.data(), flat.data() + flat.size()});
    derivative.assign(D.begin(), D.end());
  };
  auto stepper = odeint::make_dense_output(tolerance, tolerance, odeint::runge_kutta_dopri5<Flat>());
  Flat state(start.begin(), start.end());
  stepper.initialize(state, 0.0, 1e-2 / (1 + norm(field(start))));
  std::vector<Matrix<double>> solution;
  // A solution that blows up does so in ever shorter steps.
  int steps_left = 100'000;
  const auto goes_on = [&] {
    return steps_left > 0 && stepper.current_time_step() > 1e-8 * stepper.current_time() &&
           std::ranges::all_of(stepper.current_state(), [](double entry) { return std::abs(entry) < 1e8; });
  };
  for (const double until : times) {
    try {
      for (; stepper.current_time() < until && goes_on(); --steps_left) stepper.do_step(system);
    } catch (const odeint::step_adjustment_error&) {
      steps_left = 0;
    }
    const bool has_come = stepper.current_time() >= until;
    if (has_come && until > 0) stepper.calc_state(until, state);
    solution.push_back((has_come ? 1.0 : std::nan("")) * Matrix<double>(state.data(), state.data() + state.size()));
  }
  return solution;
}

}  // namespace sgdref
