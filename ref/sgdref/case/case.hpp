// A case: everything that determines a run. io/case_file.hpp reads one; docs/case.md describes the fields.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <string>

#include "sgdref/base/fields.hpp"
#include "sgdref/model/model.hpp"

namespace sgdref {

struct Start {
  enum class Kind { uniform, positive, overlap, given };
  Kind kind = Kind::positive;
  Matrix<double> value;  // M for `overlap`, X for `given`
};

struct Dynamics {
  enum class Kind { sgd, flow, langevin };
  Kind kind = Kind::sgd;
  std::uint64_t samples = 1;  // the fixed tensor of a flow is the mean of this many
  double beta = std::numeric_limits<double>::infinity();

  [[nodiscard]] bool full_batch() const { return kind != Kind::sgd; }
};

struct Case {
  std::string name;                  // where it came from, for messages
  std::shared_ptr<const Json> json;  // as given
  Model model;
  std::size_t dimension = 0;
  std::uint64_t steps = 0;
  double step_size = 0;
  std::uint64_t seed = 0;
  std::uint64_t record_every = 1;
  Start start;
  std::optional<Space> chosen_space;  // where the case names one
  Update update;
  std::uint64_t reuse = 1;                   // each batch serves so many steps
  std::optional<std::uint64_t> listed_rows;  // the number of samples, where each step is given its rows
  std::vector<std::uint64_t> listed_steps;   // where the inputs are those of some steps only
  Dynamics dynamics;
  bool shortcut = false;
  double formula_entries = 0;  // of all arrays that a step computes from the user's formulas

  // That of x.
  [[nodiscard]] Space space() const { return chosen_space.value_or(space_of(model.manifold)); }
  [[nodiscard]] Parameters parameters() const { return model.parameters(dimension, space()); }
  [[nodiscard]] double N() const { return static_cast<double>(dimension); }
  // The start, every record_every-th state, and the last one are recorded.
  [[nodiscard]] bool records(std::uint64_t t) const { return t % record_every == 0 || t == steps; }
  [[nodiscard]] std::uint64_t recorded_rows() const { return (steps + record_every - 1) / record_every + 1; }
  [[nodiscard]] std::uint64_t recorded_step(std::uint64_t row) const { return std::min(row * record_every, steps); }
  // How many steps have inputs. An array with a row for each of them has that of step t at row_of_step()(t).
  [[nodiscard]] std::uint64_t steps_with_inputs() const {
    return listed_steps.empty() ? steps : listed_steps.size();
  }
  [[nodiscard]] std::function<std::uint64_t(std::uint64_t t)> row_of_step() const;
  [[nodiscard]] std::uint64_t sample_rows() const {
    return dynamics.full_batch() ? 1 : listed_rows.value_or((steps + reuse - 1) / reuse * update.batch);
  }
  [[nodiscard]] double sample_entries() const;
  [[nodiscard]] double state_entries() const;
};

// Whether the state and a sample fit, in a scalar of so many bytes.
bool has_room(const Case& c, double scalar_bytes);
// Refuses a case for which they do not.
void require_room(const Case& c, double scalar_bytes);

}  // namespace sgdref
