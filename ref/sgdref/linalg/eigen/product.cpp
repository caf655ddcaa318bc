// Each compilation gives Eigen a namespace of its own. The linker could otherwise take one's code for the other's,
// or for that of a user's own Eigen.
#ifdef SGDREF_FOR_AVX2
#define Eigen SgdrefEigenForAvx2
#define SGDREF_ADD_PRODUCT add_product_avx2
#else
#define Eigen SgdrefEigen
#define SGDREF_ADD_PRODUCT add_product_baseline
#endif
#define EIGEN_DONT_PARALLELIZE

#include <eigen3/Eigen/Core>

#include "sgdref/linalg/fast_product.hpp"

void sgdref::SGDREF_ADD_PRODUCT(const FastProduct& product) {
  using Stride = Eigen::OuterStride<>;
  using Factor = Eigen::Map<const Eigen::MatrixXd, Eigen::Unaligned, Stride>;
  const auto index = [](std::size_t size) { return static_cast<Eigen::Index>(size); };
  const Eigen::Index m = index(product.m);
  const Eigen::Index n = index(product.n);
  const Eigen::Index q = index(product.q);
  const Factor B(product.B, n, q, Stride(index(product.stride_of_B)));
  Eigen::Map<Eigen::MatrixXd, Eigen::Unaligned, Stride> C(product.C, m, q, Stride(index(product.stride_of_C)));
  if (product.transposed) {
    C.noalias() += Factor(product.A, n, m, Stride(index(product.stride_of_A))).transpose() * B;
  } else {
    C.noalias() += Factor(product.A, m, n, Stride(index(product.stride_of_A))) * B;
  }
}
