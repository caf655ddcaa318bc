// Whether a log that is within its bounds also follows the exact steps, in every part and over every stretch. Where
// a bound is as wide as the step, standing still or noise is within it too.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sgdref/judge/judge.hpp"

namespace sgdref {

// What one step did to one part of the state: a column of a parameter, which for a bias is one entry.
struct PartStep {
  double move = 0;     // m², the squared length of the exact move
  double error = 0;    // e², the squared distance of the log from the exact next state
  double grain = 0;    // q², the square of what storing and printing the part can add to e
  bool still = false;  // the log has not moved, and the exact step has visibly
};

struct StepInParts {
  std::uint64_t t = 0;
  bool at_kink = false;
  std::vector<PartStep> parts;
};

StepInParts in_parts(const Claim& claim, const Parameters& parameters, std::uint64_t t, const State& x,
                     const Gap& gap);

// Takes a log's steps in their order. It cuts them into blocks of 32 to 63, and asks of each stretch in a block
// that
//     Σ e² ≤ Σ (m²/9 + q²) + (the block's mean of m²)/4 + 4 max q².
class Coverage {
 public:
  Coverage(const Claim& claim, std::uint64_t steps);

  void add(const StepInParts& step);
  // The first stretch and part that breaks the inequality, in words.
  [[nodiscard]] const std::optional<std::string>& unseen() const { return unseen_; }

 private:
  struct Stretch {
    std::uint64_t first = 0;
    std::uint64_t last = 0;
    double excess = 0;  // Σ (e² − m²/9 − q²)
    int still_steps = 0;
  };
  // One part, in one block.
  struct Watch {
    Stretch open;      // the stretch with the largest excess that ends at this step
    Stretch worst;     // and of all so far
    double moves = 0;  // Σ m²
    double grain = 0;  // the largest q²
    double flip = 0;   // the largest e² that a kink may have caused
  };

  void close_block();
  // `usual` is the mean of Σm² over the parts of the same parameter.
  [[nodiscard]] double tolerance(std::size_t part, double usual) const;
  [[nodiscard]] double allowance_for_kinks(const Watch& watch, double usual) const;

  const Claim* claim_;
  Parameters parameters_;
  std::vector<std::pair<std::size_t, std::size_t>> parts_;  // each one's parameter and column
  bool remembers_;
  std::uint64_t steps_;
  std::uint64_t taken_ = 0;
  std::uint64_t in_block_ = 0;
  bool after_kink_ = false;
  double longest_ = 0;  // the largest m² of the whole state in this block
  std::vector<Watch> watches_;
  std::vector<double> peaks_;  // each part's largest mean of m² in a block so far
  std::optional<std::string> unseen_;
};

}  // namespace sgdref
