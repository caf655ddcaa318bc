// The loop: a case, run in one precision.
#pragma once

#include "sgdref/base/progress.hpp"
#include "sgdref/optimiser/training.hpp"
#include "sgdref/run/state.hpp"

namespace sgdref {

// Gets the start (t = 0) and each recorded state. Returning false ends the run.
using Observer = std::function<bool(std::uint64_t t, const State& state)>;

// A run in progress, whatever its scalar.
class Path {
 public:
  // `rounding_seed` drives stochastic rounding. Formats that the CPU has run natively unless `emulate` is set.
  static std::unique_ptr<Path> in(const Precision& precision, const Training& training, std::uint64_t rounding_seed,
                                  bool emulate = false);
  // In pairs of doubles: about 100 bits, and 80 in elementary functions, many times as fast as quad.
  static std::unique_ptr<Path> in_double_double(const Training& training);
  // In MPFR, at so many bits.
  static std::unique_ptr<Path> in_bits(long bits, const Training& training);

  Path() = default;
  Path(const Path&) = delete;
  Path& operator=(const Path&) = delete;
  virtual ~Path() = default;

  // Takes step t. A Breakdown says at which step, and why.
  virtual void step(std::uint64_t t) = 0;
  // Puts the run at another state, from which the next step is then taken.
  virtual void move_to(const State& state) = 0;
  [[nodiscard]] virtual State state() const = 0;
  // The state rounded to double, which is cheaper.
  [[nodiscard]] virtual Matrix<double> rounded() const = 0;
  // A buffer or another variable of the step, such as x.m. It is empty until it has been set.
  virtual void set(const std::string& name, const Matrix<double>& values) = 0;
  [[nodiscard]] virtual Matrix<double> variable(const std::string& name) = 0;
  // The U of the last step.
  [[nodiscard]] virtual Matrix<double> update() = 0;
};

// Refuses a precision that narrows a part which the training lacks.
void require_part(const Training& training, const Precision& precision);

// Memory is O(size of a sample), however many steps there are.
void run(const Case& c, const Inputs& inputs, const Precision& precision, const Observer& observe,
         const Progress& progress = {});

// M = Vᵀx, correctly rounded but for ties.
Matrix<double> overlaps(const Matrix<double>& V, const State& state);

}  // namespace sgdref
