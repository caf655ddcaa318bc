// The rule for one step: is y what this program could have made of x? docs/rule.md derives the bounds.
#pragma once

#include <memory>

#include "sgdref/bound/bound_arithmetic.hpp"
#include "sgdref/optimiser/training.hpp"
#include "sgdref/run/state.hpp"

namespace sgdref {

enum class Bound { sharp, worst_case };
inline constexpr std::array<std::string_view, 2> bound_names{"sharp", "worst-case"};

// What a log is said to come from: a program, in a precision, on a sphere of some radius.
struct Claim : Training {
  Precision precision;
  bool radius_sqrt_n = false;         // its states are √N times ours
  Bound bound = Bound::sharp;         // on its long sums
  Printing printing;                  // of its log, where that has lost digits
  double start_distance = 0;          // of its start from the manifold
  std::set<std::string> logged;       // the gradients and buffers that its log has, such as x.grad
  bool logs_before_clipping = false;  // those gradients

  // A built-in step, logged as states alone. Any other claim is weighed by its bounds (sight.hpp).
  [[nodiscard]] bool is_built_in() const { return !has_formulas() && logged.empty(); }
  [[nodiscard]] Sums sums() const { return bound == Bound::sharp ? Sums::sharp : Sums::worst_case; }

  // That training, or one made from it, with the roundings that the precision makes a part of the program.
  [[nodiscard]] Training with_narrowing(Training training) const {
    training.narrowing = precision.narrowing;
    return training;
  }

  // The arithmetic in which its steps are bounded.
  [[nodiscard]] BoundArithmetic arithmetic() const {
    BoundArithmetic settings(precision);
    const Roundoff& r = settings.update;
    settings.has_shadows = bound == Bound::sharp;
    settings.start_distance = start_distance;
    settings.drift_per_step =
        static_cast<double>(c.model.rank) * (4 * std::sqrt(c.N()) * r.u_sum + 16 * r.u + 4 * r.u_cut);
    return settings;
  }

  // The factor that takes its states to ours.
  template <Scalar V>
  [[nodiscard]] V to_unit() const {
    return radius_sqrt_n ? V(1.0) / math::sqrt(V(c.N())) : V(1.0);
  }
};

struct Finding {
  enum class Test { coordinate, norm, across_span, within_span, not_finite, start };

  enum class Part { unknown, gradient, update };

  Test test = Test::coordinate;  // the one with the worst ratio
  std::size_t entry = 0;         // the worst one, counted down the columns
  double error = 0;
  double bound = 1;
  bool judged = true;            // false where rounding has no finite bound
  double distance = 0;           // of y from the space
  double resolution = 0;         // roughly, the least relative error of the step that would show
  double update = 0;             // ‖U‖
  bool right_direction = false;  // at most the norm is wrong, or the basis of the span
  bool by_norm = false;          // some coordinates are outside their bounds, but by little in all
  bool drifted = false;          // it is not judged, because x is farther from the manifold than rounding explains
  double margin = 0;             // the ratio, where each test counts in the form that is kindest to y
  Part part = Part::unknown;     // of the step, where a logged gradient tells
  std::string beside;            // ".grad" or a buffer's ".m", where the entry is not the parameter's own

  [[nodiscard]] double ratio() const { return error / bound; }
  void keep_worse(Test other, double its_error, double its_bound) {
    margin = std::max(margin, its_error / its_bound);
    if (!(its_error / its_bound <= ratio())) std::tie(test, error, bound) = std::tie(other, its_error, its_bound);
  }
  // Written so that NaN fails.
  [[nodiscard]] bool fails() const { return judged && !(error <= bound); }
};

// For one parameter in one step: a bound over what it bounds, at the entry where that is least. There is none for a
// parameter that does not move, or for a gradient that is zero or not logged.
struct Sight {
  std::optional<double> step, gradient;
};

// A step as it is, whatever its bound. Both matrices are on the scale of the program's own states.
struct Gap {
  Matrix<double> move;   // the exact next state less x
  Matrix<double> error;  // y less the exact next state
  bool at_kink = false;  // a right program may have taken another slope than ours
  std::vector<Sight> sights;

  // For a step that ends on the manifold, at R. A retraction resets the distance from it, which has its own test.
  // An error as long as a column stays whole, or −R would count as R.
  void keep_tangent_parts(const Space& space, const Matrix<double>& R);
  void scale_by(double factor);
};

class Judge {
 public:
  // The fast judge where it applies, and else the general one.
  static std::unique_ptr<Judge> of(const Claim& claim);
  static std::unique_ptr<Judge> general(const Claim& claim);

  explicit Judge(const Claim& claim)
      : sums_(claim.sums()), may_retry_(!claim.remembers() && !claim.has_formulas()) {}
  Judge(const Judge&) = delete;
  Judge& operator=(const Judge&) = delete;
  virtual ~Judge() = default;

  // Step t, from the program's own state x to y. Where the program remembers, the steps must come as 1, 2, ….
  // A caller who asks only whether the margin exceeds `enough` gets any finding that settles it, which costs less.
  Finding check(std::uint64_t t, const State& x, const State& y, double enough = INFINITY);
  // The gap of the step that was last checked, which must have been judged.
  virtual void measure(const State& x, const State& y, Gap& gap) = 0;

 private:
  virtual Finding check_finite(std::uint64_t t, const State& x, const State& y, Sums sums, double enough) = 0;

  Sums sums_;
  bool may_retry_;
};

// The bytes that Judge::of takes, and whether they are within the limits.
double judge_bytes(const Claim& claim);
bool has_room_to_judge(const Claim& claim);

// How far from 1 the norm of a computed z/‖z‖ can be, if the result is y. It needs a Roundoff in force.
double norm_tolerance(std::span<const double> y);
// The same in the worst case, for any y.
double norm_tolerance(const Precision& precision, double N);

// Whether y is the start, rounded and perhaps normalised once more.
Finding check_start(const Claim& claim, const Matrix<double>& start, const State& y);

}  // namespace sgdref
