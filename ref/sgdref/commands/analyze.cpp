// `analyze`: the shape of a model's population loss, and what the theory predicts for the runs of a case.
#include <fmt/ranges.h>

#include "sgdref/base/error.hpp"
#include "sgdref/commands/commands.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/optimiser/training.hpp"
#include "sgdref/theory/best_delta.hpp"
#include "sgdref/theory/chain.hpp"
#include "sgdref/theory/landscape.hpp"
#include "sgdref/theory/population.hpp"
#include "sgdref/theory/spikes.hpp"

namespace sgdref {
namespace {

// A prediction as a decimal string, without the later digits that would mean nothing; null if it is not finite.
Json predicted(double value) { return std::isfinite(value) ? Json(fmt::format("{:.6g}", value)) : Json(); }

// Decimal text is read to quad, not by way of double.
Quad parse_overlap(const std::string& text) {
  const auto scope = with_bits(113);
  Real m;
  if (mpfr_set_str(m.get(), text.c_str(), 10, MPFR_RNDN) != 0 || !(magnitude(to_quad(m)) <= 1))
    refuse("--at: '{:.40}' is not an overlap between -1 and 1", text);
  return to_quad(m);
}

void add_landscape(const Landscape& shape, Result& result) {
  const auto rho = static_cast<double>(shape.rho);
  const std::array<std::string, 4> outcomes{
      "Assumption A holds: φ' < 0 on (0, 1). Expect strong recovery",
      fmt::format("Assumption A holds only up to ρ = {0:.6g}. Expect weak recovery, with a stall at m = {0:.6g}",
                  rho),
      "that derivative is positive, so φ rises from the equator and Assumption A fails for every ρ. Expect no "
      "recovery",
      "φ is flat: the gradient carries no information about θ. Expect no recovery"};
  const auto outcome = static_cast<std::size_t>(shape.outcome);
  result.json.update({{"information_exponent", shape.exponent ? Json(*shape.exponent) : Json()},
                      {"exponent_is_exact", shape.negligible.empty()},
                      {"negligible_orders", shape.negligible},
                      {"leading_derivative", decimal(shape.leading)},
                      {"assumption_a", shape.rho == 1},
                      {"rho", decimal(shape.rho)},
                      {"outcome", std::array{"strong-recovery", "stall", "none", "flat"}.at(outcome)}});
  result.text += shape.exponent ? fmt::format("information exponent: {} (that derivative of φ at 0 is {:.6g})\n",
                                              *shape.exponent, static_cast<double>(shape.leading))
                                : "information exponent: none\n";
  if (!shape.negligible.empty()) {
    result.text +=
        fmt::format("  the derivatives of order {} are too small to tell from zero, and are taken as zero\n",
                    fmt::join(shape.negligible, ", "));
  }
  result.text += outcomes.at(outcome) + "\n";
}

void add_hermite(const Model& model, Result& result) {
  const std::vector<Estimate> u = model.hermite();
  result.json["hermite_negligible"] = Json::array();
  result.text += "Hermite coefficients (orthonormal basis):\n";
  for (std::size_t j = 0; j <= 16; ++j) {
    const bool negligible = u.at(j).error != 0 && !u[j].surely_not_zero();
    result.json["hermite"].push_back(decimal(u[j].value));
    if (negligible) result.json["hermite_negligible"].push_back(j);
    if (negligible && j <= 8)
      result.text +=
          fmt::format("  u_{} is too small to tell from zero (under {:.0e})\n", j, static_cast<double>(u[j].error));
    if (!negligible && j <= 8) result.text += fmt::format("  u_{} = {:.12g}\n", j, static_cast<double>(u[j].value));
  }
}

// A model of several columns has no one overlap, so its mean loss is given at the case's start.
void add_loss_at_start(const Case& c, const std::vector<std::string>& at, Result& result) {
  if (!at.empty()) refuse("{}: --at: this population loss depends on a matrix of overlaps, not on one", c.name);
  if (c.dimension == 0)
    refuse("{}: the key 'dimension' is missing; this model is analyzed at the case's start", c.name);
  const Inputs inputs = drawn_inputs(c);
  const double phi = c.model.population_at(inputs.start, inputs.theta);
  result.json.update({{"start_overlap", matrix_json(inner(inputs.theta, inputs.start), c.model)},
                      {"start_loss", predicted(phi)},
                      {"population_loss", Json::array({predicted(phi)})}});
  result.text += fmt::format("population loss at the case's start: {:.6g}\n", phi);
}

Matrix<double> start_overlaps(const Case& c) {
  if (c.start.kind == Start::Kind::overlap) return c.start.value;
  if (c.N() * static_cast<double>(c.model.rank) > 1e7) return chain_start(c, c.seed);
  Case light = c;
  light.shortcut = !c.model.tensors.empty();
  const Inputs inputs = drawn_inputs(light);
  return inner(inputs.theta, inputs.start);
}

Case with_start_as_overlap(Case c) {
  if (c.start.kind == Start::Kind::given) c.start = {Start::Kind::overlap, start_overlaps(c)};
  return c;
}

std::string steps_text(const WithError& steps, double horizon) {
  if (std::isinf(steps.value)) return fmt::format("more than {:.2g} steps", horizon);
  if (steps.error >= steps.value / 2) return fmt::format("{:.4g} steps (± {:.2g})", steps.value, steps.error);
  return fmt::format("{:.4g} steps (± {:.2g}%)", steps.value, 100 * steps.error / steps.value);
}

void add_deciles(const Case& c, const CheckedLaw& law, Result& result) {
  Json& json = result.json["hitting_time"];
  json.update({{"method", law.is_sampled() ? "sampled" : "grid"}, {"horizon", predicted(law.horizon())}});
  Json errors;
  for (int k = 1; k <= 9; ++k) {
    const WithError steps = law.quantile(k / 10.0);
    json["deciles"].push_back(predicted(steps.value));
    errors["deciles"].push_back(predicted(steps.error));
    if (k % 4 != 1) continue;
    const char* key = k == 1 ? "q10" : k == 5 ? "median" : "q90";
    json[key] = predicted(steps.value);
    errors[key] = predicted(steps.error);
    result.text += fmt::format("  {}% of runs arrive within {}\n", 10 * k, steps_text(steps, law.horizon()));
  }
  json["probability"] = errors["probability"] = nullptr;
  if (c.steps > 0) {
    const auto [chance, error] = law.probability(static_cast<double>(c.steps));
    json["probability"] = predicted(chance);
    errors["probability"] = predicted(error);
    result.text += fmt::format("  the chance of arriving within the case's {} steps is {:.3f} (± {:.1g})\n",
                               c.steps, chance, error);
  }
  json["errors"] = errors;
}

void add_best_delta(const Case& c, const BestDelta& best, Result& result) {
  result.json.update({{"best_delta", predicted(best.delta)},
                      {"best_delta_error", predicted(best.error)},
                      {"best_median", predicted(best.median.value)},
                      {"best_median_error", predicted(best.median.error)}});
  if (std::isnan(best.delta)) result.json["no_best_delta_because"] = best.why_not;
  result.text += std::isnan(best.delta) ? fmt::format("  there is no best δ: {}\n", best.why_not)
                                        : fmt::format(
                                              "  the best δ at which runs stay at the level is {:.3g} (± {:.1g}), "
                                              "or η = {:.3g}, with a median of {:.4g} steps\n",
                                              best.delta, best.error, best.delta / c.N(), best.median.value);
}

void add_hitting_law(const Case& given, const LawRequest& request, Result& result) {
  result.json.update({{"hitting_time", nullptr}, {"best_delta", nullptr}});
  const auto say_why_not = [&](const std::string& reason) {
    result.json["no_law_because"] = reason;
    result.text += fmt::format("The hitting time has no law here: {}.\n", reason);
  };
  if (const std::optional<std::string> obstacle = hitting_law_obstacle(given)) return say_why_not(*obstacle);
  const Case c = with_start_as_overlap(given);
  const MeanSlope slope(c.model);
  std::optional<CheckedLaw> law;
  if (c.step_size > 0) {
    if (const std::optional<std::string> reason = law.emplace(c, request.until, slope).why_not()) {
      say_why_not(*reason);
      law.reset();
    }
  }
  if (!law && !request.best_delta) return;
  result.text +=
      fmt::format("the first step with {} ≥ {} at N = {}{}, noise included{}:\n", is_even(c.model) ? "|m|" : "m",
                  request.until, c.dimension, law ? fmt::format(" and δ = {:.4g}", c.step_size * c.N()) : "",
                  law && law->is_sampled() ? " (from sampled runs)" : "");
  if (law) {
    result.json["hitting_time"]["level"] = fmt::format("{}", request.until);
    add_deciles(c, *law, result);
  }
  if (request.best_delta) add_best_delta(c, best_delta(c, request.until, slope), result);
}

void add_flow(const Case& c, const Landscape& shape, Result& result) {
  const int k = shape.exponent.value();
  const double samples = critical_alpha(c.N(), k) * c.N();
  // The median of |m| for a random start.
  const bool random = c.start.kind == Start::Kind::positive || c.start.kind == Start::Kind::uniform;
  double m0 = random ? std::min(0.6745 / std::sqrt(c.N()), 0.45) : start_overlaps(c)[0];
  if (is_even(c.model)) m0 = std::abs(m0);
  result.json.update({{"sample_scale", predicted(samples)}, {"start_overlap", predicted(m0)}});
  result.text += fmt::format("samples needed from a random start: of the order {} = {:.3g}\n",
                             k == 1   ? "N"
                             : k == 2 ? "N log N"
                                      : fmt::format("N^{}", k - 1),
                             samples);
  if (!c.model.noise || c.dynamics.full_batch() || (m0 < 0 && k > 1)) return;

  result.text += fmt::format("the noiseless flow at N = {}, from m = {:.4g}{}:\n", c.dimension, m0,
                             random ? " (the median random start)" : "");
  const Model model = tabulated(c.model, c.N());
  // From a negative start even the shortest steps may come to rest before the equator, or lead to −θ.
  const bool held_back = m0 < 0 && Flow{model}.plateau(m0) <= 0;
  const Flow flow{model, c.step_size * c.N(), c.N(), static_cast<double>(c.update.batch)};
  const double plateau = c.step_size > 0 ? flow.plateau(m0) : 0;
  for (const auto& [target, key] : {std::pair{0.5, "half"}, std::pair{0.9, "nine_tenths"}}) {
    const double delta =
        held_back ? 0 : largest_usable_delta(model, c.N(), std::clamp(m0, 0.0, target), target, flow.batch);
    result.json[target == 0.5 ? "largest_delta" : "largest_delta_to_nine_tenths"] = predicted(delta);
    result.text +=
        fmt::format("  largest δ that reaches m = {}: {:.4g} (η = {:.4g})\n", target, delta, delta / c.N());
    if (c.step_size == 0) continue;
    const double steps = m0 >= target       ? 0
                         : plateau > target ? std::ceil(flow.time_to(m0, target) / c.step_size)
                                            : INFINITY;
    result.json[fmt::format("steps_to_{}", key)] = predicted(steps);
    result.text += fmt::format("  steps to m = {}: {}\n", target,
                               std::isfinite(steps) ? fmt::format("{:.4g}", steps) : "the flow stops short of it");
  }
  const double stable = largest_stable_delta(c.model, c.N(), static_cast<double>(shape.rho));
  result.json["largest_stable_delta"] = predicted(stable);
  if (c.update.batch > 1 && std::isfinite(stable))
    result.text +=
        fmt::format("  stability limit, for any batch: δ = {:.4g} (η = {:.4g})\n", stable, stable / c.N());
  if (c.step_size == 0) return;
  result.json["plateau_overlap"] = predicted(plateau);
  result.text +=
      fmt::format("  the case's δ = {:.4g} levels off at m = {:.4g}{}\n", flow.delta, plateau,
                  flow.delta > stable ? "; it is past the stability limit, so the state keeps swinging" : "");
}

void add_selection(const Case& c, Result& result) {
  const SpikedNoise& spikes = c.model.tensors[0];
  const Matrix<double> M = start_overlaps(c);
  result.json.update({{"start_overlap", matrix_json(M, c.model)},
                      {"near_tie", false},
                      {"permutation", Json(c.model.rank, nullptr)}});
  result.text +=
      fmt::format("without noise, greedy maximum selection for the case's start, at N = {}:\n", c.dimension);
  for (const Selection& pair : greedy_selection(spikes, M)) {
    const EarlyGrowth growth{spikes.order, spikes.snrs[pair.spike] * spikes.snrs[pair.column],
                             M(pair.spike, pair.column)};
    const double steps = growth.time_to(0.5) / (c.step_size * std::sqrt(c.N()));
    const bool grows = pair.strength > 0;
    const bool near_tie = grows && pair.runner_up > 0.8 * pair.strength;
    if (grows) result.json["permutation"][pair.column] = pair.spike;
    if (near_tie) result.json["near_tie"] = true;
    result.json["selection"].push_back({{"spike", pair.spike},
                                        {"column", pair.column},
                                        {"strength", predicted(pair.strength)},
                                        {"near_tie", near_tie},
                                        {"steps_to_half", predicted(steps)}});
    result.text +=
        fmt::format("  x{} {} v{}", pair.column + 1,
                    grows ? "finds" : "starts on the wrong side, and only noise can carry it to", pair.spike + 1);
    if (std::isfinite(steps)) result.text += fmt::format(", reaching m = 0.5 after about {:.3g} steps", steps);
    if (near_tie)
      result.text += fmt::format("; warning: a near tie ({:.3g} against {:.3g}), so this may go the other way",
                                 pair.strength, pair.runner_up);
    result.text += '\n';
  }
  if (spikes.order == 2 && result.json["near_tie"])
    result.text += "for p = 2, equal SNRs leave only their subspace to be recovered\n";
}

}  // namespace

Json hitting_law_curve(const Case& c, double until, std::vector<double> steps) {
  if (c.dimension == 0 || c.step_size == 0)
    refuse("{}: the law needs the keys 'dimension' and 'delta' or 'step_size'", c.name);
  const auto refuse_for = [&](const std::optional<std::string>& reason) {
    if (reason) refuse("{}: has no law of the hitting time: {}", c.name, *reason);
  };
  refuse_for(hitting_law_obstacle(c));
  const CheckedLaw law(with_start_as_overlap(c), until, MeanSlope(c.model));
  refuse_for(law.why_not());
  if (steps.empty()) {
    const double last = std::max(std::min(law.quantile(0.999).value, law.horizon()), 1.0);
    const double first = std::clamp(law.quantile(0.001).value, 1.0, last);
    for (int k = 0; k < 200; ++k) steps.push_back(std::round(first * std::pow(last / first, k / 199.0)));
    steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
  }
  Json json{{"steps", steps}};
  for (const double t : steps) {
    poll();
    const auto [value, error] = law.probability(t);
    json["probability"].push_back(value);
    json["error"].push_back(error);
  }
  for (int k = 1; k <= 9; ++k) json["deciles"].push_back(law.quantile(k / 10.0).value);
  return json;
}

Result analyze_command(const Case& c, const std::vector<std::string>& at, const LawRequest& request) {
  require_theory(c, "analyze");
  if (!(request.until > 0 && request.until < 1))
    refuse("--until: must lie strictly between 0 and 1, not {}", request.until);
  Result result{
      {{"kind", c.model.kind}},
      fmt::format("model: {}\n", c.json->at("model").dump(-1, ' ', false, Json::error_handler_t::replace))};
  const bool spikes = c.model.has_columns && c.model.tensor_theory;
  if (c.model.population && std::isinf(static_cast<double>(c.model.population(0, 1).error)))
    refuse("{}: model: its gradient grows so fast with s or t that its mean cannot be computed", c.name);
  if (c.dimension != 0 && (spikes || c.model.population || c.model.population_at))
    add_hitting_law(c, request, result);
  if (c.model.population_at) {
    add_loss_at_start(c, at, result);
    return result;
  }
  if (!spikes && !c.model.population) {
    refuse("{}: model: '{}' has no population loss to analyze{}", c.name, c.model.kind,
           c.model.kind == "network"  ? " without a named loss and a teacher that has an activation"
           : c.model.input_scale != 1 ? " with an input_scale"
                                      : "");
  }
  std::vector<Quad> overlaps;
  std::transform(at.begin(), at.end(), std::back_inserter(overlaps), parse_overlap);

  Landscape shape;
  if (spikes) {
    result.json["information_exponent"] = c.model.tensors[0].order;
    result.text += fmt::format("information exponent: {}\n", c.model.tensors[0].order);
    if (!at.empty() && c.dimension == 0)
      refuse("{}: --at: this population loss has a factor √N, so it needs the dimension", c.name);
  } else {
    add_landscape(shape = landscape(c.model), result);
    if (c.model.hermite) add_hermite(c.model, result);
  }

  result.json["population_loss"] = Json::array();
  for (std::size_t i = 0; i < at.size(); ++i) {
    const Quad phi = spikes ? spike_loss(c.model.tensors[0], c.N(),
                                         overlaps[i] * Matrix<Quad>::identity(c.model.rank, c.model.rank))
                            : population_loss(c.model, overlaps[i]);
    result.json["population_loss"].push_back(decimal(phi));
    result.text += fmt::format("φ({}{}) = {}\n", at[i], spikes ? "·I" : "", decimal(phi));
  }
  if (c.dimension == 0) return result;
  if (!as_papers_step(c)) {
    result.text += "No run is predicted: the theory is that of plain SGD on the model's own space.\n";
    return result;
  }
  if (spikes) add_selection(c, result);
  if (spikes) add_permutations(with_start_as_overlap(c), request.until, result);
  if (shape.rho > 0) add_flow(c, shape, result);
  return result;
}

}  // namespace sgdref
