// The tests of space/point_test.hpp: how a computed parameter y is compared with the exact step and its bounds.
#pragma once

#include <map>

#include "sgdref/bound/planes.hpp"
#include "sgdref/judge/direction_test.hpp"

namespace sgdref {

// What the step made of one parameter in the arithmetic that judges. `sum` is x + U.
struct BoundedStep {
  const Planes& x;
  const Planes& U;
  const Planes& sum;
  const Planes& next;
};

// The errors that printing has left in a parameter, if it was printed.
struct PrintedErrors {
  Matrix<double> of_x, of_y;
  double of_all_y = 0;  // the norm over all parameters
  double stretch = 1;   // x + U is at most so many times as long as the next state
};

// The exact step of one parameter, ready for any number of candidates. It needs a Roundoff in force.
class ExactStep {
 public:
  // Takes the step's values. Free weights of a built-in step get a second chance in norm, and those of formulas
  // none.
  void prepare(const Parameter& parameter, bool second_chance, const PointTest& test, const BoundedStep& step);
  // Takes the same step's bounds, for the kind of Sums in force. The tests use those of the kind in force then.
  void add_bounds(const BoundedStep& step);

  // Each point is tested alone: a column, unless a factorisation mixes the columns or they have only one entry.
  [[nodiscard]] std::size_t points() const { return next_.size() / (rows_ * width_); }
  // The finding's `entry` is counted down the parameter's columns.
  [[nodiscard]] Finding test(std::size_t point, const Planes& y, const PrintedErrors& printed) const;

  // Where the test leaves signs free, turns round each column of y that points away from the exact one.
  void match_signs(Planes& y) const;

  // On a manifold this is no test, but the size that rounding may have.
  [[nodiscard]] Matrix<double> bounds_of_entries() const;

  [[nodiscard]] const PointTest& kind() const { return test_; }
  [[nodiscard]] const Planes& next() const { return next_; }

 private:
  struct Point {
    double update = 0;     // ‖U‖
    double size = 0;       // of what the test's errors are relative to
    double inherited = 0;  // the norm of the errors of the next state, where that counts
    bool judged = true;
    // For a span.
    double least = 0;       // singular value of x + U
    double of_gram = 0;     // the relative error of its Gram matrix
    Matrix<double> uneven;  // its Gram matrix, less the multiple of I with the same trace
    double of_move = 0;     // the norm of U's errors
    double distance = 0;    // of x from the manifold, where the step keeps it
  };

  template <Scalar V>
  void prepare_point(std::size_t point, const BoundedStep& step, Point& p);
  template <Scalar V>
  Finding test_entries(std::size_t point, const Planes& y, const PrintedErrors& printed) const;
  template <Scalar V>
  Finding test_direction_and_length(std::size_t point, const Planes& y, const PrintedErrors& printed) const;
  template <Scalar V>
  Finding test_span(std::size_t point, const Planes& y, const PrintedErrors& printed) const;

  struct Bounds {
    Matrix<double> of_entries;  // B_i
    std::vector<Point> points;
  };
  [[nodiscard]] const Bounds& bounds() const { return bounds_.at(roundoff.sums); }

  // That point's entries of a plane.
  [[nodiscard]] Matrix<double> at(std::size_t point, const Matrix<double>& plane) const;

  PointTest test_;
  bool is_weights_ = true;
  bool second_chance_ = true;
  std::size_t rows_ = 0;
  std::size_t width_ = 0;  // the columns of a point
  Planes next_;            // its values
  Planes lengths_;         // of its points
  Matrix<double> U_;
  std::map<Sums, Bounds> bounds_;
};

// y − x, rounded to double.
Matrix<double> difference(const Planes& y, const Planes& x);

}  // namespace sgdref
