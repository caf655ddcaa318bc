// The time that the overlap takes to cross a stretch where its drift far outruns its noise. No grid could hold so
// narrow a law, but the time is then a sum of many small independent parts, and three cumulants describe it.
#pragma once

#include <vector>

namespace sgdref {

struct Passage {
  double mean = 0;
  double variance = 0;
  double third = 0;

  // These are of the shifted log-normal law with those cumulants: a time, and its standard normal score.
  [[nodiscard]] double time_at(double score) const;
  [[nodiscard]] double score_of(double time) const;
};

class Runway {
 public:
  // One step's cumulants at an overlap. Its sign is chosen so that the drift is positive.
  struct Mark {
    double m, drift, variance, third;
  };

  // From the level back to the runway's beginning.
  explicit Runway(std::vector<Mark> marks);

  [[nodiscard]] int size() const { return static_cast<int>(marks_.size()); }
  [[nodiscard]] bool holds(double m) const { return !marks_.empty() && m >= marks_.back().m; }
  [[nodiscard]] Passage from(double m) const;
  // From its beginning; no time if there is no runway.
  [[nodiscard]] Passage whole() const { return marks_.empty() ? Passage{} : from_mark_.back(); }

 private:
  std::vector<Mark> marks_;
  std::vector<Passage> from_mark_;
};

}  // namespace sgdref
