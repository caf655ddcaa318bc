// A log of matrices of overlaps, or of the loss, from the user's own generator; and the tests of its law.
#pragma once

#include "sgdref/base/progress.hpp"
#include "sgdref/theory/overlaps.hpp"

namespace sgdref {

struct MatrixLog {
  enum class Holds { overlaps, population_loss, batch_loss };

  Holds holds = Holds::overlaps;
  std::vector<std::uint64_t> step;
  std::size_t runs = 1;
  std::vector<Overlaps> states;  // by rows. What the log lacks has the values of the case's start
  std::vector<double> loss;      // by rows
  bool has_Q = false;            // or the space fixes it
  bool has_rest = false;         // or there is none
  double blur = 0;               // how far rounding may have moved a number of size 1, for each step taken

  [[nodiscard]] const Overlaps& at(std::size_t row, std::size_t run) const { return states[row * runs + run]; }
};

class MatrixLawTest {
 public:
  // By stretches where each row of the log is a whole state of the chain, and else by whole runs.
  static std::unique_ptr<MatrixLawTest> of(const Case& c, const MatrixLog& log, double rate, std::size_t threads,
                                           const Progress& progress);

  MatrixLawTest() = default;
  MatrixLawTest(const MatrixLawTest&) = delete;
  MatrixLawTest& operator=(const MatrixLawTest&) = delete;
  virtual ~MatrixLawTest() = default;

  // The statistic over its threshold. A log with the law of the case's chain exceeds 1 with at most that rate.
  virtual double ratio() = 0;
  // The same for a made-up log of this size, from another case's chain.
  virtual double ratio_of_fake(const Case& other) = 0;

  std::string method;           // in words
  std::string finding;          // what the last ratio was of
  std::uint64_t last_step = 0;  // that it looks at
  bool from_logged_start = true;
};

std::unique_ptr<MatrixLawTest> test_by_stretches(const Case& c, const MatrixLog& log, double rate,
                                                 std::size_t threads, const Progress& progress);
std::unique_ptr<MatrixLawTest> test_by_whole_runs(const Case& c, const MatrixLog& log, double rate,
                                                  std::size_t threads, const Progress& progress);

}  // namespace sgdref
