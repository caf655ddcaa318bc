// With u = (t, s) and w = (−c*, c), the residual is Σ w_a f_a(u_a) − σε, and u has the covariance Σ.
#include "sgdref/theory/committees.hpp"

#include <numbers>

#include "sgdref/model/network.hpp"

namespace sgdref {
namespace {

constexpr double two_over_pi = 2 / std::numbers::pi;

const Network* as_committee(const Model& model) {
  const auto* net = std::any_cast<Network>(&model.formulas);
  const bool is_one = net != nullptr && !net->teacher.link && !net->bias.is_there() &&
                      !net->output_bias.is_there() &&
                      (net->L.kind() == Loss::Kind::squared || net->L.kind() == Loss::Kind::half_squared);
  return is_one ? net : nullptr;
}

struct Committee {
  std::size_t k, p;
  Matrix<double> Sigma, w;
  double weight;  // of the squared residual in the loss

  Committee(const Network& net, const Overlaps& at)
      : k(at.M.rows()),
        p(at.M.columns()),
        Sigma(above(beside(Matrix<double>::identity(k, k), at.M), beside(transpose(at.M), at.Q))),
        w(k + p),
        weight(net.L.weight()) {
    for (std::size_t a = 0; a < k + p; ++a)
      w[a] = a < k                        ? -net.teacher.c[a]
             : net.second_layer.parameter ? at.rest[a - k]
                                          : net.second_layer.values[a - k];
  }

  // The loss and the second layer's gradient, from the kernels K_ab = E f_a f_b.
  [[nodiscard]] Means with_kernels(const Network& net, const Matrix<double>& K) const {
    return {weight * (net.sigma * net.sigma + dot(w, K * w)), Matrix<double>(k, p), Matrix<double>(p, p),
            Matrix<double>(p, p),
            net.second_layer.parameter ? 2 * weight * rows_of(K * w, k, p) : Matrix<double>(0)};
  }

