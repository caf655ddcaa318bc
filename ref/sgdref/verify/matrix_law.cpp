#include "sgdref/verify/matrix_law.hpp"

#include <fmt/ranges.h>

#include "sgdref/base/limits.hpp"
#include "sgdref/diagnosis/edit.hpp"
#include "sgdref/judge/matrix_log.hpp"
#include "sgdref/linalg/factor.hpp"
#include "sgdref/theory/chain.hpp"
#include "sgdref/theory/matrix_chain.hpp"
#include "sgdref/theory/mean_field.hpp"
#include "sgdref/verify/verify.hpp"

namespace sgdref {
namespace {

// ---- Reading

// The arrays of a log, each as (K + 1, R, entries).
class MatrixReader {
 public:
  MatrixReader(const Case& c, Arrays arrays, bool runs_first)
      : c_(c),
        arrays_(std::move(arrays)),
        runs_first_(runs_first),
        judged_(arrays_.contains("overlap") ? "overlap"
                : arrays_.contains("x")     ? "x"
                                            : "loss") {
    const Array& array = judged();
    const std::uint64_t entries = is_loss() ? 1 : c.model.teacher_rank * c.model.rank;
    const Shape& shape = array.shape();
    const std::uint64_t size = array.rows() * array.row_size();
    rows_ = runs_first && shape.size() > 1 ? shape[1] : array.rows();
    runs_ = rows_ == 0 ? 0 : size / rows_ / entries;
    // The last axes are those of one matrix, which may be flat.
    const bool ends_right = entries == 1 || (shape.size() > 1 && shape.back() == entries) ||
                            (shape.size() > 2 && shape.back() * shape[shape.size() - 2] == entries &&
                             (shape.back() == c.model.rank || shape.back() == c.model.teacher_rank));
    if (rows_ < 2 || runs_ == 0 || !ends_right || (runs_first && runs_ != shape[0]))
      refuse(
          "{0}: has the shape {1}; M is (K + 1, {2}, {3}) for one run, or (K + 1, R, {2}, {3}) for R runs, and an "
          "array "
          "named loss is (K + 1,) or (K + 1, R); if the runs come first, say so: --runs-axis 0",
          array.name(), shape_text(shape), c.model.teacher_rank, c.model.rank);
    if (static_cast<double>(size) * (1 + static_cast<double>(c.model.rank)) > limits::path_values)
      refuse("{}: has more than the {} numbers that --law takes; log fewer rows", array.name(),
             limits::path_values / (1 + c.model.rank));
  }

  [[nodiscard]] const Array& judged() const { return arrays_.at(judged_); }
  [[nodiscard]] bool is_loss() const { return judged_ == "loss"; }

  // A loss may be the population's or each step's own, and papers differ in whether M is k×p or p×k. The log fails
  // only if it does under each reading.
  std::vector<MatrixLog> readings(StepOptions options, double blur) {
    options.start_known = true;
    const std::vector<double> values = entries_of(judged_, is_loss() ? 1 : c_.model.teacher_rank * c_.model.rank);
    const Array by_rows = Array::of(judged().name(), {rows_}, std::vector<double>(rows_));
    std::vector<MatrixLog> all;
    for (const Steps& steps : read_steps(c_, arrays_, by_rows, {c_.steps + 1}, options)) {
      MatrixLog log{.step = steps.of_row, .runs = runs_, .blur = blur};
      if (is_loss()) {
        log.loss = values;
        for (const MatrixLog::Holds holds : kinds_of_loss(values)) all.emplace_back(log).holds = holds;
      }
      for (const bool by_teachers : is_loss() ? std::vector<bool>{} : layouts())
        take_states(values, by_teachers, all.emplace_back(log));
    }
    return all;
  }

 private:
  std::vector<double> entries_of(const std::string& role, std::size_t entries) {
    Array& array = arrays_.at(role);
    if (array.rows() * array.row_size() != rows_ * runs_ * entries || array.rows() != (runs_first_ ? runs_ : rows_))
      refuse("{}: has the shape {}, and {} numbers are due for each row and run of {}", array.name(),
             shape_text(array.shape()), entries, judged().name());
    std::vector<double> given = array.read_all();
    if (!std::ranges::all_of(given, is_logged))
      refuse("{}: has empty cells; --law needs it in every row", array.name());
    std::vector<double> by_rows(given.size());
    for (std::size_t k = 0; k < rows_ * runs_; ++k)
      std::copy_n(&given[(runs_first_ ? k % runs_ * rows_ + k / runs_ : k) * entries], entries,
                  &by_rows[k * entries]);
    return by_rows;
  }

