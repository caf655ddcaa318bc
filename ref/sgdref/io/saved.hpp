// The arrays that a program has saved, from a .npy, a .npz, a text table or a run folder, by their roles.
#pragma once

#include <bit>

#include "sgdref/io/steps.hpp"

namespace sgdref {

// A table's column may be sparser than the one that is judged. Where it is, it holds this NaN, which no arithmetic
// gives.
inline constexpr std::uint64_t not_logged_bits = 0x7ff8'0000'5ad0'0001;
inline const double not_logged = std::bit_cast<double>(not_logged_bits);
inline bool is_logged(double value) { return std::bit_cast<std::uint64_t>(value) != not_logged_bits; }

struct SavedArrays {
  Arrays arrays;                       // x or overlap, and step, x_next, x_tail and the companions
  std::optional<Precision> precision;  // where a folder's manifest states it, or text could be of floats
  bool text = false;
  std::string source;               // which columns or arrays they are, in words
  bool chosen = false;              // the file has others that might have been meant
  std::size_t cut_line = 0;         // the last line of a table, if its last number looks cut short
  std::size_t bare_line = 0;        // the last row of a table, if it has only separators and was taken for NaN
  bool has_manifest = false;        // it is a folder that sgdref wrote
  Arrays inputs;                    // that were saved beside the log, by the names of a folder's files
  std::vector<SavedArrays> others;  // overlaps of the same run, at other steps
};

struct Choosing {
  std::optional<std::string> column;  // the column or array to judge
  bool law = false;                   // it holds overlaps, perhaps of several runs
  StepOptions steps;
};

SavedArrays open_saved(const fs::path& path, const Case& c, const Choosing& choosing = {});

// The same from arrays by the user's own names. `all` has the names of those without a role too.
SavedArrays saved_among(const Arrays& named, const std::vector<std::string>& all, const std::string& place,
                        const Case& c, const Choosing& choosing);

// The inputs in an archive, or those of that role in a table or a .npy.
Arrays open_inputs(const fs::path& path, const Case& c, const std::string& role = "samples");

// The role of an array or a column, by the names that people give them: in a log, and among inputs.
std::optional<std::string> role_of(const std::string& name);
std::optional<std::string> input_role_of(const std::string& name);
// The same with the roles that come from the case.
std::optional<std::string> role_among_inputs(const Case& c, const std::string& name);
bool has_a_role(const Case& c, const std::string& name);
// Of several names for the steps, the one of the lowest rank counts: `step` before `t`, which may be a time.
std::size_t rank_as_steps(const std::string& name);
// Such an array has a role under --law alone, where the log has no overlaps.
bool names_a_loss(const std::string& name);
// Whether an array of that role follows from the state, and so can be judged beside it.
bool is_companion(const std::string& role);

}  // namespace sgdref
