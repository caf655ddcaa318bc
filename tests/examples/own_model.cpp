// A user's own activation and model, added without editing the library. Each is written once, for every scalar.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "sgdref/sgdref.hpp"

using namespace sgdref;

// The activation s·σ(s).
struct Swish {
  template <Scalar S>
  S value(const S& s) const {
    return s * math::sigmoid(s);
  }
  template <Scalar S>
  S derivative(const S& s) const {
    const S sigma = math::sigmoid(s);
    return sigma + s * sigma * (S(1.0) - sigma);
  }
};

// Robust regression: y = a·θ + σε, with the loss log(1 + (s − y)²) at s = a·x.
struct CauchyRegression {
  static constexpr std::string_view kind = "cauchy-regression";
  double sigma = 0;

  template <Scalar S>
  S label(const S& t, const S& epsilon) const {
    return t + S(sigma) * epsilon;
  }
  template <Scalar S>
  S loss(const S& s, const S& y) const {
    return math::log1p((s - y) * (s - y));
  }
  // The loss's derivative in s.
  template <Scalar S>
  S slope(const S& s, const S& y) const {
    return S(2.0) * (s - y) / (S(1.0) + (s - y) * (s - y));
  }
};

// Runs the model in float, and judges that run.
static bool run_passes(const char* model) {
  Json json = Json::parse(R"({"dimension": 32, "steps": 100, "step_size": 0.01, "seed": 1})");
  json["model"] = Json::parse(model);
  const Problem problem = make_problem(parse_case(json, "example"), {});

  std::vector<double> states;
  run(problem.c, problem.inputs, binary32, [&](std::uint64_t /*t*/, const State& state) {
    states.insert(states.end(), state.x.begin(), state.x.end());
    return true;
  });

  const Array x = Array::of("states", {problem.c.steps + 1, problem.c.dimension}, states);
  const Verdict verdict = verify(problem, make_log(problem.c, {{"x", x}}), {.precision = binary32});
  fmt::print("{}\n{}\n", model, verdict_text(verdict));
  return verdict.passed();
}

int main() {
  register_activation("swish", {activations::Custom(Swish{})});
  register_model("cauchy-regression", [](const Field& model) {
    model.allow({"kind", "noise"});
    return make_model(CauchyRegression{model["noise"].non_negative()});
  });

  const bool activation = run_passes(R"({"kind": "single-index", "activation": "swish"})");
  const bool model = run_passes(R"({"kind": "cauchy-regression", "noise": 0.5})");
  return activation && model ? 0 : 1;
}
