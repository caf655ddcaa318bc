// One example of each array operation, with what it must give, written out in plain loops.
#pragma once

#include "sgdref/arithmetic/machine.hpp"
#include "sgdref/program/batch.hpp"
#include "support/dice.hpp"

namespace sgdref::test {

using Exact = Matrix<Real>;

// A and B have one shape, with more rows than columns. Their entries lie in (−2, 2), and B's are at least ¼ from 0.
struct Example {
  std::string name;
  std::function<Value(const Value& A, const Value& B)> text;
  std::function<Exact(const Exact& A, const Exact& B)> expected;
  bool has_derivative = true;
};

inline Exact table(std::size_t rows, std::size_t columns,
                   const std::function<Real(std::size_t, std::size_t)>& entry) {
  Exact T(rows, columns);
  for (std::size_t k = 0; k < T.size(); ++k) T[k] = entry(k % rows, k / rows);
  return T;
}

inline Real sum_of(std::size_t n, const std::function<Real(std::size_t)>& term) {
  Real sum(0.0);
  for (std::size_t k = 0; k < n; ++k) sum = sum + term(k);
  return sum;
}

inline std::vector<Example> entrywise_examples() {
  std::vector<Example> all;
  const auto add = [&all](const char* name, const auto& f) {
    const auto expected = [f](const Exact& A, const Exact& B) {
      return table(A.rows(), A.columns(), [&](std::size_t i, std::size_t j) { return f(A(i, j), B(i, j)); });
    };
    all.push_back({name, f, expected});
  };
  // clang-format off
  add("negate", []<class S>(const S& a, const S& /*b*/) { return -a; });
  add("add", []<class S>(const S& a, const S& b) { return a + b; });
  add("subtract", []<class S>(const S& a, const S& b) { return a - b; });
  add("multiply", []<class S>(const S& a, const S& b) { return a * b * S(0.3); });
  add("divide", []<class S>(const S& a, const S& b) { return a / b; });
  add("min", []<class S>(const S& a, const S& b) { return math::min(a, b); });
  add("roots and logarithms", []<class S>(const S& /*a*/, const S& b) { return math::sqrt(b * b) + math::log(b * b) + math::log1p(b * b); });
  add("exp, tanh and erf", []<class S>(const S& a, const S& b) { return math::exp(a) + math::tanh(b) + math::erf(a); });
  add("sin, cos and atan", []<class S>(const S& a, const S& b) { return math::sin(a) + math::cos(b) + math::atan(a); });
  add("sigmoid and softplus", []<class S>(const S& a, const S& b) { return math::sigmoid(a) + math::softplus(b); });
  add("sinc", []<class S>(const S& /*a*/, const S& b) { return math::sinc(b); });
  add("by_sign", []<class S>(const S& a, const S& b) { return a * math::by_sign(b, -0.25, 1); });
  // clang-format on
  return all;
}

inline std::vector<Example> every_example() {
  using Index = std::size_t;
  using In = const Value&;
  std::vector<Example> all = entrywise_examples();
  // Each entry of the result as a function of its place, and the shape from that of A.
  const auto add = [&all](const char* name, const decltype(Example::text)& text,
                          const std::function<std::array<Index, 2>(Index, Index)>& shape,
                          const std::function<Real(const Exact&, const Exact&, Index, Index)>& entry,
                          bool derivative = true) {
    const auto expected = [shape, entry](const Exact& A, const Exact& B) {
      const auto [rows, columns] = shape(A.rows(), A.columns());
      return table(rows, columns, [&](Index i, Index j) { return entry(A, B, i, j); });
    };
    all.push_back({name, text, expected, derivative});
  };
  const auto same = [](Index m, Index r) { return std::array{m, r}; };
  // clang-format off
  add("choose", [](In A, In B) { return choose(B, A, B); }, same,
      [](auto& A, auto& B, Index i, Index j) { return B(i, j) > Real(0.0) ? A(i, j) : B(i, j); });
  add("a row times a column", [](In A, In B) { return rows_of(A, 1, 1) * column_of(B, 0); }, same,
      [](auto& A, auto& B, Index i, Index j) { return A(1, j) * B(i, 0); });
  add("an array over a row", [](In A, In B) { return A / rows_of(B, 0, 1); }, same,
      [](auto& A, auto& B, Index i, Index j) { return A(i, j) / B(0, j); });
  add("a sum with a factor for each column", [](In A, In B) { return A - rows_of(B, 0, 1) * B; }, same,
      [](auto& A, auto& B, Index i, Index j) { return A(i, j) - B(0, j) * B(i, j); });
  add("broadcast", [](In A, In /*B*/) { return broadcast(rows_of(A, 1, 1), A.rows(), A.columns()); }, same,
      [](auto& A, auto& /*B*/, Index /*i*/, Index j) { return A(1, j); });
  add("transpose", [](In A, In /*B*/) { return transpose(A); }, [](Index m, Index r) { return std::array{r, m}; },
      [](auto& A, auto& /*B*/, Index i, Index j) { return A(j, i); });
  add("reshape", [](In A, In /*B*/) { return reshape(A, A.columns(), A.rows()); }, [](Index m, Index r) { return std::array{r, m}; },
      [](auto& A, auto& /*B*/, Index i, Index j) { return A[i + j * A.columns()]; });
  add("above", [](In A, In B) { return above(A, rows_of(B, 1, 1)); }, [](Index m, Index r) { return std::array{m + 1, r}; },
      [](auto& A, auto& B, Index i, Index j) { return i < A.rows() ? A(i, j) : B(1, j); });
  add("beside", [](In A, In B) { return beside(column_of(B, B.columns() - 1), A); }, [](Index m, Index r) { return std::array{m, r + 1}; },
      [](auto& A, auto& B, Index i, Index j) { return j == 0 ? B(i, B.columns() - 1) : A(i, j - 1); });
  add("gather", [](In A, In /*B*/) { return gather(A, std::make_shared<const std::vector<std::uint32_t>>(std::vector{1U, nowhere, 0U})); },
      [](Index /*m*/, Index /*r*/) { return std::array<Index, 2>{3, 1}; },
      [](auto& A, auto& /*B*/, Index i, Index /*j*/) { return i == 1 ? Real(0.0) : A[i == 0 ? 1 : 0]; });
  add("inner_by_groups", [](In A, In B) { return inner_by_groups(beside(A, B), beside(B, B), 2); }, [](Index /*m*/, Index r) { return std::array{r, 2 * r}; },
      [](auto& A, auto& B, Index i, Index j) { return sum_of(A.rows(), [&](Index k) { return (j < A.columns() ? A : B)(k, i) * B(k, j % A.columns()); }); }, false);
  add("inner", [](In A, In B) { return inner(A, B); }, [](Index /*m*/, Index r) { return std::array{r, r}; },
      [](auto& A, auto& B, Index i, Index j) { return sum_of(A.rows(), [&](Index k) { return A(k, i) * B(k, j); }); });
  add("product", [](In A, In B) { return product(0.3 * A, rows_of(B, 0, B.columns())); }, same,
      [](auto& A, auto& B, Index i, Index j) { return sum_of(A.columns(), [&](Index k) { return Real(0.3) * A(i, k) * B(k, j); }); });
  add("column_dots", [](In A, In B) { return column_dots(A / B, A); }, [](Index /*m*/, Index r) { return std::array{Index{1}, r}; },
      [](auto& A, auto& B, Index /*i*/, Index j) { return sum_of(A.rows(), [&](Index k) { return A(k, j) / B(k, j) * A(k, j); }); });
  add("batch_sum", [](In A, In /*B*/) { return Batch{}.sum(transpose(A)); }, [](Index /*m*/, Index r) { return std::array{r, Index{1}}; },
      [](auto& A, auto& /*B*/, Index i, Index /*j*/) { return sum_of(A.rows(), [&](Index k) { return A(k, i); }); }, false);
  add("batch_product", [](In A, In B) { return Batch{}.outer(transpose(A), transpose(A / B)); }, [](Index /*m*/, Index r) { return std::array{r, r}; },
      [](auto& A, auto& B, Index i, Index j) { return sum_of(A.rows(), [&](Index k) { return A(k, i) * A(k, j) / B(k, j); }); }, false);
  // clang-format on
  return all;
}

// Such an A and B, of up to so many rows. Their entries have eight bits, so that every format here holds them.
inline std::array<Matrix<double>, 2> example_operands(Dice& dice, int most_rows) {
  const int columns = dice.between(1, 4);
  Matrix<double> A(dice.between(columns + 1, most_rows), columns);
  Matrix<double> B = A;
  Dice bulk = dice.fork();
  for (std::size_t k = 0; k < A.size(); ++k) {
    A[k] = (2 * bulk.between(-128, 127) + 1) / 128.0;  // odd, and so never equal to B's
    B[k] = bulk.between(16, 127) / 64.0 * (bulk.between(0, 1) == 0 ? -1 : 1);
  }
  return {A, B};
}

}  // namespace sgdref::test