  void put(const Matrix<double>& ug, std::size_t j, Means& means) const {
    for (std::size_t a = 0; a < k + p; ++a) (a < k ? means.tg(a, j) : means.sg(a - k, j)) = ug[a];
  }
};

// λ, if f(s) = erf(λs/√2).
std::optional<double> scale_of_erf(const Activation& f) {
  const double lambda = f.derivative(Lanes(0.0))[0] / std::sqrt(two_over_pi);
  const auto agrees = [&](double u) {
    return std::abs(f(Lanes(u / lambda))[0] - std::erf(u / std::numbers::sqrt2)) < 1e-14;
  };
  const bool is_erf =
      lambda > 0 && f.kinks().empty() && std::ranges::all_of(std::array{-9.0, -2.3, -0.4, 0.7, 1.6, 4.1}, agrees);
  return is_erf ? std::optional(lambda) : std::nullopt;
}

// A factor exp(−u_j²/2) tilts a normal law of covariance D to one of this covariance.
Matrix<double> tilted(const Matrix<double>& D, std::size_t j) {
  return D - (1 / (1 + D(j, j))) * (column_of(D, j) * transpose(column_of(D, j)));
}

// E erf(u_a/√2) erf(u_b/√2).
Matrix<double> erf_kernels(const Matrix<double>& D) {
  Matrix<double> K = D;
  for (std::size_t b = 0; b < D.columns(); ++b) {
    for (std::size_t a = 0; a <= b; ++a)
      K(a, b) = K(b, a) = two_over_pi * std::asin(D(a, b) / std::sqrt((1 + D(a, a)) * (1 + D(b, b))));
  }
  return K;
}

// Here each u_a is scaled by its neuron's λ_a.
Means erf_means(const Network& net, const std::vector<double>& lambda, const Overlaps& at, bool with_gradient) {
  Committee all(net, at);
  const std::size_t k = all.k, n = all.k + all.p;
  Matrix<double>& Sigma = all.Sigma;
  for (std::size_t i = 0; i < Sigma.size(); ++i) Sigma[i] *= lambda[i % n] * lambda[i / n];
  Means means = all.with_kernels(net, erf_kernels(Sigma));
  // g_j is this times the residual, under the tilted law.
  const auto factor = [&](std::size_t j, const Matrix<double>& D) {
    return 2 * all.weight * lambda[k] * all.w[k + j] * std::sqrt(two_over_pi / (1 + D(k + j, k + j)));
  };
  for (std::size_t j = 0; j < all.p && with_gradient; ++j) {
    const Matrix<double> D = tilted(Sigma, k + j);
    Matrix<double> slopes = all.w;
    for (std::size_t a = 0; a < n; ++a) slopes[a] *= std::sqrt(two_over_pi / (1 + D(a, a)));
    Matrix<double> ug = factor(j, Sigma) * (D * slopes);  // by Stein's lemma
    for (std::size_t a = 0; a < n; ++a) ug[a] /= lambda[a];
    all.put(ug, j, means);
    for (std::size_t i = 0; i <= j; ++i) {
      const double square = net.sigma * net.sigma + dot(all.w, erf_kernels(tilted(D, k + i)) * all.w);
      means.gg(i, j) = means.gg(j, i) = factor(j, Sigma) * factor(i, D) * square;
    }
  }
  return means;
}

// Each neuron is α u + β|u|. By Stein's lemma, E u f′(u_j) f(u_a) = Σ_·a E f′(u_j) f′(u_a) + Σ_·j E f″(u_j) f(u_a).
Means hinge_means(const Network& net, const Overlaps& at, bool with_gradient) {
  const Committee all(net, at);
  const std::size_t k = all.k, n = all.k + all.p;
  const Matrix<double>& Sigma = all.Sigma;
  Matrix<double> of_slopes(n, n), of_kinks(n, n), K(n, n);
  for (std::size_t i = 0; i < K.size(); ++i) {
    const std::size_t a = i % n, b = i / n;
    const auto& f = *(a < k ? net.teacher.f : net.f).as<activations::Hinge>();
    const auto& g = *(b < k ? net.teacher.f : net.f).as<activations::Hinge>();
    const double quarter = net.kappa * net.kappa / 4;
    const double alphas = quarter * (f.right + f.left) * (g.right + g.left);
    const double betas = quarter * (f.right - f.left) * (g.right - g.left) * two_over_pi;
    const double across = std::sqrt(std::max(Sigma(a, a) * Sigma(b, b) - Sigma[i] * Sigma[i], 0.0));
    of_slopes[i] = alphas + betas * std::atan2(Sigma[i], across);
    of_kinks[i] = across > 0 ? betas * across / Sigma(b, b) : 0;
    K[i] = Sigma[i] * of_slopes[i] + betas * across;
  }
  Means means = all.with_kernels(net, K);
  for (std::size_t j = 0; j < all.p && with_gradient; ++j) {
    Matrix<double> weights = entrywise<double>(std::multiplies{}, all.w, column_of(of_slopes, k + j));
    weights[k + j] += dot(all.w, column_of(of_kinks, k + j));
    all.put(2 * all.weight * all.w[k + j] * (Sigma * weights), j, means);
  }
  return means;
}

}  // namespace

MeansAt means_of_erf_committee(const Model& model) {
  const Network* net = as_committee(model);
  if (net == nullptr) return {};
  const std::optional<double> student = scale_of_erf(net->f), teacher = scale_of_erf(net->teacher.f);
  if (!student || !teacher) return {};
  std::vector lambda(model.teacher_rank, net->kappa * *teacher);
  lambda.resize(model.teacher_rank + model.rank, net->kappa * *student);
  return std::bind_front(erf_means, *net, lambda);
}

MeansAt means_of_hinge_committee(const Model& model) {
  const Network* net = as_committee(model);
  if (net == nullptr || net->f.as<activations::Hinge>() == nullptr ||
      net->teacher.f.as<activations::Hinge>() == nullptr)
    return {};
  return std::bind_front(hinge_means, *net);
}

}  // namespace sgdref
