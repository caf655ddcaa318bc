// tests/frameworks/test_optimisers.py holds each of these to the real library. On free weights `project` leaves g
// as it is, and retract(x, u) is x + u.
#include "sgdref/optimiser/library_rules.hpp"

#include <array>

namespace sgdref {
namespace {

constexpr const char* torch_adam = R"(
g = -g if maximize else g
g = project(x, g + weight_decay*x if weight_decay and not decoupled_weight_decay else g)
m = betas[0]*m + (1 - betas[0])*g
v = betas[1]*v + (1 - betas[1])*g*g
v_max = maximum(v_max, v) if amsgrad else v
q = m/(1 - betas[0]**t) / (sqrt(v_max/(1 - betas[1]**t)) + eps)
x = retract(x, -eta*(q + weight_decay*x if weight_decay and decoupled_weight_decay else q)))";

constexpr const char* optax_adam = R"(
g = project(x, g)
m = b1*m + (1 - b1)*g
v = b2*v + (1 - b2)*g*g
q = b1/(1 - b1**(t + 1))*m + (1 - b1)/(1 - b1**t)*g if nesterov else m/(1 - b1**t)
q = q / (sqrt(v/(1 - b2**t) + eps_root) + eps)
x = retract(x, -eta*(q + weight_decay*x if weight_decay else q)))";

}  // namespace

std::span<const LibraryRule> library_rules() {
  // clang-format off
static const std::array rules{
LibraryRule{"sgd", R"({"momentum": 0, "dampening": 0, "weight_decay": 0, "nesterov": false, "maximize": false})", R"(
g = -g if maximize else g
g = g + weight_decay*x if weight_decay else g
m = g if first or not momentum else momentum*m + (1 - dampening)*g
x = retract(x, -eta*(g + momentum*m if nesterov else m)))"},

LibraryRule{"adam", R"({"betas": [0.9, 0.999], "eps": 1e-8, "weight_decay": 0, "amsgrad": false, "maximize": false,
                        "decoupled_weight_decay": false})", torch_adam},

LibraryRule{"adamw", R"({"betas": [0.9, 0.999], "eps": 1e-8, "weight_decay": 0.01, "amsgrad": false, "maximize": false,
                         "decoupled_weight_decay": true})", torch_adam},

LibraryRule{"rmsprop", R"({"alpha": 0.99, "eps": 1e-8, "weight_decay": 0, "momentum": 0, "centered": false,
                           "maximize": false})", R"(
g = -g if maximize else g
g = project(x, g + weight_decay*x if weight_decay else g)
v = alpha*v + (1 - alpha)*g*g
g_mean = alpha*g_mean + (1 - alpha)*g if centered else 0
q = g / (sqrt(v - g_mean*g_mean if centered else v) + eps)
m = momentum*m + q if momentum else q
x = retract(x, -eta*m))"},

LibraryRule{"adagrad", R"({"lr_decay": 0, "weight_decay": 0, "initial_accumulator_value": 0, "eps": 1e-10,
                           "maximize": false})", R"(
g = -g if maximize else g
g = project(x, g + weight_decay*x if weight_decay else g)
v = initial_accumulator_value if first else v
v = v + g*g
x = retract(x, -eta/(1 + (t - 1)*lr_decay) * (g / (sqrt(v) + eps))))"},

LibraryRule{"muon", R"({"weight_decay": 0.1, "momentum": 0.95, "nesterov": true, "eps": 1e-7, "ns_steps": 5,
                        "ns_coefficients": [3.4445, -4.775, 2.0315], "adjust_lr_fn": ["original", "match_rms_adamw"]})", R"(
g = project(x, g)
m = momentum*m + (1 - momentum)*g
q = bfloat16((1 - momentum)*g + momentum*m if nesterov else m)
q = newton_schulz(bfloat16(q / bfloat16(maximum(norm(q), eps))), ns_steps, ns_coefficients, in_bfloat16=True)
scale = sqrt(max(1, x.shape[0]/x.shape[1])) if adjust_lr_fn == "original" else 0.2*sqrt(max(x.shape[0], x.shape[1]))
x = retract(x, -eta*(scale*q + weight_decay*x)))"},

LibraryRule{"sign", R"({})", R"(
x = retract(x, -eta*sign(project(x, g))))"},

