// The diagnosis of a log that was judged by the envelope.
#include "sgdref/diagnosis/diagnose.hpp"
#include "sgdref/diagnosis/simulation.hpp"
#include "sgdref/theory/chain.hpp"
#include "sgdref/theory/matrix_chain.hpp"

namespace sgdref {
namespace {

// A claim is run from the start, and compared with the log's rows up to a few after the first bad one.
class EnvelopeTestbed final : public Testbed {
 public:
  EnvelopeTestbed(const Claim& right, Envelope& envelope, Progress progress)
      : right_(&right), log_(&envelope.log), progress_(std::move(progress)) {
    const std::uint64_t bad = envelope.rows.size() - 1;
    for (std::uint64_t row = bad - std::min<std::uint64_t>(bad, 2); row < std::min(bad + 10, log_->rows()); ++row) {
      // Rows much later would cost more than they tell.
      if (row > bad + 2 && log_->step_of(row) > log_->step_of(bad) + 64) break;
      State state;
      log_->read(row, right.c, state);
      if (!all_finite(state.x) || (rows_.size() > 3 && state.x.size() > 100'000)) break;
      rows_.emplace_back(log_->step_of(row), state.x);
    }
    steps = log_->rows() - 1;
    weight_ = rows_.empty() ? 1 : 1 / (norm(rows_.back().second - rows_[0].second) + envelope.widths.back());
    gate = 100 * weight_ * envelope.widths.back();
    rounding = gate / 1e4;
  }

  Matrix<double> residual(const Claim& claim) override {
    work += 25'000;
    const auto path = Path::in(binary64, claim, 0);
    Matrix<double> all(rows_.empty() ? 0 : rows_[0].second.size(), 0);
    std::uint64_t t = 0;
    for (const auto& [step, logged] : rows_) {
      for (; t < step; work += step_cost(claim.c)) path->step(++t);
      Matrix<double> ours =
          log_->holds == Log::Holds::states ? path->rounded() : inner(claim.inputs.theta, path->rounded());
      ours = weight_ * (claim.to_unit<double>() * logged - ours);
      ours.reshape(ours.size(), 1);
      all = beside(all, ours);
    }
    all.reshape(all.size(), 1);
    return all;
  }

  bool passes(const Claim& claim) override {
    Claim copy = claim;
    Envelope envelope{*log_};
    const Verdict verdict = judge_by_envelope(copy, envelope, progress_);
    work += 100 * step_cost(claim.c) * static_cast<double>(verdict.steps_judged);
    return verdict.passed();
  }

  // The log beside our own path, by the first entry of each row.
  [[nodiscard]] Plot picture(std::uint64_t rows) const {
    Series ours{"ours", Series::Style::line, 0};
    Series theirs{"the log's", Series::Style::points, 1};
    const auto path = Path::in(binary64, *right_, 0);
    State state;
    try {
      for (std::uint64_t row = 0, t = 0; row < rows; row += 1 + rows / 256) {
        while (t < log_->step_of(row)) path->step(++t);
        log_->read(row, right_->c, state);
        ours.add(static_cast<double>(t), static_cast<double>(as_logged(*right_, *log_, path->state())[0]));
        if (std::isfinite(state.x[0])) theirs.add(static_cast<double>(t), right_->to_unit<double>() * state.x[0]);
      }
    } catch (const Breakdown&) {  // the picture ends there
    }
    const char* shown = log_->holds == Log::Holds::states ? "the first coordinate" : "the overlap";
    return {.title = "The log beside our path", .x_label = "step", .y_label = shown, .series = {ours, theirs}};
  }

 private:
  const Claim* right_;
  Log* log_;
  Progress progress_;
  std::vector<std::pair<std::uint64_t, Matrix<double>>> rows_;
  double weight_ = 1;
};

}  // namespace

std::vector<Explanation> diagnose_envelope(const Claim& right, Envelope& envelope, Verdict& verdict,
                                           const Progress& progress) {
  if (!envelope.holds_the_failure) return {};
  const std::size_t bad = envelope.rows.size() - 1;
  const std::uint64_t t = envelope.log.step_of(bad);
  if (!all_finite(envelope.rows[bad])) {
    verdict.observed.push_back(fmt::format("At step {} the log holds NaN or infinity.", t));
    return {};
  }
  if (bad > 0)
    verdict.observed.push_back(
        fmt::format("The log is within the envelope of our path up to step {}.", envelope.log.step_of(bad - 1)));
  verdict.observed.push_back(fmt::format(
      "At step {} it is {:.3g} from our path. A log of neighbouring states would show how each step differs.", t,
      envelope.ratios[bad] * envelope.widths[bad]));
  EnvelopeTestbed testbed(right, envelope, progress);
  verdict.pictures.push_back(testbed.picture(std::min<std::uint64_t>(envelope.log.rows(), 2 * bad + 64)));
  std::vector<Explanation> found;
  if (t > 0 || envelope.log.holds == Log::Holds::states) found = search(right, testbed, {}, {});
  const bool has_law = !chain_obstacle(right.c) || !matrix_chain_obstacle(right.c);
  if (found.empty() && t > 0 && bad <= 1 && right.inputs.drawn)
    verdict.observed.push_back(fmt::format(
        "It is off from its first step, as a run from another generator is. Give the run's own samples{}.",
        has_law ? ", or judge it with --law" : ""));
  if (t > 0 || !found.empty()) return found;
  const char* message =
      has_law ? "row 0 is not the start; for a run from your own generator, use --law" : "row 0 is not the start";
  return {{{Slot::radius, {"wrong-start", message}, {}, checked_apart}}};
}

}  // namespace sgdref
