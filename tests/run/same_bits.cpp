// One text gives the same bits in two implementations of the same format.
#include <boost/multiprecision/cpp_bin_float.hpp>

#include "sgdref/model/single_index.hpp"
#include "sgdref/optimiser/training.hpp"
#include "support/cases.hpp"
#include "support/judging.hpp"

namespace sgdref {

using BoostQuad = boost::multiprecision::cpp_bin_float_quad;

// Boost does the arithmetic and the square root. Its other functions are not correctly rounded, so MPFR does those.
template <>
struct Adapter<BoostQuad> {
  static double approx(const BoostQuad& s) { return static_cast<double>(s); }
  static long digits() { return 113; }
  static Quad native(const BoostQuad& s) {
    const Triple parts = split(s);
    return Quad(parts[0]) + parts[1] + parts[2];
  }
  static BoostQuad apply(Function f, const BoostQuad& s) {
    if (f == Function::sqrt) return sqrt(s);
    const Triple parts = split(Adapter<Real>::apply(f, to_real(native(s))));
    return BoostQuad(parts[0]) + BoostQuad(parts[1]) + BoostQuad(parts[2]);
  }
};

}  // namespace sgdref

namespace sgdref::test {
namespace {

// The first path is chaotic, so one wrong bit anywhere would also grow.
TEST(SameBits, InQuadAndInBoostsQuad) {
  const auto bits = with_bits(113);
  for (const char* activation : {"he3", "tanh"}) {
    const Json json =
        case_of(fmt::format(R"({{"kind": "single-index", "activation": "{}"}})", activation), 19, 600, 0.02, 1);
    const auto [c, inputs] = problem_of(json);
    const SingleIndex model = SingleIndex::parse(Field(json["model"], "test"));
    const auto path = Path::in(binary128, {c, inputs}, 0);
    auto x = rounded_to<BoostQuad>(inputs.start);
    Sample sample;
    for (std::uint64_t t = 1; t <= c.steps; ++t) {
      inputs.sample(t - 1, sample);
      const auto a = rounded_to<BoostQuad>(sample.arrays[0]);
      Matrix<BoostQuad> G = model.slope(dot(a, x), BoostQuad(sample.label)) * a;
      G = G - dot(G, x) * x;
      x = Sphere::nearest(x + BoostQuad(-c.step_size) * G);
      path->step(t);
      const State state = path->state();
      for (std::size_t i = 0; i < x.size(); ++i)
        ASSERT_TRUE(Adapter<BoostQuad>::native(x[i]) == state.entry<Quad>(i)) << activation << ", step " << t;
    }
  }
}

RC_GTEST_PROP(SameBits, InFloatAndInItsEmulation, ()) {
  Dice dice;
  for (const std::string& model : every_model(dice.fork())) {
    Json json = random_case(dice, model, 5, 1e-4, 0.05);
    add_random_update(dice, json);
    const auto [c, inputs] = problem_of(json);
    const auto native = Path::in(binary32, {c, inputs}, 0);
    const auto emulated = Path::in(binary32, {c, inputs}, 0, true);
    for (std::uint64_t t = 1; t <= c.steps; ++t) {
      native->step(t);
      emulated->step(t);
      if (native->state() != emulated->state()) RC_FAIL(fmt::format("{}: step {}", json.dump(), t));
    }
  }
}

// Without this, the test above would pass if narrow formats were quietly run in float.
TEST(SameBits, NotWithOneBitFewer) {
  const Problem problem = problem_of(case_of(R"({"kind": "online-pca", "snr": 1})", 20, 5, 0.01, 1));
  EXPECT_FALSE(library_run(problem, binary32).back() == library_run(problem, parse_precision("p23")).back());
}

}  // namespace
}  // namespace sgdref::test
