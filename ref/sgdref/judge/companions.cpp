#include "sgdref/judge/companions.hpp"

#include "sgdref/base/progress.hpp"
#include "sgdref/judge/fit.hpp"

namespace sgdref {
namespace {

// AᵀB, where the columns of A and B may be off by so much. The sums have the rule's own bound.
Expected products(const Matrix<double>& A, const std::vector<double>& slack_a, const Matrix<double>& B,
                  const std::vector<double>& slack_b) {
  const Planes sums = inner_of_given(A, B);
  Expected expected{sums.high(), entrywise<double>([](double s, double e) { return e + roundoff.u * std::abs(s); },
                                                   sums.high(), sums.error)};
  std::vector<double> length_a(A.columns());
  for (std::size_t i = 0; i < A.columns(); ++i) length_a[i] = norm(column_of(A, i));
  for (std::size_t j = 0; j < B.columns(); ++j) {
    const double length_b = norm(column_of(B, j));
    for (std::size_t i = 0; i < A.columns(); ++i)
      expected.bound(i, j) += slack_a[i] * length_b + (length_a[i] + slack_a[i]) * slack_b[j];
  }
  return expected;
}

// The length of each column, or of all together. Since |√a − √b| ≤ |a − b|/√a, it inherits the square's bound.
Expected lengths(const Matrix<double>& X, const std::vector<double>& slack, bool together) {
  const std::size_t count = together ? 1 : X.columns();
  Expected expected{Matrix<double>(1, count), Matrix<double>(1, count)};
  for (std::size_t j = 0; j < count; ++j) {
    const Matrix<double> x = together ? Matrix<double>(X.data(), X.data() + X.size()) : column_of(X, j);
    const std::vector<double> own{together ? std::sqrt(dot(slack.size(), slack.data(), slack.data())) : slack[j]};
    const Expected square = products(x, own, x, own);
    expected.value[j] = std::sqrt(square.value[0]);
    expected.bound[j] = std::fmin(square.bound[0] / expected.value[j], std::sqrt(square.bound[0])) +
                        roundoff.library * expected.value[j];
  }
  return expected;
}

// The usual meaning first, and then the others that programs give to the same name: at the log's own radius, and
// for an overlap the cosine and the size without the sign.
std::vector<Expected> meanings(const Claim& claim, const Companion& companion, const Matrix<double>& X,
                               const std::vector<double>& slack) {
  std::vector<Expected> all{expected_of(claim, companion, X, slack)};
  const auto settings = with_roundoff(precision_beside(claim.precision, companion.layouts[0]), claim.sums());
  if (claim.radius_sqrt_n) {
    for (const double factor : {std::sqrt(claim.c.N()), claim.c.N()})
      all.push_back({factor * all[0].value, 2 * factor * all[0].bound});
  }
  if (companion.role != "overlap") return all;
  const Expected length = lengths(rows_of(X, 0, claim.c.dimension), slack, false);
  Expected cosine = all[0];
  for (std::size_t k = 0; k < cosine.value.size(); ++k) {
    const std::size_t j = k / cosine.value.rows();
    cosine.value[k] /= length.value[j];
    cosine.bound[k] = (cosine.bound[k] + std::abs(cosine.value[k]) * length.bound[j]) /
                      std::max(length.value[j] - length.bound[j], 0.0);
  }
  all.push_back(cosine);
  for (std::size_t k = 0, count = all.size(); k < count; ++k)
    all.push_back({entrywise<double>([](double m) { return std::abs(m); }, all[k].value), all[k].bound});
  return all;
}

// Most overlaps are within the slack alone of a plain sum, which spares the far dearer bound of that sum.
bool plainly_fits(const Matrix<double>& theta, const Matrix<double>& X, const std::vector<double>& slack,
                  const Matrix<double>& logged) {
  const Matrix<double> gap = inner(theta, X) - logged;
  for (std::size_t i = 0; i < gap.rows(); ++i) {
    const double length = std::sqrt(dot(theta.rows(), theta.column(i), theta.column(i)));
    for (std::size_t j = 0; j < gap.columns(); ++j) {
      if (!(std::abs(gap(i, j)) <= length * slack[j])) return false;
    }
  }
  return true;
}

struct Departure {
  std::uint64_t row = 0;
  Finding finding;
};

// Where the companion stops following the log's states, in the layout and the meaning that follow them longest.
std::optional<Departure> departure(const Claim& claim, Log& log, Companion& companion) {
  const double u = Roundoff(precision_beside(claim.precision, companion.layouts[0])).u;
  const auto to_unit = claim.to_unit<double>();
  std::vector<bool> ruled_out;
  State state;
  Matrix<double> logged;
  for (std::uint64_t row = 0; row < log.rows(); ++row) {
    poll();
    log.read(row, claim.c, state);
    // The program may have computed it before it rounded or printed the state.
    std::vector<double> slack(state.x.columns());
    for (std::size_t j = 0; j < slack.size(); ++j) {
      const Matrix<double> x = column_of(state.x, j);
      slack[j] =
          to_unit * (2 * u * norm(x) + (log.values.printing ? norm(printing_errors(log.values.printing, x)) : 0));
    }
    read_matrix(companion.layouts[0], row, companion.rows, companion.columns, logged);
    // A negative overlap still has to rule out the meanings without a sign, which come last.
    if (companion.role == "overlap" && row > 0 && !ruled_out[0] &&
        (ruled_out[ruled_out.size() / companion.layouts.size() - 1] || std::ranges::min(logged) >= 0) &&
        plainly_fits(claim.inputs.theta, to_unit * state.x, slack, logged))
      continue;
    const std::vector<Expected> all = meanings(claim, companion, to_unit * state.x, slack);
    ruled_out.resize(all.size() * companion.layouts.size());
    std::optional<Finding> first;
    for (std::size_t k = 0; k < ruled_out.size(); ++k) {
      if (ruled_out[k]) continue;
      Array& layout = companion.layouts[k / all.size()];
      read_matrix(layout, row, companion.rows, companion.columns, logged);
      const Finding finding = compare(logged, all[k % all.size()], layout.printing);
      ruled_out[k] = finding.fails();
      if (!first) first = finding;
    }
    if (first && std::ranges::count(ruled_out, false) == 0) return Departure{row, *first};
  }
  return {};
}

}  // namespace

Precision precision_beside(const Precision& run, const Array& array) {
  const Precision own = run.storage.digits > 53 ? binary64 : run.autocast ? run.of_model() : run;
  const ElementType& type = array.type();
  const std::optional<Format> format = type.kind == 'V' ? type.raw.value_or(bfloat16) : type.format();
  return format && format->digits < own.storage.digits ? Precision(*format) : own;
}

Expected expected_of(const Claim& claim, const Companion& companion, const Matrix<double>& X,
                     const std::vector<double>& slack) {
  const auto settings = with_roundoff(precision_beside(claim.precision, companion.layouts[0]), claim.sums());
  const Matrix<double> W = rows_of(X, 0, claim.c.dimension);
  const Matrix<double>& theta = claim.inputs.theta;
  if (companion.role == "overlap") return products(theta, std::vector<double>(theta.columns()), W, slack);
  if (companion.role == "Q") return products(W, slack, W, slack);
  if (companion.role == "norm") return lengths(W, slack, companion.columns == 1);
  const Matrix<double> row = claim.c.parameters()[claim.c.model.trains(companion.role).value()].taken_from(X);
  Expected expected{row, row};
  for (std::size_t j = 0; j < row.size(); ++j)
    expected.bound[j] = slack[j] + roundoff.u * std::abs(row[j]) + roundoff.tiny;
  return expected;
}

Finding compare(const Matrix<double>& logged, const Expected& expected, const Printing& printing) {
  Finding worst;
  for (std::size_t k = 0; k < logged.size(); ++k) {
    if (!is_logged(logged[k])) continue;
    if (!std::isfinite(logged[k])) return {Finding::Test::not_finite, k, INFINITY};
    Finding finding{Finding::Test::coordinate, k, std::abs(logged[k] - expected.value[k]),
                    expected.bound[k] + printing.error_of(logged[k])};
    if (std::isnan(finding.error)) return finding;
    if (finding.ratio() > worst.ratio()) worst = finding;
  }
  return worst;
}

void fail_by_companion(Verdict& verdict, const Companion& companion, std::uint64_t t, const Finding& finding,
                       std::string_view reference) {
  const std::size_t i = finding.entry % companion.rows;
  const std::size_t j = finding.entry / companion.rows;
  const std::string place = companion.role + (companion.rows > 1      ? fmt::format("[{}, {}]", i, j)
                                              : companion.columns > 1 ? fmt::format("[{}]", j)
                                                                      : "");
  verdict = {.outcome = Verdict::Outcome::fail,
             .evidence = verdict.evidence,
             .precision = verdict.precision,
             .reason = finding.test == Finding::Test::not_finite
                           ? fmt::format("step {}: {} is NaN or infinite", t, place)
                           : fmt::format("step {}: {} is {:.3g} from that of {}, against a bound of {:.3g}", t,
                                         place, finding.error, reference, finding.bound),
             .steps_judged = verdict.steps_judged,
             .worst_ratio = finding.ratio(),
             .first_bad_step = t,
             .bound = verdict.bound,
             .last_step = verdict.last_step,
             .read = verdict.read};
}

void judge_companions(const Problem& problem, const std::vector<Log>& readings, const VerifyOptions& options,
                      Verdict& verdict) {
  const Log& any = readings.at(0);
  if (any.holds != Log::Holds::states || verdict.outcome == Verdict::Outcome::fail) return;
  const Claim claim{{problem.c, problem.inputs}, verdict.precision, options.radius_sqrt_n, options.bound};
  for (std::size_t k = 0; k < any.companions.size(); ++k) {
    const Companion& companion = any.companions[k];
    const std::string& name = companion.layouts[0].name();
    if (companion.role == "overlap" && problem.inputs.theta.size() == 0)
      refuse(
          "{}: holds overlaps, which cannot be judged without θ; give theta with the inputs, or judge the states "
          "alone with --column",
          name);
    std::optional<Departure> latest;
    std::uint64_t step = 0;
    for (Log log : readings) {
      // Only a reading with the steps that the verdict rests on counts.
      if (readings.size() > 1 && log.step_of(log.rows() - 1) + (log.next ? 1 : 0) != verdict.last_step) continue;
      const std::optional<Departure> found = departure(claim, log, log.companions[k]);
      if (found && latest && found->row <= latest->row) continue;
      latest = found;
      if (!found) break;
      step = log.step_of(found->row);
    }
    if (!latest) continue;
    fail_by_companion(verdict, companion, step, latest->finding, "the logged state");
    verdict.observed = {
        fmt::format("No logged state is known to be wrong, but {} does not follow from the states.", name)};
    return;
  }
}

}  // namespace sgdref
