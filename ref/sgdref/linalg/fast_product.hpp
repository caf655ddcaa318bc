// Matrix products in double, by Eigen. The order of their sums depends on the CPU, so they serve the judge's
// bounds, and never a run.
#pragma once

#include <cstddef>

namespace sgdref {

// C ← C + AB, or C + AᵀB. C is m×q, and each sum has n terms. A stride is the distance between two columns.
struct FastProduct {
  std::size_t m, n, q;
  bool transposed;
  const double* A;
  std::size_t stride_of_A;
  const double* B;
  std::size_t stride_of_B;
  double* C;
  std::size_t stride_of_C;
};

void add_product(const FastProduct& product);

// Eigen chooses its vectors when it is compiled, so eigen/product.cpp is compiled once for each of these.
void add_product_baseline(const FastProduct& product);
void add_product_avx2(const FastProduct& product);

}  // namespace sgdref
