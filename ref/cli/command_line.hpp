// The command line: its commands, their options, and the call that each one makes.
#pragma once

#include "sgdref/commands/commands.hpp"

namespace sgdref {

// Does what the line asks. The result's text is what to print, so with --json it is the JSON.
Result carry_out(int argc, char** argv, const Progress& progress);

}  // namespace sgdref
