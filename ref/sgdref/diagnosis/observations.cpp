#include "sgdref/diagnosis/observations.hpp"

#include <fmt/ranges.h>

#include <set>

#include "sgdref/diagnosis/least_squares.hpp"
#include "sgdref/diagnosis/move_correlations.hpp"

namespace sgdref {
namespace {

// Far enough beyond rounding to be worth a sentence.
constexpr double clearly = 8;
bool length_is_off(const Move& move) { return !(std::abs(move.length - 1) <= clearly * move.rounding); }
bool direction_is_off(const Move& move) {
  // The rounding of our own step is stretched with it.
  return std::isfinite(move.ratio) && move.across > clearly * move.rounding * std::max(1.0, std::abs(move.ratio));
}
bool step_is_off(const Move& move) { return move.along() > clearly * move.rounding; }
// Where rounding is as large as the move, that nothing is off says nothing.
bool would_show(const Move& move) { return 0.1 * move.ours > clearly * move.rounding; }
double degrees(const Move& move) {
  return std::asin(std::min(move.across / move.theirs, 1.0)) * 180 / std::numbers::pi;
}

Moves those(Moves moves, const std::function<bool(const Move&)>& wanted) {
  std::erase_if(moves, std::not_fn(wanted));
  return moves;
}

std::pair<double, double> range_of(const Moves& moves, const Reading& reading) {
  std::pair<double, double> range{INFINITY, -INFINITY};
  for (const Move& move : moves)
    range = {std::fmin(range.first, reading(move)), std::fmax(range.second, reading(move))};
  return range;
}

// A factor near 1 is given by its difference from 1.
std::string factor_text(double factor) {
  if (factor == 1 || std::abs(factor - 1) >= 1e-3) return fmt::format("{:.4g}", factor);
  return fmt::format("1 {} {:.2g}", factor < 1 ? "−" : "+", std::abs(factor - 1));
}

std::string factors_text(const std::pair<double, double>& range) {
  const std::string low = factor_text(range.first);
  const std::string high = factor_text(range.second);
  return low == high ? low : fmt::format("between {} and {}", low, high);
}

Series points(const std::string& label, int colour, const Moves& moves, const Reading& x, const Reading& y) {
  Series series{label, Series::Style::points, colour};
  for (std::size_t k = 0; k < moves.size(); k += 1 + moves.size() / 400) {
    if (std::isfinite(x(moves[k]) + y(moves[k]))) series.add(x(moves[k]), y(moves[k]));
  }
  return series;
}

class Description {
 public:
  Description(const Claim& claim, const Measurements& measured, Verdict& verdict)
      : c_(claim.c), measured_(measured), moves_(measured.moves), verdict_(verdict) {}

  void lengths() {
    if (!c_.space().constrained()) return;
    const Moves off = those(moves_, length_is_off);
    if (off.empty()) return say("The state has the length of ours, to rounding, at every measured step.");
    say("The state's length is off {}: it is {} times that of our next state.", where(off),
        factors_text(range_of(off, &Move::length)));
    draw("The length of the state", "step", "the log's length over ours, less 1",
         {points("", 1, those(moves_, [this](const Move& move) { return move.part < c_.model.rank; }), &Move::t,
                 [](const Move& move) { return move.length - 1; })});
  }

  // On the Stiefel manifold a state may be wrong in nothing but its basis.
  bool only_the_basis() {
    if (!c_.space().mixes_columns() || c_.model.rank == c_.dimension ||
        !(measured_.span_gap < 1e-4 * measured_.gap))
      return false;
    say("The columns span our next state's space, to within {:.2g}, but they are another basis of it, up to {:.2g} "
        "from ours.",
        measured_.span_gap, measured_.gap);
    return true;
  }

  // Returns whether the direction is off.
  bool directions() {
    const Moves off = those(moves_, direction_is_off);
    const auto moving = those(moves_, [](const Move& move) {
      return std::isfinite(move.ratio) && move.theirs > clearly * move.rounding;
    });
    if (off.empty() && std::ranges::any_of(moving, would_show))
      say("Wherever both move, the log's step lies along ours, to rounding.");
    if (off.empty()) return false;
    say("The step's direction is off {}, by up to {:.2g} degrees.", where(off), range_of(off, degrees).second);
    coordinates();
    third_direction(measured_.previous, "the log's previous step",
                    "Momentum, or gradients that are never zeroed, would do that.");
    third_direction(measured_.state, "the state itself",
                    "Weight decay, or a rescaling of the state, would do that.");
    draw("The angle between the log's step and ours", "step", "degrees",
         {points("", 1, moving, &Move::t, degrees)});
    return true;
  }

