// The three loops under every formula: one over coordinates, the dot product, and a weighted sum of rows.
// They fix the order of summation, and they are the only place where the arithmetic is tuned.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <type_traits>
#include <vector>

#include "sgdref/base/simd.hpp"
#include "sgdref/scalar/emulated.hpp"
#include "sgdref/scalar/native.hpp"

namespace sgdref {

template <class S>
inline constexpr bool is_native = std::is_same_v<S, float> || std::is_same_v<S, double>;
template <class S>
inline constexpr bool vectorises = is_native<S> || std::is_same_v<S, DoubleDouble>;

// Runs a loop that rounds with one of the thread's rounders. The compiler is told which way that rounds, so that no
// branch is left in the loop, and it vectorises.
template <Rounder Emulation::*rounder, class Loop>
auto rounding_with(const Loop& loop) {
  const auto unusual = [] {
    return emulation.fast_math || (rounder == &Emulation::accumulate && emulation.cut.has_value());
  };
  const auto knowing = [&]<Rounder::Way way>() {
    return simd::vectorised([&] {
      if ((emulation.*rounder).way() != way || unusual()) __builtin_unreachable();
      return loop();
    });
  };
  const Rounder::Way way = unusual() ? Rounder::Way::general : (emulation.*rounder).way();
  if (way == Rounder::Way::nearest) return knowing.template operator()<Rounder::Way::nearest>();
  if (way == Rounder::Way::narrow) return knowing.template operator()<Rounder::Way::narrow>();
  if (way == Rounder::Way::single) return knowing.template operator()<Rounder::Way::single>();
  if (way == Rounder::Way::rough) return knowing.template operator()<Rounder::Way::rough>();
  if (way == Rounder::Way::stochastic) return knowing.template operator()<Rounder::Way::stochastic>();
  return loop();
}

// Runs a loop on S in the CPU's widest vectors, if S can use them.
template <class S, Rounder Emulation::*rounder, class Loop>
auto tuned(const Loop& loop) {
  if constexpr (std::is_same_v<S, Emulated>) {
    return rounding_with<rounder>(loop);
  } else if constexpr (vectorises<S>) {
    return simd::vectorised(loop);
  } else {
    return loop();
  }
}

// body(0) … body(n − 1), where no call reads what another writes.
template <class S, Rounder Emulation::*rounder = &Emulation::store, class Body>
void each(std::size_t n, const Body& body) {
  if constexpr (vectorises<S> || std::is_same_v<S, Emulated>) {
    tuned<S, rounder>([n, &body] {
      // A copy cannot be what the loop writes to, so what it has captured stays in registers.
      const Body local = body;  // NOLINT(performance-unnecessary-copy-initialization)
      SGDREF_INDEPENDENT
      for (std::size_t i = 0; i < n; ++i) local(i);
    });
  } else {
    for (std::size_t i = 0; i < n; ++i) body(i);
  }
}

// out[i] = entry(i) for each i < n. An entry may read the same place of `out`.
template <class S, class Entry>
void fill_each(std::size_t n, S* out, const Entry& entry) {
  each<S>(n, [out, entry](std::size_t i) { out[i] = entry(i); });
}

// A running sum of products.
template <class S>
struct Sum {
  S total = S(0.0);

  void add(const S& a, const S& b) { total = total + a * b; }
  void merge(const Sum& other) { total = total + other.total; }
  [[nodiscard]] S result(std::size_t /*terms*/) const { return total; }
};

// Products and partial sums live in the accumulator's format; only the result is rounded for storage.
template <>
struct Sum<Emulated> {
  double total = 0;
  std::uint64_t roundings = 0;

  void add(Emulated a, Emulated b) {
    const auto cut = [](Emulated factor) { return (*emulation.cut)(DoubleDouble(factor.value())); };
    const DoubleDouble product = emulation.cut ? DoubleDouble(cut(a) * cut(b)) : Emulated::exact_product(a, b);
    merge({emulation.accumulate.of_product(product, ++roundings)});
  }
  void merge(const Sum& other) {
    total = emulation.accumulate.of_sum(DoubleDouble::sum(total, other.total), ++roundings);
  }
  [[nodiscard]] Emulated result(std::size_t /*terms*/) const { return Emulated(total); }
};

inline constexpr std::size_t sum_lanes = 16;

// So many running sums. Where a sum has several fields, each field has an array of its own, as vectors need it.
template <class S>
struct SumLanes {
  std::array<Sum<S>, sum_lanes> sums;

  [[nodiscard]] const Sum<S>& at(std::size_t j) const { return sums[j]; }
  void add(std::size_t j, const S& a, const S& b) { sums[j].add(a, b); }
  void merge(std::size_t j, std::size_t other) { sums[j].merge(sums[other]); }
};

template <class S>
requires std::same_as<S, Emulated> || std::same_as<S, DoubleDouble>
struct SumLanes<S> {
  std::array<double, sum_lanes> totals{};
  std::array<std::conditional_t<std::same_as<S, Emulated>, std::uint64_t, double>, sum_lanes> rest{};

