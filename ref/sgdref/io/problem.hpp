// A case with its inputs, from a run folder or from a user's arrays.
#pragma once

#include "sgdref/case/inputs.hpp"
#include "sgdref/io/array.hpp"
#include "sgdref/io/files.hpp"

namespace sgdref {

struct Problem {
  Case c;
  Inputs inputs;
};

// What a program under test may have done, and our own runs do not.
struct Leniency {
  bool any_start = false;          // it may be off the manifold
  bool drops_short_batch = false;  // where the number of steps follows from the samples
};

// The arrays go by the names of a run folder's files: samples, samples_2, labels, theta, x, step_size, noise, rows,
// and the roles of case_names.hpp. Without samples among them, the inputs are those of the case's seed.
Problem make_problem(Case c, Arrays arrays, Leniency leniency = {});

// Gives the samples among the arrays one row each. Returns their number, if they are given.
std::optional<std::uint64_t> line_up_samples(const Case& c, Arrays& arrays);

// Whether a program must have begun where the inputs do. A custom model's start may be a mere default.
bool knows_the_start(const Problem& problem);

// What a problem is made of.
struct ProblemFiles {
  Case c;
  Arrays arrays;
  fs::path folder;            // empty for a case alone
  bool has_manifest = false;  // sgdref wrote the folder, so it has all of its inputs or their seed
  bool needs_samples = false;

  // Refuses a folder whose samples are neither among the arrays nor those of a seed.
  void require_samples() const;
};
// `affordable` may refuse the case, before any array is read.
ProblemFiles open_files(const fs::path& path, const std::vector<std::string>& settings, Arrays arrays,
                        const std::function<void(const Case&)>& affordable);

// A run folder, whose format and checksums are checked; or a case file, with the inputs of its seed.
// Any of `arrays` stands in for the folder's file of that name. Files of raw bytes are read as `declared` says.
Problem open_problem(const fs::path& path, const std::vector<std::string>& settings = {}, Arrays arrays = {},
                     const std::optional<Precision>& declared = {});

// Whether samples or labels, with so many axes for each one, have an axis for the batch: (T, B, …) in place of (TB,
// …).
bool has_batch_axis(const Case& c, const Shape& shape, std::size_t own_axes);

// Refuses a newer format, or a file that does not match its checksum.
Json checked_manifest(const fs::path& folder);

// Row `row` of an array of N×r matrices.
void read_matrix(Array& array, std::uint64_t row, std::size_t N, std::size_t r, Matrix<double>& out);
// The same for arrays of a parameter's shape.
void read_parameter_array(Array& array, std::uint64_t row, const Parameter& p, Matrix<double>& out);

// Whether the space has a nearest point to X.
bool can_be_normalised(const Case& c, const Matrix<double>& X);

}  // namespace sgdref
