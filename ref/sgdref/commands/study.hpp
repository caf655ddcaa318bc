// `study`.
#pragma once

#include "sgdref/commands/commands.hpp"
#include "sgdref/experiments/precision_study.hpp"

namespace sgdref {

struct StudyRequest {
  std::vector<std::string> precisions{"quad",     "double",         "float",    "tf32",        "half",
                                      "bfloat16", "bfloat16+float", "amp-half", "amp-bfloat16"};
  std::optional<Format> search_accumulator;
  StudyOptions options;
  bool search = true;  // for the fewest bits
};

Result study_command(const Case& c, const StudyRequest& request, const fs::path& folder, bool replace,
                     const Progress& progress = {});

}  // namespace sgdref