  [[nodiscard]] Sum<S> at(std::size_t j) const {
    if constexpr (std::same_as<S, Emulated>) {
      return {totals[j], rest[j]};
    } else {
      return {DoubleDouble(totals[j], rest[j])};
    }
  }

  void add(std::size_t j, const S& a, const S& b) {
    Sum<S> sum = at(j);
    sum.add(a, b);
    set(j, sum);
  }
  void merge(std::size_t j, std::size_t other) {
    Sum<S> sum = at(j);
    sum.merge(at(other));
    set(j, sum);
  }

 private:
  void set(std::size_t j, const Sum<S>& sum) {
    if constexpr (std::same_as<S, Emulated>) {
      totals[j] = sum.total;
      rest[j] = sum.roundings;
    } else {
      totals[j] = sum.total.high;
      rest[j] = sum.total.low;
    }
  }
};

// Σ a(i) b(i). Lane j adds the terms i ≡ j (mod 16) in order; then lane j takes lane j + 8, j + 4, j + 2, j + 1.
template <class S, class A, class B>
Sum<S> gather_products(std::size_t n, const A& a, const B& b) {
  return tuned<S, &Emulation::accumulate>([&]() -> Sum<S> {
    SumLanes<S> lanes;
    std::size_t i = 0;
    for (; i + sum_lanes <= n; i += sum_lanes) {
#pragma GCC unroll 4
      for (std::size_t j = 0; j < sum_lanes; ++j) lanes.add(j, a(i + j), b(i + j));
    }
    for (std::size_t j = 0; i + j < n; ++j) lanes.add(j, a(i + j), b(i + j));
    // Empty lanes add nothing. Slow scalars skip them; native ones are faster without the test.
    const auto fold = [&](std::size_t half) {
      for (std::size_t j = 0; j < half && (is_native<S> || j + half < n); ++j) lanes.merge(j, j + half);
    };
    if constexpr (is_native<S>) {
      fold(8), fold(4), fold(2), fold(1);
    } else {
      for (std::size_t half = sum_lanes / 2; half > 0; half /= 2) fold(half);
    }
    return lanes.at(0);
  });
}

// A sum that carries a bound wants a look at its factors.
template <class S, class A, class B>
S result_of(const Sum<S>& sum, std::size_t n, const A& a, const B& b) {
  if constexpr (requires { sum.result(n, a, b); }) {
    return sum.result(n, a, b);
  } else {
    return sum.result(n);
  }
}

template <class S, class A, class B>
S sum_of_products(std::size_t n, const A& a, const B& b) {
  return result_of(gather_products<S>(n, a, b), n, a, b);
}

template <class S>
S dot(std::size_t n, const S* a, const S* b) {
  return sum_of_products<S>(
      n, [a](std::size_t i) -> const S& { return a[i]; }, [b](std::size_t i) -> const S& { return b[i]; });
}

// out[j] = Σᵢ weights[i] rows[i·width + j], summed in the order of i.
template <class S>
void weighted_sum(std::size_t count, std::size_t width, const S* weights, const S* rows, S* out) {
  thread_local std::vector<Sum<S>> buffer;
  buffer.assign(width, Sum<S>{});
  Sum<S>* sums = buffer.data();
  for (std::size_t i = 0; i < count; ++i) {
    each<S, &Emulation::accumulate>(
        width, [sums, weight = weights[i], row = rows + i * width](std::size_t j) { sums[j].add(weight, row[j]); });
  }
  each<S>(width, [=](std::size_t j) {
    const auto weight = [weights](std::size_t i) { return weights[i]; };
    const auto entry = [=](std::size_t i) { return rows[i * width + j]; };
    out[j] = result_of(sums[j], count, weight, entry);
  });
}

// Column j of `out` gains Σ_k g[k + j·stride] a_k, term after term, for the columns a_k of N entries. With `afresh`
// the first term begins the sum. The sums of a tile of rows stay in registers.
template <class S>
requires is_native<S>
void add_products_in_tiles(std::size_t N, std::size_t count, std::size_t columns, const S* a, const S* g,
                           std::size_t stride, S* out, bool afresh) {
  simd::vectorised([=] {
    std::size_t first = 0;
    const auto in_tiles_of = [&]<std::size_t tile>() {
      for (; first + tile <= N; first += tile) {
        for (std::size_t j = 0; j < columns; ++j) {
          S* column = out + first + j * N;
          const S* weights = g + j * stride;
          std::array<S, tile> sums;
          for (std::size_t i = 0; i < tile; ++i) sums[i] = afresh ? weights[0] * a[first + i] : column[i];
          for (std::size_t k = afresh ? 1 : 0; k < count; ++k) {
#pragma GCC unroll 8
            for (std::size_t i = 0; i < tile; ++i) sums[i] = sums[i] + weights[k] * a[first + k * N + i];
          }
          std::ranges::copy(sums, column);
        }
      }
    };
    in_tiles_of.template operator()<256 / sizeof(S)>();
    in_tiles_of.template operator()<64 / sizeof(S)>();
    in_tiles_of.template operator()<1>();
  });
}

}  // namespace sgdref
