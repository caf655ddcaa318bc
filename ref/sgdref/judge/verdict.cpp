#include "sgdref/judge/verdict.hpp"

#include <fmt/format.h>

namespace sgdref {

std::string_view Verdict::word() const {
  return passed() ? "pass" : outcome == Outcome::fail ? "fail" : "undecided";
}

bool Verdict::is_blind_to(const std::string& id) const { return std::ranges::find(blind_to, id) != blind_to.end(); }

void Verdict::admit(const std::string& id) {
  if (!is_blind_to(id)) blind_to.push_back(id);
}

void Verdict::withhold_pass(const Doubt& doubt) {
  if (!passed()) return;
  outcome = Outcome::undecided;
  withheld = doubt.kind;
  reason += ", but " + doubt.words;
}

// The interval is the median gap, and gaps of just that length must make up three quarters of the way.
bool was_to_go_on(const std::vector<std::uint64_t>& steps, const Case& c) {
  if (steps.size() < 2) return false;
  std::vector<std::uint64_t> gaps(steps.size() - 1);
  std::transform(steps.begin() + 1, steps.end(), steps.begin(), gaps.begin(), std::minus{});
  std::ranges::sort(gaps);
  const std::uint64_t interval = gaps[(gaps.size() - 1) / 2];
  const auto even = static_cast<std::uint64_t>(std::ranges::count(gaps, interval)) + (steps[0] == interval ? 1 : 0);
  return 4 * even * interval >= 3 * steps.back() && steps.back() + interval <= c.steps;
}

void note_last_step(Verdict& verdict, const Case& c, std::uint64_t last, bool complete, bool breaks_off) {
  verdict.last_step = last;
  if (last >= c.steps) return;
  const std::string stops = fmt::format("the log stops at step {} of the case's {}", last, c.steps);
  if (!complete && breaks_off && verdict.passed())
    return verdict.withhold_pass(
        {Doubt::Kind::unfinished,
         fmt::format("{}; if the run was meant to end there, add --set steps={}", stops, last)});
  if (!complete || verdict.outcome == Verdict::Outcome::fail) {
    verdict.reason += "; " + stops;
    return;
  }
  verdict.outcome = Verdict::Outcome::fail;
  verdict.first_bad_step = last + 1;
  verdict.reason = stops + ", and it was to be complete";
  verdict.observed = {fmt::format("The log has no state after step {}.", last)};
  verdict.diagnosis = {
      {"incomplete", "no logged step is known to be wrong, but the run ended early or was not saved whole"}};
}

std::pair<std::string, Shape> place_of_entry(const Case& c, std::size_t entry) {
  const Parameters parameters = c.parameters();
  const Parameter& p = parameters[parameters.at_row(entry % parameters.rows())];
  std::size_t k = (entry % parameters.rows() - p.first_row) * parameters.columns() + entry / parameters.rows();
  if (p.transposed) k = k / p.columns + k % p.columns * p.rows;
  Shape index(p.shape.size());
  for (std::size_t axis = index.size(); axis-- > 0; k /= p.shape[axis]) index[axis] = k % p.shape[axis];
  return {p.name, index};
}

std::string name_of_entry(const Case& c, std::size_t entry, const std::string& beside) {
  const auto [name, index] = place_of_entry(c, entry);
  const std::string numbers = fmt::format("{}", fmt::join(index, ", "));
  if (name == "x" && beside.empty() && !c.model.custom)
    return "coordinate " + (index.size() > 1 ? '(' + numbers + ')' : numbers);
  return index.empty() ? name + beside : fmt::format("{}{}[{}]", name, beside, numbers);
}

std::string name_of_column(const Case& c, const Parameter& p, std::size_t column) {
  if (p.transposed && p.shape.size() == 2) return fmt::format("row {} of {}", column, p.name);
  if (c.model.custom && p.shape.size() != 2) return p.name;
  if (p.rows == 1) return fmt::format("{}[{}]", p.name, column);
  return p.shape.size() > 1 ? fmt::format("column {} of {}", column, p.name) : p.name;
}

void fail_at(Verdict& verdict, const Case& c, std::uint64_t t, const Finding& finding) {
  verdict.outcome = Verdict::Outcome::fail;
  verdict.first_bad_step = t;
  verdict.finding = finding;
  verdict.worst_ratio = finding.ratio();
  const std::string place = name_of_entry(c, finding.entry, finding.beside);
  const std::string amount = fmt::format("by {:.3g} against a bound of {:.3g} (ratio {:.3g})", finding.error,
                                         finding.bound, finding.ratio());
  switch (finding.test) {
    case Finding::Test::not_finite:
      verdict.reason = fmt::format("step {}: {} is NaN or infinite", t, place);
      break;
    case Finding::Test::start:
      verdict.reason = fmt::format("step 0: {} differs from the start {}", place, amount);
      break;
    case Finding::Test::norm:
      verdict.reason =
          c.model.custom
              ? fmt::format("step {}: the norm of {} is off {}", t, place_of_entry(c, finding.entry).first, amount)
              : fmt::format("step {}: the norm, common to every coordinate, is off {}", t, amount);
      break;
    case Finding::Test::coordinate:
      verdict.reason = fmt::format("step {}: {} is off {}", t, place, amount);
      break;
    case Finding::Test::across_span:
    case Finding::Test::within_span:
      verdict.reason = fmt::format("step {}: the state is off {} the exact step's span {}, most at {}", t,
                                   finding.test == Finding::Test::across_span ? "across" : "within", amount, place);
  }
  if (finding.part == Finding::Part::update) verdict.reason += ", in the update from the logged gradient";
}

}  // namespace sgdref
