// The test of rank_test.hpp, for matrices. The log's move over a stretch is ranked among 15 of the chain's, by
// several features. A feature may depend on all 16 moves, if it treats them alike: the rank is then still uniform.
#include "sgdref/base/parallel.hpp"
#include "sgdref/judge/matrix_log.hpp"
#include "sgdref/judge/rank_test.hpp"
#include "sgdref/theory/matrix_chain.hpp"

namespace sgdref {
namespace {

constexpr std::array<const char*, 8> feature_names{"the drift of M",
                                                   "the size of the moves of M",
                                                   "the drift of Q",
                                                   "the size of the moves of Q",
                                                   "the drift of the further parameters",
                                                   "the size of their moves",
                                                   "the growth of ‖M‖",
                                                   "the growth of Q's trace"};

double trace_of(const Matrix<double>& Q) { return dot(Q, Matrix<double>::identity(Q.rows(), Q.rows())); }

class MatrixStretches final : public MatrixLawTest {
 public:
  MatrixStretches(const Case& c, const MatrixLog& log, double rate, std::size_t threads, Progress progress)
      : c_(c), log_(log), rate_(rate), threads_(threads), progress_(std::move(progress)) {
    c_.start = {Start::Kind::given};  // each stretch starts from the log
    method = "each stretch against 15 runs of the chain from the same overlaps";
    last_step = log.step.back();
    for (std::size_t rows = 1; rows < log.step.size(); rows *= 8) add_family(rows);
    simulate(c_, 0, 1, [this](std::size_t k, const MatrixChains& chains, std::size_t /*lane*/) {
      for (std::size_t lane = 0; lane < replicas; ++lane) stretches_[k].ends.push_back(chains.overlaps(lane));
    });
  }

  double ratio() override {
    return ratio_with([this](std::size_t k) -> const Overlaps& { return *stretches_[k].to; });
  }

  double ratio_of_fake(const Case& other) override {
    Case faked = other;
    faked.start = c_.start;
    std::vector<Overlaps> ends(stretches_.size());
    simulate(faked, 1, Lanes::count, [&ends](std::size_t k, const MatrixChains& chains, std::size_t lane) {
      ends[k] = chains.overlaps(lane);
    });
    return ratio_with([&ends](std::size_t k) -> const Overlaps& { return ends[k]; });
  }

 private:
  struct MatrixStretch {
    std::size_t family;
    std::uint64_t steps;
    const Overlaps *from, *to;
    std::vector<Overlaps> ends;  // of the chain's runs
  };

  // Disjoint stretches of so many rows, or an affordable share of them.
  void add_family(std::size_t rows) {
    const std::size_t each_run = (log_.step.size() - 1) / rows;
    const auto all = static_cast<double>(each_run * log_.runs);
    const double cost =
        static_cast<double>((log_.step[each_run * rows] - log_.step[0]) * log_.runs) * cost_of_chain_step(c_);
    const double most = std::min(4000.0, 1e6 / static_cast<double>(log_.states[0].flat().size()));
    const auto stride =
        static_cast<std::size_t>(std::ceil(std::max({all / most, std::min(cost / 2e5, all / 200), cost / 1e7})));
    const std::size_t before = stretches_.size();
    for (std::size_t k = 0; k < each_run * log_.runs; k += stride) {
      const std::size_t row = k % each_run * rows, run = k / each_run;
      const Overlaps& from = log_.at(row, run);
      // Once X lies in the teacher's span, rounding makes up most of the root of Q − MᵀM.
      const bool has_arrived = trace_of(from.Q) - dot(from.M, from.M) < 300 * log_.blur * trace_of(from.Q);
      if (!has_arrived)
        stretches_.push_back({families_, log_.step[row + rows] - log_.step[row], &from, &log_.at(row + rows, run)});
    }
    if (stretches_.size() < before + 8 && families_ > 0) return stretches_.resize(before);
    ++families_;
  }

