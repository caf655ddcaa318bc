// Steps for RapidCheck, which shrink to the smallest that fails:
//   const auto example = *sgdref::steps<float>(R"({"kind": "single-index", "activation": "tanh"})");
//   example.check(my_step(example.x, example.sample, example.label, example.eta));
#pragma once

#include <rapidcheck.h>

#include <ranges>

#include "sgdref/sgdref.hpp"
#include "sgdref/verify/step_example.hpp"

namespace sgdref {

// Half of them are small. Remainders come and go with N, so shrinking tries every small size from the least on.
inline rc::Gen<std::size_t> sizes(std::size_t least, std::size_t most) {
  const auto up_to = [least](std::size_t N) {
    return rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, N + 1));
  };
  const auto smaller = [least](std::size_t N) {
    return rc::seq::concat(rc::seq::range(least, std::min(N, least + 70)), rc::shrink::towards(N, least));
  };
  return rc::gen::shrink(rc::gen::noShrink(rc::gen::oneOf(up_to(std::min(most, least + 70)), up_to(most))),
                         smaller);
}

inline rc::Gen<StepChoices> step_choices(std::size_t least, std::size_t most) {
  // Each is 0 half of the time, so that most steps have few oddities at once.
  const auto oddity = [](int low, int high) {
    const auto any =
        rc::gen::resize(rc::kNominalSize, rc::gen::oneOf(rc::gen::just(0), rc::gen::inRange(low, high + 1)));
    return rc::gen::shrink(rc::gen::noShrink(any), [](int k) { return rc::shrink::towards(k, 0); });
  };
  return rc::gen::apply(
      [](std::size_t N, int scale, int length, int values, int seed) {
        return StepChoices{N, scale, length, static_cast<StepChoices::Values>(values),
                           static_cast<std::uint64_t>(seed)};
      },
      sizes(least, most), oddity(-StepChoices::most_scale, StepChoices::most_scale),
      oddity(-StepChoices::most_length, StepChoices::most_length), oddity(0, 3),
      rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, 1 << 20)));
}

// Arrays are in C order: x is (N, r), and `sample` has one sample after another.
template <class T>
struct StepExample {
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>);
  static constexpr Format format = std::is_same_v<T, float> ? binary32 : binary64;

  // `model` and `update` are those parts of a case, as JSON.
  StepExample(std::string its_model, std::string its_update, const StepChoices& chosen)
      : model(std::move(its_model)),
        update(std::move(its_update)),
        choices(chosen),
        problem(step_example(Json::parse(model), Json::parse(update), choices, format)),
        eta(static_cast<T>(problem.c.step_size)) {
    const Matrix<double> by_rows = transpose(problem.inputs.start);
    x.assign(by_rows.begin(), by_rows.end());
    Sample one;
    for (std::uint64_t row = 0; row < problem.c.update.batch; ++row) {
      problem.inputs.sample(row, one);
      sample.insert(sample.end(), one.arrays[0].begin(), one.arrays[0].end());
      labels.push_back(static_cast<T>(one.label));
    }
    label = labels[0];
  }

  template <std::ranges::sized_range State>
  [[nodiscard]] Verdict verdict(const State& x_next, bool explain = true) const {
    std::vector<double> states(x.begin(), x.end());
    states.insert(states.end(), std::ranges::begin(x_next), std::ranges::end(x_next));
    if (states.size() != 2 * x.size())
      refuse("the next state has {} entries, not {}", std::ranges::size(x_next), x.size());
    const Log log = make_log(problem.c, {{"x", Array::of("the next state", state_shape(problem.c, 2), states)}});
    return verify_among(problem, {log}, {.precision = format, .threads = 1}, {}, explain);
  }

  // A fail fails the property, and an undecided discards the example.
  template <std::ranges::sized_range State>
  void check(const State& x_next) const {
    const Verdict found = verdict(x_next, false);
    if (found.outcome == Verdict::Outcome::fail) RC_FAIL(verdict_text(verdict(x_next)));
    if (!found.passed()) RC_DISCARD(found.reason);
  }

  // As the C++ that makes it again.
  friend std::ostream& operator<<(std::ostream& out, const StepExample& e) {
    const auto& [N, scale, length, values, seed] = e.choices;
    std::string name(StepChoices::value_names.at(static_cast<std::size_t>(values)));
    std::ranges::replace(name, '-', '_');
    return out << fmt::format(
               "sgdref::StepExample<{}>(R\"json({})json\", R\"json({})json\", {{.N = {}, .scale = {}, .length = "
               "{}, "
               ".values = sgdref::StepChoices::Values::{}, .seed = {}}})",
               format == binary32 ? "float" : "double", e.model, e.update, N, scale, length, name, seed);
  }

  std::string model, update;
  StepChoices choices;
  Problem problem;
  std::vector<T> x, sample, labels;
  T label{};  // the first of `labels`
  T eta;
};

template <class T>
rc::Gen<StepExample<T>> steps(const std::string& model, const std::string& update = "{}") {
  const auto [least, most] = sizes_of_steps(Json::parse(model), Json::parse(update));
  return rc::gen::map(step_choices(least, most),
                      [=](const StepChoices& choices) { return StepExample<T>(model, update, choices); });
}

}  // namespace sgdref
