// The testbed of a log that has formulas, gradients or buffers. It takes entries from each of its arrays, and
// counts each in units of its bound. So an entry that rounding has lost counts for nothing.
#pragma once

#include "sgdref/diagnosis/failed_steps.hpp"
#include "sgdref/judge/general_judge.hpp"

namespace sgdref {

class EntryTestbed final : public RuleTestbed {
 public:
  // It begins with so many transitions from `first`, and takes up to so many entries of an array.
  EntryTestbed(const Claim& right, Suspects its_suspects, Transitions& transitions, std::uint64_t first,
               std::uint64_t count, std::size_t entries, Progress progress);

  Matrix<double> residual(const Claim& claim) override { return (1 / signal_) * in_bounds(claim, binary64); }
  bool passes(const Claim& claim) override;
  bool widen(const Claim& claim) override;

  // The logged values less those of the claim's run in that precision, over their bounds.
  Matrix<double> in_bounds(const Claim& claim, const Precision& precision);
  // The norm of the log's moves, gradients and buffers, in the same units.
  [[nodiscard]] double signal() const { return signal_; }

  bool asks_for_its_part_alone = false;  // since the other part is still wrong

 private:
  struct Entries {
    std::size_t parameter = 0;
    std::string beside;
    std::vector<std::size_t> places;
    std::vector<double> values, weights;
  };

  bool accounts_for_errors(const Claim& claim);
  void take_in(const std::set<std::uint64_t>& indices);
  Entries sketch(const ComparedArray& a, const State& y);

  const Claim& right_;
  Parameters parameters_;
  std::size_t entries_;
  std::map<std::uint64_t, std::vector<Entries>> probes_;
  double signal_ = 0;
  std::unique_ptr<EntryTestbed> many_steps_;
  Matrix<double> own_errors_;  // on those
};

}  // namespace sgdref
