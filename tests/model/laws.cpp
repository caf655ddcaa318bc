// One kit of laws for every built-in model.
#include <set>

#include "sgdref/model/builtin.hpp"
#include "sgdref/model/one_sample.hpp"
#include "sgdref/program/derivative.hpp"
#include "sgdref/run/run.hpp"
#include "sgdref/run/stepper.hpp"
#include "sgdref/scalar/autodiff.hpp"
#include "sgdref/theory/spikes.hpp"
#include "support/cases.hpp"
#include "support/statistics.hpp"

namespace sgdref::test {
namespace {

// f(std::type_identity<M>) for each M of the table.
template <class F, class... Models>
void for_each_kind(const F& f, std::type_identity<std::tuple<Models...>> /*table*/) {
  (f(std::type_identity<Models>{}), ...);
}
constexpr std::type_identity<BuiltinModels> builtin_kinds;

// A model that is added to the table fails here until the kit has a case of it.
TEST(ModelLaws, CoverEveryKind) {
  std::set<std::string> in_table;
  std::set<std::string> in_kit;
  for_each_kind([&]<class M>(std::type_identity<M>) { in_table.emplace(M::kind); }, builtin_kinds);
  for (const std::string& model : every_model_of_any_width(Dice(1))) in_kit.insert(model_of(model).kind);
  EXPECT_EQ(in_kit, in_table);
}

// The derivative of the sample loss at x along v.
double loss_derivative(const Model& model, const Matrix<double>& x, const Matrix<double>& v, const Sample& sample) {
  Matrix<Dual> moving(x.rows(), x.columns());
  for (std::size_t i = 0; i < x.size(); ++i) moving[i] = x[i] + v[i] * variable(0);
  const SampleOf<Dual> fixed{{rounded_to<Dual>(sample.arrays[0]), rounded_to<Dual>(sample.arrays[1])},
                             Dual(sample.label)};
  return loss_at(model, moving, fixed).derivative(1);
}

// Both sides are a few hundred roundings from the truth, and f(s) − y may cancel. Measured, not proved: the
// difference stays under a tenth of this, relative to 1 + ‖G‖ or to ‖x‖.
constexpr double two_evaluations = 1e-12;

RC_GTEST_PROP(ModelLaws, TheGradientIsTheDerivativeOfTheLoss, ()) {
  Dice dice;
  for (const std::string& model : every_model_of_any_width(dice.fork())) {
    const Json json = case_of(model, dice.between(3, has_tensors(model) ? 6 : 70), 1, 1, dice.seed());
    const auto [c, inputs] = problem_of(json);
    Sample sample;
    inputs.sample(0, sample);
    // Off the manifold, and along any direction: the gradient is the Euclidean one.
    const Matrix<double> x = dice.real(0.5, 1.5) * inputs.start;
    Matrix<double> v = dice.normals(x.rows(), x.columns());
    v = (1 / norm(v)) * v;
    const Matrix<double> G = gradient_at(c.model, x, sample);
    const double error = std::abs(dot(G, v) - loss_derivative(c.model, x, v, sample)) / (1 + norm(G));
    if (!(error <= two_evaluations)) RC_FAIL(fmt::format("{}: off by {}", json.dump(), error));
  }
}

// The move of one step in quad, with a batch that is taken in three pieces if N is large.
Matrix<Quad> first_move(const Training& training) {
  Stepper<Quad> stepper(training);
  Matrix<Quad> x = rounded_to<Quad>(training.inputs.start);
  stepper.step(x, 1);
  return stepper.update();
}

// Relative to 1 + ‖U‖, as above, for quad's 60 further bits.
double written_less_derived(const Json& json) {
  const auto [c, inputs] = problem_of(json);
  Training derived(c, inputs);
  derived.c.model.slope = {};
  derived.c.model.written_gradient = nullptr;
  const Matrix<Quad> U = first_move({c, inputs});
  return norm(approx(U - first_move(derived))) / (1 + norm(approx(U)));
}

RC_GTEST_PROP(ModelLaws, TheWrittenGradientIsTheDerivedOne, ()) {
  Dice dice;
  for (const std::string& model : {dice.among(every_model(dice.fork())), dice.among(wide_models(dice.fork()))}) {
    Json json = case_of(model, dice.between(3, has_tensors(model) ? 6 : 70), 1, 1, dice.seed());
    json["space"] = "euclidean";
    json["update"]["batch"] = dice.between(1, 5);
    if (!(written_less_derived(json) <= two_evaluations * 0x1p-60)) RC_FAIL(json.dump());
  }
}

TEST(ModelLaws, TheWrittenGradientIsTheDerivedOneForEveryModelAndOverPieces) {
  for (const std::string& model : every_model_of_any_width(Dice(1))) {
    const bool in_pieces = model.find("train") != std::string::npos;
    Json json = case_of(model, in_pieces ? 100'000 : 4, 1, in_pieces ? 1e-3 : 1, 1);
    json["space"] = "euclidean";
    json["update"]["batch"] = 6;
    EXPECT_LE(written_less_derived(json), two_evaluations * 0x1p-60) << model;
  }
}

// Q acts on every slot: each pass turns the slowest index and makes it the fastest.
Matrix<double> rotated_tensor(const Matrix<double>& Q, Matrix<double> Y, int order) {
  const std::size_t size = Y.size();
  for (int slot = 0; slot < order; ++slot) {
    Y.reshape(size / Q.rows(), Q.rows());
    Y = Q * transpose(Y);
  }
  Y.reshape(size, 1);
  return Y;
}

RC_GTEST_PROP(ModelLaws, TheStepIsEquivariantUnderRotation, ()) {
  Dice dice;
  for (const std::string& model : every_model_of_any_width(dice.fork())) {
    Json json = case_of(model, dice.between(3, 7), 1, dice.scale(1e-4, 1e-2), dice.seed());
    add_random_update(dice, json);
    const Problem problem = problem_of(json);
    const Matrix<double> Q = dice.frame(problem.c.dimension, problem.c.dimension);
    Inputs turned = problem.inputs;
    const auto turn = [&](Matrix<double> X) {
      set_top(X, Q * rows_of(X, 0, Q.rows()));
      return X;
    };
    turned.start = turn(turned.start);
    turned.sample = [&](std::uint64_t row, Sample& sample) {
      problem.inputs.sample(row, sample);
      const std::vector<int> orders = problem.c.model.orders();
      for (std::size_t k = 0; k < orders.size(); ++k)
        sample.arrays.at(k) = rotated_tensor(Q, sample.arrays.at(k), orders[k]);
    };
    const auto step_from = [&](const Inputs& inputs) {
      const auto path = Path::in(binary64, {problem.c, inputs}, 0);
      path->step(1);
      return path->rounded();
    };
    const double error = norm(step_from(turned) - turn(step_from(problem.inputs)));
    if (!(error <= two_evaluations)) RC_FAIL(fmt::format("{}: off by {}", json.dump(), error));
  }
}

// What the theory claims for the means of the loss, of the projected gradient, and of its square over N.
struct Claims {
  double loss = 0;
  Matrix<double> gradient;
  std::optional<double> noise;
};

// V(m) is that of normal features. Other laws add their fourth cumulant κ times this, which is O(1/N).
double noise_per_cumulant(const Json& model, const Matrix<double>& x, const Matrix<double>& theta) {
  const bool pca = model["kind"] == "online-pca";
  const double m = dot(x, theta);
  double sum = pca ? std::pow(model["snr"].get<double>() * m, 2) * (1 - m * m) : 0;
  for (std::size_t i = 0; i < x.size(); ++i) sum += std::pow(pca ? x[i] : x[i] - theta[i], 2) * (1 - x[i] * x[i]);
  return 4 * sum / static_cast<double>(x.size());
}

Claims claims_at(const Case& c, const Matrix<double>& X, const Matrix<double>& V) {
  const Matrix<double> M = inner(V, X);
  if (c.model.manifold == Manifold::sphere) {
    const double cumulant = std::array{0.0, -2.0, -1.2, 3.0}.at(static_cast<std::size_t>(c.model.laws.features));
    return {population_loss(c.model, M[0]), population_loss(c.model, M[0], 1) * (V - M[0] * X),
            c.model.noise(M[0], c.N()) + cumulant * noise_per_cumulant((*c.json)["model"], X, V)};
  }
  // ∇Φ by differentiating Φ itself.
  Matrix<double> G = X;
  for (std::size_t i = 0; i < X.size(); ++i) {
    auto moving = rounded_to<Dual>(X);
    moving[i] = variable(X[i]);
    G[i] = spike_loss(c.model.tensors[0], c.N(), inner(rounded_to<Dual>(V), moving)).derivative(1);
  }
  return {spike_loss(c.model.tensors[0], c.N(), M), G - X * (0.5 * (inner(X, G) + inner(G, X))), {}};
}

// The z-scores of the three claims, with θ taken to be `told`.
std::array<double, 3> z_of_claims(const Problem& problem, const Matrix<double>& told) {
  const Case& c = problem.c;
  const Matrix<double>& x = problem.inputs.start;
  Mean loss;
  Means projected;
  Mean noise;
  Sample sample;
  OnOneSample<double> loss_of(c.model, c.model.loss);
  OnOneSample<double> gradient_of(c.model, gradient_table(c.model));
  for (std::uint64_t row = 0; row < 50'000; ++row) {
    problem.inputs.sample(row, sample);
    loss.add(loss_of(x, sample)[0]);
    Matrix<double> G = gradient_of(x, sample);
    c.space().keep_tangent_part(x, G);
    projected.add(G);
    noise.add(dot(G, G) / c.N());
  }
  const Claims claims = claims_at(c, x, told);
  return {loss.z(claims.loss), projected.worst_z(claims.gradient), claims.noise ? noise.z(*claims.noise) : 0};
}

// Under 400 means: a false alarm has the nominal probability 2·10⁻⁵. The squared gradients of cubic activations are
// skewed, which makes the true rate higher.
TEST(ModelLaws, SampleMeansMeetTheTheory) {
  Dice dice(1);
  for (const std::string& model : every_model(dice.fork())) {
    Json json = case_of(model, dice.between(3, 5), 1, 1, dice.seed());
    if (model_of(model).manifold == Manifold::sphere)
      json["start"]["overlap"] = dice.real(0.3, 0.9) * dice.among(std::array{-1, 1});
    const Problem problem = problem_of(json);
    const auto [loss, gradient, noise] = z_of_claims(problem, problem.inputs.theta);
    EXPECT_LE(loss, z_limit) << json.dump();
    EXPECT_LE(gradient, z_limit) << json.dump();
    EXPECT_LE(noise, z_limit) << json.dump();
  }
}

// Five means: a false alarm has a nominal probability under 10⁻⁶. The loss at a state that is half as long is
// the deliberately wrong version.
TEST(ModelLaws, TheMeanLossOfAWideModelIsItsPopulationLoss) {
  Dice dice(1);
  for (const std::string& model : wide_models(dice.fork())) {
    const auto [c, inputs] = problem_of(case_of(model, 3, 1, 1, dice.seed()));
    const Matrix<double> X = 1.5 * inputs.start;
    Mean loss;
    Sample sample;
    OnOneSample<double> loss_of(c.model, c.model.loss);
    for (std::uint64_t row = 0; row < 200'000; ++row) {
      inputs.sample(row, sample);
      loss.add(loss_of(X, sample)[0]);
    }
    EXPECT_LE(loss.z(c.model.population_at(X, inputs.theta)), z_limit) << model;
    EXPECT_GT(loss.z(c.model.population_at(0.5 * X, inputs.theta)), z_limit) << model;
  }
}

// E erf(s/√2) erf(t/√2) = (2/π) arcsin(C₁₂/√((1 + C₁₁)(1 + C₂₂))). The quadrature is good to six digits (measured).
TEST(ModelLaws, AnErfCommitteeHasItsClosedForm) {
  const Model model = model_of(
      R"x({"kind": "network", "width": 2, "activation": "erf(s/sqrt(2))", "second_layer": 1, "teacher": {"width": 1}})x");
  Dice dice(2);
  const Matrix<double> all = dice.normals(4, 3);
  const Matrix<double> C = inner(all, all);
  double expected = 0;
  for (std::size_t i = 0; i < 3; ++i) {
    for (std::size_t j = 0; j < 3; ++j) {
      const double sign = (i == 2) == (j == 2) ? 1 : -1;
      expected += sign * 2 / std::numbers::pi * std::asin(C(i, j) / std::sqrt((1 + C(i, i)) * (1 + C(j, j))));
    }
  }
  EXPECT_NEAR(model.population_at(beside(column_of(all, 0), column_of(all, 1)), column_of(all, 2)), expected, 1e-6);
}

TEST(ModelLaws, SampleMeansRejectAWrongOverlap) {
  Json json = case_of(R"({"kind": "single-index", "activation": "abs"})", 4, 1, 1, 1);
  json["start"]["overlap"] = 0.8;
  const Problem problem = problem_of(json);
  for (const double z : z_of_claims(problem, 0.9 * problem.inputs.theta)) EXPECT_GT(z, z_limit);
}

}  // namespace
}  // namespace sgdref::test
