#include "sgdref/theory/overlaps.hpp"

#include "sgdref/linalg/factor.hpp"
#include "sgdref/model/network.hpp"
#include "sgdref/model/subspace_pca.hpp"

namespace sgdref {
namespace {

Matrix<double> in_one_column(const std::vector<Matrix<double>>& parts) {
  std::vector<double> all;
  for (const Matrix<double>& part : parts) all.insert(all.end(), part.begin(), part.end());
  return {all.data(), all.data() + all.size()};
}

}  // namespace

Overlaps Overlaps::orthonormal(const Model& model, Matrix<double> M) {
  std::vector<Matrix<double>> starts;
  starts.reserve(model.further.size());
  for (const FurtherParameter& p : model.further) starts.push_back(p.start);
  return {std::move(M), Matrix<double>::identity(model.rank, model.rank), in_one_column(starts)};
}

Overlaps Overlaps::of_state(const Case& c, const Matrix<double>& V, const Matrix<double>& table) {
  std::vector<Matrix<double>> parts;
  for (const Parameter& p : c.parameters()) parts.push_back(p.taken_from(table));
  return {inner(V, parts[0]), inner(parts[0], parts[0]), in_one_column({parts.begin() + 1, parts.end()})};
}

Matrix<double> Overlaps::flat() const { return in_one_column({M, Q, rest}); }

Overlaps Overlaps::with(const double* entries) const {
  Overlaps other = *this;
  for (Matrix<double>* part : {&other.M, &other.Q, &other.rest})
    std::copy_n(std::exchange(entries, entries + part->size()), part->size(), part->data());
  return other;
}

Matrix<double> Overlaps::root() const {
  Matrix<double> gram = Q - inner(M, M);
  if (!all_finite(gram)) return gram;
  const Eigensystem system = eigensystem(gram);
  Matrix<double> scaled = transpose(system.vectors);
  for (std::size_t k = 0; k < scaled.size(); ++k)
    scaled[k] *= std::sqrt(std::max(system.values[k % scaled.rows()], 0.0));
  return system.vectors * scaled;
}

Matrix<double> Overlaps::cosines() const {
  Matrix<double> C = M;
  for (std::size_t k = 0; k < C.size(); ++k) {
    const double square = Q(k / C.rows(), k / C.rows());
    C[k] = square == 0 ? 0 : std::isinf(square) ? NAN : C[k] / std::sqrt(square);
  }
  return C;
}

std::optional<RidgeSamples> RidgeSamples::of(const Model& model) {
  const std::size_t k = model.teacher_rank;
  if (const auto* network = std::any_cast<Network>(&model.formulas); network != nullptr && k > 0) {
    return RidgeSamples{.complete = [net = *network, k](Lanes* t, const Lanes* e) {
      std::vector<Lanes> scaled;
      Lanes y = Lanes(net.sigma) * e[0];
      for (std::size_t l = 0; l < k; ++l) {
        const Lanes input = Lanes(net.kappa) * t[l];
        if (net.teacher.link) scaled.push_back(input);
        if (!net.teacher.link) y = y + Lanes(net.teacher.c[l]) * net.teacher.f(input);
      }
      return net.teacher.link ? y + (*net.teacher.link)(std::span<const Lanes>(scaled)) : y;
    }};
  }
  if (const auto* pca = std::any_cast<SubspacePca>(&model.formulas)) {
    return RidgeSamples{k, pca->law, [lambda = pca->lambda](Lanes* t, const Lanes* e) {
                          for (std::size_t l = 0; l < lambda.size(); ++l)
                            t[l] = t[l] + Lanes(std::sqrt(lambda[l])) * e[l];
                          return Lanes();
                        }};
  }
  if (!model.slope) return {};
  return RidgeSamples{1, model.laws.latent, [shift = model.shift, label = model.label](Lanes* t, const Lanes* e) {
                        if (shift) t[0] = t[0] + shift(e[0]);
                        return label ? label(t[0], e[0]) : Lanes();
                      }};
}

}  // namespace sgdref
