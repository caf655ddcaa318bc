// The names of the allowances. Each says that right programs may compute an array in another way than the text
// does, with other rounding errors. A run passes the array on as it is. bound/allowances.cpp has the size and the
// reason of each, and docs/rule.md lists them.
#pragma once

namespace sgdref {

// After each name come the further arrays and the numbers that it takes, if any.
enum class Allowance {
  // What is counted.
  held_exactly,        // the array counts as data, with no error
  counted_as_numbers,  // how many times the spare roundings an expansion of its formula could cost
  rounded_once,        // it is one number, which a program is given
  share_of_itself,     // perhaps a relative error; a number of roundings
  never_larger,        // a size that no entry exceeds, whatever the errors before it are
  free_if_unbounded,   // an entry whose error has no finite bound is not tested

  // In a user's formulas.
  into_shadows,
  out_of_shadows,
  other_forms,    // sizes; so many roundings of them
  stored_narrow,  // sizes, of which a program in mixed precision has one more rounding
  in_bfloat16,    // a library holds it so, whatever the precision

  // In a model.
  cut_factors,
  slope_through_value,  // the function's value
  slope_across_kinks,   // the slope on the other side; whether the formula uses a min or max twice

  // In a norm, and in what is divided by one.
  norm_of_errors,  // the array whose norm this is
  sam_epsilon,
  sam_without_direction,  // the gradient and its norm; ρ
  clip_factor,            // the divisor before it is held to the limit, and the limit

  // In the move and the projection.
  return_by_subtraction,  // the shift that was added to x
  projector_as_matrix,    // x; how many factors are cut
  step_as_matrix,         // x
  forms_off_manifold,     // x and its defect

  // In a momentum's buffer M. The first number of each is the columns of a point, or 0 where there is no manifold.
  buffer_as_number,
  buffer_blended,    // the old M, and μ
  buffer_projected,  // the old M, the old and the new state, and the old state's defect
  buffer_turned,     // the old M, the move, and the new state less the one that the move leads to
  buffer_in_norm,
};

}  // namespace sgdref
