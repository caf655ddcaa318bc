#include "sgdref/diagnosis/precision_blame.hpp"

#include "sgdref/diagnosis/least_squares.hpp"
#include "sgdref/diagnosis/move_correlations.hpp"

namespace sgdref {
namespace {

Edit precision_edit(const std::string& name, std::string message) {
  return {.slot = Slot::precision,
          .diagnosis = {"lower-precision", std::move(message)},
          .change = [precision = parse_precision(name)](Claim& p) { p.precision = precision; },
          .words = {"--precision", name}};
}

// The log's errors beside those of our own run in a precision, as medians over its first steps.
struct Errors {
  double to_own = NAN;       // their size over ours
  double to_step = NAN;      // their size over the step's
  double persistence = NAN;  // |cosine| between the errors of neighbouring steps
  bool are_shared = false;   // they go with ours
};

Errors errors_in(const Claim& narrow, const Claim& right, Transitions& transitions) {
  Simulation exact(right, false);
  Simulation own(narrow, true);
  std::vector<double> to_own;
  std::vector<double> to_step;
  std::vector<double> cosines;
  std::size_t shared = 0;
  Matrix<double> before;
  for (std::uint64_t index = 0;
       index < std::min<std::uint64_t>(transitions.size(), step_cost(right.c) < 1e6 ? 32 : 3); ++index) {
    const Transition& step = transitions.read(index);
    const std::optional<State> y = exact.step(step.t, step.x);
    const std::optional<State> rounded = own.step(step.t, step.x);
    if (!y || !rounded) break;
    const Matrix<double> error = step.y.x - y->x;
    to_own.push_back(norm(error) / norm(rounded->x - y->x));
    to_step.push_back(norm(error) / norm(y->x - step.x.x));
    if (index > 0) cosines.push_back(std::abs(dot(error, before)) / (norm(error) * norm(before)));
    before = error;
    shared += shares_rounding(error, rounded->x - y->x) ? 1 : 0;
  }
  return {median_of(to_own), median_of(to_step), median_of(cosines), 2 * shared > to_own.size()};
}

// The largest of the three parts of the error decides what there is to test.
bool behaves_like_rounding(const Case& c, const Measurements& measured, const Errors& errors) {
  const double across = median_of(measured.moves, &Move::across);
  const double along = median_of(measured.moves, &Move::along);
  const double length = median_of(measured.moves, [](const Move& move) { return std::abs(move.length - 1); });
  // Between two retractions the difference has no pattern either, so there only shared errors count.
  if (c.space().mixes_columns()) return false;
  // A formula's error across the step points much the same way at the next step, or goes with the step's own error.
  if (across > std::max(along, length) / 10) return errors.persistence < 0.2 + 1.5 / std::sqrt(c.N());
  return along > length ? lengths_are_noise(measured.moves) : errs_both_ways(measured.moves, &Move::length);
}

}  // namespace

std::optional<Edit> stored_precision(const Claim& right, Transitions& transitions, std::uint64_t first_bad) {
  int bits = 0;
  for (std::uint64_t index = first_bad; index < std::min(first_bad + 8, transitions.size()); ++index) {
    const State& y = transitions.read(index).y;
    if (all_finite(y.x)) bits = std::max(bits, y.has_tail() && norm(y.tail[0]) != 0 ? 113 : significant_bits(y.x));
  }
  if (bits <= 5 || bits > 53 || bits + 4 >= right.precision.storage.digits) return {};
  const std::string format = bits > 24 ? "double" : bits > 11 ? "float" : bits > 8 ? "half" : "bfloat16";
  if (parse_precision(format).storage.digits >= right.precision.storage.digits) return {};
  return precision_edit(
      bits > 11 ? format : format + "+float",
      fmt::format("matches a run in {} that was saved in a wider type: its values have {} significant bits", format,
                  bits));
}

std::vector<Edit> narrower_precisions(const Claim& right) {
  std::vector<Edit> edits;
  for (const auto& [name, called] : {std::pair{"double", "double"},
                                     {"float", "float"},
                                     {"gpu-tf32", "TF32 (a GPU's matrix products) or half"},
                                     {"amp-half", "half"},
                                     {"amp-bfloat16", "bfloat16"}}) {
    const Edit edit = precision_edit(name, fmt::format("matches if part of the step is computed in {}: the errors "
                                                       "have the size of that rounding, and no pattern",
                                                       called));
    const Claim narrow = edited(right, {edit});
    if (roundoffs(narrow).second > roundoffs(right).second &&
        narrow.precision.storage.digits <= right.precision.storage.digits)
      edits.push_back(edit);
  }
  return edits;
}

// Unrelated errors of n entries have a cosine of about 1/√n. Each entry counts for at most a few times the usual
// one, since a rule such as Adam's turns a few small errors into large ones.
bool shares_rounding(const Matrix<double>& theirs, const Matrix<double>& ours) {
  const auto usual = [](const Matrix<double>& errors) {
    std::vector<double> sizes;
    for (const double e : errors) {
      if (e != 0) sizes.push_back(std::abs(e));
    }
    return sizes.empty() ? 0 : median_of(sizes);
  };
  const auto tamed = [&usual](const Matrix<double>& errors) {
    return entrywise<double>([most = 3 * usual(errors)](double e) { return std::clamp(e, -most, most); }, errors);
  };
  const Matrix<double> a = tamed(theirs), b = tamed(ours);
  const double cosine = dot(a, b) / (norm(a) * norm(b));
  return cosine > std::max(0.2, 4 / std::sqrt(static_cast<double>(b.size()))) && norm(a) < 8 * norm(b);
}

std::optional<Edit> rounding_precision(const Claim& right, StepTestbed& testbed, Transitions& transitions,
                                       const Measurements& measured) {
  bool is_finest = true;  // of those whose bounds the log keeps
  for (const Edit& edit : narrower_precisions(right)) {
    const Claim narrow = edited(right, {edit});
    if (!testbed.within_bounds(narrow)) continue;
    const Errors errors = errors_in(narrow, right, transitions);
    const bool has_the_size =
        std::exchange(is_finest, false) && errors.to_own < 8 && errors.to_step > roundoffs(narrow).second / 100;
    if (errors.are_shared || (has_the_size && behaves_like_rounding(right.c, measured, errors))) return edit;
  }
  return {};
}

}  // namespace sgdref
