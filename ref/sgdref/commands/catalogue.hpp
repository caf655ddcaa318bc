// The catalogue: proved goldens, each of which exists to catch a named mistake.
#pragma once

#include "sgdref/commands/commands.hpp"

namespace sgdref {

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

}  // namespace sgdref
