#include "sgdref/linalg/fast_product.hpp"

#include "sgdref/base/simd.hpp"

namespace sgdref {

void add_product(const FastProduct& product) {
#ifdef __x86_64__
  if (simd::width() != simd::Width::baseline) return add_product_avx2(product);
#endif
  add_product_baseline(product);
}

}  // namespace sgdref