  // A batch's loss is jagged: a row is no nearer to the next row than to the one after that.
  [[nodiscard]] std::vector<MatrixLog::Holds> kinds_of_loss(const std::vector<double>& loss) const {
    std::array<double, 2> gaps{};
    for (std::size_t k = 2 * runs_; k < loss.size(); ++k) {
      for (const std::size_t back : {1, 2}) gaps.at(back - 1) += std::abs(loss[k] - loss[k - back * runs_]);
    }
    std::vector<MatrixLog::Holds> kinds;
    if (c_.model.tensors.empty()) kinds.push_back(MatrixLog::Holds::batch_loss);
    if (!c_.model.tensors.empty() || c_.model.rank + c_.model.teacher_rank <= MeanField::most_neurons)
      kinds.insert(gaps[1] > 1.15 * gaps[0] ? kinds.begin() : kinds.end(), MatrixLog::Holds::population_loss);
    return kinds;
  }

  // Whether a row of the logged matrix belongs to one teacher, as ours does.
  [[nodiscard]] std::vector<bool> layouts() const {
    const std::size_t k = c_.model.teacher_rank, p = c_.model.rank, last = judged().shape().back();
    if (k == 1 || p == 1 || (k != p && last == p)) return {true};
    return k != p && last == k ? std::vector{false} : std::vector{true, false};
  }

  void take_states(const std::vector<double>& M, bool by_teachers, MatrixLog& log) {
    const std::size_t k = c_.model.teacher_rank, p = c_.model.rank;
    log.states.assign(rows_ * runs_, Overlaps::orthonormal(c_.model, Matrix<double>(k, p)));
    for (std::size_t i = 0; i < M.size(); ++i) {
      const std::size_t at = i % (k * p);
      log.states[i / (k * p)].M[by_teachers ? at / p + at % p * k : at] = M[i];
    }
    const bool has_lengths = p == 1 && arrays_.contains("norm") && !arrays_.contains("Q");
    const std::vector<double> Q = has_lengths             ? entries_of("norm", 1)
                                  : arrays_.contains("Q") ? entries_of("Q", p * p)
                                                          : std::vector<double>{};
    for (std::size_t i = 0; i < Q.size(); ++i)
      log.states[i / (p * p)].Q[i % (p * p)] = has_lengths ? Q[i] * Q[i] : Q[i];
    const bool lands = c_.space().constrained() && overlaps_are_markov(c_);
    log.has_Q = !Q.empty() || (lands && c_.space().columns_of_a_point(p) == p);
    log.has_rest = std::ranges::all_of(c_.model.further,
                                       [this](const Parameter& part) { return arrays_.contains(part.name); });
    for (std::size_t first = 0; const Parameter& part : c_.model.further) {
      const std::vector<double> values = log.has_rest ? entries_of(part.name, part.size()) : std::vector<double>{};
      for (std::size_t i = 0; i < values.size(); ++i)
        log.states[i / part.size()].rest[first + i % part.size()] = values[i];
      first += part.size();
    }
  }

