// Online PCA of rank r, as in Oja's rule: a = z + Σ_i √λ_i ξ_i v_i, and the loss is −Σ_j s_j² with s = cXᵀa.
#pragma once

#include "sgdref/base/fields.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/model/model.hpp"

namespace sgdref {

struct SubspacePca {
  static constexpr std::string_view kind = "online-pca";
  static bool describes(const Field& model) { return model.has("snrs"); }

  std::vector<double> lambda;
  Law law = Law::normal;  // of z's entries and of ξ
  double c = 1;

  static SubspacePca parse(const Field& model) {
    if (model.has("snr")) model.refuse("give 'snr' for one direction or 'snrs' for several, not both");
    model.allow({"kind", "snrs", "law", "input_scale"});
    SubspacePca pca{
        {}, model.choice<Law>("law", law_names), model.has("input_scale") ? model["input_scale"].positive() : 1};
    for (const Field& snr : model["snrs"].list(limits::spikes)) pca.lambda.push_back(snr.non_negative());
    return pca;
  }

  void describe(Model& model) const {
    model.manifold = Manifold::stiefel;
    model.rank = model.teacher_rank = lambda.size();
    model.laws = {law, law};
    model.draw = [*this](const Source& source, const Matrix<double>& V, Sample& sample) {
      draw(source, V, sample);
    };
    model.population_at = [*this](const Matrix<double>& X, const Matrix<double>& V) { return population_at(X, V); };
  }

  void draw(const Source& source, const Matrix<double>& V, Sample& sample) const {
    Matrix<double>& a = sample.arrays[0];
    a.reshape(V.rows(), 1);
    source.fill(law, Stream::sample, a);
    Matrix<double> xi(lambda.size());
    source.fill(law, Stream::latent, xi);
    for (std::size_t i = 0; i < lambda.size(); ++i)
      a.assign([kappa = std::sqrt(lambda[i]) * xi[i]](double z, double v) { return z + kappa * v; }, a,
               column_of(V, i));
    a.assign([](double ai) { return to_binary32(ai); }, a);
  }

  [[nodiscard]] Value loss(const Values& X, const Batch& batch) const {
    const Value s = c * inner(X[0], batch.arrays[0]);
    return -column_dots(s, s);
  }

  [[nodiscard]] Values gradient(const Values& X, const Batch& batch) const {
    const Value& a = batch.arrays[0];
    return {batch.outer(a, -2 * c * (c * inner(X[0], a, true)))};
  }

  // φ = −c²(‖X‖² + Σ_ij λ_i m_ij²).
  [[nodiscard]] double population_at(const Matrix<double>& X, const Matrix<double>& V) const {
    const Matrix<double> M = inner(V, X);
    double sum = dot(X, X);
    for (std::size_t k = 0; k < M.size(); ++k) sum += lambda[k % M.rows()] * M[k] * M[k];
    return -c * c * sum;
  }
};

}  // namespace sgdref
