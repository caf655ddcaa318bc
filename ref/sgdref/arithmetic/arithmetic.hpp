// The operations in any scalar. Float, double and the emulated formats run this very text: what is tuned for them
// is the three loops under it, in linalg/primitives.hpp.
#pragma once

#include <span>

#include "sgdref/arithmetic/entrywise.hpp"
#include "sgdref/arithmetic/opaque.hpp"
#include "sgdref/arithmetic/settings.hpp"
#include "sgdref/base/progress.hpp"
#include "sgdref/linalg/factor.hpp"
#include "sgdref/program/narrowing.hpp"

namespace sgdref {

// The operations polar, q_factor, solve and opaque, which take whole matrices.
template <Scalar S>
Matrix<S> on_whole_matrices(const Value::Node& node, std::vector<Matrix<S>> in) {
  if (node.operation == Operation::polar) return polar_factor(std::move(in[0]));
  if (node.operation == Operation::q_factor) return q_factor(std::move(in[0]));
  if (node.operation == Operation::solve) return solve(in[0], in[1]);
  return (*std::get<std::shared_ptr<const Opaque>>(node.extra))(std::move(in));
}

inline Matrix<Emulated> cut_to(const Rounder& format, const Matrix<Emulated>& A) {
  const Scoped<Rounder> cutting(emulation.store, format);
  return entrywise<Emulated>([](Emulated a) { return Emulated(a.value()); }, A);
}

// It has the members that a Machine asks of an arithmetic.
template <Scalar S>
class Arithmetic : public Settings<S> {
 public:
  using Settings<S>::Settings;
  using Array = Matrix<S>;  // its shape is the instruction's, whatever the matrix says

  [[nodiscard]] Purpose purpose() const { return Purpose::run; }

  // The given entries in S. Doubles need no copy.
  const Array* load(const Given& given, Array& own) const;
  void fill_with_zeros(Array& out, std::size_t rows, std::size_t columns) const { out = Array(rows, columns); }
  void execute(const Instruction& instruction, std::span<const Array* const> in, Array& out, Moment moment) const;
  void execute_on_numbers(Operation operation, const Array& a, const Array& b, Array& out) const {
    if (out.size() != 1) out.reshape(1, 1);
    out[0] = of_two_numbers(operation, a[0], b[0]);
  }

