#include "sgdref/theory/lane_arithmetic.hpp"

namespace sgdref {
namespace {

// A factorisation branches on its entries, so each lane takes its own.
Matrix<Lanes> lane_by_lane(const Instruction& instruction, std::span<const Matrix<Lanes>* const> in) {
  const Value::Node& node = instruction.node();
  Matrix<Lanes> all(node.rows, node.columns);
  for (std::size_t lane = 0; lane < Lanes::count; ++lane) {
    std::vector<Matrix<double>> operands;
    for (std::size_t k = 0; k < in.size(); ++k)
      operands.emplace_back(lane_of(*in[k], lane))
          .reshape(instruction.operands[k].rows, instruction.operands[k].columns);
    try {
      const Matrix<double> one = on_whole_matrices(node, std::move(operands));
      for (std::size_t i = 0; i < all.size(); ++i) all[i][lane] = one[i];
    } catch (const Breakdown&) {
      for (std::size_t i = 0; i < all.size(); ++i) all[i][lane] = NAN;
    }
  }
  return all;
}

// Sums are short here, and their order does not matter.
Lanes short_dot(std::size_t n, const Lanes* a, const Lanes* b) {
  Lanes sum;
  for (std::size_t i = 0; i < n; ++i) sum = sum + a[i] * b[i];
  return sum;
}

}  // namespace

void LaneArithmetic::execute(const Instruction& instruction, std::span<const Array* const> in, Array& out,
                             Moment moment) const {
  const Value::Node& node = instruction.node();
  const Operation operation = node.operation;
  if (operation == Operation::require) return;
  if (operation == Operation::polar || operation == Operation::q_factor || operation == Operation::solve) {
    out = lane_by_lane(instruction, in);
  } else if (operation == Operation::choose) {
    out.reshape(node.rows, node.columns);
    for (std::size_t i = 0; i < out.size(); ++i)
      out[i] = lanewise([](double c, double a, double b) { return c > 0 ? a : b; }, (*in[0])[i], (*in[1])[i],
                        (*in[2])[i]);
  } else if (operation == Operation::column_dots || (operation == Operation::inner && node.groups() == 1)) {
    out.reshape(node.rows, node.columns);
    simd::vectorised([&, n = instruction.operands[0].rows] {
      for (std::size_t j = 0; j < node.columns; ++j) {
        for (std::size_t i = 0; i < node.rows; ++i)
          out(i, j) =
              short_dot(n, in[0]->data() + (operation == Operation::inner ? i : j) * n, in[1]->data() + j * n);
      }
    });
  } else {
    Arithmetic<Lanes>::execute(instruction, in, out, moment);
  }
}

}  // namespace sgdref
