// Runs another program, with no shell between.
#pragma once

#include <string>
#include <vector>

#include "sgdref/base/progress.hpp"
#include "sgdref/io/files.hpp"

namespace sgdref {

struct Ending {
  enum class How { exited, killed, timed_out, not_started };
  How how = How::exited;
  int code = 0;  // the exit status, the signal, or errno

  [[nodiscard]] bool well() const { return how == How::exited && code == 0; }
  [[nodiscard]] std::string text() const;
};

// Its output and errors go to the file `log`. At the time limit it is killed, with all that it started.
Ending run_process(const std::vector<std::string>& arguments, const fs::path& log, double seconds,
                   const Progress& progress = {});

}  // namespace sgdref