  const Case& c_;
  Arrays arrays_;
  bool runs_first_;
  std::string judged_;
  std::size_t rows_ = 0, runs_ = 0;
};

std::string what_it_holds(const Case& c, const MatrixLog& log) {
  const char* what = log.holds == MatrixLog::Holds::population_loss ? "the population loss"
                     : log.holds == MatrixLog::Holds::batch_loss    ? "the loss of each step's batch"
                     : !log.has_Q                                   ? "M alone"
                     : log.has_rest && !c.model.further.empty()     ? "M, Q and the further parameters"
                                                                    : "M and Q";
  return fmt::format("{} rows of {} for each of {} run{}, from step {} to step {}", log.step.size(), what, log.runs,
                     log.runs == 1 ? "" : "s", log.step[0], log.step.back());
}

// ---- Judging

// Why no state has these overlaps. The tolerance is that of a sum of N terms.
std::optional<std::string> impossibility(const Case& c, const MatrixLog& log, const Overlaps& at) {
  if (!all_finite(at.flat())) return "NaN or infinity";
  if (!log.has_Q) return {};
  const double tolerance = log.blur * (8 + std::sqrt(c.N())) * std::max(1.0, norm(at.Q));
  if (norm(at.Q - transpose(at.Q)) > tolerance) return "a Q that is not symmetric";
  if (eigensystem(at.Q - inner(at.M, at.M)).values[0] < -tolerance)
    return "overlaps that no state has with an orthonormal teacher: Q − MᵀM has a negative eigenvalue";
  return {};
}

bool holds_states(const Case& c, const MatrixLog& log, Verdict& verdict) {
  for (std::size_t k = 0; k < log.step.size() * log.runs; ++k) {
    const std::optional<std::string> cause = !log.states.empty() ? impossibility(c, log, log.states[k])
                                             : std::isfinite(log.loss[k])
                                                 ? std::nullopt
                                                 : std::optional<std::string>("NaN or infinity");
    if (!cause) continue;
    verdict.outcome = Verdict::Outcome::fail;
    verdict.first_bad_step = log.step[k / log.runs];
    verdict.worst_ratio = INFINITY;
    verdict.reason = fmt::format("step {}: run {} has {}", log.step[k / log.runs], k % log.runs, *cause);
    verdict.observed = {"At " + verdict.reason + "."};
    return false;
  }
  return true;
}

// The tests pool all runs and rows, so they would not feel one run that is a copy of another, or that stands still.
std::optional<std::string> stray_run(const MatrixLog& log) {
  const auto of_row = [&log](std::size_t row, std::size_t run) {
    return log.states.empty() ? log.loss[row * log.runs + run] : norm(log.at(row, run).M);
  };
  std::map<std::vector<double>, std::size_t> seen;
  for (std::size_t run = 0; run < log.runs; ++run) {
    std::vector<double> values(log.step.size());
    for (std::size_t row = 0; row < values.size(); ++row) values[row] = of_row(row, run);
    for (std::size_t row = 1, since = 0; row < values.size(); ++row) {
      if (values[row] != values[since]) since = row;
      // A run that comes to rest slows down first.
      const bool was_moving =
          since == 0 || std::abs(values[since] - values[since - 1]) > 1e3 * log.blur * std::abs(values[since]);
      if (row - since >= 8 && was_moving && log.step[row] - log.step[since] >= 100 &&
          log.holds != MatrixLog::Holds::batch_loss)
        return fmt::format("run {} stands still from step {} on", run, log.step[since]);
    }
    if (const auto [other, is_new] = seen.emplace(values, run); !is_new)
      return fmt::format("runs {} and {} are the same in every row, so they are not independent", other->second,
                         run);
  }
  return {};
}

Case with_longer_step(Case c, double factor) { return c.step_size *= factor, c; }

bool shows(MatrixLawTest& test, const Case& c, double one, double other) {
  return test.ratio_of_fake(with_longer_step(c, one)) > 1 && test.ratio_of_fake(with_longer_step(c, other)) > 1;
}

// The case with the projection left out, or put in.
std::optional<Case> with_other_gradient(Case c) {
  c.update.gradient = c.update.gradient == Gradient::euclidean ? Gradient::riemannian : Gradient::euclidean;
  return c.space().constrained() && c.space().admits(c.update) ? std::optional(c) : std::nullopt;
}

void weigh_matrix_pass(const Case& c, const MatrixLog& log, MatrixLawTest& test, const LawOptions& options,
                       Verdict& verdict) {
  verdict.tried_mistakes = false;
  if (test.from_logged_start) verdict.admit("wrong-start");
  if (!shows(test, c, 0.5, 2)) {
    verdict.reason =
        "the log fits the chain's law, but so would one of half or twice the step; log more runs, or more rows of "
        "each";
    if (!log.has_Q || !log.has_rest) verdict.reason += "; M, Q and the trained parts together say more";
    return verdict.admit("step-scale");
  }
  verdict.outcome = Verdict::Outcome::pass;
  verdict.reason =
      fmt::format("the log fits the chain's law at a false-alarm rate of {}; half or twice the step would not have",
                  options.false_alarm_rate);
  if (const double error = options.common.must_see.value_or(0.2); shows(test, c, 1 + error, 1 - error))
    verdict.smallest_step_error = error;
  if (const std::optional<Case> other = with_other_gradient(c); other && test.ratio_of_fake(*other) <= 1)
    verdict.admit(c.update.gradient == Gradient::euclidean ? "gradient" : "no-projection");
  if (const std::optional<std::string> stray = stray_run(log)) verdict.withhold_pass({Doubt::Kind::unseen, *stray});
  if (options.common.must_see) require_sight(*options.common.must_see, verdict);
}

void diagnose_matrix_law(const Case& c, const MatrixLog& log, const LawOptions& options, Verdict& verdict,
                         const Progress& progress) {
  const auto fits = [&](const Case& other, Diagnosis diagnosis, const std::string& setting) {
    const auto test = MatrixLawTest::of(other, log, options.false_alarm_rate, options.common.threads, progress);
    if (test->ratio() > 1 || !shows(*test, other, 0.5, 2)) return;
    diagnosis.message += ". A test of the law cannot tell this from other mistakes that change the moves alike";
    diagnosis.explanation = static_cast<int>(verdict.diagnosis.size());
    verdict.diagnosis.push_back(diagnosis);
    if (!verdict.passes_with && !options.common.must_see && !options.common.complete)
      verdict.passes_with = {"--set", setting};
  };
  if (const std::optional<Case> other = with_other_gradient(c)) {
    const bool is_left_out = other->update.gradient == Gradient::euclidean;
    fits(*other,
         {is_left_out ? "no-projection" : "gradient",
          fmt::format("matches if the gradient is {}projected on the tangent space", is_left_out ? "not " : "")},
         fmt::format("update.gradient={}", name(other->update.gradient)));
  }
  for (const double factor : {0.5, 2.0})
    fits(with_longer_step(c, factor), step_scale_diagnosis(factor),
         fmt::format("step_size={}", factor * c.step_size));
}

}  // namespace

bool needs_matrix_law(const Case& c, const SavedArrays& saved) {
  const bool has_overlaps = saved.arrays.contains("overlap") || saved.arrays.contains("x");
  return c.model.has_columns || !has_overlaps || (chain_obstacle(c) && !matrix_chain_obstacle(c));
}

Verdict judge_by_matrix_law(const Case& c, SavedArrays saved, bool runs_first, const LawOptions& options,
                            const Progress& progress) {
  if (const std::optional<std::string> obstacle = matrix_chain_obstacle(c))
    refuse("{}: --law needs an exact chain of the overlaps, and there is none: {}", c.name, *obstacle);
  const double rate = options.false_alarm_rate;
  if (!(rate > 0 && rate < 1)) refuse("--false-alarm: must lie strictly between 0 and 1");
  MatrixReader reader(c, std::move(saved.arrays), runs_first);
  const Precision precision = options.common.precision.value_or(reader.judged().type().format().value_or(bfloat16));
  // A double file often holds a float run, and the tests do not need more.
  const double blur =
      std::max({8 * precision.storage.roundoff(), 0x1p-21, 2 * reader.judged().printing.error_of(1)});
  const std::vector<MatrixLog> readings = reader.readings(options.steps, blur);

  std::optional<Verdict> best;
  const MatrixLog* taken = nullptr;
  for (const MatrixLog& log : readings) {
    Verdict verdict{.evidence = Verdict::Evidence::law,
                    .precision = precision,
                    .false_alarm_rate = rate,
                    .read = what_it_holds(c, log)};
    if (holds_states(c, log, verdict)) {
      const auto test = MatrixLawTest::of(c, log, rate, options.common.threads, progress);
      verdict.steps_judged = test->last_step;
      verdict.worst_ratio = test->ratio();
      verdict.read += fmt::format(", and judged {}, up to step {}", test->method, test->last_step);
      if (verdict.worst_ratio <= 1) {
        weigh_matrix_pass(c, log, *test, options, verdict);
      } else {
        verdict.outcome = Verdict::Outcome::fail;
        verdict.reason = fmt::format(
            "the log does not have the chain's law: the statistic is {:.3g} times what chance exceeds with "
            "probability {}",
            verdict.worst_ratio, rate);
        verdict.observed = {fmt::format("It differs most in {}.", test->finding)};
      }
    }
    // Of several readings that fail, the likeliest is shown, unless its overlaps are those of no state.
    if (!best || verdict.worst_ratio <= 1 || (best->first_bad_step && !verdict.first_bad_step))
      std::tie(best, taken) = std::pair(verdict, &log);
    if (verdict.worst_ratio <= 1) break;
  }
  Verdict verdict = best.value();
  if (verdict.outcome == Verdict::Outcome::fail && !verdict.first_bad_step) {
    if (reader.is_loss())
      verdict.observed.emplace_back(
          "It fits neither the exact population loss, noise included, nor the loss of each step's own batch. A "
          "mean over "
          "several steps or over a test set is neither of those.");
    verdict.diagnosis_skipped = !options.common.diagnose;
    if (options.common.diagnose) diagnose_matrix_law(c, *taken, options, verdict, progress);
  }
  // A log with a row for each step is whole, whether it lacks the first state or the last.
  const std::uint64_t last = taken->step.size() == c.steps ? c.steps : taken->step.back();
  note_last_step(verdict, c, last, options.common.complete, last != c.steps && was_to_go_on(taken->step, c));
  return verdict;
}

}  // namespace sgdref
