#include "sgdref/linalg/factor.hpp"

#include <numeric>

namespace sgdref {

// Cyclic Jacobi. The matrices are r×r, and LAPACK's bits would depend on the machine.
Eigensystem eigensystem(Matrix<double> A) {
  const std::size_t n = A.rows();
  auto Q = Matrix<double>::identity(n, n);
  bool turned = true;
  for (int sweep = 0; turned && sweep < 60; ++sweep) {
    turned = false;
    for (std::size_t q = 1; q < n; ++q) {
      for (std::size_t p = 0; p < q; ++p) {
        if (!(std::abs(A(p, q)) > 0x1p-54 * std::sqrt(std::abs(A(p, p) * A(q, q))))) continue;
        turned = true;
        const double tau = (A(q, q) - A(p, p)) / (2 * A(p, q));
        const double t = std::copysign(1.0, tau) / (std::abs(tau) + std::sqrt(1 + tau * tau));
        const double c = 1 / std::sqrt(1 + t * t);
        const auto turn = [c, s = t * c](double& a, double& b) { b = s * std::exchange(a, c * a - s * b) + c * b; };
        for (std::size_t i = 0; i < n; ++i) turn(A(i, p), A(i, q));
        for (std::size_t i = 0; i < n; ++i) turn(A(p, i), A(q, i));
        for (std::size_t i = 0; i < n; ++i) turn(Q(i, p), Q(i, q));
        A(p, q) = A(q, p) = 0;
      }
    }
  }
  std::vector<std::size_t> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t i, std::size_t j) { return A(i, i) < A(j, j); });
  Eigensystem result{{}, Matrix<double>(n, n)};
  for (std::size_t j = 0; j < n; ++j) {
    result.values.push_back(A(order[j], order[j]));
    std::copy_n(Q.column(order[j]), n, result.vectors.column(j));
  }
  return result;
}

}  // namespace sgdref
