#include "sgdref/theory/chain.hpp"

#include <cstring>

#include "sgdref/model/tensor_noise.hpp"
#include "sgdref/optimiser/training.hpp"
#include "sgdref/random/variates.hpp"

namespace sgdref {
namespace {

// [M; C; 0] with CᵀC the Gram matrix of X's last 2r rows, by Cholesky's method.
Matrix<double> reduced_frame(const Matrix<double>& X) {
  const std::size_t r = X.columns();
  Matrix<double> Y(3 * r, r);
  for (std::size_t j = 0; j < r; ++j) {
    std::copy_n(X.column(j), r, Y.column(j));
    for (std::size_t i = 0; i <= j; ++i) {
      const double rest = dot(2 * r, X.column(i) + r, X.column(j) + r) - dot(i, Y.column(i) + r, Y.column(j) + r);
      Y(r + i, j) = i == j ? std::sqrt(std::max(rest, 0.0)) : Y(r + i, i) > 0 ? rest / Y(r + i, i) : 0;
    }
  }
  return Y;
}

Lanes root(const Lanes& v) {
  return lanewise([](double a) { return std::sqrt(a < 0 ? 0 : a); }, v);
}

Matrix<double> start_frame(const Case& c, std::uint64_t seed) {
  const std::size_t r = c.model.rank;
  return reduced_frame(choose_start(c, Matrix<double>::identity(3 * r, r), [&](std::uint64_t attempt) {
    return reduced_normal({seed, Stream::start, attempt}, {seed, Stream::resampling, attempt}, c.N(), r, 3 * r, r);
  }));
}

// A ridge model's sample has the components s along x and z along (θ − mx)/c, and its gradient is g times it.
struct RidgeSample {
  Lanes s, z, g;
};

RidgeSample ridge_sample(const Model& model, const Bearing& x, Lanes s, Lanes z, const Lanes& e) {
  if (model.shift) {
    const Lanes kappa = model.shift(e);
    s = s + kappa * x.cosine;
    z = z + kappa * x.c;
  }
  return {s, z,
          model.slope.in<Lanes>()(x.length * s, model.label ? model.label(x.cosine * s + x.c * z, e) : Lanes())};
}

// The noise of ∇⟨Y, x^⊗p⟩ has the variance p‖x‖^(2p − 2) in every direction across x, and p times that along x.
GradientParts tensor_gradient(const Case& c, const Bearing& x, const Lanes& s, const Lanes& z) {
  Lanes signal;
  Lanes across;
  Lanes along;
  for (const SpikedNoise& tensor : c.model.tensors) {
    const int p = tensor.order;
    signal = signal - Lanes(2 * tensor.weight * tensor.snrs[0] * p) * math::power(x.m, p - 1);
    const Lanes variance = Lanes(4 * tensor.weight * tensor.weight * p / static_cast<double>(c.update.batch)) *
                           math::power(x.length, 2 * p - 2);
    across = across + variance;
    along = along + Lanes(p) * variance;
  }
  return {signal * x.cosine + root(along) * s, signal * x.c + root(across) * z, across};
}

}  // namespace

Matrix<double> reduced_normal(const Address& address, const Address& retry, double N, std::size_t kept,
                              std::size_t rows, std::size_t r) {
  std::vector<std::uint32_t> words(rows * r + r);
  random_words(address, 0, words);
  Matrix<double> Z(rows, r);
  variates(Law::normal, {words.data(), Z.size()}, Z.data());
  for (std::size_t j = 0; j < r && kept + j < rows; ++j) {
    double& diagonal = Z(kept + j, j);
    to_chi_squared(N - static_cast<double>(kept + j), {&diagonal, 1}, &words[Z.size() + j],
                   {retry.seed, retry.stream, retry.row * r + j});
    diagonal = std::sqrt(diagonal);
    std::fill(&diagonal + 1, Z.column(j + 1), 0.0);
  }
  return Z;
}

GradientParts gradient_of_draw(const Case& c, const Bearing& x, const Lanes& s, const Lanes& z, const Lanes& e) {
  return simd::vectorised([&] {
    if (!c.model.slope) return tensor_gradient(c, x, s, z);
    const RidgeSample a = ridge_sample(c.model, x, s, z, e);
    return GradientParts{a.g * a.s, a.g * a.z, a.g * a.g};
  });
}

std::optional<std::string> chain_obstacle(const Case& c) {
  const Model& model = c.model;
  const std::optional<PlainStep> step = as_plain_step(c, stages_of(c));
  if (!model.slope && !model.tensor_theory) return "this model has more than one column, or is none of the papers'";
  if (!model.gaussian()) return "the data are not normal";
  if (c.dynamics.full_batch()) return "the dynamics are not online SGD";
  if (c.listed_rows || c.reuse > 1) return "samples are used more than once";
  if (!step) return "the update has an option beyond its gradient, retraction and batch";
  const auto [gradient, retraction, batch] = step->update;
  if (step->space.mixes_columns() != (model.manifold == Manifold::stiefel))
    return fmt::format("this model has none in the space '{}'", step->space.name());
  if (step->space.mixes_columns()) {
    if (gradient != Gradient::riemannian) return "on the Stiefel manifold the gradient is not the Riemannian one";
    if (retraction == Retraction::qr_any_sign) return "the retraction leaves the signs open";
    if (c.dimension < 3 * model.rank) return "N is below 3r";
  } else if (retraction != Retraction::polar && retraction != Retraction::qr &&
             retraction != Retraction::polar_tangent && retraction != Retraction::keep_norm) {
    return fmt::format("the retraction '{}' is no normalisation", name(retraction));
  }
  return {};
}

bool has_chain(const Case& c) { return c.start.kind != Start::Kind::given && !chain_obstacle(c); }

bool has_papers_chain(const Case& c) {
  const auto [gradient, retraction, batch] = c.update;
  return !chain_obstacle(c) && (c.space().mixes_columns() || (gradient != Gradient::euclidean && batch == 1 &&
                                                              retraction != Retraction::keep_norm));
}

Matrix<double> chain_start(const Case& c, std::uint64_t seed) {
  return rows_of(start_frame(c, seed), 0, c.model.rank);
}

SphereChains::SphereChains(Case c, std::vector<std::uint64_t> seeds)
    : c_(std::move(c)), seeds_(std::move(seeds)), active_(seeds_.size(), true), papers_(has_papers_chain(c_)) {
  for (std::vector<Lanes>* values : {&z_, &chi_, &s_, &e_, &path_}) values->resize(block);
  if (!has_chain(c_) || c_.space().mixes_columns() || seeds_.size() > Lanes::count)
    refuse("{}: has no overlap chain on the sphere", c_.name);
  for (std::size_t lane = 0; lane < seeds_.size(); ++lane) m[lane] = chain_start(c_, seeds_[lane])[0];
}

void SphereChains::draw_block(std::size_t n) {
  // A row of words holds, in turn: the χ²'s uniform and normal variates, z, and for index models s and e.
  const std::size_t parts = c_.model.slope ? 5 : papers_ ? 3 : 4;
  std::array<std::uint32_t, 5 * block> words;
  // Four runs are drawn, and then stored together.
  std::array<std::array<double, 4 * block>, 4> four{};
  const bool all_normal = c_.model.laws.latent == Law::normal;
  for (std::size_t lane = 0; lane < seeds_.size(); ++lane) {
    if (active_[lane]) {
      double* values = four[lane % 4].data();
      random_words({seeds_[lane], Stream::chain, blocks_}, 0, {words.data(), parts * n});
      variates(Law::normal, {&words[n], (all_normal ? parts - 1 : 3) * n}, values);
      if (!all_normal) variates(c_.model.laws.latent, {&words[4 * n], n}, &values[3 * n]);
      to_chi_squared(c_.N() - 2, {values, n}, words.data(), {seeds_[lane], Stream::chain_retry, blocks_});
    }
    if (lane % 4 != 3 && lane + 1 != seeds_.size()) continue;
    simd::vectorised([&, first = lane - lane % 4] {
      const std::array targets{chi_.data(), z_.data(), s_.data(), e_.data()};
      for (std::size_t part = 0; part + 1 < parts; ++part) {
        for (std::size_t t = 0, at = part * n; t < n; ++t, ++at) {
          using Quadruple = double __attribute__((vector_size(32)));
          const Quadruple together{four[0][at], four[1][at], four[2][at], four[3][at]};
          std::memcpy(&targets[part][t][first], &together, sizeof together);
        }
      }
    });
  }
  ++blocks_;
}

// With c = √(1 − m²), take the sample's components s along x and z along (θ − mx)/c. What is left of it only
// lengthens the step, by a χ² with N − 2 degrees of freedom. Then m ← (m + cU_z)/√(1 + ‖U‖²).
std::span<const Lanes> SphereChains::advance(std::size_t steps) {
  poll();
  if (!papers_) {
    advance_in_general(steps);
    return {path_.data(), steps};
  }
  draw_block(steps);
  const Model& model = c_.model;
  double orders = 0;
  for (const SpikedNoise& tensor : model.tensors) orders += tensor.weight * tensor.weight * tensor.order;
  simd::vectorised([&] {
    const Lanes eta(c_.step_size);
    for (std::size_t t = 0; t < steps; ++t) {
      const Lanes c = root(Lanes(1.0) - m * m);
      Lanes z = z_[t];
      Lanes U;  // the update is U·z along (θ − mx)/c, and U·√χ² across
      if (model.slope) {
        const RidgeSample a = ridge_sample(model, {m, length, m, c}, s_[t], z, e_[t]);
        z = a.z;
        U = -eta * a.g;
      } else {
        // The noise of a tensor of order p has the variance p in every tangent direction.
        for (const SpikedNoise& tensor : model.tensors) {
          z = z + Lanes(tensor.weight * tensor.snrs[0] * tensor.order / std::sqrt(orders)) *
                      math::power(m, tensor.order - 1) * c;
        }
        U = Lanes(2 * std::sqrt(orders)) * eta;
      }
      path_[t] = m = (m + U * z * c) / root(Lanes(1.0) + U * U * (z * z + chi_[t]));
    }
  });
  return {path_.data(), steps};
}

// x − ηG has a part along x, one along (θ − mx)/c, and the rest. A projection leaves the first as it is. Given s
// and z, the rest of a batch's Σ g_k a_k is normal with the variance Σ g_k² in each of N − 2 directions.
void SphereChains::advance_in_general(std::size_t steps) {
  const Lanes eta(c_.step_size);
  const Lanes share(1 / draws_per_step(c_));
  const auto draws = static_cast<std::uint64_t>(draws_per_step(c_));
  const bool free = !c_.space().constrained();
  for (std::size_t t = 0; t < steps; ++t) {
    const Lanes cosine = m / length;
    const Bearing x{m, length, cosine, root(Lanes(1.0) - cosine * cosine)};
    GradientParts sum;
    for (std::uint64_t k = 0; k < draws; ++k) {
      if (++draw_ == block) {
        poll();
        draw_block(block);
        draw_ = 0;
      }
      const GradientParts G = gradient_of_draw(c_, x, s_[draw_], z_[draw_], e_[draw_]);
      simd::vectorised([&] { sum = {sum.along + G.along, sum.toward + G.toward, sum.across + G.across}; });
    }
    simd::vectorised([&] {
      const GradientParts G{share * sum.along, share * sum.toward, share * share * sum.across};
      const Lanes along = c_.update.gradient == Gradient::euclidean ? length - eta * G.along : length;
      const Lanes norm = root(along * along + eta * eta * (G.toward * G.toward + G.across * chi_[draw_]));
      const Lanes product = along * cosine - eta * G.toward * x.c;
      if (free) length = norm;
      path_[t] = m = free ? product : product / norm;
    });
  }
}

// The ordinary step, in the span of V, X and the noise Ξ. The signal keeps the true √N.
SpikeChain::SpikeChain(Case c, std::uint64_t seed) : c_(std::move(c)), seed_(seed) {
  if (!has_chain(c_) || !c_.space().mixes_columns())
    refuse("{}: has no overlap chain on the Stiefel manifold", c_.name);
  X_ = start_frame(c_, seed);
  const auto text = [tensor = c_.model.tensors[0], N = c_.N(), eta = c_.step_size,
                     kind = c_.update.retraction](const Values& in) {
    const Value& X = in[0];
    const std::size_t r = X.columns();
    const Value V(Matrix<double>::identity(3 * r, r));
    const Value G =
        column_weights(tensor, Manifold::stiefel, r) * gradient_in_law(tensor, std::sqrt(N), V, X, in[1]);
    return Values{Stiefel::retract(kind, X, -eta * Stiefel::project(Gradient::riemannian, X, G))};
  };
  step_ = std::make_shared<Evaluator<double>>(text);
}

void SpikeChain::step() {
  const std::size_t r = c_.model.rank;
  const Matrix<double> Xi =
      (1 / std::sqrt(static_cast<double>(c_.update.batch))) *
      reduced_normal({seed_, Stream::chain, t_}, {seed_, Stream::chain_retry, t_}, c_.N(), 2 * r, 3 * r, r);
  ++t_;
  X_ = reduced_frame((*step_)({X_, Xi}));
}

}  // namespace sgdref
