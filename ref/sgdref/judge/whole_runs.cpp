// The test of a log whose rows do not say all of the state: M alone, the loss alone, or a run with momentum.
//
// Each logged run is put in a group with runs of the chain from the same start. Under the right law the members of
// a group are exchangeable. The statistic takes one member of each group, and is the largest mean of any feature,
// in units of its spread. Its law is found by drawing the members at random, so the test is exact at any size.
#include <set>

#include "sgdref/base/parallel.hpp"
#include "sgdref/judge/matrix_log.hpp"
#include "sgdref/judge/rank_test.hpp"
#include "sgdref/theory/matrix_chain.hpp"
#include "sgdref/theory/mean_field.hpp"

namespace sgdref {
namespace {

using Holds = MatrixLog::Holds;

constexpr double least_rate_of_whole_runs = 1e-4;
constexpr double most_steps_of_lanes = 4e6;
constexpr std::size_t points_of_a_loss = 1024;

// A run is a table with a row for each quantity and a column for each time. Its features are each quantity at the
// first time, its means over a few spans of time, and the mean size of its moves in each third.
Matrix<double> features_of_run(const Matrix<double>& run) {
  const std::size_t last = run.columns() - 1;
  std::set<std::size_t> ends{last / 48, last / 24, last / 12};
  for (std::size_t k = 1; k <= 6; ++k) ends.insert(k * last / 6);
  ends.insert(0);
  std::vector<double> features;
  for (std::size_t i = 0; i < run.rows(); ++i) {
    const auto add_mean = [&](std::size_t first, std::size_t end, bool of_moves) {
      double sum = 0;
      for (std::size_t j = first; j <= end; ++j) sum += of_moves ? std::abs(run(i, j) - run(i, j - 1)) : run(i, j);
      features.push_back(sum / static_cast<double>(std::max(end + 1, first + 1) - first));
    };
    for (std::size_t first = 0; const std::size_t end : ends) add_mean(std::exchange(first, end + 1), end, false);
    for (std::size_t k = 0; k < 3; ++k) add_mean(k * last / 3 + 1, (k + 1) * last / 3, true);
  }
  // A run that has broken down is as far out as any.
  for (double& feature : features) feature = std::abs(feature) < 1e100 ? feature : 1e100;
  return {features.data(), features.data() + features.size()};
}

class WholeRuns final : public MatrixLawTest {
 public:
  WholeRuns(Case c, const MatrixLog& log, double rate, std::size_t threads, Progress progress)
      : c_(std::move(c)), log_(log), rate_(rate), threads_(threads), progress_(std::move(progress)) {
    from_logged_start = log.has_Q && log.has_rest && log.step[0] == 0;
    if (!from_logged_start && c_.start.kind == Start::Kind::given)
      refuse("{}: start: --law needs a start that is random or given by its overlaps, or M and Q at step 0",
             c_.name);
    if (rate < least_rate_of_whole_runs)
      refuse("--false-alarm: must be at least {} for a log whose rows do not say all of the state",
             least_rate_of_whole_runs);
    choose_what_is_affordable();
    method = fmt::format("{} against {} of the chain from {} start",
                         runs_ == 1 ? "the run" : fmt::format("each of {} runs", runs_), members_ - 1,
                         from_logged_start ? "the same" : "the case's");
    // A loss is taken on a logarithmic scale, down to where rounding begins to matter.
    for (std::size_t k = 0; k < log.loss.size() && k < 16 * log.runs; ++k)
      floor_ = std::max(floor_, 1e3 * log.blur * std::abs(log.loss[k]));
    const std::vector<Matrix<double>> own = simulate(c_, 0, members_ - 1);
    for (std::size_t run = 0; run < runs_; ++run) {
      pool_.push_back(features_of_run(logged_run(run)));
      pool_.insert(pool_.end(), own.begin() + static_cast<std::ptrdiff_t>(run * (members_ - 1)),
                   own.begin() + static_cast<std::ptrdiff_t>((run + 1) * (members_ - 1)));
    }
    standardise();
    find_threshold();
  }

  double ratio() override {
    return ratio_of([this](std::size_t run) { return pool_[run * members_]; });
  }

  double ratio_of_fake(const Case& other) override {
    const std::vector<Matrix<double>> fakes = simulate(other, 1, 1);
    return ratio_of([&](std::size_t run) { return fakes[run] - centres_[run]; });
  }

