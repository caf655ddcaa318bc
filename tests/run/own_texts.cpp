// A network of three layers and Adam, each added as a short text. Nothing in the library knows of either.
#include <unistd.h>

#include "sgdref/io/npy.hpp"
#include "sgdref/sgdref.hpp"
#include "support/cases.hpp"
#include "support/judging.hpp"
#include "support/own_matrix.hpp"

namespace sgdref::test {
namespace {

// p = w·tanh(Wᵀ tanh(xᵀa) + b), with the squared loss. Its gradient is derived.
struct ThreeLayers {
  static constexpr std::string_view kind = "three-layers";
  static constexpr std::size_t first = 6, second = 4;  // the widths

  static void describe(Model& model) {
    Dice dice(1);
    model.rank = first;
    model.labelled = true;
    model.further = {{{"W", first, second}, 0.5 * dice.normals(first, second), true},
                     {{"b", 1, second}, Matrix<double>(1, second), true},
                     {{"w", 1, second}, 0.5 * dice.normals(1, second), true}};
    model.draw = [](const Source& source, const Matrix<double>& theta, Sample& sample) {
      sample.arrays[0].reshape(theta.rows(), 1);
      source.fill(Law::normal, Stream::sample, sample.arrays[0]);
      sample.label = to_binary32(std::abs(dot(sample.arrays[0], theta)));
    };
  }

