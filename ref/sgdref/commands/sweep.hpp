// `sweep`.
#pragma once

#include "sgdref/commands/commands.hpp"
#include "sgdref/experiments/sweep_plan.hpp"

namespace sgdref {

// Does the shard's runs that the folder lacks. Whichever process finds the sweep complete writes the results.
Result sweep_command(const Sweep& request, const fs::path& folder, const std::optional<Shard>& asked = {},
                     std::size_t threads = 0, const Progress& progress = {});

}  // namespace sgdref