 private:
  void choose_what_is_affordable() {
    const double cost = cost_of_chain_step(c_);
    const auto affordable =
        static_cast<std::size_t>(most_steps_of_lanes / cost / static_cast<double>(log_.step.back()));
    runs_ = std::min(log_.runs, std::clamp<std::size_t>(affordable, 4, 128));
    // The chance of drawing the logged runs themselves must be well below the rate.
    const double needed = std::pow(2 / rate_, 1 / static_cast<double>(runs_));
    const auto batches = static_cast<std::size_t>(std::ceil(needed / Lanes::count));
    members_ = 1 + batches * Lanes::count;
    const double horizon = most_steps_of_lanes / cost / static_cast<double>(runs_ * batches);
    const auto within = static_cast<std::size_t>(
        std::ranges::count_if(log_.step, [=](std::uint64_t t) { return static_cast<double>(t) <= horizon; }));
    if (within < 2)
      refuse("{}: --law: a log of this kind needs two rows within its first {:.3g} steps", c_.name, horizon);
    const std::size_t count = std::min<std::size_t>(within, log_.holds == Holds::batch_loss ? 1 << 16
                                                            : log_.holds == Holds::overlaps ? 257
                                                                                            : 19);
    for (std::size_t k = 0; k < count; ++k) rows_.push_back(k * (within - 1) / (count - 1));
    last_step = log_.step[rows_.back()];
  }

  // Which neuron finds which is often left to chance, so the sums come first. Then come the first entries of M.
  [[nodiscard]] std::vector<double> quantities(const Overlaps& at) const {
    const std::size_t p = at.Q.rows();
    std::vector<double> all{norm(at.M), std::sqrt(norm(inner(at.M, at.M))),
                            std::accumulate(at.M.begin(), at.M.end(), 0.0)};
    if (log_.has_Q) all.insert(all.end(), {norm(at.Q), dot(at.Q, Matrix<double>::identity(p, p))});
    if (log_.has_rest && at.rest.size() > 0) all.push_back(norm(at.rest));
    all.insert(all.end(), at.M.begin(),
               at.M.begin() + static_cast<std::ptrdiff_t>(std::min<std::size_t>(at.M.size(), 8)));
    return all;
  }
  [[nodiscard]] std::vector<double> quantities(double loss) const { return {std::asinh(loss / floor_)}; }

  void put(const std::vector<double>& values, std::size_t column, Matrix<double>& run) const {
    run.reshape(values.size(), rows_.size());
    std::ranges::copy(values, run.column(column));
  }

  [[nodiscard]] Matrix<double> logged_run(std::size_t run) const {
    Matrix<double> table;
    for (std::size_t k = 0; k < rows_.size(); ++k) {
      const std::size_t place = rows_[k] * log_.runs + run;
      put(log_.holds == Holds::overlaps ? quantities(log_.states[place]) : quantities(log_.loss[place]), k, table);
    }
    return table;
  }

  // The features of sixteen runs, of which lane l belongs to the group group_of(l).
  [[nodiscard]] std::vector<Matrix<double>> some_runs(
      const Case& c, std::uint64_t stream, std::uint64_t scramble,
      const std::function<std::size_t(std::size_t)>& group_of) const {
    MatrixChains chains(c, lane_seeds(stream));
    for (std::size_t lane = 0; lane < Lanes::count && from_logged_start; ++lane)
      chains.move_to(lane, log_.at(0, group_of(lane)));
    const auto loss_at =
        log_.holds == Holds::population_loss ? loss_of_overlaps(c, points_of_a_loss, scramble) : nullptr;
    // A batch's loss is taken before its step. A log that has a step 0 counts its steps from there.
    const std::uint64_t shift = log_.holds == Holds::batch_loss && log_.step[0] == 0 ? 1 : 0;
    std::vector<Matrix<double>> runs(Lanes::count);
    Lanes of_batch;
    for (std::uint64_t k = 0, t = 0; k < rows_.size(); ++k) {
      for (const std::uint64_t until = log_.step[rows_[k]] + shift; t < until; ++t)
        chains.step(log_.holds == Holds::batch_loss && t + 1 == until ? &of_batch : nullptr);
      for (std::size_t lane = 0; lane < Lanes::count; ++lane) {
        put(log_.holds == Holds::overlaps ? quantities(chains.overlaps(lane))
                                          : quantities(loss_at ? loss_at(chains.overlaps(lane)) : of_batch[lane]),
            k, runs[lane]);
      }
    }
    std::ranges::transform(runs, runs.begin(), features_of_run);
    return runs;
  }

  // So many runs for each group, one group after another.
  [[nodiscard]] std::vector<Matrix<double>> simulate(const Case& c, std::uint64_t stream, std::size_t each) const {
    const std::size_t batches = (runs_ * each + Lanes::count - 1) / Lanes::count;
    std::vector<Matrix<double>> all(batches * Lanes::count);
    const auto task = [&](std::size_t batch, std::size_t /*thread*/, const Progress& /*own*/) {
      const auto group_of = [&](std::size_t lane) { return (batch * Lanes::count + lane) / each % runs_; };
      std::ranges::move(some_runs(c, (stream << 32) + batch, 0, group_of), &all[batch * Lanes::count]);
    };
    parallel_for(batches, threads_, task, progress_);
    return all;
  }

