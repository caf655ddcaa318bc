// A costly value that is computed on first use, once, and shared by copies.
#pragma once

#include <future>
#include <utility>

namespace sgdref {

template <class T>
using Lazy = std::shared_future<T>;

template <class F>
auto lazily(F compute) {
  return std::async(std::launch::deferred, std::move(compute)).share();
}

}  // namespace sgdref
