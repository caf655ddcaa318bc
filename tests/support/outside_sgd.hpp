// SGD on the sphere as other people write it, rightly and wrongly. It takes the inputs from the library and none of
// its arithmetic: the formulas are written afresh, on the platform's libm.
#pragma once

#include <algorithm>
#include <numbers>

#include "support/cases.hpp"
#include "support/judging.hpp"

namespace sgdref::test {

enum class Summing { sequential, reversed, pairwise, lanes, fused };
enum class Algebra {
  textbook,   // x − η(G − (G·x)x)
  collected,  // (1 + ηgs)x − ηg·a
  projector,  // x − η(I − xxᵀ)G, with the matrix formed
};
enum class Slip { none, long_step, no_projection, no_normalisation, dropped_coordinate, shifted_sample };

struct Style {
  Summing summing = Summing::sequential;
  Algebra algebra = Algebra::textbook;
  bool reciprocal_root = false;
  Slip slip = Slip::none;

  static Style random(Dice& dice) {
    return {static_cast<Summing>(dice.between(0, 4)), static_cast<Algebra>(dice.between(0, 2)),
            dice.between(0, 1) == 1};
  }
};

template <class T>
class OutsideSgd {
  using Vector = std::vector<T>;

 public:
  OutsideSgd(const Problem& problem, const Style& style)
      : problem_(problem), model_((*problem.c.json)["model"]), style_(style), N_(problem.c.dimension) {}

  [[nodiscard]] Trajectory run() const {
    Vector x(problem_.inputs.start.begin(), problem_.inputs.start.end());
    Trajectory states;
    Sample sample;
    for (std::uint64_t t = 0;; ++t) {
      std::copy(x.begin(), x.end(), states.emplace_back(N_).data());
      if (t == problem_.c.steps) return states;
      problem_.inputs.sample(style_.slip == Slip::shifted_sample ? t + 1 : t, sample);
      x = normalised(moved(x, sample));
    }
  }

 private:
  T sum(const T* a, const T* b, std::size_t n) const {
    if (style_.summing == Summing::pairwise && n > 1)
      return sum(a, b, n / 2) + sum(a + n / 2, b + n / 2, n - n / 2);
    std::array<T, 4> lanes{};
    for (std::size_t k = 0; k < n; ++k) {
      const std::size_t i = style_.summing == Summing::reversed ? n - 1 - k : k;
      T& total = lanes.at(style_.summing == Summing::lanes ? i % 4 : 0);
      total = multiply_add(a[i], b[i], total);
    }
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
  }

  T multiply_add(T a, T b, T c) const { return style_.summing == Summing::fused ? std::fma(a, b, c) : a * b + c; }

  // f(s) and f'(s).
  static std::pair<T, T> activation(const Json& f, T s) {
    const std::string name = f.is_string() ? f.get<std::string>() : f.begin().key();
    const T sigma = 1 / (1 + std::exp(-s));
    const T cdf = std::erfc(-s / std::numbers::sqrt2_v<T>) / 2;
    const T inverse_root_pi = std::numbers::inv_sqrtpi_v<T>;
    if (name == "identity") return {s, 1};
    if (name == "relu") return {std::max(s, T(0)), s > 0 ? 1 : 0};
    if (name == "abs") return {std::abs(s), s < 0 ? -1 : 1};
    if (name == "sigmoid") return {sigma, sigma - sigma * sigma};
    if (name == "tanh") return {std::tanh(s), 1 / (std::cosh(s) * std::cosh(s))};
    if (name == "erf") return {std::erf(s), 2 * inverse_root_pi * std::exp(-s * s)};
    if (name == "softplus") return {std::log(1 + std::exp(s)), sigma};
    if (name == "gelu")
      return {s * cdf, cdf + s * std::exp(-s * s / 2) * inverse_root_pi / std::numbers::sqrt2_v<T>};
    if (name == "square") return {s * s, 2 * s};
    if (name == "cube") return {std::pow(s, T(3)), 3 * s * s};
    if (name == "he2") return {s * s - 1, 2 * s};
    if (name == "he3") return {s * s * s - 3 * s, 3 * s * s - 3};
    if (name == "leaky-relu") {
      const T slope = s < 0 ? f[name].get<T>() : 1;
      return {slope * s, slope};
    }
    // A cubic, term by term.
    auto c = f.at(name).get<std::array<T, 4>>();
    if (name == "hermite") {
      const T c2 = c[2] / std::sqrt(T(2));
      const T c3 = c[3] / std::sqrt(T(6));
      c = {c[0] - c2, c[1] - 3 * c3, c2, c3};
    }
    return {c[0] + c[1] * s + c[2] * s * s + c[3] * s * s * s, c[1] + 2 * c[2] * s + 3 * c[3] * s * s};
  }