  // Runs a chain over each stretch. Up to `together` stretches of one length share the lanes.
  void simulate(const Case& c, std::uint64_t stream, std::size_t together,
                const std::function<void(std::size_t k, const MatrixChains&, std::size_t lane)>& keep) {
    constexpr std::size_t tasks = 16;
    const auto task = [&](std::size_t number, std::size_t /*thread*/, const Progress& /*own*/) {
      MatrixChains chains(c, lane_seeds(stream * tasks + number));
      const std::size_t end = (number + 1) * stretches_.size() / tasks;
      for (std::size_t k = number * stretches_.size() / tasks, count = 1; k < end; k += std::exchange(count, 1)) {
        while (count < together && k + count < end && stretches_[k + count].steps == stretches_[k].steps) ++count;
        for (std::size_t lane = 0; lane < Lanes::count; ++lane)
          chains.move_to(lane, *stretches_[k + lane % count].from);
        for (std::uint64_t t = 0; t < stretches_[k].steps; ++t) chains.step();
        for (std::size_t lane = 0; lane < count; ++lane) keep(k + lane, chains, lane);
      }
    };
    parallel_for(tasks, threads_, task, progress_);
  }

  // The last lane has the features of `to`.
  static std::array<Lanes, feature_names.size()> features_of(const MatrixStretch& stretch, const Overlaps& to) {
    const auto end = [&](std::size_t lane) -> const Overlaps& { return lane < replicas ? stretch.ends[lane] : to; };
    std::array<Lanes, feature_names.size()> features;
    for (std::size_t k = 0; const auto part : {&Overlaps::M, &Overlaps::Q, &Overlaps::rest}) {
      const auto move = [&](std::size_t lane) { return end(lane).*part - stretch.from->*part; };
      Matrix<double> drift = move(0);
      for (std::size_t lane = 1; lane < Lanes::count; ++lane) drift = drift + move(lane);
      features.at(k++).fill([&](std::size_t lane) { return dot(move(lane), drift) / norm(drift); });
      features.at(k++).fill([&](std::size_t lane) { return norm(move(lane)); });
    }
    features[6].fill([&](std::size_t lane) { return norm(end(lane).M); });
    features[7].fill([&](std::size_t lane) { return trace_of(end(lane).Q); });
    return features;
  }

  double ratio_with(const std::function<const Overlaps&(std::size_t k)>& end_of) {
    std::vector<std::array<Ranks, feature_names.size()>> ranks(families_);
    for (std::size_t k = 0; k < stretches_.size(); ++k) {
      const MatrixStretch& stretch = stretches_[k];
      const Matrix<double> from = stretch.from->flat();
      const double blur =
          log_.blur * (1 + std::sqrt(static_cast<double>(stretch.steps))) * 2 * std::max(1.0, norm(from));
      const auto features = features_of(stretch, end_of(k));
      for (std::size_t f = 0; f < features.size(); ++f)
        ranks[stretch.family].at(f).add(features.at(f)[replicas], features.at(f), blur);
    }
    // Bonferroni: two statistics, of each feature, in each family.
    const double each = rate_ / static_cast<double>(2 * feature_names.size() * families_);
    double worst = 0;
    for (const auto& family : ranks) {
      for (std::size_t f = 0; f < family.size(); ++f) {
        const double ratio = family.at(f).count > 0 ? family.at(f).ratio(each) : 0;
        if (ratio > worst) std::tie(worst, finding) = std::pair(ratio, feature_names.at(f));
      }
    }
    return worst;
  }

  Case c_;
  const MatrixLog& log_;
  double rate_;
  std::size_t threads_;
  Progress progress_;
  std::size_t families_ = 0;
  std::vector<MatrixStretch> stretches_;
};

}  // namespace

std::unique_ptr<MatrixLawTest> test_by_stretches(const Case& c, const MatrixLog& log, double rate,
                                                 std::size_t threads, const Progress& progress) {
  return std::make_unique<MatrixStretches>(c, log, rate, threads, progress);
}

std::unique_ptr<MatrixLawTest> MatrixLawTest::of(const Case& c, const MatrixLog& log, double rate,
                                                 std::size_t threads, const Progress& progress) {
  const auto ends_a_batch = [&c](std::uint64_t t) { return t % c.reuse == 0; };
  const bool is_markov =
      log.has_Q && log.has_rest && overlaps_are_markov(c) && std::ranges::all_of(log.step, ends_a_batch);
  return (is_markov ? test_by_stretches : test_by_whole_runs)(c, log, rate, threads, progress);
}

}  // namespace sgdref