  [[nodiscard]] Value loss(const Values& x, const Batch& batch) const {
    const Value h = math::tanh(inner(x[0], batch.arrays[0]));
    const Value p = product(x[3], math::tanh(inner(x[1], h) + transpose(x[2])));
    return (p - batch.labels) * (p - batch.labels);
  }
};

// As in torch.optim.Adam. `slip` is 1, but for a wrong twin.
OptimiserRule adam(double beta_1, double beta_2, double epsilon, double slip = 1) {
  return [=](Step& step, Trained& p) {
    const auto unbiased = [&step](const Value& mean, double beta) {
      return mean / math::constant<Value>(
                        [beta, &step] { return Value(1.0) - math::exp(step.t() * math::log(Value(beta))); });
    };
    const auto rest = [](double beta) {
      return math::constant<Value>([beta] { return Value(1.0) - Value(beta); });
    };
    Value& m = step.buffer(p, "m");
    Value& v = step.buffer(p, "v");
    m = constant(beta_1) * m + rest(beta_1) * p.G;
    v = constant(beta_2) * v + rest(beta_2) * p.G * p.G;
    p.G = unbiased(m, beta_1) / (math::sqrt(unbiased(v, beta_2)) + constant(epsilon));
    // By Cauchy and Schwarz that is at most C, whatever the gradients were.
    const double C = (1 - beta_1) / std::sqrt((1 - beta_2) * (1 - beta_1 * beta_1 / beta_2));
    p.G = allow(Allowance::never_larger, p.G, {}, {C});
    if (p.name == "W" && slip != 1) p.G = constant(slip) * p.G;
  };
}

Problem own_problem(const char* optimiser) {
  static const bool registered = [] {
    register_model("three-layers", [](const Field& /*model*/) { return make_model(ThreeLayers{}); });
    register_optimiser("own-adam", adam(0.9, 0.999, 1e-8));
    register_optimiser("adam-with-a-slip", adam(0.9, 0.999, 1e-8, 1.25));
    return true;
  }();
  EXPECT_TRUE(registered);
  Json json = case_of(R"({"kind": "three-layers"})", 10, 20, 0.01, 1);
  json["space"] = "euclidean";
  json["update"] = {{"batch", 8}};
  if (optimiser != nullptr) json["update"]["optimiser"] = optimiser;
  return problem_of(json);
}

// The same training in plain loops, with the gradient by hand and libm's functions, as someone else would write it.
template <class T>
Trajectory by_hand(const Problem& problem, bool with_adam) {
  const Parameters parameters = problem.c.parameters();
  std::vector<Matrix<T>> x, m, v;
  for (const Parameter& p : parameters) {
    x.push_back(rounded_to<T>(p.taken_from(problem.inputs.start)));
    m.emplace_back(p.rows, p.columns);
  }
  v = m;
  const std::vector<Matrix<T>> zero = m;
  Trajectory states;
  Sample sample;
  for (std::uint64_t t = 1;; ++t) {
    states.push_back(parameters.table_of<double>([&](std::size_t k) { return approx(x[k]); }));
    if (t > problem.c.steps) return states;
    std::vector<Matrix<T>> G = zero;
    for (std::uint64_t row = 8 * (t - 1); row < 8 * t; ++row) {
      problem.inputs.sample(row, sample);
      const Matrix<T> a = rounded_to<T>(sample.arrays[0]);
      const auto tanh = [](const Matrix<T>& s) { return entrywise<T>([](T si) { return std::tanh(si); }, s); };
      const auto through = [](const Matrix<T>& g, const Matrix<T>& h) {
        return entrywise<T>([](T gi, T hi) { return gi * (1 - hi * hi); }, g, h);
      };
      const Matrix<T> h = tanh(transpose(a) * x[0]);
      const Matrix<T> k = tanh(h * x[1] + x[2]);
      const T slope = (dot(k, x[3]) - static_cast<T>(sample.label)) / 4;
      const Matrix<T> g = through(slope * x[3], k);
      G = {G[0] + a * through(g * transpose(x[1]), h), G[1] + transpose(h) * g, G[2] + g, G[3] + slope * k};
    }
    for (std::size_t k = 0; k < x.size(); ++k) {
      for (std::size_t i = 0; i < x[k].size(); ++i) {
        const T g = G[k][i];
        m[k][i] += (g - m[k][i]) * static_cast<T>(1 - 0.9);
        v[k][i] = static_cast<T>(0.999) * v[k][i] + static_cast<T>(1 - 0.999) * g * g;
        const T root =
            std::sqrt(v[k][i]) / static_cast<T>(std::sqrt(1 - std::pow(0.999, t))) + static_cast<T>(1e-8);
        x[k][i] -=
            with_adam ? static_cast<T>(0.01 / (1 - std::pow(0.9, t))) * m[k][i] / root : static_cast<T>(0.01) * g;
      }
    }
  }
}

std::vector<State> states_in(const Problem& problem, const Precision& precision) {
  std::vector<State> states;
  run(problem.c, problem.inputs, precision, [&](std::uint64_t /*t*/, const State& state) {
    states.push_back(state);
    return true;
  });
  return states;
}

// The golden's folder, and a log of all its arrays.
Log write_golden(const Problem& problem, const fs::path& folder) {
  FolderWriter writer(problem.c, folder, true, 0);
  record_inputs(problem.c, problem.inputs, true, writer);
  EXPECT_EQ(
      exact_run(problem.c, problem.inputs, record_states(problem.c, problem.inputs, writer), Proof::interval).proof,
      Proof::interval);
  writer.commit({{"kind", "golden"}});
  Arrays arrays;
  for (const Parameter& p : problem.c.parameters()) {
    for (const std::string& name : {p.name, p.name + "_tail"})
      arrays.emplace(name, open_npy(folder / (name + ".npy")));
  }
  return make_log(problem.c, arrays);
}

class OwnTexts : public testing::TestWithParam<bool> {
 protected:
  Problem problem = own_problem(GetParam() ? "own-adam" : nullptr);
};

// Measured, not proved: twenty steps magnify rounding errors under 100 times, so 2¹² u is generous. A wrong term
// moves the state by over 10⁻³.
TEST_P(OwnTexts, RunInEachPrecisionAsTheirGoldenAndAsWrittenByHand) {
  const fs::path folder = fs::path(testing::TempDir()) / fmt::format("sgdref-own-texts-{}", getpid());
  Log golden = write_golden(problem, folder);
  State last;
  golden.read(problem.c.steps, problem.c, last);
  for (const Format format : {binary32, binary64, binary128})
    EXPECT_LE(distance_between(states_in(problem, format).back(), last), 0x1p12 * format.roundoff())
        << format.name();
  EXPECT_LE(norm(by_hand<double>(problem, GetParam()).back() - last.x), 0x1p12 * binary64.roundoff());
  EXPECT_GT(norm(problem.inputs.start - last.x), 0.01);

  const Verdict verdict = verify(open_problem(folder), golden, {});
  EXPECT_TRUE(verdict.passed()) << verdict_text(verdict);
  EXPECT_EQ(verdict.precision, binary128);
  fs::remove_all(folder);
}

TEST_P(OwnTexts, PassRightPrograms) {
  for (const Format format : {binary32, binary64}) {
    const Trajectory theirs =
        format == binary32 ? by_hand<float>(problem, GetParam()) : by_hand<double>(problem, GetParam());
    for (const Trajectory& states : {theirs, library_run(problem, format)}) {
      const Verdict verdict = judged(problem, states, format);
      EXPECT_TRUE(verdict.passed()) << verdict_text(verdict);
    }
  }
}

TEST_P(OwnTexts, FailAnotherOptimiserAtItsFirstStep) {
  const Verdict verdict = judged(problem, by_hand<float>(problem, !GetParam()), binary32);
  EXPECT_EQ(verdict.outcome, Verdict::Outcome::fail);
  EXPECT_EQ(verdict.first_bad_step, 1);
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutAdam, OwnTexts, testing::Bool());

TEST(OwnGradient, ThatIsCompiledIsJudgedAsItsBuiltInTwin) {
  register_model("own-matrix", [](const Field& /*model*/) { return make_model(OwnMatrix{}); });
  const auto problem = [](const char* model, double eta) {
    Json json = case_of(model, 20, 5, eta, 1);
    json["update"]["batch"] = 3;
    return problem_of(json);
  };
  const Problem own = problem(R"({"kind": "own-matrix"})", 0.01);
  const char* twin = R"({"kind": "spiked-tensor", "order": 2, "snr": 1})";
  for (const Format format : {binary32, binary64}) {
    EXPECT_TRUE(decided(own, library_run(problem(twin, 0.01), format), format).passed());
    EXPECT_TRUE(decided(problem(twin, 0.01), library_run(own, format), format).passed());
    EXPECT_EQ(decided(own, library_run(problem(twin, 0.0101), format), format).first_bad_step, 1);
  }
}

TEST(OwnOptimiser, ASlipInOneParameterFailsAndIsPlaced) {
  for (const Format format : {binary32, binary64}) {
    const Verdict verdict =
        judged(own_problem("own-adam"), library_run(own_problem("adam-with-a-slip"), format), format);
    EXPECT_EQ(verdict.outcome, Verdict::Outcome::fail);
    EXPECT_TRUE(verdict.reason.starts_with("step 1: W[")) << verdict.reason;
  }
}

// The pull keeps its sign when a column is turned round, so the path depends on the program's signs.
TEST(OwnOptimiser, LeavesCheckpointsWithOpenSignsUndecided) {
  register_optimiser("pulled", [](Step& /*step*/, Trained& p) { p.G = p.G + constant(0.5); });
  Json json = case_of(R"({"kind": "online-pca", "snrs": [2, 1]})", 8, 12, 0.01, 1);
  json["update"] = {{"retraction", "qr-any-sign"}, {"gradient", "euclidean"}, {"optimiser", "pulled"}};
  json["record_every"] = 6;
  const Problem problem = problem_of(json);
  const Verdict verdict = judged(problem, library_run(problem, binary64), binary64);
  EXPECT_EQ(verdict.outcome, Verdict::Outcome::undecided);
  EXPECT_TRUE(verdict.reason.starts_with("under qr-any-sign")) << verdict.reason;
}

}  // namespace
}  // namespace sgdref::test
