#include "sgdref/bound/bound_arithmetic.hpp"

#include "sgdref/arithmetic/arithmetic.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/bound/allowances.hpp"
#include "sgdref/bound/scaled_factors.hpp"
#include "sgdref/bound/shadows.hpp"

namespace sgdref {
namespace {

using Operands = std::span<const Planes* const>;

template <Scalar V>
void set_constant(const Value::Node& node, Planes& out) {
  const auto* entries = std::get_if<Matrix<double>>(&node.extra);
  const View<V, double> view = room_in<V>(out, node.rows, node.columns);
  for (std::size_t i = 0; i < node.size(); ++i)
    store(view, i, Tracked<V>(entries != nullptr ? (*entries)[i] : node.numbers[0]));
}

template <Scalar V>
void entry_by_entry_on_planes(const Instruction& instruction, Operands in, Planes& out) {
  // The result may take the place of an operand, so the operands' views come first.
  const std::array views{view_of<V>(*in[0]), view_of<V>(*in[in.size() > 1 ? 1 : 0]), view_of<V>(*in.back())};
  entry_by_entry<Tracked<V>>(instruction, views,
                             room_in<V>(out, instruction.node().rows, instruction.node().columns));
}

void move_planes(const Instruction& instruction, const Planes& A, const Planes& B, Planes& out) {
  const Value::Node& node = instruction.node();
  if (node.operation == Operation::copy) return out.copy(A);
  out.make_room(node.rows, node.columns, !A.wide.empty());
  const auto move = [&](const double* a, const double* b, Matrix<double>& plane) {
    move_entries(instruction, a, b, plane.data());
  };
  move(A.high().data(), B.high().data(), out.own);
  move(errors_of(A), errors_of(B), out.error);
  move(masses_of(A), masses_of(B), out.mass);
  out.mass.assign([](double m) { return std::abs(m); }, out.mass);
  if (!A.wide.empty()) return move_entries(instruction, A.wide.data(), B.wide.data(), out.wide.data());
  move(or_zeros(A.low, A.size()), or_zeros(B.low, B.size()), out.low);
}

// Each library factorises in its own way, so the errors of our way would say nothing. The result has none, and the
// test of the new state (judge/point_tests.cpp) bounds a factorisation in norm. Compiled code runs number by
// number.
template <Scalar V>
void on_whole_planes(const Instruction& instruction, Operands in, Planes& out) {
  const auto operands = [&]<class S>(const auto& entry) {
    std::vector<Matrix<S>> all;
    for (std::size_t k = 0; k < in.size(); ++k) {
      Matrix<S>& A = all.emplace_back(instruction.operands[k].rows, instruction.operands[k].columns);
      const View<V> view = view_of<V>(*in[k]);
      for (std::size_t i = 0; i < A.size(); ++i) A[i] = entry(view[i]);
    }
    return all;
  };
  const Value::Node& node = instruction.node();
  const auto* opaque = std::get_if<std::shared_ptr<const Opaque>>(&node.extra);
  if (opaque == nullptr)
    return out.set_exactly(
        on_whole_matrices(node, operands.template operator()<V>([](const Tracked<V>& s) { return s.value; })));
  const Matrix<Tracked<V>> result = (**opaque)(operands.template operator()<Tracked<V>>(std::identity{}));
  const View<V, double> view = room_in<V>(out, node.rows, node.columns);
  for (std::size_t i = 0; i < node.size(); ++i) store(view, i, result[i]);
}

}  // namespace

Roundoff BoundArithmetic::at(std::uint64_t t, Zone zone) const {
  Roundoff allowed = zone.model ? model : update;
  allowed.sums = sums;
  if (has_shadows && zone.measured) allowed = roundoff_of_shadows(allowed.precision);
  allowed.drift = std::min(2 * start_distance + static_cast<double>(t) * drift_per_step,
                           std::max(limits::start_defect, 2 * start_distance) + 2 * drift_per_step);
  return allowed;
}

const Planes* BoundArithmetic::load(const Given& given, Planes& own) const {
  set_given(own, *given.entries, is_wide());
  if (given.printing) add_errors(own, printing_errors(given.printing, *given.entries));
  return &own;
}

void BoundArithmetic::fill_with_zeros(Planes& out, std::size_t rows, std::size_t columns) const {
  if (is_wide()) return out.set_exactly(Matrix<Real>(rows, columns));
  out.set_exactly(Matrix<double>(rows, columns));
}

void BoundArithmetic::sum_over_batch(const Instruction& instruction, Operands in, Planes& out, Moment moment) {
  const Value::Node& node = instruction.node();
  const ProductShape shape{node.rows, instruction.operands[0].columns, node.columns, false};
  const bool of_products = node.operation == Operation::batch_product;
  Planes ones;
  if (!of_products) {
    fill_with_zeros(ones, shape.n, 1);
    std::fill_n(ones.own.data(), shape.n, 1.0);
    std::ranges::fill(ones.wide, Real(1.0));
  }
  const Factor A(*in[0]);
  const Factor B(of_products ? *in[1] : ones);
  OpenSums& open_sums = over_batch_[instruction.slot];
  if (moment.piece == 0) open_sums.open(out, node.rows, node.columns, is_wide());
  open_sums.add(shape, A, B, false);
  if (sums == Sums::sharp) open_sums.follow_partial_sums(shape, A, B);
  if (moment.piece + 1 < node.loop.pieces) return;
  const InForce in_the_update = open(moment.t);
  open_sums.close_batch(static_cast<double>(shape.n * node.loop.pieces), of_products ? &model : nullptr);
}

void BoundArithmetic::execute_on_numbers(Operation operation, const Planes& a, const Planes& b, Planes& out) const {
  in_exact_numbers(is_wide(), [&]<Scalar V>() {
    const Tracked<V> result = of_two_numbers(operation, view_of<V>(a)[0], view_of<V>(b)[0]);
    store(room_in<V>(out, 1, 1), 0, result);
  });
}

void BoundArithmetic::execute(const Instruction& instruction, Operands in, Planes& out, Moment moment) {
  const Value::Node& node = instruction.node();
  const bool leaves = node.operation == Operation::allow && Allowance(node.kind) == Allowance::out_of_shadows;
  if (!has_shadows || !(node.zone.measured || leaves) || node.operation == Operation::require)
    return by_the_rule(instruction, in, out, moment);
  if (leaves) return settle_shadows(*in[0], out);
  Matrix<double> shadows = carried_shadows(instruction, in, out);
  by_the_rule(instruction, in, out, moment);
  add_noise(instruction, in, node.zone.model ? model : update, std::move(shadows), out);
}

void BoundArithmetic::by_the_rule(const Instruction& instruction, Operands in, Planes& out, Moment moment) {
  const Value::Node& node = instruction.node();
  switch (node.operation) {
    case Operation::constant:
      return in_exact_numbers(is_wide(), [&]<Scalar V>() { set_constant<V>(node, out); });

    // clang-format off
    case Operation::negate: case Operation::add: case Operation::subtract: case Operation::multiply:
    case Operation::divide: case Operation::min: case Operation::function: case Operation::sigmoid:
    case Operation::softplus: case Operation::sinc: case Operation::by_sign: case Operation::choose:
      // clang-format on
      return in_exact_numbers(is_wide(), [&]<Scalar V>() { entry_by_entry_on_planes<V>(instruction, in, out); });

    // clang-format off
    case Operation::copy: case Operation::transpose: case Operation::block: case Operation::broadcast:
    case Operation::above: case Operation::beside: case Operation::gather:
      // clang-format on
      return move_planes(instruction, *in[0], *in.back(), out);

    case Operation::one_hot: {
      const Matrix<double> H = one_hot_columns(node, [a = in[0]->high().data()](std::size_t j) { return a[j]; });
      return is_wide() ? out.set_exactly(rounded_to<Real>(H)) : out.set_exactly(H);
    }

    case Operation::narrow:
      bound_scaled_factor(std::get<Narrowing>(node.extra), *in[0], out);
      return out.reshape(node.rows, node.columns);

    case Operation::inner:
      return multiply({node.rows, instruction.operands[0].rows, node.columns / node.groups()}, *in[0], *in[1], out,
                      node.kind != 0, node.groups());
    case Operation::product:
      return multiply({node.rows, instruction.operands[0].columns, node.columns, false}, *in[0], *in[1], out);
    case Operation::column_dots:
      return multiply_columns(node.columns, *in[0], *in[1], out);
    case Operation::batch_sum:
    case Operation::batch_product:
      return sum_over_batch(instruction, in, out, moment);

    case Operation::polar:
    case Operation::q_factor:
    case Operation::solve:
    case Operation::opaque:
      return in_exact_numbers(is_wide(), [&]<Scalar V>() { on_whole_planes<V>(instruction, in, out); });

    case Operation::require:
      return check_entries(node, [a = in[0]->high().data()](std::size_t i) { return a[i]; });
    case Operation::allow:
      if (&out != in[0]) out.copy(*in[0]);
      return apply_allowance(node, in.subspan(1), out);

    case Operation::variable:
    case Operation::input:
    case Operation::reshape:
    case Operation::with_gradient:
      break;
  }
  unhandled_enumerator();
}

}  // namespace sgdref