LibraryRule{"optax.sgd", R"({"momentum": 0, "nesterov": false})", R"(
g = project(x, g)
m = momentum*m + g if momentum else g
x = retract(x, -eta*(g + momentum*m if nesterov else m)))"},

LibraryRule{"optax.adam", R"({"b1": 0.9, "b2": 0.999, "eps": 1e-8, "eps_root": 0, "nesterov": false})",
"\nweight_decay = 0" + std::string(optax_adam)},

LibraryRule{"optax.adamw", R"({"b1": 0.9, "b2": 0.999, "eps": 1e-8, "eps_root": 0, "weight_decay": 1e-4,
                               "nesterov": false})", optax_adam},

LibraryRule{"optax.rmsprop", R"({"decay": 0.9, "eps": 1e-8, "initial_scale": 0, "eps_in_sqrt": true, "centered": false,
                                 "momentum": 0, "nesterov": false, "bias_correction": false})", R"(
g = project(x, g)
v = decay*(initial_scale if first else v) + (1 - decay)*g*g
g_mean = decay*g_mean + (1 - decay)*g if centered else 0
k = 1 - decay**t if bias_correction else 1
variance = v/k - (g_mean/k)**2 if centered else v/k
u = -eta*(g / (sqrt(variance + eps) if eps_in_sqrt else sqrt(variance) + eps))
m = momentum*m + u if momentum else u
x = retract(x, u + momentum*m if nesterov else m))"},

LibraryRule{"optax.adagrad", R"({"initial_accumulator_value": 0.1, "eps": 1e-7})", R"(
g = project(x, g)
v = initial_accumulator_value if first else v
v = v + g*g
x = retract(x, -eta*(g / sqrt(v + eps))))"},

LibraryRule{"optax.lion", R"({"b1": 0.9, "b2": 0.99, "weight_decay": 1e-3})", R"(
g = project(x, g)
x = retract(x, -eta*(sign(b1*m + (1 - b1)*g) + weight_decay*x))
m = b2*m + (1 - b2)*g)"},

LibraryRule{"optax.muon", R"({"ns_coeffs": [3.4445, -4.775, 2.0315], "ns_steps": 5, "beta": 0.95, "eps": 1e-8,
                              "weight_decay": 0, "nesterov": true, "adaptive": false, "adam_b1": 0.9, "adam_b2": 0.999,
                              "adam_eps_root": 0, "adam_weight_decay": 0})", R"(
g = project(x, g)
m = beta*m + (1 - beta)*g
unbiased = beta/(1 - beta**(t + 1))*m + (1 - beta)/(1 - beta**t)*g if nesterov else m/(1 - beta**t)
q = newton_schulz(unbiased / (norm(unbiased) + eps), ns_steps, ns_coeffs)
q = sum(unbiased*q)*q if adaptive else q
x = retract(x, -eta*(sqrt(max(1, x.shape[1]/x.shape[0]))*q + weight_decay*x)))", R"(
b1 = adam_b1
b2 = adam_b2
eps_root = adam_eps_root
weight_decay = adam_weight_decay)" + std::string(optax_adam)},

// geoopt carries m along the step. Here that is done at the next step, when the program's own new state is known.
LibraryRule{"geoopt.sgd", R"({"momentum": 0, "dampening": 0, "weight_decay": 0, "nesterov": false})", R"(
m = g if first or not momentum else transport(m)
g = project(x, g + weight_decay*x if weight_decay else g)
m = blend(momentum, m, (1 - dampening)*g) if momentum else g
x = retract(x, -eta*(blend(momentum, m, g) if nesterov else m)))"},

LibraryRule{"geoopt.adam", R"({"betas": [0.9, 0.999], "eps": 1e-8, "weight_decay": 0, "amsgrad": false})", R"(
g = project(x, g + weight_decay*x if weight_decay else g)
m = blend(betas[0], m if first else transport(m), (1 - betas[0])*g)
v = betas[1]*v + (1 - betas[1])*squared_length(x, g)
v_max = maximum(v_max, v) if amsgrad else v
x = retract(x, -eta*(m/(1 - betas[0]**t) / (sqrt(v_max/(1 - betas[1]**t)) + eps))))"},
};
  // clang-format on

  return rules;
}

}  // namespace sgdref
