#include "sgdref/judge/coverage.hpp"

#include <fmt/format.h>

#include "sgdref/judge/verdict.hpp"

namespace sgdref {
namespace {

constexpr std::uint64_t block_steps = 32;

double squared(double a) { return a * a; }

}  // namespace

StepInParts in_parts(const Claim& claim, const Parameters& parameters, std::uint64_t t, const State& x,
                     const Gap& gap) {
  const Roundoff r(claim.precision);
  StepInParts step{t, gap.at_kink};
  const auto add = [&](const Parameter& p, const Matrix<double>& before, const Matrix<double>& move,
                       const Matrix<double>& error) {
    // In norm, right programs err by about one rounding of the state, and by up to ten in a factorisation.
    const bool factorises = p.space.point_test(claim.c.update.retraction).compare == PointTest::Compare::span;
    const double relative = 3 * r.u + (factorises ? 13 * r.u_float : 0);
    const Matrix<double> printed = claim.printing ? printing_errors(claim.printing, before) : Matrix<double>();
    for (std::size_t j = 0; j < p.columns; ++j) {
      const auto square = [&](const Matrix<double>& A) { return dot(p.rows, A.column(j), A.column(j)); };
      const double grain = relative * std::sqrt(square(before)) +
                           4 * r.tiny * std::sqrt(static_cast<double>(p.rows)) +
                           (claim.printing ? 2 * std::sqrt(square(printed)) : 0);
      PartStep& part = step.parts.emplace_back(PartStep{square(move), square(error), squared(grain)});
      if (!(part.error > part.move / 2 && part.move > 9 * part.grain)) continue;
      double logged = 0;
      for (std::size_t i = 0; i < p.rows; ++i) logged += squared(move(i, j) + error(i, j));
      part.still = logged <= part.grain;
    }
  };
  add(parameters[0], x.x, gap.move, gap.error);  // which is at the top of the table
  for (std::size_t k = 1; k < parameters.size(); ++k) {
    const Parameter& p = parameters[k];
    add(p, p.taken_from(x.x), p.taken_from(gap.move), p.taken_from(gap.error));
  }
  return step;
}

Coverage::Coverage(const Claim& claim, std::uint64_t steps)
    : claim_(&claim), parameters_(claim.c.parameters()), remembers_(claim.remembers()), steps_(steps) {
  for (std::size_t k = 0; k < parameters_.size(); ++k) {
    for (std::size_t j = 0; j < parameters_[k].columns; ++j) parts_.emplace_back(k, j);
  }
  watches_.resize(parts_.size());
  peaks_.resize(parts_.size());
}

void Coverage::add(const StepInParts& step) {
  // A buffer keeps the slope that the program took at a kink.
  after_kink_ = step.at_kink || (after_kink_ && remembers_);
  double whole = 0;
  for (std::size_t p = 0; p < watches_.size(); ++p) {
    const auto [move, error, grain, still] = step.parts[p];
    Watch& watch = watches_[p];
    if (!(watch.open.excess > 0)) watch.open = {step.t};
    watch.open.last = step.t;
    watch.open.still_steps += still ? 1 : 0;
    watch.open.excess += error - move / 9 - grain;
    if (watch.open.excess > watch.worst.excess) watch.worst = watch.open;
    watch.moves += move;
    watch.grain = std::max(watch.grain, grain);
    if (after_kink_) watch.flip = std::max(watch.flip, error);
    whole += move;
  }
  longest_ = std::max(longest_, whole);
  ++taken_;
  ++in_block_;
  if (taken_ == steps_ || (in_block_ == block_steps && steps_ - taken_ >= block_steps)) close_block();
}

double Coverage::tolerance(std::size_t part, double usual) const {
  const Watch& watch = watches_[part];
  const auto count = static_cast<double>(in_block_);
  // As a run converges the terms of its gradient cancel, but their roundings stay.
  const double converged = count * squared(64 * Roundoff(claim_->precision).u_float) * peaks_[part];
  const double rounding = 4 * watch.grain + converged;
  // One sample's gradient may vanish by rounding or at a kink. A buffer or a large batch does so once, by chance.
  if (watch.worst.still_steps > 1 && (remembers_ || claim_->c.update.batch >= 16)) return rounding;
  // One step may hardly move, because its gradient cancels. It is then judged by the size of its neighbours.
  return rounding + watch.moves / count / 4 + allowance_for_kinks(watch, usual);
}

// At a kink a right program may take the other slope, which for one neuron and one sample can be standing still.
// Two such steps are allowed, neither over twice the state's longest move. A buffer spreads them over many steps.
double Coverage::allowance_for_kinks(const Watch& watch, double usual) const {
  const double flips = 2 * std::min(watch.flip, 4 * longest_) + (remembers_ && after_kink_ ? watch.moves / 2 : 0);
  // One sample of B has about 2/B of a step's m², if half of them are active. These two may be 32 times the usual.
  const double of_one_sample =
      2 * std::max(watch.moves, usual) / static_cast<double>(in_block_ * claim_->c.update.batch);
  return std::min(flips, 2 * 32 * of_one_sample);
}

void Coverage::close_block() {
  std::optional<std::size_t> first;
  std::size_t unseen_parts = 0;
  std::vector<double> usual(parameters_.size());
  for (std::size_t p = 0; p < watches_.size(); ++p)
    usual[parts_[p].first] += watches_[p].moves / static_cast<double>(parameters_[parts_[p].first].columns);
  for (std::size_t p = 0; p < watches_.size(); ++p) {
    peaks_[p] = std::max(peaks_[p], watches_[p].moves / static_cast<double>(in_block_));
    if (watches_[p].worst.excess <= tolerance(p, usual[parts_[p].first])) continue;
    ++unseen_parts;
    if (!first || watches_[p].worst.first < watches_[*first].worst.first) first = p;
  }
  if (first && !unseen_) {
    const Stretch& stretch = watches_[*first].worst;
    unseen_ = fmt::format(
        "{}{} is unseen {}: the log is off by over a third of the exact move there, and the bound is too wide to "
        "tell that from rounding; take a larger step, or a wider precision",
        name_of_column(claim_->c, parameters_[parts_[*first].first], parts_[*first].second),
        unseen_parts > 1 ? fmt::format(" (one of {} such parts)", unseen_parts) : "",
        stretch.first == stretch.last ? fmt::format("at step {}", stretch.first)
                                      : fmt::format("in steps {} to {}", stretch.first, stretch.last));
  }
  std::ranges::fill(watches_, Watch{});
  in_block_ = 0;
  longest_ = 0;
}

}  // namespace sgdref
