// A stage that is not in the table, such as a mistake. Its text is compiled for every scalar of the library.
#pragma once

#include "sgdref/optimiser/step.hpp"

namespace sgdref::stages {

class Custom {
 public:
  bool remembers = false;

  // text(step) takes a Step of any scalar.
  template <class F>
  static Custom from(const F& text, bool remembers = false) {
    Custom stage;
    stage.remembers = remembers;
    stage.text_ = std::make_shared<const Text>(Text::from(text));
    return stage;
  }

  // No case asks for one.
  static std::optional<Custom> of(const Case& /*c*/, const Field& /*update*/) { return {}; }

  template <Scalar S>
  void apply(Step<S>& step) const {
    if constexpr (LibraryScalar<S>) {
      text_->in<S>()(step);
    } else {
      throw std::logic_error("a custom stage runs only in the library's own scalars");
    }
  }

 private:
  template <class S>
  using Signature = void(Step<S>&);
  using Text = ForEveryScalar<Signature>;

  std::shared_ptr<const Text> text_;
};

}  // namespace sgdref::stages
