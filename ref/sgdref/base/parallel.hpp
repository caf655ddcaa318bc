// Numbered tasks on several threads.
#pragma once

#include <cstddef>
#include <functional>

#include "sgdref/base/progress.hpp"

namespace sgdref {

// `threads`, or the number of cores that this process may use when it is 0.
std::size_t thread_count(std::size_t threads);

// A task gets its number, its thread's number, and a Progress of its own that throws once the job is given up.
using Task = std::function<void(std::size_t task, std::size_t thread, const Progress& progress)>;

// Starts tasks 0 … count − 1 in order. The first exception stops the others and is rethrown.
void parallel_for(std::size_t count, std::size_t threads, const Task& task, const Progress& progress = {});

}  // namespace sgdref
