// One loop, compiled once for each vector width and chosen for the CPU at run time.
// Nothing is contracted or reordered, so every width gives the same bits.
#pragma once

#include <string_view>

#ifdef __clang__
#define SGDREF_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define SGDREF_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace sgdref::simd {

enum class Width { baseline, avx2, avx512 };

// The widest that the CPU has, or a narrower one named by the environment variable SGDREF_SIMD.
Width choose_width();
inline Width width() {
  static const Width chosen = choose_width();
  return chosen;
}
std::string_view name(Width width);

#ifdef __x86_64__
template <class F>
[[gnu::target("avx2,fma"), gnu::flatten, gnu::noinline]] auto with_avx2(const F& f) {
  return f();
}
template <class F>
[[gnu::target("avx2,fma,avx512f,avx512dq,avx512vl,avx512bw"), gnu::flatten, gnu::noinline]] auto with_avx512(
    const F& f) {
  return f();
}
#endif

template <class F>
auto vectorised(const F& f) {
#ifdef __x86_64__
  const Width chosen = width();
  if (chosen == Width::avx512) return with_avx512(f);
  if (chosen == Width::avx2) return with_avx2(f);
#endif
  return f();
}

}  // namespace sgdref::simd
