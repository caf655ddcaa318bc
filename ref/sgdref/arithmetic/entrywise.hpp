// The operations that work entry by entry, and those that only move entries. Every arithmetic shares these loops.
// An array is read as a[i] and written by store(out, i, s), so it may be a pointer or a view of several planes.
#pragma once

#include <boost/container/static_vector.hpp>

#include <algorithm>

#include "sgdref/program/program.hpp"

namespace sgdref {

template <class S>
void store(S* out, std::size_t i, const S& s) {
  out[i] = s;
}

// out = f(a, b), where an axis of length 1 is repeated.
template <Scalar S, class In, class Out, class F>
void each_pair(const Instruction& instruction, In a, In b, Out out, const F& f) {
  const Operand& A = instruction.operands[0];
  const Operand& B = instruction.operands[1];
  const std::size_t size = instruction.node().size();
  const bool one_run = (A.size() == size || A.size() == 1) && (B.size() == size || B.size() == 1);
  const std::size_t n = one_run ? size : instruction.node().rows;
  for (std::size_t j = 0; j * n < size; ++j) {
    const In x = a + (A.columns == 1 ? 0 : j * A.rows);
    const In y = b + (B.columns == 1 ? 0 : j * B.rows);
    const Out z = out + j * n;
    if ((one_run ? A.size() : A.rows) == 1) {
      each<S>(n, [f, c = S(x[0]), y, z](std::size_t i) { store(z, i, S(f(c, y[i]))); });
    } else if ((one_run ? B.size() : B.rows) == 1) {
      each<S>(n, [f, x, c = S(y[0]), z](std::size_t i) { store(z, i, S(f(x[i], c))); });
    } else {
      each<S>(n, [f, x, y, z](std::size_t i) { store(z, i, S(f(x[i], y[i]))); });
    }
  }
}

// out = f(a, c, b), where c has one number for each column, or one for all.
template <Scalar S, class In, class Out, class F>
void each_with_factor(const Instruction& instruction, const std::array<In, 3>& in, Out out, const F& f) {
  const std::size_t runs = instruction.operands[1].size();
  const std::size_t n = instruction.node().size() / runs;
  for (std::size_t j = 0; j < runs; ++j) {
    each<S>(n, [f, a = in[0] + j * n, c = S(in[1][j]), b = in[2] + j * n, z = out + j * n](std::size_t i) {
      store(z, i, S(f(a[i], c, b[i])));
    });
  }
}

template <Scalar S, class In, class Out>
void function_of_each(Function f, std::size_t n, In a, Out out) {
  if constexpr (is_native<S>) {
    if (f == Function::sqrt) return fill_each(n, out, [a](std::size_t i) { return std::sqrt(a[i]); });
  }
  std::size_t first = 0;
  if constexpr (requires { Adapter<S>::as_pair(a[0]); }) {
    for (; first + 4 <= n;) {
      boost::container::static_vector<DoubleDouble, 64> values;
      for (std::size_t i = first; i < std::min(n, first + values.capacity()); ++i)
        values.push_back(Adapter<S>::as_pair(a[i]));
      settle_each(f, {values.data(), values.size()});
      for (const DoubleDouble& value : values) {
        store(out, first,
              std::isnan(value.high) ? Adapter<S>::apply(f, a[first]) : Adapter<S>::from_pair(f, a[first], value));
        ++first;
      }
    }
  }
  for (std::size_t i = first; i < n; ++i) store(out, i, Adapter<S>::apply(f, a[i]));
}

// + − × ÷ of two numbers. Most operations of a small step are these, so they skip all that arrays need.
template <Scalar S>
S of_two_numbers(Operation operation, const S& a, const S& b) {
  if (operation == Operation::multiply) return a * b;
  if (operation == Operation::subtract) return a - b;
  return operation == Operation::add ? S(a + b) : S(a / b);
}

// `in` has the operands, and the last one again in the places that are left.
template <Scalar S, class In, class Out>
void entry_by_entry(const Instruction& instruction, const std::array<In, 3>& in, Out out) {
  const Value::Node& node = instruction.node();
  const In a = in[0];
  const In b = in[1];
  const auto one_by_one = [&](const auto& entry) {
    for (std::size_t i = 0; i < node.size(); ++i) store(out, i, S(entry(i)));
  };
  const auto pairs = [&](const auto& f) { each_pair<S>(instruction, a, b, out, f); };
  const Operation operation = node.operation;
  // clang-format off
  if (instruction.with_factor && operation == Operation::add) return each_with_factor<S>(instruction, in, out, [](const S& x, const S& c, const S& y) { return x + c * y; });
  if (instruction.with_factor) return each_with_factor<S>(instruction, in, out, [](const S& x, const S& c, const S& y) { return x - c * y; });
  if (operation == Operation::add) return pairs([](const S& x, const S& y) { return x + y; });
  if (operation == Operation::subtract) return pairs([](const S& x, const S& y) { return x - y; });
  if (operation == Operation::multiply) return pairs([](const S& x, const S& y) { return x * y; });
  if (operation == Operation::divide) return pairs([](const S& x, const S& y) { return x / y; });
  if (operation == Operation::negate) return one_by_one([&](std::size_t i) { return -a[i]; });
  if (operation == Operation::min) return one_by_one([&](std::size_t i) { return math::min<S>(a[i], b[i]); });
  if (operation == Operation::function) return function_of_each<S>(static_cast<Function>(node.kind), node.size(), a, out);
  if (operation == Operation::sigmoid) return one_by_one([&](std::size_t i) { return math::sigmoid<S>(a[i]); });
  if (operation == Operation::softplus) return one_by_one([&](std::size_t i) { return math::softplus<S>(a[i]); });
  if (operation == Operation::sinc) return one_by_one([&](std::size_t i) { return math::sinc<S>(a[i]); });
  if (operation == Operation::by_sign) return one_by_one([&](std::size_t i) { return math::by_sign<S>(a[i], node.numbers[0], node.numbers[1]); });
  if (operation == Operation::choose) return one_by_one([&](std::size_t i) { return math::approx<S>(a[i]) > 0 ? b[i] : in[2][i]; });
  // clang-format on
  unhandled_enumerator();
}

// copy, transpose, block, broadcast, gather, above and beside. The last two have a second operand b.
template <class T>
void move_entries(const Instruction& instruction, const T* a, const T* b, T* out) {
  const Value::Node& node = instruction.node();
  const Operand& A = instruction.operands[0];
  if (node.operation == Operation::copy || node.operation == Operation::beside) {
    std::copy_n(b, node.size() - A.size(), std::copy_n(a, A.size(), out));
    return;
  }
  if (const auto* places = std::get_if<Value::Places>(&node.extra)) {
    std::ranges::transform(**places, out, [a](std::uint32_t i) { return i == nowhere ? T(0.0) : a[i]; });
    return;
  }
  for (std::size_t j = 0; j < node.columns; ++j, out += node.rows) {
    if (node.operation == Operation::transpose) {
      for (std::size_t i = 0; i < node.rows; ++i) out[i] = a[j + i * A.rows];
    } else if (node.operation == Operation::above) {
      const std::size_t rest = node.rows - A.rows;
      std::copy_n(b + j * rest, rest, std::copy_n(a + j * A.rows, A.rows, out));
    } else if (node.operation == Operation::block) {
      const auto row = static_cast<std::size_t>(node.numbers[0]);
      const auto column = static_cast<std::size_t>(node.numbers[1]);
      std::copy_n(a + row + (column + j) * A.rows, node.rows, out);
    } else {
      const T* column = a + (A.columns == 1 ? 0 : j * A.rows);
      for (std::size_t i = 0; i < node.rows; ++i) out[i] = column[A.rows == 1 ? 0 : i];
    }
  }
}

// The operation `one_hot`. `entry(j)` is a double near that entry.
template <class Entry>
Matrix<double> one_hot_columns(const Value::Node& node, const Entry& entry) {
  Matrix<double> H(node.rows, node.columns);
  for (std::size_t j = 0; j < node.columns; ++j) {
    const double k = entry(j);
    if (!(k >= 0 && k < static_cast<double>(node.rows) && k == std::floor(k)))
      std::get<Value::Failure>(node.extra)(k);
    H(static_cast<std::size_t>(k), j) = 1;
  }
  return H;
}

// The operation `require`. `entry(i)` is a double near that entry.
template <class Entry>
void check_entries(const Value::Node& node, const Entry& entry) {
  const auto condition = static_cast<Condition>(node.kind);
  const double limit = node.numbers[0];
  for (std::size_t i = 0, size = node.size(); i < size; ++i) {
    if (!holds(condition, entry(i), limit)) std::get<Value::Failure>(node.extra)(entry(i));
  }
}

}  // namespace sgdref
