// The judge for every program: `advance` runs on the error-carrying scalar, from the candidate's own state, and the
// candidate's next state gets the test that the last stage declares. V stands in for exact arithmetic.
#pragma once

#include <map>

#include "sgdref/judge/point_tests.hpp"

namespace sgdref {

template <Scalar V>
class GeneralJudge final : public Judge {
  using T = Tracked<V>;

 public:
  explicit GeneralJudge(const Claim& claim) : Judge(claim), claim_(claim), stepper_(claim, claim.arithmetic<V>()) {}

  void measure(const State& /*x*/, const State& y, Gap& gap) override {
    const Taken& step = *last_checked_;
    const auto settings = stepper_.arithmetic().open(step.t);
    Matrix<V> computed = on_our_scale(y);
    if (step.test.any_signs) match_signs(computed, values(step.next), step.test.free_rows);
    gap.move.assign([](const T& next, const T& x) { return math::approx(next.value - x.value); }, step.next,
                    step.x);
    gap.error.assign([](const V& yi, const T& next) { return math::approx(yi - next.value); }, computed, step.next);
    gap.at_kink = step.at_kink;
    if (step.test.compare != PointTest::Compare::entries)
      gap.keep_tangent_parts(claim_.c.space(), approx(step.next));
    gap.scale_by(1 / claim_.to_unit<double>());
  }

 private:
  // The last step that was taken under one bound. Many a y is tried against the same one.
  struct Taken {
    std::uint64_t t = 0;
    State from;
    Matrix<T> x, U, next;
    PointTest test;
    bool at_kink = false;
  };

  Finding check_finite(std::uint64_t t, const State& x, const State& y, Sums sums) override {
    stepper_.arithmetic().sums = sums;
    const auto settings = stepper_.arithmetic().open(t);
    Taken& step = taken_[sums];
    if ((t != step.t || x != step.from) && !take(t, x, step)) return {.judged = false};
    last_checked_ = &step;
    const Matrix<V> computed = on_our_scale(y);
    Finding finding = claim_.printing ? test_printed(step, computed, y)
                                      : test_point<V>(step.test, {step.x, step.U, step.next}, computed);
    finding.distance = claim_.c.space().distance(computed);
    return finding;
  }

  // The error of printing x has gone through the step. That of printing y is allowed to every quantity that y is
  // compared with: to the next state, and to x + U, which is larger by the norm.
  Finding test_printed(const Taken& step, const Matrix<V>& computed, const State& y) const {
    const Matrix<double> errors = printed(y);
    Matrix<T> next = step.next;
    Matrix<T> U = step.U;
    add_errors(next, errors);
    add_errors(U, (1 + norm(approx(U))) * errors);
    if (step.test.compare == PointTest::Compare::span) add_errors(U, printed(step.from));
    return test_point<V>(step.test, {step.x, U, next, norm(errors)}, computed);
  }

  [[nodiscard]] Matrix<double> printed(const State& state) const {
    return claim_.to_unit<double>() * printing_errors(claim_.printing, state.x);
  }

  bool take(std::uint64_t t, const State& x, Taken& step) {
    const std::uint64_t last = std::exchange(step.t, 0);
    if (claim_.remembers() && (t != last + 1 || std::exchange(broken_, true))) return false;
    step.from = x;
    step.x = without_error(on_our_scale(x));
    if (claim_.printing) add_errors(step.x, printed(x));
    step.next = step.x;
    const std::uint64_t kinks_before = kinks_met;
    try {
      step.test = stepper_.step(step.next, t);
    } catch (const Breakdown& breakdown) {
      if (breakdown.cause() != Breakdown::Cause::overflow) throw;
      return false;
    }
    step.U = stepper_.update();
    step.at_kink = kinks_met != kinks_before;
    step.t = t;
    broken_ = false;
    return true;
  }

  [[nodiscard]] Matrix<V> on_our_scale(const State& state) const {
    // Tails matter only in judging quad.
    const Matrix<V> X = std::is_same_v<V, Real> ? state.as<V>() : rounded_to<V>(state.x);
    return claim_.radius_sqrt_n ? claim_.to_unit<V>() * X : X;
  }

  Claim claim_;
  Stepper<T> stepper_;
  std::map<Sums, Taken> taken_;
  const Taken* last_checked_ = nullptr;
  bool broken_ = false;  // a step has not been finished, so what the stages remember is void
};

}  // namespace sgdref
