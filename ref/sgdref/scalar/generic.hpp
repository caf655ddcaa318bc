// A way to keep one generic text for several scalars, behind a type that is no template.
#pragma once

#include <functional>
#include <tuple>

namespace sgdref {

// A generic callable, held as one std::function<Signature<S>> for each S in Scalars.
template <template <class> class Signature, class... Scalars>
class Generic {
 public:
  template <class S>
  static constexpr bool holds = (std::is_same_v<S, Scalars> || ...);

  Generic() = default;

  template <class F>
  static Generic from(const F& text) {
    Generic generic;
    generic.functions_ = {std::function<Signature<Scalars>>(text)...};
    return generic;
  }

  template <class S>
  [[nodiscard]] const std::function<Signature<S>>& in() const {
    return std::get<std::function<Signature<S>>>(functions_);
  }

  explicit operator bool() const { return static_cast<bool>(std::get<0>(functions_)); }

 private:
  std::tuple<std::function<Signature<Scalars>>...> functions_;
};

}  // namespace sgdref
