// What `verify` is asked, and what it concludes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sgdref/base/plot_data.hpp"
#include "sgdref/judge/judge.hpp"

namespace sgdref {

struct Verdict;

struct VerifyOptions {
  std::optional<Precision> precision;  // by default that of the log's type
  bool radius_sqrt_n = false;
  bool ratios = false;  // report the ratio at each step
  std::size_t threads = 0;
  Bound bound = Bound::sharp;
  std::optional<double> must_see;  // a pass that could not have shown this relative error of the step is undecided
  bool complete = false;           // any log that stops before the case's last step fails
  bool diagnose = true;            // search for what explains a fail, and for the blind spots of formulas
  std::function<void(const Verdict&)> announce;  // gets a fail before that search starts
};

// One array of a failed log, over the steps that were measured.
struct ArrayPlace {
  std::string array, parameter;
  Finding::Part part = Finding::Part::unknown;
  double ratio = 0;                         // the worst
  std::optional<std::uint64_t> first_step;  // at which it breaks its bound, if it does
  std::string where, shape;                 // of its error
};

struct Diagnosis {
  std::string id;
  std::string message;
  int explanation = 0;  // those with the same number hold together
};

// Why a log whose steps are within their bounds, and show movement, does not pass.
struct Doubt {
  enum class Kind { unseen, drift, unfinished };
  static constexpr std::array<std::string_view, 3> names{"unseen", "drift", "unfinished"};

  Kind kind = Kind::unseen;
  std::string words;
};

struct Verdict {
  enum class Outcome { pass, fail, undecided };
  enum class Evidence { every_step, spot_checks, envelope, law };

  Outcome outcome = Outcome::undecided;
  Evidence evidence = Evidence::every_step;
  Precision precision;
  bool diagnosis_skipped = false;
  std::string reason;                   // one sentence
  std::optional<Doubt::Kind> withheld;  // what has made a pass undecided
  std::uint64_t steps_judged = 0;
  double worst_ratio = 0;  // on a fail, the ratio at the first bad step
  std::optional<std::uint64_t> first_bad_step;
  std::optional<Finding> finding;  // at the first bad step
  std::optional<double> manifold_distance;
  std::optional<double> smallest_step_error;
  std::optional<double> smallest_gradient_error;  // where gradients are logged
  bool tried_mistakes = true;                     // for `blind_to`
  bool by_shadows = false;                        // the bound of a user's formulas is theirs
  std::optional<std::uint64_t> horizon;           // the last step at which an envelope says something
  std::optional<double> false_alarm_rate;
  std::vector<std::string> blind_to;
  std::vector<Diagnosis> diagnosis;                      // likeliest first
  std::vector<std::pair<std::uint64_t, double>> ratios;  // at each step, on request
  std::optional<Bound> bound;                            // where the rule has judged
  bool within_worst_case = false;                        // the first bad step breaks only the sharp bound
  std::uint64_t last_step = 0;                           // that the log has
  std::optional<std::vector<std::string>> passes_with;   // words that, added to the command, make the log pass
  std::vector<std::string> observed;                     // on a fail: how the steps differ, whatever the cause
  std::vector<ArrayPlace> place;
  std::vector<Plot> pictures;
  std::string read;           // what the log was taken to hold
  std::string source;         // and in which columns or arrays, if the former does not say
  std::vector<Outcome> runs;  // where the log has an axis of runs

  [[nodiscard]] bool is_blind_to(const std::string& id) const;
  void admit(const std::string& id);       // adds it to blind_to, once
  void withhold_pass(const Doubt& doubt);  // makes a pass undecided
  [[nodiscard]] bool passed() const { return outcome == Outcome::pass; }
  [[nodiscard]] std::string_view word() const;
  [[nodiscard]] int exit_status() const { return passed() ? 0 : outcome == Outcome::fail ? 1 : 3; }
};

// Whether rows at these steps come mostly at one interval from the start, and another was due by the case's last
// step.
bool was_to_go_on(const std::vector<std::uint64_t>& steps, const Case& c);

// Notes the log's last step. If that is not the case's, the reason says so, and with `complete` the log fails.
// It is no pass either if it `breaks_off`: by its own pattern it should have had more rows.
void note_last_step(Verdict& verdict, const Case& c, std::uint64_t last, bool complete, bool breaks_off = false);

// The parameter that has an entry of the table, which is counted down the columns; and its index there.
std::pair<std::string, Shape> place_of_entry(const Case& c, std::size_t entry);
// Such as "coordinate 5", "bias[2]" or "W.grad[3, 1]".
std::string name_of_entry(const Case& c, std::size_t entry, const std::string& beside = "");
// "column 3 of x" or "bias[3]", or "x" where that is one vector.
std::string name_of_column(const Case& c, const Parameter& p, std::size_t column);

// Marks the verdict as failed at step t, and words the finding.
void fail_at(Verdict& verdict, const Case& c, std::uint64_t t, const Finding& finding);

}  // namespace sgdref
