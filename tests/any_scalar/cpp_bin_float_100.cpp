// cpp_bin_float shares no code with MPFR or MPFI, which made the goldens.
#include <boost/multiprecision/cpp_bin_float.hpp>

#include "any_scalar/catalogue.hpp"
#include "sgdref/model/online_pca.hpp"
#include "support/own_matrix.hpp"

namespace sgdref::test {
namespace {

using Number = boost::multiprecision::cpp_bin_float_100;

// A golden is the exact path rounded to 113 bits, so it is within 2⁻¹¹³ of each entry. The type's own 334 bits
// leave 200 for the growth of its errors. The one chaotic case loses more over its whole length, and gives 100
// steps.
TEST(AnyScalar, EveryGoldenIsDerivedAgainWithoutMpfr) {
  for (const Golden& golden : catalogue()) {
    const std::uint64_t steps = golden.bits > 1000 ? 100 : golden.problem.c.steps;
    EXPECT_LE(worst_difference<Number>(golden, steps, true), 0x1p-113 * (1 + 0x1p-40)) << golden.name;
  }
}

TEST(AnyScalar, TheSameTestSeesALastBitOfTheStepSize) {
  Golden golden = catalogue().front();
  golden.problem.inputs.step_size = [eta = golden.problem.c.step_size](std::uint64_t) {
    return eta * (1 + 0x1p-52);
  };
  EXPECT_GT(worst_difference<Number>(golden, 1, true), 0x1p-70);
}

struct OwnTanh {
  template <Scalar S>
  S value(const S& s) const {
    return math::tanh(s);
  }
  template <Scalar S>
  S derivative(const S& s) const {
    return S(1.0) - math::power(value(s), 2);
  }
};

struct OwnPca : OnlinePca {
  static constexpr std::string_view kind = "own-pca";
};

Matrix<Number> last_state(const char* model) {
  const Problem problem = make_problem(
      parse_case({{"model", Json::parse(model)}, {"dimension", 5}, {"steps", 3}, {"step_size", 0.1}}, "test"), {});
  Matrix<Number> last;
  run_in<Number>(problem.c, problem.inputs, [&](std::uint64_t /*t*/, const Matrix<Number>& x) { last = x; });
  return last;
}

// A compiled gradient runs in MPFR at the type's 334 bits. Every other text is recorded, and runs in Boost.
TEST(AnyScalar, RegisteredModelsAndActivationsKeepEveryDigit) {
  register_activation("own-tanh", {activations::Custom(OwnTanh{})});
  register_model("own-pca", [](const Field& /*model*/) { return make_model(OwnPca{{1}}); });
  EXPECT_LT(norm(last_state(R"({"kind": "single-index", "activation": "own-tanh"})") -
                 last_state(R"({"kind": "single-index", "activation": "tanh"})")),
            1e-95);
  register_model("own-matrix", [](const Field& /*model*/) { return make_model(OwnMatrix{}); });
  EXPECT_LT(norm(last_state(R"({"kind": "own-matrix"})") -
                 last_state(R"({"kind": "spiked-tensor", "order": 2, "snr": 1})")),
            1e-95);
  EXPECT_LT(norm(last_state(R"({"kind": "own-pca"})") - last_state(R"({"kind": "online-pca", "snr": 1})")), 1e-95);
}

}  // namespace
}  // namespace sgdref::test
