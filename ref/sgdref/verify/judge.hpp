// The rule for one step: is y what this program could have made of x? docs/rule.md derives the bounds.
#pragma once

#include <memory>

#include "sgdref/sgd/inputs.hpp"
#include "sgdref/sgd/state.hpp"

namespace sgdref {

// A program: the one that the case describes, or a departure from it that might explain a failure.
struct Program {
  Case c;
  Inputs inputs;
  Precision precision;
  bool radius_sqrt_n = false;  // its states are √N times ours

  double step_scale = 1;
  double step_slack = 0;  // the relative uncertainty of a fitted step_scale
  bool retracts = true;
  bool projects_noise = true;
  bool grassmann = false;   // it projects by G − XXᵀG
  double norm_epsilon = 0;  // added to the norm before dividing
  bool free_signs = false;  // of the columns, as a QR routine leaves them

  // A loop that misses the last coordinates.
  struct Dropped {
    std::size_t count = 0;
    bool from_gradient = false;
    bool from_projection = false;
    bool from_norm = false;  // and from nothing else
  } dropped;
};

struct Finding {
  enum class Test { coordinate, norm, across_span, within_span, not_finite, start };

  Test test = Test::coordinate;  // the one with the worst ratio
  std::size_t entry = 0;         // the worst one, counted down the columns
  double error = 0;
  double bound = 1;
  bool judged = true;            // false where rounding has no finite bound
  double distance = 0;           // ‖yᵀy − I‖
  double resolution = 0;         // roughly, the least relative error of the step that would show
  double update = 0;             // ‖U‖
  bool right_direction = false;  // at most the norm is wrong, or the basis of the span

  [[nodiscard]] double ratio() const { return error / bound; }
  void keep_worse(Test other, double its_error, double its_bound) {
    if (!(its_error / its_bound <= ratio())) std::tie(test, error, bound) = std::tie(other, its_error, its_bound);
  }
  // Written so that NaN fails.
  [[nodiscard]] bool fails() const { return judged && !(error <= bound); }
};

class Judge {
 public:
  enum class Purpose { check, simulate };
  static std::unique_ptr<Judge> of(const Program& program, Purpose purpose = Purpose::check);

  Judge() = default;
  Judge(const Judge&) = delete;
  Judge& operator=(const Judge&) = delete;
  virtual ~Judge() = default;

  // Step t, from the program's own state x to y.
  virtual Finding check(std::uint64_t t, const State& x, const State& y) = 0;
  // What the program would make of x without rounding.
  virtual State simulate(std::uint64_t t, const State& x) = 0;
};

// How far from 1 the norm of a computed z/‖z‖ can be.
double norm_tolerance(const Precision& precision, double N);

// Whether y is the start, rounded and perhaps normalised once more.
Finding check_start(const Program& program, const Matrix<double>& start, const State& y);

// The bytes that a Judge takes.
double judge_bytes(const Program& program);

}  // namespace sgdref
