// The same inputs in other precisions, beside the exact path, over several seeds.
#pragma once

#include "sgdref/experiments/statistics.hpp"
#include "sgdref/experiments/study_store.hpp"

namespace sgdref {

struct Comparison {
  enum class Outcome { same, unclear, differs };

  Precision precision;
  std::vector<Trial> trials;
  std::vector<double> overlap_changes;  // this precision's less the exact, for each seed
  std::vector<double> time_changes;     // the same for the logarithm of the hitting time
  Range overlap_change{};               // their means
  Range time_change{};
  Outcome outcome = Outcome::unclear;
  bool stands_still = false;  // in half of the seeds or more, and then it is never `same`

  [[nodiscard]] std::string_view word() const {
    return std::array{"same", "unclear", "differs"}.at(static_cast<std::size_t>(outcome));
  }
};

struct StudyOptions {
  std::uint64_t runs = 8;
  double until = 0.5;
  double overlap_tolerance = 0.05;
  double time_tolerance = 0.25;
  std::size_t threads = 0;
};

// Refuses what is out of range.
void check_options(const StudyOptions& options);

struct FewestBits {
  std::optional<int> enough;  // the outcome is the same, and with one bit fewer it is not shown to be
  int too_few = 1;            // the outcome differs; 1 if no width tried shows that
  std::vector<Comparison> tried;
};

// The same only if the whole interval is within the tolerance; different only if the mean is outside it, surely not
// by chance.
Comparison::Outcome outcome_of(const Range& change, double tolerance);

// Whether a run starts so near the level, or above it, that rounding its start could decide its hitting time.
bool starts_at_the_level(const Trial& exact, double until);

// Trials that the store has are not run again.
class PrecisionStudy {
 public:
  PrecisionStudy(Case c, const StudyOptions& options, StudyStore& store);

  // This comes first, since it takes the exact paths.
  std::vector<Comparison> compare(const std::vector<Precision>& precisions, const Progress& progress);

  // Over formats with float's exponent range. Sums are in that format too, unless an accumulator is given.
  FewestBits fewest_bits(Rounding rounding, std::optional<Format> accumulator, const Progress& progress);

  [[nodiscard]] std::vector<Trial> exact() const { return stored("exact"); }
  // The last step at which quad vouches for the exact path, in every seed.
  [[nodiscard]] double exact_until() const;
  [[nodiscard]] const StudyGrid& grid() const { return grid_; }

 private:
  void try_seed(std::uint64_t run, const std::vector<Precision>& precisions, const Progress& progress);
  Comparison compare_outcomes(const Precision& precision, const Progress& progress);
  [[nodiscard]] std::vector<Trial> stored(const std::string& name) const;
  [[nodiscard]] Comparison paired(const Precision& precision, std::vector<Trial> trials) const;

  StudyGrid grid_;
  StudyOptions options_;
  StudyStore* store_;
};

}  // namespace sgdref
