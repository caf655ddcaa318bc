// The first step at which a run's overlap reaches a level, and whether it stays there.
#pragma once

#include <span>

#include "sgdref/base/progress.hpp"
#include "sgdref/case/case.hpp"

namespace sgdref {

class SphereChains;

struct Hit {
  enum class Status { reached, censored, broke_down };
  static constexpr std::array<std::string_view, 3> status_names{"reached", "censored", "broke-down"};

  Status status = Status::censored;
  std::uint64_t steps = 0;     // to the first arrival, if it is reached, and else those taken
  double overlap = 0;          // at that step; but at the last one where a run is followed `to_the_end`
  double final_overlap = NAN;  // of a run that is followed `after_arrival`, unless it then breaks down

  [[nodiscard]] double time() const { return status == Status::reached ? static_cast<double>(steps) : INFINITY; }
};

// How far a run is followed, and what is measured of it.
struct Following {
  enum class Extent {
    to_arrival,
    after_arrival,  // and on to `last_step_after`
    to_the_end,     // it has then reached the level only if it ends there
  };

  Extent extent = Extent::to_arrival;
  bool by_cosines = true;  // only stored sweeps take θᵀx itself off the manifold
};

// A case's steps may be no more than a generous cap, so a run that has arrived need not take them all.
inline constexpr std::uint64_t least_steps_followed = 1'000'000;
inline constexpr std::uint64_t arrivals_followed = 10;
inline std::uint64_t last_step_after(std::uint64_t arrival, std::uint64_t steps) {
  return std::min(steps, std::max(least_steps_followed, arrivals_followed * arrival));
}

// θᵀx with each column of x at length 1, so that a state gains nothing by growing. Free rows do not count.
Matrix<double> cosines(const Matrix<double>& theta, const Matrix<double>& x);

// The chains' next block of steps, as m/‖x‖. It is kept in `buffer`.
std::span<const Lanes> advance_cosines(SphereChains& chains, std::vector<Lanes>& buffer);

// The one number that is held against the level: m; |m| where φ is even; on the Stiefel manifold, least_overlap;
// and for a network the least, over the teacher's neurons, of the largest |m| with one of its own.
class Gauge {
 public:
  explicit Gauge(const Model& model);
  [[nodiscard]] double operator()(double m) const { return even_ ? std::abs(m) : m; }
  [[nodiscard]] double operator()(const Matrix<double>& M) const;
  [[nodiscard]] std::string name() const;

 private:
  bool even_;
  std::optional<SpikedNoise> spikes_;
  bool neurons_ = false;
};

// One run of the case with that seed, by the chain on the Stiefel manifold or else in full. Called with
// t = 0, 1, 2, …, it takes step t and gives the gauge.
std::function<double(std::uint64_t t)> gauged_run(const Case& c, bool by_chain, std::uint64_t seed,
                                                  const Gauge& gauge, bool by_cosines = true);

// One run for each seed, of at most c.steps steps. `found` gets the seed's index as soon as its run ends.
void hitting_times(const Case& c, bool by_chain, std::span<const std::uint64_t> seeds, double level,
                   const std::function<void(std::size_t, const Hit&)>& found, const Progress& progress = {},
                   const Following& following = {});

}  // namespace sgdref
