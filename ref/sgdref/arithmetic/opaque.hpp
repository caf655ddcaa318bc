// An operation that is compiled code: the whole gradient of a plug-in model, for each scalar that was known then.
#pragma once

#include <any>
#include <functional>
#include <vector>

#include "sgdref/linalg/matrix.hpp"

namespace sgdref {

struct Opaque {
  template <class S>
  using Code = std::function<Matrix<S>(std::vector<Matrix<S>> operands)>;

  template <class... Scalars, class F>
  static Opaque compiled_for(const F& text) {
    return {{Code<Scalars>(text)...}};
  }

  // Any other scalar goes through MPFR, with as many bits as it has.
  template <Scalar S>
  Matrix<S> operator()(std::vector<Matrix<S>> operands) const {
    for (const std::any& one : codes) {
      if (const auto* code = std::any_cast<Code<S>>(&one)) return (*code)(std::move(operands));
    }
    if constexpr (std::is_same_v<S, Real> || !Ordered<S>) {
      throw std::logic_error("an opaque operation was not compiled for the library's scalars");
    } else {
      const auto scope = with_bits(Adapter<S>::digits());
      std::vector<Matrix<Real>> wide;
      wide.reserve(operands.size());
      for (const Matrix<S>& A : operands) wide.push_back(converted_entries<Real>(A));
      return converted_entries<S>((*this)(std::move(wide)));
    }
  }

  template <Scalar To, Scalar From>
  static Matrix<To> converted_entries(const Matrix<From>& A) {
    Matrix<To> B(A.rows(), A.columns());
    std::transform(A.begin(), A.end(), B.data(), converted<To, From>);
    return B;
  }

  std::vector<std::any> codes;
};

}  // namespace sgdref