  void step_lengths(bool misdirected) {
    const Moves alone =
        those(moves_, [](const Move& move) { return !std::isfinite(move.ratio) && step_is_off(move); });
    if (!alone.empty()) say("The log moves {}, where our step is zero or lost in rounding.", where(alone));
    const Moves both = those(moves_, [](const Move& move) { return std::isfinite(move.ratio); });
    const Moves off = those(both, step_is_off);
    if (off.empty() && std::ranges::any_of(both, would_show) && std::abs(median_of(both, &Move::ratio) - 1) < 0.1)
      say("Along our step, the log's has the length of ours, to rounding.");
    if (!off.empty())
      say("Along our step, the log's has another length {}: it is {} times ours.", where(off),
          factors_text(range_of(off, &Move::ratio)));
    // The part along ours of a step that points elsewhere says little.
    if ((off.empty() && alone.empty()) || (misdirected && median_of(off, degrees) > 10)) return;

    draw("The coefficient g of the sample in each step, against s", "s", "g",
         {points("ours", 0, moves_, &Move::s, &Move::our_g),
          points("the log's", 1, moves_, &Move::s, &Move::their_g)});
    if (off.empty()) return;
    const Variable& variable = trend(both, off);
    draw("The log's step over ours", variable.name, "ratio", {points("", 1, both, variable.of, &Move::ratio)});
  }

  void samples(const std::vector<Followed>& followed) {
    std::vector<std::string> first;
    Series theirs{"the log's", Series::Style::points, 1};
    Series ours{"ours", Series::Style::line, 0};
    std::size_t others = 0;
    for (const auto& [t, own_row, seen] : followed) {
      const std::uint64_t row = seen.value_or(still);
      if (row == still) continue;
      if (row != own_row && others++ < 4)
        first.push_back(fmt::format("step {} along row {} (not {})", t, row, own_row));
      if (theirs.x.size() >= 400) continue;
      theirs.add(static_cast<double>(t), static_cast<double>(row));
      ours.add(static_cast<double>(t), static_cast<double>(own_row));
    }
    if (others == 0) return;
    say("Of the first {} steps, {} point along another sample than their own: {}.", followed.size(), others,
        fmt::join(first, ", "));
    draw("The sample along which each step points", "step", "row of the samples", {ours, theirs});
  }

 private:
  template <class... Args>
  void say(fmt::format_string<Args...> format, Args&&... args) {
    verdict_.observed.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  void draw(const char* title, const char* x, const char* y, std::vector<Series> series) {
    if (series[0].x.empty()) return;
    verdict_.pictures.push_back({.title = title, .x_label = x, .y_label = y, .series = std::move(series)});
  }

  // At which steps, and in which parts of the state if not in all.
  [[nodiscard]] std::string where(const Moves& off) const {
    std::set<std::uint64_t> steps;
    std::set<std::size_t> parts;
    for (const Move& move : off) steps.insert(move.t), parts.insert(move.part);
    std::string text = steps.size() == 1
                           ? fmt::format("at step {}", *steps.begin())
                           : fmt::format("at {} of the {} measured steps, from step {} to step {}", steps.size(),
                                         measured_.steps, *steps.begin(), *steps.rbegin());
    const std::size_t r = c_.model.rank;
    const Parameters parameters = c_.parameters();
    if (parts.size() == r + parameters.rows() - c_.dimension) return text;
    std::vector<std::size_t> columns;
    std::ranges::copy_if(parts, std::back_inserter(columns), [r](std::size_t part) { return part < r; });
    std::vector<std::string> names;
    const char* word = c_.model.kind == "network" ? "neuron" : "column";
    if (columns.size() == r) names.emplace_back("the first layer");
    if (!columns.empty() && columns.size() < r)
      names.push_back(columns.size() > 8
                          ? fmt::format("{} of the {}s", columns.size(), word)
                          : fmt::format("{}{} {}", word, columns.size() > 1 ? "s" : "", fmt::join(columns, ", ")));
    for (const std::size_t part : parts) {
      if (part < r) continue;
      const std::string& name = parameters[parameters.at_row(c_.dimension + part - r)].name;
      if (names.empty() || names.back() != name) names.push_back(name);
    }
    return fmt::format("{}, in {} only", text, fmt::join(names, " and "));
  }

  void coordinates() {
    const Matrix<double> error =
        rows_of(measured_.first_error, 0, std::min(c_.dimension, measured_.first_error.rows()));
    const std::vector<double> sizes = row_norms(error);
    if (sizes.empty()) return;
    std::vector<std::size_t> large;
    const double largest = *std::ranges::max_element(sizes);
    const double usual = median_of(sizes);
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i] > 100 * usual && sizes[i] > 1e-3 * largest) large.push_back(i);
    }
    const bool is_rounding = largest <= median_of(moves_, &Move::rounding);
    if (large.empty() || is_rounding || 4 * large.size() > sizes.size()) return;
    const bool block = large.back() - large[0] + 1 == large.size();
    say("At the first bad step the error stands out in {}: it is up to {:.2g} there, and {:.2g} in the median "
        "coordinate.",
        large.size() == 1 ? fmt::format("coordinate {}", large[0])
        : block           ? fmt::format("the coordinates {} to {}", large[0], large.back())
                          : fmt::format("{} coordinates between {} and {}", large.size(), large[0], large.back()),
        largest, usual);
    Series series{"", Series::Style::points, 1};
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (i % (1 + sizes.size() / 400) == 0 || (large.size() < 400 && std::ranges::binary_search(large, i)))
        series.add(static_cast<double>(i), sizes[i]);
    }
    draw("The error at the first bad step", "coordinate", "error", {series});
  }

  void third_direction(const Beside& found, const char* name, const char* cause) {
    if (found.share.size() < 3 || !(median_of(found.share) > 0.9) || c_.dimension < 8) return;
    say("Beside ours, the step holds {}, with a median weight of {:.3g}; that accounts for {:.1f}% of the rest. {}",
        name, median_of(found.weight), 100 * median_of(found.share), cause);
  }

  // The first variable that parts the moves whose length is right from the others, or else the step's number.
  const Variable& parting(const Moves& all, const Moves& off) {
    const Moves right =
        those(all, [](const Move& move) { return !step_is_off(move) && move.ours > 1000 * move.rounding; });
    for (const Variable& variable : variables) {
      const auto [least, most] = range_of(off, variable.of);
      const auto [least_right, most_right] = range_of(right, variable.of);
      if (right.size() < 4 || off.size() < 4 || !(least <= most) || !(least_right <= most_right)) continue;
      const bool above = least > most_right;
      if (!above && !(most < least_right)) continue;
      say("The length is right where {} is at {} {:.4g}, and off where it is at {} {:.4g}.", variable.name,
          above ? "most" : "least", above ? most_right : least_right, above ? "least" : "most",
          above ? least : most);
      return variable;
    }
    return variables[0];
  }

  // Says what the ratio goes with, and returns the variable to draw it against.
  const Variable& trend(const Moves& all, const Moves& off) {
    const Variable& otherwise = parting(all, off);
    const auto [low, high] = range_of(off, &Move::ratio);
    const Trend best = best_trend(off);
    if (factor_text(low) == factor_text(high) || best.variable == nullptr) return otherwise;
    if (best.roughness > 0.2) {
      std::vector<std::string> tried;
      for (const Variable& variable : variables) {
        if (std::isfinite(variable.of(off[0]))) tried.emplace_back(variable.name);
      }
      say("That ratio was not seen to follow any one of these: {}.", fmt::join(tried, "; "));
      return otherwise;
    }
    say("That ratio follows {}: the steps that are next in it predict the ratio to {:.2g}% of its spread. It does "
        "so under {}.",
        best.variable->name, 100 * std::max(best.roughness, 1e-4), best.variable->typical_of);
    return *best.variable;
  }

  const Case& c_;
  const Measurements& measured_;
  const Moves& moves_;
  Verdict& verdict_;
};

