#include "sgdref/judge/stray_rows.hpp"

namespace sgdref {
namespace {

constexpr double affordable_steps = 2e7;

// The rows from which the chain can be started. Free weights need their norm for that.
std::size_t starting_rows(const OverlapLog& log) {
  return log.norm.empty() || log.norm.size() == log.m.size() ? log.step.size() - 1 : 1;
}

// A run that repeats its value k times does so by chance with the probability qᵏ, where q is the share of the
// chain's moves from there that rounding could hide. Each run's longest such rest is tried.
std::optional<std::string> run_at_rest(const OverlapLog& log, Simulator& chain) {
  for (std::size_t run = 0; run < log.runs; ++run) {
    std::size_t first = 0;
    std::size_t longest = 0;
    for (std::size_t row = 1, since = 0; row < log.step.size(); ++row) {
      if (log.at(row, run) != log.at(since, run)) since = row;
      if (row - since > longest && since < starting_rows(log))
        std::tie(first, longest) = std::pair(since, row - since);
    }
    if (longest < 4) continue;
    const Stretch stretch = log.stretch(first, 1, run);
    constexpr int draws = 8;
    double hidden = 4;  // so that q errs upward
    for (int k = 0; k < draws; ++k) {
      for (const double m : chain(stretch).lane)
        hidden += std::abs(m - stretch.from) <= log.blur_over(stretch) ? 1 : 0;
    }
    const double q = hidden / (draws * Lanes::count);
    if (std::pow(q, static_cast<double>(longest)) * static_cast<double>(log.m.size()) > 1e-6) continue;
    return fmt::format("run {} stands still from step {} to step {}, and the chain would not", run, log.step[first],
                       log.step[first + longest]);
  }
  return {};
}

// The log's longest move is held against 64 times as many of the chain's as the log has moves, if that is
// affordable.
std::optional<std::string> wild_move(const Case& c, const OverlapLog& log, Simulator& chain) {
  const auto length = [&](std::size_t k) { return std::abs(log.m[k + log.runs] - log.m[k]); };
  const std::size_t moves = starting_rows(log) * log.runs;
  std::size_t longest = 0;
  for (std::size_t k = 1; k < moves; ++k) longest = length(k) > length(longest) ? k : longest;
  const std::size_t row = longest / log.runs;
  const Stretch stretch = log.stretch(row, 1, longest % log.runs);
  const std::size_t draws = 64 * moves;
  if (static_cast<double>(draws) * static_cast<double>(stretch.steps * c.update.batch) > affordable_steps)
    return {};
  const double enough = length(longest) / 4 - log.blur_over(stretch);
  double farthest = 0;
  for (std::size_t k = 0; k < draws && farthest < enough; k += Lanes::count) {
    for (const double m : chain(stretch).lane) farthest = std::max(farthest, std::abs(m - stretch.from));
  }
  if (farthest >= enough) return {};
  return fmt::format("run {} moves by {:.2g} up to step {}, and {} runs of the chain moved by {:.2g} at most",
                     longest % log.runs, length(longest), log.step[row + 1], draws, farthest);
}

}  // namespace

std::optional<std::string> stray_rows(const Case& c, const OverlapLog& log) {
  Simulator chain(c, 3);
  if (auto words = run_at_rest(log, chain)) return words;
  return wild_move(c, log, chain);
}

}  // namespace sgdref
