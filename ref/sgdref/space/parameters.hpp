// What is trained: named arrays, each with a shape and a space. The first is of N×r, and the papers call it x.
//
// Logs and diagnoses handle a whole state at once, so all parameters also have a place in one table of r columns.
// It has x at the top. Each further parameter begins a new row and fills rows in C order, so that a number for each
// neuron is one row. What is left of its last row is zero.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "sgdref/base/shape.hpp"
#include "sgdref/space/space.hpp"

namespace sgdref {

struct Parameter {
  std::string name;  // of its array in a log
  std::size_t rows = 1;
  std::size_t columns = 1;
  Space space{Euclidean{}};
  std::size_t first_row = 0;  // in the table
  // As the user sees it. Its first axis runs down our columns, or with `transposed` its last.
  Shape shape;
  bool transposed = false;

  [[nodiscard]] std::size_t size() const { return rows * columns; }
  [[nodiscard]] std::size_t rows_in_table(std::size_t r) const { return (size() + r - 1) / r; }

  // From its entries in the order of a file, and back.
  [[nodiscard]] Matrix<double> from_c_order(Matrix<double> entries) const {
    entries.reshape(transposed ? rows : columns, transposed ? columns : rows);
    return transposed ? entries : transpose(entries);
  }
  [[nodiscard]] Matrix<double> in_c_order(const Matrix<double>& A) const { return transposed ? A : transpose(A); }

  // The row and the column of entry (i, j) in a table of r columns.
  [[nodiscard]] std::pair<std::size_t, std::size_t> place(std::size_t i, std::size_t j, std::size_t r) const {
    return {first_row + (i * columns + j) / r, (i * columns + j) % r};
  }

  // visit(k, row, column) for each of its entries, where k is counted down its own columns.
  template <class Visit>
  void for_each_place(std::size_t r, const Visit& visit) const {
    for (std::size_t i = 0, row = first_row, column = 0; i < rows; ++i) {
      for (std::size_t j = 0; j < columns; ++j) {
        visit(i + j * rows, row, column);
        if (++column == r) column = 0, ++row;
      }
    }
  }

  template <class S>
  [[nodiscard]] Matrix<S> taken_from(const Matrix<S>& table) const {
    if (columns == table.columns()) return rows_of(table, first_row, rows);
    Matrix<S> A(rows, columns);
    for_each_place(table.columns(), [&](std::size_t k, std::size_t i, std::size_t j) { A[k] = table(i, j); });
    return A;
  }

  template <class S>
  void put_into(Matrix<S>& table, const Matrix<S>& A) const {
    if (columns == table.columns()) {
      for (std::size_t j = 0; j < columns; ++j) std::copy_n(A.data() + j * rows, rows, table.column(j) + first_row);
      return;
    }
    for_each_place(table.columns(), [&](std::size_t k, std::size_t i, std::size_t j) { table(i, j) = A[k]; });
  }

  // Its rows of the table.
  [[nodiscard]] Value in_table(const Value& A, std::size_t r) const {
    if (columns == r) return A;
    const std::size_t left = rows_in_table(r) * r - size();
    const Value entries = flat(transpose(A));
    return transpose(
        reshape(left == 0 ? entries : above(entries, Value(Matrix<double>(left))), r, rows_in_table(r)));
  }
};

class Parameters {
 public:
  void add(Parameter parameter) {
    parameter.first_row = rows_;
    if (parameter.shape.empty() && !parameter.transposed)
      parameter.shape = parameter.rows > 1 ? Shape{parameter.rows, parameter.columns} : Shape{parameter.columns};
    list_.push_back(std::move(parameter));
    rows_ += list_.back().rows_in_table(columns());
  }

  [[nodiscard]] std::size_t size() const { return list_.size(); }
  const Parameter& operator[](std::size_t k) const { return list_[k]; }
  [[nodiscard]] auto begin() const { return list_.begin(); }
  [[nodiscard]] auto end() const { return list_.end(); }

  // Of the table.
  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t columns() const { return list_[0].columns; }

  // The number of the parameter to which a row of the table belongs.
  [[nodiscard]] std::size_t at_row(std::size_t row) const {
    return std::ranges::upper_bound(list_, row, {}, &Parameter::first_row) - list_.begin() - 1;
  }

  // The table whose parameter k is part(k).
  template <class S, class Part>
  [[nodiscard]] Matrix<S> table_of(const Part& part) const {
    if (size() == 1) return part(0);
    Matrix<S> table(rows(), columns());
    for (std::size_t k = 0; k < size(); ++k) list_[k].put_into<S>(table, part(k));
    return table;
  }

  [[nodiscard]] Value table_of(const Values& parts) const {
    Value table = parts[0];
    for (std::size_t k = 1; k < size(); ++k) table = above(table, list_[k].in_table(parts[k], columns()));
    return table;
  }

  // The first space that has a constraint, if any does. The conventions of an update are read for it.
  [[nodiscard]] Space manifold() const {
    const auto found = std::ranges::find_if(list_, [](const Parameter& p) { return p.space.constrained(); });
    return found != list_.end() ? found->space : list_[0].space;
  }

  // As in Space, for whole tables.
  template <Scalar S>
  [[nodiscard]] double distance(const Matrix<S>& X) const {
    if (size() == 1) return list_[0].space.distance(X);
    double all = 0;
    for (const Parameter& p : list_) all = std::hypot(all, p.space.distance(p.taken_from(X)));
    return all;
  }

  template <Scalar S>
  [[nodiscard]] Matrix<S> nearest(const Matrix<S>& X) const {
    return table_of<S>([&](std::size_t k) { return list_[k].space.nearest(list_[k].taken_from(X)); });
  }

  [[nodiscard]] Matrix<double> move_between(const Matrix<double>& X, const Matrix<double>& Y) const {
    return table_of<double>(
        [&](std::size_t k) { return list_[k].space.move_between(list_[k].taken_from(X), list_[k].taken_from(Y)); });
  }

 private:
  std::vector<Parameter> list_;
  std::size_t rows_ = 0;
};

}  // namespace sgdref
