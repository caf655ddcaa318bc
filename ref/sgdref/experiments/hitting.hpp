// The first step at which a run's overlap reaches a level, and whether it stays there.
#pragma once

#include <span>

#include "sgdref/base/progress.hpp"
#include "sgdref/case/inputs.hpp"

namespace sgdref {

struct Hit {
  enum class Status { reached, censored, broke_down };
  static constexpr std::array<std::string_view, 3> status_names{"reached", "censored", "broke-down"};

  Status status = Status::censored;
  std::uint64_t steps = 0;     // to the first arrival, if it is reached, and else those taken
  double overlap = 0;          // at that step; but at the last one where a run is followed `to_the_end`
  double final_overlap = NAN;  // of a run that is followed `after_arrival`, unless it then breaks down

  [[nodiscard]] std::string word() const { return std::string(status_names.at(static_cast<std::size_t>(status))); }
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

// The one number that is held against the level: m; |m| where φ is even; on the Stiefel manifold, least_overlap;
// and for a network the least, over the teacher's neurons, of the largest |m| with one of its own. For a custom
// model it is the loss on held-out samples, which reaches its level from above.
class Gauge {
 public:
  explicit Gauge(const Model& model);
  [[nodiscard]] double operator()(double m) const { return even_ ? std::abs(m) : m; }
  [[nodiscard]] double operator()(const Matrix<double>& M) const;
  [[nodiscard]] std::string name() const;

  // As a function of the state, in a run with these inputs.
  [[nodiscard]] std::function<double(const Matrix<double>& x)> of_states(const Case& c, const Inputs& inputs) const;
  [[nodiscard]] bool is_loss() const { return loss_; }
  [[nodiscard]] std::string noun() const { return loss_ ? "loss" : "overlap"; }
  [[nodiscard]] bool has_reached(double value, double level) const {
    return loss_ ? value <= level : value >= level;
  }
  void require_level(double level) const;

 private:
  bool loss_;
  bool even_;
  std::optional<SpikedNoise> spikes_;
  bool neurons_ = false;
};

// A loss costs many steps, so it is looked at as often as the case records, or else 500 times.
inline std::uint64_t steps_between_losses(const Case& c) {
  return c.record_every > 1 ? c.record_every : (c.steps + 499) / 500;
}

// Sees the gauges of a run, given by its seed's index, at step t and the next few, and says whether it is over.
// They may go beyond the case's last step. A run that breaks down at step t is seen once more, without any.
using Watcher = std::function<bool(std::size_t run, std::uint64_t t, std::span<const double> gauges)>;

// Follows one run for each seed until it is over. Most chains go several at a time.
void follow_runs(const Case& c, bool by_chain, std::span<const std::uint64_t> seeds, bool by_cosines,
                 const Watcher& is_over, const Progress& progress);
std::size_t runs_side_by_side(const Case& c, bool by_chain);

// One run for each seed, of at most c.steps steps. `found` gets the seed's index as soon as its run ends.
void hitting_times(const Case& c, bool by_chain, std::span<const std::uint64_t> seeds, double level,
                   const std::function<void(std::size_t, const Hit&)>& found, const Progress& progress = {},
                   const Following& following = {});

}  // namespace sgdref
