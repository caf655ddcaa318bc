// A per-thread setting that lasts for one scope: a working precision, or a format.
#pragma once

#include <utility>

namespace sgdref {

template <class T>
class Scoped {
 public:
  Scoped(T& setting, T value) : setting_(setting), before_(std::exchange(setting, std::move(value))) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { setting_ = std::move(before_); }

 private:
  T& setting_;
  T before_;
};

}  // namespace sgdref