  [[nodiscard]] T slope(T s, T y) const {
    const std::string& kind = problem_.c.model.kind;
    if (kind == "linear-regression") return 2 * s - 2 * y;
    if (kind == "online-pca") return -2 * s;
    if (kind == "mixture") {
      const T w = model_["weight"].template get<T>();
      return -std::tanh(s + std::log(w / (1 - w)) / 2);
    }
    if (kind == "glm") {
      const Json& family = model_["family"];
      return (family == "linear" ? s : family == "poisson" ? std::exp(s) : (1 + std::tanh(s / 2)) / 2) - y;
    }
    const auto [f, derivative] = activation(model_["activation"], s);
    const std::string loss = model_.value("loss", "squared");
    return loss == "correlation" ? -y * derivative : (f - y) * derivative * (loss == "squared" ? 2 : 1);
  }

  // Y(x, …, ·, …, x) with the gap in one slot, contracting from the last slot to the first.
  [[nodiscard]] Vector with_gap(Vector Y, int order, int gap, const Vector& x) const {
    for (int slot = order - 1; slot >= 0; --slot) {
      if (slot == gap) continue;
      const std::size_t stride = slot < gap ? N_ : 1;
      Vector rest(Y.size() / N_);
      Vector fibre(N_);
      for (std::size_t k = 0; k < rest.size(); ++k) {
        for (std::size_t i = 0; i < N_; ++i) fibre[i] = Y[(k / stride * N_ + i) * stride + k % stride];
        rest[k] = sum(fibre.data(), x.data(), N_);
      }
      Y = rest;
    }
    return Y;
  }

  // G = g·a. For tensors, g = −2 and a is the sum over the slots.
  [[nodiscard]] std::pair<T, Vector> direction(const Vector& x, const Sample& sample) const {
    const auto array = [&](std::size_t k) {
      return Vector(sample.arrays.at(k).begin(), sample.arrays.at(k).end());
    };
    const auto& tensors = problem_.c.model.tensors;
    if (tensors.empty()) return {slope(sum(array(0).data(), x.data(), N_), static_cast<T>(sample.label)), array(0)};
    Vector a(N_);
    for (std::size_t k = 0; k < tensors.size(); ++k) {
      for (int gap = 0; gap < tensors[k].order; ++gap) {
        const Vector term = with_gap(array(k), tensors[k].order, gap, x);
        for (std::size_t i = 0; i < N_; ++i) a[i] += term[i];
      }
    }
    return {-2, a};
  }

  [[nodiscard]] Vector moved(const Vector& x, const Sample& sample) const {
    const auto eta = static_cast<T>(problem_.c.step_size * (style_.slip == Slip::long_step ? 1.02 : 1));
    const auto [g, a] = direction(x, sample);
    Vector G = a;
    for (T& Gi : G) Gi *= g;
    const T s = sum(a.data(), x.data(), N_);
    const T along = sum(G.data(), x.data(), N_);
    Vector z = x;
    Vector row(N_);
    for (std::size_t i = 0; i < (style_.slip == Slip::dropped_coordinate ? N_ - 1 : N_); ++i) {
      if (style_.slip == Slip::no_projection) {
        z[i] = x[i] - eta * G[i];
      } else if (style_.algebra == Algebra::textbook) {
        z[i] = multiply_add(-eta, multiply_add(-along, x[i], G[i]), x[i]);
      } else if (style_.algebra == Algebra::collected) {
        z[i] = multiply_add(1 + eta * g * s, x[i], -(eta * g) * a[i]);
      } else {
        for (std::size_t j = 0; j < N_; ++j) row[j] = T(i == j ? 1 : 0) - x[i] * x[j];
        z[i] = x[i] - eta * sum(row.data(), G.data(), N_);
      }
    }
    return z;
  }

  [[nodiscard]] Vector normalised(Vector z) const {
    if (style_.slip == Slip::no_normalisation) return z;
    const T length = std::sqrt(sum(z.data(), z.data(), N_));
    for (T& zi : z) zi = style_.reciprocal_root ? zi * (1 / length) : zi / length;
    return z;
  }

  const Problem& problem_;
  const Json& model_;
  Style style_;
  std::size_t N_;
};

inline Trajectory outside_run(const Problem& problem, const Format& format, const Style& style = {}) {
  return format == binary32 ? OutsideSgd<float>(problem, style).run() : OutsideSgd<double>(problem, style).run();
}

}  // namespace sgdref::test
