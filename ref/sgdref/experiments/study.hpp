// A precision study: the same inputs in other precisions, beside the exact path, over several seeds.
#pragma once

#include "sgdref/experiments/statistics.hpp"
#include "sgdref/experiments/study_store.hpp"

namespace sgdref {

struct StudyOptions {
  std::uint64_t runs = 8;
  double until = 0.5;
  double overlap_tolerance = 0.05;
  double time_tolerance = 0.25;
  std::size_t threads = 0;
};

struct StudyRequest {
  std::vector<std::string> precisions{"quad",     "double",         "float",    "tf32",        "half",
                                      "bfloat16", "bfloat16+float", "amp-half", "amp-bfloat16"};
  std::optional<Format> search_accumulator;
  StudyOptions options;
  bool search = true;     // for the fewest bits
  bool by_parts = false;  // and for those of each part alone
};

// The trials of one precision beside the exact ones, and the figures that are reported of them.
struct Comparison {
  enum class Outcome { none, same, unclear, differs };  // the exact runs themselves have none

  // This precision's figure less the exact one.
  struct Change {
    double tolerance = 0;
    std::vector<double> of_seeds;
    Range mean{};
    Outcome outcome = Outcome::none;
  };

  std::string name;
  std::vector<Trial> trials;
  Range final_overlap{};
  Range hitting_time{};
  std::string events;      // breakdowns and stalls, in words
  std::size_t parted = 0;  // in so many seeds
  double parts_at = 0;     // this and the next are medians
  double growth = 0;
  double distance = 0;           // the largest from the manifold
  double lost = 0;               // the mean share of lost updates
  std::vector<double> overlaps;  // this and the next are medians, at the kept steps
  std::vector<double> correct_digits;
  Change overlap_change;
  Change time_change;  // of the logarithm of the hitting time
  Outcome outcome = Outcome::none;
  bool stands_still = false;  // in half of the seeds or more, and then it is never `same`

  [[nodiscard]] const char* word() const {
    return std::array{"", "same", "unclear", "differs"}.at(static_cast<std::size_t>(outcome));
  }
};

// The search for the fewest significand bits, with one way of rounding or for one part.
struct BitSearch {
  std::string name;
  std::optional<int> enough;  // the outcome is the same, and with one bit fewer it is not shown to be
  int too_few = 1;            // the outcome differs; 1 if no width tried shows that
  std::map<int, Comparison> tried;
};

struct Study : StudyRequest {
  StudyGrid grid;
  std::vector<Comparison> rows;     // the exact runs, and then each precision
  std::vector<BitSearch> searches;  // rounding to nearest, and stochastically
  std::vector<BitSearch> parts;
  double exact_until = 0;  // the last step at which quad vouches for the exact path, in every seed

  [[nodiscard]] const Comparison& exact() const { return rows.at(0); }
  [[nodiscard]] std::span<const Comparison> compared() const { return std::span(rows).subspan(1); }
  // The searches are done, or were not asked for.
  [[nodiscard]] bool complete() const { return (!search || !searches.empty()) && (!by_parts || !parts.empty()); }
  // The part that is shown to need more bits than each of the others, if there is one.
  [[nodiscard]] const BitSearch* neediest_part() const;
};

// Fills in the rows. Here and in a search, trials that the store has are not run again.
void compare_precisions(Study& study, const std::vector<Precision>& precisions, StudyStore& store,
                        const Progress& progress);

// After that, over formats with float's exponent range. Sums are in that format too, unless an accumulator is
// given.
BitSearch fewest_bits(const Study& study, Rounding rounding, StudyStore& store, const Progress& progress);

// The same for the weights, the activations, the gradients, each kind of buffer and the sums, with all else in
// float.
std::vector<BitSearch> fewest_bits_of_parts(const Study& study, StudyStore& store, const Progress& progress);

// The first row that a study gets is that of the exact runs, and all later ones are paired with it.
Comparison summarise(const Study& study, std::string name, const std::vector<Trial>& trials);

// Whether a run starts so near the level, or beyond it, that rounding its start could decide its hitting time.
inline bool starts_at_the_level(const Trial& exact, const StudyGrid& grid) {
  const double near = grid.gauge.is_loss() ? grid.until + 0.05 * std::abs(grid.until) : 0.95 * grid.until;
  return grid.gauge.has_reached(exact.overlaps.at(0), near);
}

}  // namespace sgdref
