// The search for edits under which a failed log passes.
//
// It adds one edit at a time, fits the parameters and the step's scale, and goes on from the combination that
// leaves the least of the log unexplained for its complexity. Mistakes mostly differ in size, so mending the
// largest lets the next one show. What is small enough for rounding goes to the judge, and only the judge names it.
#pragma once

#include "sgdref/diagnosis/edit.hpp"

namespace sgdref {

// A failed log, as something to try other claims on: first on a few of its steps in plain double, which is cheap
// and guides a search, and then whole, by the judge.
class Testbed {
 public:
  Testbed() = default;
  Testbed(const Testbed&) = delete;
  Testbed& operator=(const Testbed&) = delete;
  virtual ~Testbed() = default;

  // The logged values less the claim's, relative to the log's moves. It is empty if the claim breaks down.
  virtual Matrix<double> residual(const Claim& claim) = 0;
  // The share of the log's moves that no length of the claim's steps would account for.
  [[nodiscard]] virtual double misdirection(const Matrix<double>& /*residual*/) const { return 0; }
  // Whether the whole log passes under the claim. Only this decides.
  virtual bool passes(const Claim& claim) = 0;
  // Takes in steps on which the claim does badly. Returns whether there were any.
  virtual bool widen(const Claim& /*claim*/) { return false; }

  std::uint64_t steps = 0;    // that the log has to tell claims apart by
  double rounding = 0;        // the norm of a residual that rounding alone leaves
  double gate = 0;            // a norm that no claim which passes exceeds
  bool rarely_fails = false;  // three steps in four are right as they are
  double likely_scale = 1;    // of the log's moves to the claim's
  Suspects suspects;
  double most_work = 8e8;  // that a search may do, unless the problem is large
  // Done so far, roughly in nanoseconds. It is counted, so that results do not depend on the machine.
  double work = 0;
};

// The simplest explanations that it finds, each with other ids. `evident` edits are where it starts, and `hints`
// are further ones that the log itself suggests. An explanation has up to three edits, besides a scale and the
// evident.
std::vector<Explanation> search(const Claim& right, Testbed& testbed, const std::vector<Edit>& evident,
                                const std::vector<Edit>& hints);

}  // namespace sgdref
