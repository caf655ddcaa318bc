#include "sgdref/io/steps.hpp"

#include "sgdref/base/limits.hpp"

namespace sgdref {
namespace {

std::vector<std::uint64_t> numbered_steps(Array& array, std::uint64_t rows, std::uint64_t last) {
  array.require_shape({rows}, "one step number for each row");
  std::vector<std::uint64_t> steps;
  for (const double t : array.read_all()) {
    if (!(t >= 0 && t <= static_cast<double>(last) && t == std::floor(t)))
      refuse("{}: row {}: the step {} is not a whole number from 0 to {}", array.name(), steps.size(), t, last);
    if (!steps.empty() && t <= static_cast<double>(steps.back()))
      refuse("{}: row {}: the step {} follows the step {}; {}", array.name(), steps.size(), t, steps.back(),
             t == static_cast<double>(steps.back())
                 ? "log each step once"
                 : "the step numbers must rise, so give each run a column or an axis of its own");
    steps.push_back(static_cast<std::uint64_t>(t));
  }
  return steps;
}

Steps spaced(const Case& c, std::uint64_t rows, std::uint64_t every, std::uint64_t first_row) {
  Steps steps;
  for (std::uint64_t row = 0; row < rows; ++row)
    steps.of_row.push_back(std::min((row + first_row) * every, c.steps));
  return steps;
}

}  // namespace

std::uint64_t rows_needed(const Case& c, const StepOptions& options, std::uint64_t written, std::uint64_t all) {
  const std::uint64_t start = options.no_start ? 0 : 1;
  if (options.every != 0) return (c.steps + options.every - 1) / options.every + start;
  const std::uint64_t every_step = c.steps + start;
  const std::uint64_t recorded = c.recorded_rows() - 1 + start;
  if (all == every_step || (all > every_step && written != recorded)) return every_step;
  return all >= recorded ? recorded : written;
}

std::uint64_t last_step_of(Arrays arrays, const StepOptions& options) {
  const std::uint64_t rows = arrays.at("x").rows();
  if (rows == 0) refuse("{}: has no rows", arrays.at("x").name());
  if (!arrays.contains("step"))
    return (rows - (options.no_start ? 0 : 1)) * std::max<std::uint64_t>(options.every, 1);
  const std::vector<std::uint64_t> steps = numbered_steps(arrays.at("step"), rows, limits::steps);
  return steps.back() + (arrays.contains("x_next") || (options.no_start && steps[0] == 0) ? 1 : 0);
}

std::vector<Steps> read_steps(const Case& c, Arrays& arrays, const Array& values, const Shape& whole,
                              const StepOptions& options) {
  const std::uint64_t rows = values.rows();
  if (arrays.contains("step")) {
    if (options.every != 0) refuse("--every: the log has step numbers of its own");
    const bool pairs = arrays.contains("x_next");
    const Steps given{numbered_steps(arrays.at("step"), rows, pairs ? c.steps - 1 : c.steps)};
    if (pairs || given.of_row[0] != 0 || given.of_row.back() == c.steps) return {given};
    // A loop that counts from 0 and logs after its step numbers each state one too low.
    Steps later{given.of_row, !options.no_start};
    for (std::uint64_t& t : later.of_row) t += 1;
    return options.no_start      ? std::vector{later}
           : options.start_known ? std::vector{given, later}
                                 : std::vector{given};
  }
  const auto rows_with = [&](std::uint64_t every) { return (c.steps + every - 1) / every + 1; };
  const bool dense = rows == c.steps + 1 || (rows == c.steps && (options.no_start || rows != c.recorded_rows()));
  const std::uint64_t every = options.every != 0 ? options.every : dense ? 1 : c.record_every;
  const std::uint64_t most = rows_with(every) - (options.no_start ? 1 : 0);
  if (options.every != 0 && rows > most)
    refuse("{}: has {} rows, too many for {} steps with --every {}", values.name(), rows, c.steps, every);
  if (options.every == 0 && (rows > most || rows + 1 < rows_with(every))) {
    const Shape& shape = values.shape();
    refuse("{}: has the shape {}, but a candidate with every step is {}{}", values.name(), shape_text(shape),
           shape_text(whole),
           rows > most
               ? (rows == most + 1 && options.no_start ? "; leave out --no-start" : "; the case has too few steps")
           : shape.size() == 2 && shape[1] == c.steps + 1
               ? "; it looks transposed. If its axis 0 counts runs, say so: --runs-axis 0"
               : "; for a sparser log give its steps, with --every K or an array or column named step");
  }
  if (options.no_start) return {spaced(c, rows, every, 1)};
  if (rows == rows_with(every) || (options.every != 0 && !options.start_known)) return {spaced(c, rows, every, 0)};
  if (!options.start_known) {
    refuse(
        "{}: has the shape {}, one row short of {}, and the start is not known. Give --no-start if row 0 is a "
        "state after the start, or --every {} if the last state is missing",
        values.name(), shape_text(values.shape()), rows_with(every), every);
  }
  std::vector<Steps> both{spaced(c, rows, every, 0), spaced(c, rows, every, 1)};
  both[1].only_if_it_passes = options.every != 0 && rows + 1 < rows_with(every);
  return both;
}

}  // namespace sgdref