 private:
  void multiply(const Instruction& instruction, const S* a, const S* b, Array& result) const;
  void add_products(const Instruction& instruction, const S* a, const S* g, S* out, Moment moment) const;
};

template <Scalar S>
const Matrix<S>* Arithmetic<S>::load(const Given& given, Array& own) const {
  if constexpr (std::is_same_v<S, double>) return given.entries;
  own.assign([](double a) { return S(a); }, *given.entries);
  return &own;
}

// Column j gains Σ_k g(k, j) a_k. Each product is rounded in the model's format, and each sum in the update's.
template <Scalar S>
void Arithmetic<S>::add_products(const Instruction& instruction, const S* a, const S* g, S* out,
                                 Moment moment) const {
  const std::size_t N = instruction.operands[0].rows;
  const std::size_t count = instruction.operands[0].columns;
  const std::size_t columns = instruction.node().columns;
  if constexpr (is_native<S>) return add_products_in_tiles(N, count, columns, a, g, count, out, moment.piece == 0);
  Array products;
  for (std::size_t j = 0; j < columns; ++j) {
    for (std::size_t k = 0; k < count; ++k) {
      const auto product = [c = g[k + j * count], ak = a + k * N](std::size_t i) { return S(c * ak[i]); };
      S* sum = out + j * N;
      if (k == 0 && moment.piece == 0) {
        fill_each(N, sum, product);
      } else if constexpr (std::is_same_v<S, Emulated>) {
        products.reshape(N, 1);
        fill_each(N, products.data(), product);
        const auto in_the_update = this->open(moment.t);
        fill_each(N, sum, [sum, terms = products.data()](std::size_t i) { return sum[i] + terms[i]; });
      } else {
        fill_each(N, sum, [sum, product](std::size_t i) { return S(sum[i] + product(i)); });
      }
    }
  }
}

template <Scalar S>
void Arithmetic<S>::multiply(const Instruction& instruction, const S* a, const S* b, Array& result) const {
  const Value::Node& node = instruction.node();
  const Operand& A = instruction.operands[0];
  if (node.operation == Operation::column_dots) {
    for (std::size_t j = 0; j < node.columns; ++j) result[j] = dot(A.rows, a + j * A.rows, b + j * A.rows);
  } else if (node.operation == Operation::inner) {
    const auto first_of_group = [&](std::size_t j) {
      return A.columns == node.rows ? 0 : j / (node.columns / node.groups()) * node.rows;
    };
    // Four columns of b at a time, which stay in the cache.
    for (std::size_t first = 0; first < node.columns; first += 4) {
      for (std::size_t i = 0; i < node.rows; ++i) {
        for (std::size_t j = first; j < std::min(node.columns, first + 4); ++j)
          result(i, j) = dot(A.rows, a + (i + first_of_group(j)) * A.rows, b + j * A.rows);
      }
    }
  } else if constexpr (is_native<S>) {
    // So many columns of a at a time, each of which the CPU then reads ahead.
    const std::size_t depth = A.size() > (1 << 17) ? 16 : A.columns;
    std::fill_n(result.data(), result.size(), S(0.0));
    for (std::size_t k = 0; k < A.columns; k += depth) {
      add_products_in_tiles(A.rows, std::min(depth, A.columns - k), node.columns, a + k * A.rows, b + k, A.columns,
                            result.data(), false);
    }
  } else {
    for (std::size_t j = 0; j < node.columns; ++j)
      weighted_sum(A.columns, A.rows, b + j * A.columns, a, result.column(j));
  }
}

template <Scalar S>
void Arithmetic<S>::execute(const Instruction& instruction, std::span<const Array* const> in, Array& result,
                            Moment moment) const {
  const Value::Node& node = instruction.node();
  if (node.operation == Operation::require)
    return check_entries(node, [a = in[0]->data()](std::size_t i) { return math::approx(a[i]); });
  result.reshape(node.rows, node.columns);
  S* out = result.data();
  if (node.operation == Operation::constant) {
    const auto* entries = std::get_if<Matrix<double>>(&node.extra);
    for (std::size_t i = 0; i < node.size(); ++i) out[i] = S(entries != nullptr ? (*entries)[i] : node.numbers[0]);
    return;
  }
  const S* a = in[0]->data();
  const S* b = in[in.size() > 1 ? 1 : 0]->data();
  const Operand& A = instruction.operands[0];

  switch (node.operation) {
    // clang-format off
    case Operation::negate: case Operation::add: case Operation::subtract: case Operation::multiply:
    case Operation::divide: case Operation::min: case Operation::function: case Operation::sigmoid:
    case Operation::softplus: case Operation::sinc: case Operation::by_sign: case Operation::choose:
      return entry_by_entry<S>(instruction, std::array{a, b, in.back()->data()}, out);

    case Operation::copy: case Operation::transpose: case Operation::block: case Operation::broadcast:
    case Operation::above: case Operation::beside: case Operation::gather:
      return move_entries(instruction, a, b, out);
      // clang-format on

    case Operation::one_hot:
      result = rounded_to<S>(one_hot_columns(node, [a](std::size_t j) { return math::approx(a[j]); }));
      return;

    case Operation::narrow: {
      Matrix<double> entries = approx(*in[0]);
      narrow_entries(std::get<Narrowing>(node.extra), moment.t, entries);
      return fill_each(node.size(), out, [v = entries.data()](std::size_t i) { return S(v[i]); });
    }

    case Operation::inner:
    case Operation::product:
    case Operation::column_dots:
      if constexpr (std::is_same_v<S, Emulated>) {
        if (emulation.cut) {
          // Each factor is cut once, and not in every sum that has it.
          const std::array factors{cut_to(*emulation.cut, *in[0]), cut_to(*emulation.cut, *in[1])};
          const Scoped<std::optional<Rounder>> no_more(emulation.cut, std::nullopt);
          return multiply(instruction, factors[0].data(), factors[1].data(), result);
        }
      }
      return multiply(instruction, a, b, result);

    case Operation::batch_sum:
      if (moment.piece == 0) std::copy_n(a, A.rows, out);
      for (std::size_t k = moment.piece == 0 ? 1 : 0; k < A.columns; ++k)
        fill_each(A.rows, out, [out, term = a + k * A.rows](std::size_t i) { return S(out[i] + term[i]); });
      return;
    case Operation::batch_product:
      return add_products(instruction, a, b, out, moment);

    case Operation::polar:
    case Operation::q_factor:
    case Operation::solve:
    case Operation::opaque: {
      std::vector<Array> operands;
      for (std::size_t k = 0; k < in.size(); ++k)
        operands.emplace_back(*in[k]).reshape(instruction.operands[k].rows, instruction.operands[k].columns);
      result = on_whole_matrices(node, std::move(operands));
      return;
    }

    // clang-format off
    case Operation::variable: case Operation::input: case Operation::constant: case Operation::reshape:
    case Operation::require: case Operation::allow: case Operation::with_gradient:
      break;
      // clang-format on
  }
  unhandled_enumerator();
}

// The library's own are compiled once, in arithmetic.cpp.
extern template class Arithmetic<float>;
extern template class Arithmetic<double>;
extern template class Arithmetic<DoubleDouble>;
extern template class Arithmetic<Quad>;
extern template class Arithmetic<Real>;
extern template class Arithmetic<Interval>;
extern template class Arithmetic<Emulated>;

}  // namespace sgdref
