// The commands, as calls. The command line and the Python package are fronts over these.
#pragma once

#include <nlohmann/json.hpp>

#include "sgdref/experiments/overlap_paths.hpp"
#include "sgdref/experiments/study.hpp"
#include "sgdref/experiments/sweep.hpp"
#include "sgdref/io/folder_writer.hpp"
#include "sgdref/theory/limit.hpp"
#include "sgdref/verify/verdict_text.hpp"
#include "sgdref/verify/verify.hpp"

namespace sgdref {

struct Result {
  Json json;            // for programs
  std::string text;     // for people
  int exit_status = 0;  // 0 pass, 1 fail, 3 undecided
  std::string warning;  // for stderr
};

// Where a run's arrays go: a folder, a sink of the caller's, or nowhere.
struct Output {
  std::optional<fs::path> folder;
  bool replace = false;
  ArraySink* sink = nullptr;
};

Result run_command(const Problem& problem, const Precision& precision, const Output& output, bool samples,
                   const Progress& progress = {});
Result show_command(const Case& c);
void require_room_for_golden(const Case& c);
Result golden_command(const Problem& problem, std::optional<Proof> proof, const Output& output,
                      const Progress& progress = {});

// Does the shard's runs that the folder lacks. Whichever process finds the sweep complete writes the results.
Result sweep_command(const Sweep& request, const fs::path& folder, const std::optional<Shard>& asked,
                     std::size_t threads, const Progress& progress);
Result study_command(const Case& c, const StudyRequest& request, const fs::path& folder, bool replace,
                     const Progress& progress);

Result paths_command(const Case& c, const PathsRequest& request, const fs::path& target, bool replace,
                     const Progress& progress);
// M, Q and each further parameter, from columns of flat Overlaps. `leading` has the axes that count those.
void send_overlaps(const Case& c, const Matrix<double>& states, const Shape& leading, ArraySink& sink);
void send_limit(const Case& c, const std::vector<std::uint64_t>& steps, const Limit& limit, ArraySink& sink);

struct VerifyRequest {
  VerifyOptions options;
  StepOptions steps;
  std::vector<int> runs_axes;  // of the log, which count runs
  bool law = false;            // the log has overlaps from the user's own generator
  double false_alarm_rate = 1e-3;
};
Verdict verify_saved(const Problem& problem, SavedArrays saved, const VerifyRequest& request,
                     const Progress& progress = {});
// The same from a problem's files, whose arrays may hold several runs. The case is completed from them.
Verdict verify_files(ProblemFiles& files, const SavedArrays& saved, const VerifyRequest& request,
                     const Progress& progress = {});
// A case that is too large to judge is refused before anything is read. The inputs are the given arrays, those of
// the file `inputs` if it has a name, and the folder's.
ProblemFiles open_verify_files(const fs::path& path, const std::vector<std::string>& settings, Arrays arrays,
                               const fs::path& inputs, const VerifyRequest& request);
void add_inputs(ProblemFiles& files, const fs::path& inputs);
Result verdict_result(const Verdict& verdict, const Case& c);

// The catalogue: proved goldens, each of which exists to catch a named mistake.
struct Catalogue {
  fs::path folder;                // holds catalogue.json, and one run folder for each entry
  std::vector<std::string> only;  // shell patterns for the names; empty for all
};

Result list_catalogue(const Catalogue& catalogue);

// Computes every entry afresh from catalogue.json.
Result generate_catalogue(const Catalogue& catalogue, const fs::path& target, bool replace,
                          const Progress& progress = {});

struct Examination {
  std::vector<std::string> program;  // gets two more arguments: a folder, and the file to write
  VerifyOptions options;
  double timeout = 60;
  std::optional<fs::path> junit;
};

// A program that ends with this status declares that it does not implement the case.
inline constexpr int skip_status = 77;

Result judge_program(const Catalogue& catalogue, const Examination& examination, const Progress& progress = {});

struct LawRequest {
  double until = 0.5;
  bool best_delta = true;
};
Result analyze_command(const Case& c, const std::vector<std::string>& at, const LawRequest& request = {});

// For several spikes, from a start that is random or given by its overlaps.
void add_permutations(const Case& c, double level, Result& result);

// P(T ≤ t) with its error at each of `steps`, or at 200 steps that span the law; and the deciles.
Json hitting_law_curve(const Case& c, double until, std::vector<double> steps);

}  // namespace sgdref
