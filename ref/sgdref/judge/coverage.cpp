#include "sgdref/judge/coverage.hpp"

#include <fmt/format.h>

#include "sgdref/judge/verdict.hpp"

namespace sgdref {
namespace {

constexpr std::uint64_t block_steps = 32;

double squared(double a) { return a * a; }

// Parts are numbered column by column: the weights, and then that column's free entries.
std::size_t parts_in_a_column(const Case& c) { return 1 + c.model.free_rows.size(); }

std::string name_of_part(const Case& c, std::size_t part) {
  const std::size_t column = part / parts_in_a_column(c);
  const std::size_t place = part % parts_in_a_column(c);
  return place == 0 ? name_of_column(c, column)
                    : name_of_entry(c, column * c.state_rows() + c.dimension + place - 1);
}

}  // namespace

StepInParts in_parts(const Claim& claim, std::uint64_t t, const State& x, const Gap& gap) {
  const Case& c = claim.c;
  const Roundoff r(claim.precision);
  // In norm, right programs err by about one rounding of the state, and by up to ten in a factorisation.
  const bool factorises = c.space().point_test(c.update.retraction).compare == PointTest::Compare::span;
  const Matrix<double> printed = claim.printing ? printing_errors(claim.printing, x.x) : Matrix<double>();
  StepInParts step{t, gap.at_kink};
  step.parts.reserve(c.model.rank * parts_in_a_column(c));
  const auto add = [&](std::size_t first, std::size_t count, double relative) {
    const auto square = [=](const Matrix<double>& A) { return dot(count, A.data() + first, A.data() + first); };
    const double grain = relative * std::sqrt(square(x.x)) + 4 * r.tiny * std::sqrt(static_cast<double>(count)) +
                         (claim.printing ? 2 * std::sqrt(square(printed)) : 0);
    PartStep& part = step.parts.emplace_back(PartStep{square(gap.move), square(gap.error), squared(grain)});
    if (!(part.error > part.move / 2 && part.move > 9 * part.grain)) return;
    double logged = 0;
    for (std::size_t i = first; i < first + count; ++i) logged += squared(gap.move[i] + gap.error[i]);
    part.still = logged <= part.grain;
  };
  for (std::size_t j = 0; j < c.model.rank; ++j) {
    add(j * c.state_rows(), c.dimension, 3 * r.u + (factorises ? 13 * r.u_float : 0));
    for (std::size_t i = c.dimension; i < c.state_rows(); ++i) add(j * c.state_rows() + i, 1, 3 * r.u);
  }
  return step;
}

Coverage::Coverage(const Claim& claim, std::uint64_t steps)
    : claim_(&claim),
      remembers_(claim.remembers()),
      steps_(steps),
      watches_(claim.c.model.rank * parts_in_a_column(claim.c)),
      peaks_(watches_.size()) {}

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
  std::vector<double> usual(parts_in_a_column(claim_->c));
  for (std::size_t p = 0; p < watches_.size(); ++p)
    usual[p % usual.size()] += watches_[p].moves / static_cast<double>(claim_->c.model.rank);
  for (std::size_t p = 0; p < watches_.size(); ++p) {
    peaks_[p] = std::max(peaks_[p], watches_[p].moves / static_cast<double>(in_block_));
    if (watches_[p].worst.excess <= tolerance(p, usual[p % usual.size()])) continue;
    ++unseen_parts;
    if (!first || watches_[p].worst.first < watches_[*first].worst.first) first = p;
  }
  if (first && !unseen_) {
    const Stretch& stretch = watches_[*first].worst;
    unseen_ = fmt::format(
        "{}{} is unseen {}: the log is off by over a third of the exact move there, and the bound is too wide to "
        "tell that from rounding; take a larger step, or a wider precision",
        name_of_part(claim_->c, *first),
        unseen_parts > 1 ? fmt::format(" (one of {} such parts)", unseen_parts) : "",
        stretch.first == stretch.last ? fmt::format("at step {}", stretch.first)
                                      : fmt::format("in steps {} to {}", stretch.first, stretch.last));
  }
  std::ranges::fill(watches_, Watch{});
  in_block_ = 0;
  longest_ = 0;
}

}  // namespace sgdref
