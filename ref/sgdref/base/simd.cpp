#include "sgdref/base/simd.hpp"

#include <algorithm>
#include <cstdlib>

#include "sgdref/base/error.hpp"

namespace sgdref::simd {
namespace {

Width widest() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw")) {
    return Width::avx512;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return Width::avx2;
#endif
  return Width::baseline;
}

}  // namespace

Width choose_width() {
  const char* asked = std::getenv("SGDREF_SIMD");
  if (asked == nullptr) return widest();
  for (const Width candidate : {Width::baseline, Width::avx2, Width::avx512}) {
    if (name(candidate) == asked) return std::min(candidate, widest());
  }
  refuse("SGDREF_SIMD: '{}' is none of baseline, avx2, avx512", asked);
}

std::string_view name(Width width) {
  return width == Width::avx512 ? "avx512" : width == Width::avx2 ? "avx2" : "baseline";
}

}  // namespace sgdref::simd
