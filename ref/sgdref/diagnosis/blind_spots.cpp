#include "sgdref/diagnosis/blind_spots.hpp"

#include <set>

#include "sgdref/base/bisect.hpp"
#include "sgdref/diagnosis/changes.hpp"
#include "sgdref/diagnosis/edit.hpp"
#include "sgdref/diagnosis/logged_entries.hpp"
#include "sgdref/diagnosis/simulation.hpp"
#include "sgdref/judge/fit.hpp"

namespace sgdref {
namespace {

// A real program adds rounding of its own, which may hide a mistake that only just shows.
constexpr double surely_shown = 1.5;

bool shows(const Finding& finding, double ratio) { return finding.judged && !(finding.margin <= ratio); }

// Trying such a mistake at a late step would take every step before it.
bool adds_memory(const Claim& right, const Claim& wrong) { return wrong.remembers() && !right.remembers(); }

// An edit that has no meaning for this case, or that needs inputs which there are not, is no mistake to be missed.
void drop_caught(const Claim& right, std::vector<Edit>& edits,
                 const std::function<bool(const Edit&, const Claim& wrong)>& is_caught) {
  std::erase_if(edits, [&](const Edit& edit) {
    return !under(right, {edit}, [&](const Claim& wrong) { return !is_caught(edit, wrong); });
  });
}

// The first stage of most programs. What it gives can be kept for every edit that changes only later ones.
const stages::MeanGradient* first_gradient(const Claim& claim) {
  return claim.stages.empty() ? nullptr : std::get_if<stages::MeanGradient>(&claim.stages.front());
}

// A telling step, with its judge. Most of that one's work is the same for every mistake.
struct Witness {
  const Claim& right;
  Transitions& transitions;
  std::uint64_t index;
  std::unique_ptr<Judge> judge = judge_at(right, transitions, index);
  std::optional<Matrix<double>> gradient = dear_gradient();

  // The table of the step's gradients, where they cost much more than the rest of the step.
  [[nodiscard]] std::optional<Matrix<double>> dear_gradient() const {
    const double entries = right.c.sample_entries() * static_cast<double>(right.c.update.batch);
    if (entries < 8 * right.c.N() || first_gradient(right) == nullptr || right.remembers() ||
        right.precision.storage.digits > 53)
      return {};
    Claim only = right;
    only.stages = {right.stages.front(), on_each([](Trained& p) { p.U = p.G; })};
    Simulation simulation(only, false);
    const Transition& step = transitions.read(index);
    return simulation.step(step.t, step.x) ? std::optional(simulation.update()) : std::nullopt;
  }

  // The edit that has made `wrong` was of that slot.
  [[nodiscard]] bool catches(Claim wrong, Slot slot, double ratio) const {
    if (gradient && slot >= Slot::clip && slot < Slot::loops && first_gradient(wrong) != nullptr &&
        first_gradient(wrong)->batch == first_gradient(right)->batch && !wrong.remembers())
      wrong.stages.front() = on_each([this](Trained& p) { p.G = Value(p.taken_from(*gradient)); });
    const std::optional<State> y = simulate_at(wrong, transitions, index, wrong.precision != right.precision);
    if (!y) return true;
    const Transition& step = transitions.read(index);
    return shows(try_check(*judge, step.t, step.x, stored_in(wrong.precision.storage, *y), ratio), ratio);
  }