  // A mean counts only as far as it exceeds what rounding may do to it, and the error of our own population loss.
  // That error is measured, by taking the same runs under four other scrambles.
  void standardise() {
    Matrix<double> squares = 0.0 * pool_[0];
    for (std::size_t run = 0; run < runs_; ++run) {
      const std::span group(&pool_[run * members_], members_);
      Matrix<double> centre = 0.0 * squares;
      for (const Matrix<double>& member : group) centre = centre + (1 / static_cast<double>(members_)) * member;
      for (Matrix<double>& member : group) {
        member = member - centre;
        squares.assign([](double sum, double z) { return sum + z * z; }, squares, member);
      }
      centres_.push_back(centre);
    }
    const double share = log_.blur * (1 + std::sqrt(static_cast<double>(last_step)));
    const double rounding = log_.holds == Holds::overlaps
                                ? 4 * share * std::max(1.0, norm(log_.at(rows_.back(), 0).flat()))
                                : 2e-3 + 4 * share;
    slack_ = entrywise<double>([rounding](double /*sum*/) { return rounding; }, squares);
    const auto under = [this](std::uint64_t scramble) {
      return some_runs(c_, 0, scramble, [](std::size_t /*lane*/) { return 0; });
    };
    const std::vector<Matrix<double>> ours =
        log_.holds == Holds::population_loss ? under(0) : std::vector<Matrix<double>>{};
    for (std::uint64_t scramble = 1; scramble <= 4 && !ours.empty(); ++scramble) {
      const std::vector<Matrix<double>> others = under(scramble);
      for (std::size_t lane = 0; lane < Lanes::count; ++lane)
        slack_.assign([](double sum, double gap) { return sum + std::abs(gap) / Lanes::count; }, slack_,
                      others[lane] - ours[lane]);
    }
    spread_ = entrywise<double>(
        [&](double sum) { return std::sqrt(sum / static_cast<double>(pool_.size())) + rounding; }, squares);
  }

  // Those of the random draws have no slack, so the log's can only gain by its own.
  void find_threshold() {
    const auto draws = static_cast<std::size_t>(20 / rate_);
    std::vector<double> largest(draws);
    std::vector<std::uint32_t> words(runs_);
    Matrix<double> sum;
    for (std::size_t k = 0; k < draws; ++k) {
      random_words({0, Stream::resampling, k}, 0, words);
      sum = pool_[words[0] % members_];
      for (std::size_t run = 1; run < runs_; ++run)
        sum.assign(std::plus{}, sum, pool_[run * members_ + words[run] % members_]);
      for (std::size_t f = 0; f < sum.size(); ++f)
        largest[k] = std::max(largest[k], std::abs(sum[f]) / static_cast<double>(runs_) / spread_[f]);
    }
    // The log fails if fewer than rate·(draws + 1) of the draws reach its statistic.
    std::ranges::sort(largest, std::greater{});
    threshold_ = largest[static_cast<std::size_t>(rate_ * static_cast<double>(draws + 1)) - 1];
  }

  double ratio_of(const std::function<Matrix<double>(std::size_t run)>& member) {
    Matrix<double> mean = 0.0 * slack_;
    for (std::size_t run = 0; run < runs_; ++run) mean = mean + (1 / static_cast<double>(runs_)) * member(run);
    const Matrix<double> excess =
        entrywise<double>([](double z, double slack, double spread) { return (std::abs(z) - slack) / spread; },
                          mean, slack_, spread_);
    const auto worst = static_cast<std::size_t>(std::ranges::max_element(excess) - excess.begin());
    const std::size_t each = features_of_run(Matrix<double>(1, rows_.size())).size();
    const char* what = log_.holds == Holds::overlaps ? "the overlaps" : "the loss";
    finding = fmt::format("the {} of {}",
                          worst % each == 0         ? "first value"
                          : worst % each + 3 < each ? "course"
                                                    : "size of the moves",
                          what);
    return excess[worst] > 0 ? excess[worst] / threshold_ : 0;
  }

  Case c_;
  const MatrixLog& log_;
  double rate_;
  std::size_t threads_;
  Progress progress_;
  std::size_t runs_ = 1, members_ = 1;  // the groups, and the runs in each with the logged one
  std::vector<std::size_t> rows_;       // of the log that are looked at
  double floor_ = 1e-300;
  std::vector<Matrix<double>> pool_,
      centres_;  // the features of each member less their group's mean; and those means
  Matrix<double> spread_, slack_;
  double threshold_ = 0;
};

}  // namespace

std::unique_ptr<MatrixLawTest> test_by_whole_runs(const Case& c, const MatrixLog& log, double rate,
                                                  std::size_t threads, const Progress& progress) {
  return std::make_unique<WholeRuns>(c, log, rate, threads, progress);
}

}  // namespace sgdref
