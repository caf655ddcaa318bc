// Inputs from a user's arrays that are not the papers': those of a custom model, the numbers of an update for each
// step, and the choice of each step's samples.
#pragma once

#include "sgdref/case/inputs.hpp"
#include "sgdref/io/array.hpp"

namespace sgdref {

// Gives each input of a custom model one row for each sample. Returns their number, if any input is given.
std::optional<std::uint64_t> line_up_inputs(const Case& c, Arrays& arrays);
Inputs given_custom_inputs(const Case& c, Arrays& arrays);

// Moves arrays such as momentum.npy into the case, as lists.
void take_schedules(Case& c, Arrays& arrays);

// Which of the samples each step takes.
struct Batches {
  decltype(Inputs::rows) rows;
  decltype(Inputs::samples_at) samples_at;
  decltype(Inputs::taken) taken;
};
// As rows.npy lists them, out of `count` samples.
Batches listed_batches(Case& c, Array rows, std::optional<std::uint64_t> count);
// In their order. If the last step has fewer than a batch left, it takes those.
Batches batches_in_order(Case& c, std::uint64_t count);

}  // namespace sgdref