  void drop_those_shown(std::vector<Edit>& edits) const {
    drop_caught(right, edits, [this](const Edit& edit, const Claim& wrong) {
      return !adds_memory(right, wrong) && catches(wrong, edit.slot, surely_shown);
    });
  }
};

// The wrong program's own run over the log's first steps, as many as take some milliseconds. After a gap in the
// log it starts again from the candidate's state.
bool own_run_is_caught(const Claim& right, const Claim& wrong, Transitions& transitions) {
  const double cost =
      1000 + right.c.sample_entries() * static_cast<double>(right.c.update.batch * right.c.model.rank);
  // A buffer that the right program lacks shows in the second step, and no telling step has tried it.
  const double least = adds_memory(right, wrong) ? 3 : 0;
  const auto count = std::min(transitions.size(), static_cast<std::uint64_t>(std::max(1e6 / cost, least)));
  if (count == 0) return false;
  Simulation simulation(wrong, wrong.precision != right.precision);
  const std::unique_ptr<Judge> judge = Judge::of(right);
  State x;
  std::uint64_t last = 0;
  for (std::uint64_t index = 0; index < count; ++index) {
    const Transition& logged = transitions.read(index);
    if (index == 0 || logged.t != last + 1) x = logged.x;
    last = logged.t;
    const std::optional<State> y = simulation.step(logged.t, x);
    if (!y) return true;
    State stored = stored_in(wrong.precision.storage, *y);
    if (shows(try_check(*judge, logged.t, x, stored, surely_shown), surely_shown)) return true;
    x = std::move(stored);
  }
  return false;
}

// What the first telling step has not shown tries the other steps, and then its own run. One variant that escapes
// settles its mistake, so each round takes one of each. Only one judge exists at a time.
std::set<std::string> those_missed(const Claim& right, std::vector<Edit> edits, StepEvidence& evidence) {
  Transitions& transitions = evidence.transitions;
  drop_caught(right, edits, [&](const Edit& edit, const Claim& wrong) {
    const Transition& first = transitions.read(0);
    // No telling step can try a new buffer.
    return (edit.may_be_right && takes_the_same_steps(right, wrong, first.x, first.t)) ||
           (adds_memory(right, wrong) && own_run_is_caught(right, wrong, transitions));
  });

  // Of steps that take milliseconds, as few as three are tried. That can only lengthen the list.
  const auto stride = static_cast<std::size_t>(std::clamp(step_cost(right.c) / 1e6, 1.0, 6.0));
  std::set<std::string> missed;
  while (!edits.empty()) {
    std::vector<Edit> round;
    std::set<std::string> in_round;
    for (Edit& edit : std::exchange(edits, {}))
      (in_round.insert(edit.diagnosis.id).second ? round : edits).push_back(std::move(edit));
    for (std::size_t k = stride; k < evidence.telling.size() && !round.empty(); k += stride)
      Witness{right, transitions, evidence.telling[k]}.drop_those_shown(round);
    drop_caught(right, round, [&](const Edit& /*edit*/, const Claim& wrong) {
      return !adds_memory(right, wrong) && own_run_is_caught(right, wrong, transitions);
    });
    for (const Edit& edit : round) missed.insert(edit.diagnosis.id);
    std::erase_if(edits, [&](const Edit& edit) { return missed.contains(edit.diagnosis.id); });
  }
  return missed;
}

// The least relative error of the step size, up or down, that the step would show; within a tenth.
std::optional<double> smallest_error_at(const Witness& witness) {
  const auto shown_by = [&](double error) {
    return witness.catches(with_step_factor(witness.right, 1 + error), Slot::scale, 1) &&
           witness.catches(with_step_factor(witness.right, 1 - error), Slot::scale, 1);
  };
  // A double cannot tell a smaller factor from 1.
  constexpr double least = 0x1p-52;
  const Transition& step = witness.transitions.read(witness.index);
  const double guess = try_check(*witness.judge, step.t, step.x, step.y).resolution;
  double shown = guess < 1 ? std::max(guess, least) : 1;
  while (!shown_by(shown)) {
    if (shown == 1) return {};
    shown = std::min(2 * shown, 1.0);
  }
  while (shown / 2 >= least && shown_by(shown / 2)) shown /= 2;
  for (const double factor : {1.42, 1.19, 1.09}) {
    if (shown / factor >= least && shown_by(shown / factor)) shown /= factor;
  }
  return shown;
}

void weigh_steps(const Claim& right, StepEvidence& evidence, std::optional<double> must_see, Verdict& verdict) {
  // Tangent steps lengthen a state that is never normalised by ‖U‖²/2 each, which a long run adds up.
  const Case& c = right.c;
  const bool drifts = evidence.lengths_add_up && c.space().constrains_each_column() &&
                      c.update.retraction == Retraction::polar && c.update.gradient != Gradient::euclidean;
  // The verdict has asked already whether a run that never moved would fail.
  if (!verdict.passed() && !verdict.withheld) verdict.admit("frozen");
  std::vector<Edit> edits = possible_mistakes(right);
  std::erase_if(
      edits, [&](const Edit& edit) { return edit.diagnosis.id == "frozen" || (drifts && edit.lets_length_grow); });
  // Most mistakes show at the first telling step, which also has the finest bound.
  std::optional<double>& least = verdict.smallest_step_error;
  std::vector<Edit> left = edits;
  {
    const Witness first{right, evidence.transitions, evidence.telling[0]};
    first.drop_those_shown(left);
    if (verdict.passed()) least = smallest_error_at(first);
  }
  const std::set<std::string> missed = those_missed(right, std::move(left), evidence);
  for (const Edit& edit : edits) {
    if (missed.contains(edit.diagnosis.id)) verdict.admit(edit.diagnosis.id);
  }
  if (!verdict.passed()) return;
  // A very long step turns no further for being longer, so another may show more.
  for (const std::uint64_t index : std::span(evidence.telling).subspan(1)) {
    if (least && *least <= must_see.value_or(1)) break;
    const std::optional<double> here = smallest_error_at({right, evidence.transitions, index});
    if (here && (!least || *here < *least)) least = here;
  }
}

// Whether the path stays within twice the envelope of the log's first rows: the log itself may be one width off.
bool follows_the_log(const Claim& right, Path& path, const Envelope& envelope, std::size_t rows) {
  try {
    for (std::uint64_t row = 0, t = 0; row < std::min(rows, envelope.rows.size()); ++row) {
      while (t < envelope.log.step_of(row)) path.step(++t);
      const Matrix<Quad> gap = as_logged(right, envelope.log, path.state()) - envelope.rows[row];
      if (!(norm(approx(gap)) <= 2 * envelope.widths[row])) return false;
    }
  } catch (const InputError&) {
    return false;
  }
  return true;
}

void weigh_envelope(const Claim& right, const Envelope& envelope, Verdict& verdict) {
  for (const Edit& edit : possible_mistakes(right)) {
    const auto escapes = [&](const Claim& wrong) {
      if (wrong.radius_sqrt_n != right.radius_sqrt_n) return false;
      if (edit.may_be_right && takes_the_same_steps(right, wrong, {right.inputs.start, {}})) return false;
      const auto path =
          wrong.precision == right.precision ? centre_path(wrong) : Path::in(wrong.precision, wrong, 0);
      return follows_the_log(right, *path, envelope, envelope.rows.size());
    };
    if (!verdict.is_blind_to(edit.diagnosis.id) && under(right, {edit}, escapes)) verdict.admit(edit.diagnosis.id);
  }
}

void weigh_step_size(const Claim& right, const Envelope& envelope, Verdict& verdict) {
  // The least relative error of the step size, to a factor √2, that takes a run outside within 256 rows.
  const auto error = [](int k) { return std::exp2(-0.5 * k); };
  const auto leaves = [&](int k) {
    return !follows_the_log(right, *centre_path(with_step_factor(right, 1 + error(k))), envelope, 256) &&
           !follows_the_log(right, *centre_path(with_step_factor(right, 1 - error(k))), envelope, 256);
  };
  if (verdict.passed() && leaves(0)) verdict.smallest_step_error = error(last_that_holds(0, 105, leaves));
}

// Whether the log's first step passes too with each gradient that it lacks 1% larger. An adaptive rule divides that
// out.
bool misses_gradient_scale(const Claim& right, StepEvidence& evidence) {
  Claim scaled = right;
  const auto enlarge = [&logged = right.logged](Step& step) {
    for (Trained& p : step.parameters) p.G = logged.contains(p.name + ".grad") ? p.G : 1.01 * p.G;
  };
  scaled.stages.insert(scaled.find<stages::MeanGradient>() + 1, stages::Custom{enlarge});
  const auto& [t, x, y] = evidence.transitions.read(0);
  return !try_check(*Judge::of(scaled), t, x, y).fails();
}

// Each known mistake, on the log's first two steps, and if it escapes those on its first sixteen. A larger model
// gets as many as take half a second. Returns whether all were tried.
bool try_mistakes_on_entries(const Claim& right, Transitions& transitions, Verdict& verdict) {
  constexpr double most_work = 5e8;
  if (100 * step_cost(right.c) > most_work) return false;
  std::vector<Edit> edits = possible_mistakes(right);
  // The verdict has its own figures for these.
  std::erase_if(edits, [](const Edit& edit) { return edit.slot == Slot::scale || edit.slot == Slot::precision; });
  const auto is_logged = [&](const Parameter& p) { return right.logged.contains(p.name + ".grad"); };
  const bool has_parts = std::ranges::all_of(right.c.parameters(), is_logged);
  double work = 0;
  for (const std::uint64_t steps : {2, 16}) {
    std::map<Finding::Part, std::pair<std::unique_ptr<EntryTestbed>, Matrix<double>>> testbeds;
    const auto escapes = [&](const Edit& edit, const Claim& wrong) {
      using Part = Finding::Part;
      const Part part = !has_parts || edit.slot == Slot::clip || edit.slot == Slot::order ? Part::unknown
                        : edit.slot < Slot::clip                                          ? Part::gradient
                                                                                          : Part::update;
      auto& [testbed, ours] = testbeds[part];
      if (!testbed) {
        testbed = std::make_unique<EntryTestbed>(right, Suspects{part}, transitions, 0, steps, 512, Progress{});
        ours = testbed->in_bounds(right, binary64);
      }
      const Matrix<double> its = testbed->in_bounds(wrong, binary64);
      work += std::exchange(testbed->work, 0);
      if (its.size() != ours.size() || ours.size() == 0) return false;
      const bool is_the_same = edit.may_be_right && steps > 2 && norm(its - ours) <= 1e-11 * testbed->signal();
      return !is_the_same && largest_magnitude(its - ours) <= surely_shown;
    };
    drop_caught(right, edits,
                [&](const Edit& edit, const Claim& wrong) { return work > most_work || !escapes(edit, wrong); });
  }
  for (const Edit& edit : edits) verdict.admit(edit.diagnosis.id);
  return work <= most_work;
}

}  // namespace

void weigh_formulas(const Claim& right, Decision& decision, bool tries_mistakes) {
  Verdict& verdict = decision.verdict;
  verdict.tried_mistakes = verdict.passed() && tries_mistakes && decision.steps &&
                           try_mistakes_on_entries(right, decision.steps->transitions, verdict);
  if (!verdict.passed()) return;
  if (decision.envelope) weigh_step_size(right, *decision.envelope, verdict);
  if (!verdict.smallest_step_error) verdict.admit("step-scale");
  const auto is_logged = [&](const Parameter& p) { return right.logged.contains(p.name + ".grad"); };
  if (right.rule() != nullptr && !std::ranges::all_of(right.c.parameters(), is_logged) &&
      (!decision.steps || misses_gradient_scale(right, *decision.steps)))
    verdict.admit("gradient-scale");
}

void weigh(const Claim& right, Decision& decision, std::optional<double> must_see) {
  Verdict& verdict = decision.verdict;
  if (decision.steps ? decision.steps->telling.empty() : decision.envelope.value().rows.empty()) return;
  if (decision.steps) weigh_steps(right, *decision.steps, must_see, verdict);
  if (decision.envelope) weigh_envelope(right, *decision.envelope, verdict);
  if (decision.envelope) weigh_step_size(right, *decision.envelope, verdict);
  if (verdict.passed() && !verdict.smallest_step_error) verdict.admit("step-scale");
}

}  // namespace sgdref