// The worst ratio and its step, in each of up to 256 equal parts of the rows.
std::vector<std::pair<double, std::uint64_t>> worst_ratios(const Envelope& envelope) {
  const std::size_t rows = envelope.ratios.size();
  std::vector<std::pair<double, std::uint64_t>> worst(std::min<std::size_t>(rows, 256));
  for (std::size_t row = 0; row < rows; ++row) {
    auto& part = worst[row * worst.size() / rows];
    if (std::isfinite(envelope.ratios[row]))
      part = std::max(part, {envelope.ratios[row], envelope.log.step_of(row)});
  }
  return worst;
}

}  // namespace

void observe_steps(StepEvidence& evidence, Verdict& verdict) {
  Transitions& transitions = evidence.transitions;
  const auto step_at = [&](std::uint64_t index) { return transitions.read(index).t; };
  const std::uint64_t first = step_at(evidence.first_bad.value_or(0));
  verdict.observed.push_back(
      evidence.bad == 1
          ? fmt::format("Step {} alone breaks its bound, of the {} that the log has.", first, transitions.size())
          : fmt::format(
                "Of the log's {} steps, {} break their bound. The first is step {}, and the last is step {}.",
                transitions.size(), evidence.bad, first, step_at(evidence.last_bad)));
}

void observe(const Claim& claim, const Measurements& measured, const std::vector<Followed>& followed,
             Verdict& verdict) {
  if (measured.moves.empty()) return;
  Description description(claim, measured, verdict);
  description.lengths();
  if (description.only_the_basis()) return;
  const bool misdirected = description.directions();
  description.samples(followed);
  description.step_lengths(misdirected);
}

Plot ratio_picture(const Decision& decision) {
  const auto worst = decision.steps ? decision.steps->worst : worst_ratios(decision.envelope.value());
  Series ratios{decision.steps ? "error over bound" : "error over envelope", Series::Style::points, 1};
  Series one{"a pass stays under 1", Series::Style::dashed, 6};
  for (const auto& [ratio, t] : worst) ratios.add(static_cast<double>(t), ratio);
  if (!worst.empty()) one.x = {ratios.x.front() - 0.5, ratios.x.back() + 0.5}, one.y = {1, 1};
  const char* title = worst.size() == 256 ? "The worst ratio in each 256th of the log" : "The ratio at each step";
  return {.title = title, .x_label = "step", .y_label = "ratio", .log_y = true, .series = {ratios, one}};
}

}  // namespace sgdref
