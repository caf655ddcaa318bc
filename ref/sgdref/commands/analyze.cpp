// `analyze`.
#include <fmt/ranges.h>

#include "sgdref/base/error.hpp"
#include "sgdref/commands/predictions.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/optimiser/training.hpp"
#include "sgdref/theory/landscape.hpp"
#include "sgdref/theory/spikes.hpp"

namespace sgdref {
namespace {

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

}  // namespace

Result analyze_command(const Case& c, const std::vector<std::string>& at, const LawRequest& request) {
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
  if (shape.rho > 0) add_flow(c, shape, result);
  return result;
}

}  // namespace sgdref
