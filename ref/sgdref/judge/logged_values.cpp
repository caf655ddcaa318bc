#include "sgdref/judge/logged_values.hpp"

#include "sgdref/bound/allowances.hpp"
#include "sgdref/judge/fit.hpp"

namespace sgdref {

void take_logged_values(const Log& log, Claim& claim) {
  if (log.beside.empty() && !claim.has_formulas()) return;
  const std::set<std::string> buffers = claim.buffer_names();
  const Parameters parameters = claim.c.parameters();
  for (const LoggedValue& value : log.beside) {
    const std::string& file = value.values.name();
    const std::string prefix = parameters[value.parameter].name + '.';
    if (claim.precision.storage.digits > 53 || claim.radius_sqrt_n)
      refuse("{}: gradients and buffers cannot be judged in quad or with --radius; leave them out", file);
    claim.logged.insert(value.name);
    if (value.name == prefix + "grad") continue;
    if (buffers.contains(prefix + "before"))
      refuse("{}: a buffer that is carried along a manifold is judged through the states alone; leave it out",
             file);
    std::vector<std::string> known{prefix + "grad"};
    std::ranges::copy_if(buffers, std::back_inserter(known),
                         [&](const std::string& name) { return name.starts_with(prefix); });
    if (!buffers.contains(value.name))
      refuse("{}: the case's update has no buffer '{:.60}'; {}", file, value.name,
             suggest(value.name, {known.begin(), known.end()}));
  }
  claim.buffers_are_known = std::ranges::includes(claim.logged, buffers);
  // Without a loss there is no gradient to clip but the logged one.
  claim.logs_before_clipping = claim.c.model.custom && !claim.c.model.loss;
}

Training with_cut_at_gradients(const Claim& claim, Finding::Part only) {
  Training training = claim;
  if (claim.logged.empty() && claim.rule() == nullptr) return training;
  const auto cut = [logged = claim.logged](Step& step) {
    for (Trained& p : step.parameters) {
      if (p.G && (step.c.model.loss || !step.c.model.custom)) step.buffer(p, "exact") = p.G;
      if (logged.contains(p.name + ".grad")) p.G = Value::variable(p.name + ".grad", p.rows, p.columns);
    }
  };
  const auto makes_gradient = [&claim](const Stage& stage) {
    const auto* custom = std::get_if<stages::Custom>(&stage);
    const bool changes_it =
        std::holds_alternative<stages::Clip>(stage) || (custom != nullptr && custom->is_on_gradient);
    return std::holds_alternative<stages::MeanGradient>(stage) ||
           std::holds_alternative<stages::LookAhead>(stage) || (changes_it && !claim.logs_before_clipping);
  };
  const auto last = std::find_if(training.stages.rbegin(), training.stages.rend(), makes_gradient);
  const auto place = training.stages.insert(last.base(), stages::Custom{cut});
  if (only == Finding::Part::gradient) training.stages.erase(place + 1, training.stages.end());
  if (only == Finding::Part::update) training.stages.erase(training.stages.begin(), place);
  return training;
}

void note_known_buffers(Claim& claim) {
  // The loss has no buffers, and is dear to record.
  Training step = claim;
  const auto given = [](const Values& x, const Batch& /*batch*/) { return x; };
  if (step.c.model.custom) step.c.model.written_gradient = given;
  claim.buffers_are_known = std::ranges::includes(claim.logged, step.buffer_names());
}

Matrix<double> bounds_of_entries(const Planes& exact) {
  Matrix<double> bounds(exact.high().rows(), exact.high().columns());
  // An entry without a finite bound is not tested.
  fill_each(bounds.size(), bounds.data(), [error = errors_of(exact), mass = masses_of(exact)](std::size_t i) {
    const double B = coordinate_bound(error[i], std::abs(mass[i]));
    return B < unbounded ? B : unbounded;
  });
  return bounds;
}

Finding test_logged(const Matrix<double>& logged, const Planes& exact) {
  Matrix<double> errors, bounds = bounds_of_entries(exact);
  errors.reshape(bounds.rows(), bounds.columns());
  fill_each(logged.size(), errors.data(), [y = logged.data(), v = view_of<DoubleDouble>(exact)](std::size_t i) {
    return std::abs((y[i] - v.high[i]) - v.rest[i]);
  });
  Finding finding{.entry = largest_entry(entrywise<double>(std::divides{}, errors, bounds)),
                  .resolution = 1 / largest_magnitude(entrywise<double>(std::divides{}, exact.high(), bounds))};
  finding.keep_worse(Finding::Test::coordinate, errors[finding.entry], bounds[finding.entry]);
  finding.judged = all_finite(exact.high());
  return finding;
}

}  // namespace sgdref
