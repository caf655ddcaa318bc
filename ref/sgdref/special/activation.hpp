// Activations f and their derivatives. Each is one text for every scalar.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "sgdref/scalar/generic.hpp"
#include "sgdref/special/formula.hpp"

namespace sgdref {
namespace activations {

// Σ c_k s^k.
struct Polynomial {
  std::vector<double> c;

  template <Scalar S>
  S value(const S& s) const {
    S sum(c.back());
    for (std::size_t k = c.size() - 1; k-- > 0;) sum = sum * s + S(c[k]);
    return sum;
  }
  template <Scalar S>
  S derivative(const S& s) const {
    S sum(0.0);
    for (std::size_t k = c.size() - 1; k > 0; --k) sum = sum * s + S(static_cast<double>(k)) * S(c[k]);
    return sum;
  }
};

// The monic He_j, with He_j' = j He_{j−1}.
struct MonicHermite {
  int j = 0;

  template <Scalar S>
  S value(const S& s) const {
    return monic_hermite(j, s);
  }
  template <Scalar S>
  S derivative(const S& s) const {
    return j == 0 ? S(0.0) : S(S(1.0 * j) * MonicHermite{j - 1}.value(s));
  }
};

// Σ u_j h_j with the orthonormal h_j = He_j/√(j!): √(j+1) h_{j+1} = s h_j − √j h_{j−1}, and h_j' = √j h_{j−1}.
struct HermiteSeries {
  std::vector<double> u;

  template <Scalar S>
  S value(const S& s) const {
    return sum(s, false);
  }
  template <Scalar S>
  S derivative(const S& s) const {
    return sum(s, true);
  }

 private:
  template <Scalar S>
  S sum(const S& s, bool differentiate) const {
    S total(differentiate ? 0.0 : u[0]);
    S before(0.0);
    S current(1.0);
    S root(0.0);
    for (std::size_t j = 1; j < u.size(); ++j) {
      const S next_root = math::sqrt(S(static_cast<double>(j)));
      before = std::exchange(current, S((s * current - root * before) / next_root));
      root = next_root;
      total = total + S(u[j]) * (differentiate ? S(root * before) : current);
    }
    return total;
  }
};

// Two lines that meet at 0: relu, abs and leaky relu.
struct Hinge {
  double left = 0;
  double right = 1;

  template <Scalar S>
  S value(const S& s) const {
    return s * derivative(s);
  }
  template <Scalar S>
  S derivative(const S& s) const {
    return math::by_sign(s, left, right);
  }
};

struct Sigmoid {
  template <Scalar S>
  S value(const S& s) const {
    return math::sigmoid(s);
  }
  template <Scalar S>
  S derivative(const S& s) const {
    const S sigma = value(s);
    return sigma * (S(1.0) - sigma);
  }
};

struct Tanh {
  template <Scalar S>
  S value(const S& s) const {
    return math::tanh(s);
  }
  template <Scalar S>
  S derivative(const S& s) const {
    return S(1.0) - math::power(value(s), 2);
  }
};

struct Erf {
  template <Scalar S>
  S value(const S& s) const {
    return math::erf(s);
  }
  template <Scalar S>
  S derivative(const S& s) const {
    return S(2.0) * math::exp(S(-s * s)) / math::sqrt(math::pi<S>());
  }
};

struct Softplus {
  template <Scalar S>
  S value(const S& s) const {
    return math::softplus(s);
  }
  template <Scalar S>
  S derivative(const S& s) const {
    return math::sigmoid(s);
  }
};

// s Φ(s), not the approximation by tanh.
struct Gelu {
  template <Scalar S>
  static S normal_cdf(const S& s) {
    return S(0.5) * (S(1.0) + math::erf(S(s / math::sqrt(S(2.0)))));
  }
  template <Scalar S>
  S value(const S& s) const {
    return s * normal_cdf(s);
  }
  template <Scalar S>
  S derivative(const S& s) const {
    return normal_cdf(s) + s * math::exp(S(S(-0.5) * s * s)) / math::sqrt(S(S(2.0) * math::pi<S>()));
  }
};

// A formula in s, with the derivative that follows from it.
struct Written {
  Formula f;
  Formula slope = f.derivative(0);

  template <Scalar S>
  S value(const S& s) const {
    return f(std::span(&s, 1));
  }
  template <Scalar S>
  S derivative(const S& s) const {
    return f.derivative_by(slope, std::span(&s, 1));
  }
};

// A user's activation, compiled for recording and for the scalars of the theory.
class Custom {
 public:
  // F has value(s) and derivative(s), like the structs above. `kinks` are the points where it is not analytic.
  template <class F>
  explicit Custom(const F& f, std::vector<double> kinks = {})
      : text_(std::make_shared<const Text>(Text::from(
            [f](const auto& s, bool differentiate) { return differentiate ? f.derivative(s) : f.value(s); }))),
        kinks_(std::move(kinks)) {}

  template <Scalar S>
  S value(const S& s) const {
    return call(s, false);
  }
  template <Scalar S>
  S derivative(const S& s) const {
    return call(s, true);
  }
  [[nodiscard]] const std::vector<double>& kinks() const { return kinks_; }

 private:
  template <class S>
  using Signature = S(const S&, bool);
  using Text = Generic<Signature, Value, double, Lanes, Quad, Real>;

  template <Scalar S>
  S call(const S& s, bool differentiate) const {
    if constexpr (Text::holds<S>) {
      return text_->in<S>()(s, differentiate);
    } else {
      // The text was compiled before S was known, so it runs in MPFR, with as many bits as S has.
      const auto scope = with_bits(Adapter<S>::digits());
      return converted<S>(call(converted<Real>(s), differentiate));
    }
  }

  std::shared_ptr<const Text> text_;
  std::vector<double> kinks_;
};

}  // namespace activations

struct Activation {
  std::variant<activations::Polynomial, activations::MonicHermite, activations::HermiteSeries, activations::Hinge,
               activations::Sigmoid, activations::Tanh, activations::Erf, activations::Softplus, activations::Gelu,
               activations::Custom, activations::Written>
      form;

  template <Scalar S>
  S operator()(const S& s) const {
    return std::visit([&](const auto& f) -> S { return f.value(s); }, form);
  }
  template <Scalar S>
  S derivative(const S& s) const {
    return std::visit([&](const auto& f) -> S { return f.derivative(s); }, form);
  }
  template <class Form>
  [[nodiscard]] const Form* as() const {
    return std::get_if<Form>(&form);
  }
  // Where f is written as a polynomial, its degree.
  [[nodiscard]] std::optional<int> degree() const {
    const auto last_not_zero = [](const std::vector<double>& c) {
      return static_cast<int>(c.rend() - std::find_if(c.rbegin(), c.rend(), [](double ck) { return ck != 0; })) - 1;
    };
    if (const auto* f = as<activations::Polynomial>()) return last_not_zero(f->c);
    if (const auto* f = as<activations::HermiteSeries>()) return last_not_zero(f->u);
    if (const auto* f = as<activations::MonicHermite>()) return f->j;
    if (const auto* written = as<activations::Written>()) return written->f.degree(0);
    return {};
  }
  [[nodiscard]] std::vector<double> kinks() const {
    if (const auto* custom = as<activations::Custom>()) return custom->kinks();
    if (const auto* written = as<activations::Written>()) return written->f.kinks();
    return as<activations::Hinge>() != nullptr ? std::vector{0.0} : std::vector<double>{};
  }
};

}  // namespace sgdref
