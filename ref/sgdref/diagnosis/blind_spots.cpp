#include "sgdref/diagnosis/blind_spots.hpp"

#include "sgdref/base/limits.hpp"
#include "sgdref/diagnosis/edit.hpp"
#include "sgdref/diagnosis/simulation.hpp"

namespace sgdref {
namespace {

// A real program adds rounding of its own, which may hide a mistake that only just shows.
constexpr double surely_shown = 1.5;

bool shows(const Finding& finding, double ratio) { return finding.judged && !(finding.margin <= ratio); }

// The judge of one step. Most of its work is the same for every mistake, so it is kept.
struct KeptJudge {
  std::uint64_t index = 0;
  std::unique_ptr<Judge> judge;
};

// A telling step. Where judges are large, the witnesses share one place for them.
class Witness {
 public:
  Witness(const Claim& right, const Probe& probe, std::shared_ptr<KeptJudge> place)
      : right_(&right), probe_(probe), kept_(std::move(place)) {}

  [[nodiscard]] const Probe& probe() const { return probe_; }

  bool catches(const Claim& wrong, double ratio) {
    const std::optional<State> y = probe_.simulate(wrong, wrong.precision != right_->precision);
    if (!y) return true;
    if (!kept_->judge || kept_->index != probe_.index) {
      kept_->judge.reset();
      *kept_ = {probe_.index, judge_at(*right_, *probe_.transitions, probe_.index)};
    }
    const Transition& step = probe_.read();
    const Finding finding = try_check(*kept_->judge, step.t, step.x, stored_in(wrong.precision.storage, *y), ratio);
    return shows(finding, ratio);
  }

 private:
  const Claim* right_;
  Probe probe_;
  std::shared_ptr<KeptJudge> kept_;
};

// Trying such a mistake at a late step would take every step before it.
bool adds_memory(const Claim& right, const Claim& wrong) { return wrong.remembers() && !right.remembers(); }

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

// An edit that has no meaning for this case, or that needs inputs which there are not, is no mistake to be missed.
bool escapes(const Claim& right, const Edit& edit, const std::function<bool(const Claim& wrong)>& is_caught) {
  try {
    return !is_caught(edited(right, {edit}));
  } catch (const InputError&) {
    return false;
  }
}

// Most mistakes show at the first telling step, so one judge serves them all. The rest try the other steps, and
// then their own run.
void admit_those_missed(const Claim& right, std::vector<Edit> edits, std::vector<Witness>& witnesses,
                        Verdict& verdict) {
  Transitions& transitions = *witnesses[0].probe().transitions;
  const auto shown_at = [&](Witness& witness, const Claim& wrong) {
    return !adds_memory(right, wrong) && witness.catches(wrong, surely_shown);
  };
  std::erase_if(edits, [&](const Edit& edit) {
    return !escapes(right, edit, [&](const Claim& wrong) { return shown_at(witnesses[0], wrong); });
  });
  for (const Edit& edit : edits) {
    const auto is_caught = [&](const Claim& wrong) {
      const Transition& first = transitions.read(0);
      return (edit.may_be_right && takes_the_same_steps(right, wrong, first.x, first.t)) ||
             std::any_of(witnesses.begin() + 1, witnesses.end(),
                         [&](Witness& witness) { return shown_at(witness, wrong); }) ||
             own_run_is_caught(right, wrong, transitions);
    };
    if (!verdict.is_blind_to(edit.diagnosis.id) && escapes(right, edit, is_caught))
      verdict.admit(edit.diagnosis.id);
  }
}

// The least relative error of the step size, up or down, that the step would show; within a tenth.
std::optional<double> smallest_error_at(const Claim& right, Witness& witness) {
  const auto shown_by = [&](double error) {
    return witness.catches(with_step_factor(right, 1 + error), 1) &&
           witness.catches(with_step_factor(right, 1 - error), 1);
  };
  // A double cannot tell a smaller factor from 1.
  constexpr double least = 0x1p-52;
  const double guess = witness.probe().check(right).resolution;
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

}  // namespace

void weigh(const Claim& right, StepEvidence& evidence, std::optional<double> must_see, Verdict& verdict) {
  std::vector<Witness> witnesses;
  const auto shared = judge_bytes(right) > 16 * limits::mebibyte ? std::make_shared<KeptJudge>() : nullptr;
  for (const std::uint64_t index : evidence.telling) {
    witnesses.emplace_back(right, Probe{&evidence.transitions, index},
                           shared ? shared : std::make_shared<KeptJudge>());
  }
  // Tangent steps lengthen a state that is never normalised by ‖U‖²/2 each, which a long run adds up.
  const Case& c = right.c;
  const bool drifts = evidence.lengths_add_up && c.space().is<Sphere>() &&
                      c.update.retraction == Retraction::polar && c.update.gradient != Gradient::euclidean;
  // The verdict has asked already whether a run that never moved would fail.
  if (!verdict.passed() && !verdict.withheld) verdict.admit("frozen");
  std::vector<Edit> edits = possible_mistakes(right);
  std::erase_if(
      edits, [&](const Edit& edit) { return edit.diagnosis.id == "frozen" || (drifts && edit.lets_length_grow); });
  admit_those_missed(right, std::move(edits), witnesses, verdict);
  if (!verdict.passed()) return;
  // The first step has the finest bound, but a very long step turns no further for being longer.
  std::optional<double>& least = verdict.smallest_step_error;
  for (Witness& witness : witnesses) {
    if (least && *least <= must_see.value_or(1)) break;
    const std::optional<double> here = smallest_error_at(right, witness);
    if (here && (!least || *here < *least)) least = here;
  }
  if (!least) verdict.admit("step-scale");
}

}  // namespace sgdref
