#include "sgdref/model/tensor_noise.hpp"

#include "sgdref/model/tensor.hpp"

namespace sgdref {
namespace {

constexpr std::array tensor_streams{Stream::sample, Stream::sample_2};

// Y[…] += Σ_i c_i v_i^⊗p, then rounds. Products and sums go from left to right.
void add_spikes(double* Y, int p, const std::vector<double>& c, const Matrix<double>& V) {
  const std::size_t N = V.rows();
  if (p == 1) {
    simd::vectorised([&] {
      for (std::size_t i = 0; i < c.size(); ++i) {
        const double ci = c[i];
        const double* v = V.column(i);
        SGDREF_INDEPENDENT
        for (std::size_t k = 0; k < N; ++k) Y[k] += ci * v[k];
      }
      for (std::size_t k = 0; k < N; ++k) Y[k] = to_binary32(Y[k]);
    });
    return;
  }
  std::vector<double> next(c.size());
  for (std::size_t k = 0; k < N; ++k) {
    for (std::size_t i = 0; i < c.size(); ++i) next[i] = c[i] * V(k, i);
    add_spikes(Y + k * tensor_size(N, p - 1), p - 1, next, V);
  }
}

}  // namespace

void draw_tensors(const std::vector<SpikedNoise>& tensors, Manifold manifold, const Source& source,
                  const Matrix<double>& V, Sample& sample) {
  for (std::size_t k = 0; k < tensors.size(); ++k) {
    Matrix<double>& Y = sample.arrays.at(k);
    Y.reshape(tensor_size(V.rows(), tensors[k].order), 1);
    source.fill(tensors[k].law, tensor_streams.at(k), Y);
    std::vector<double> c = tensors[k].snrs;
    for (double& ci : c) ci *= signal_scale(manifold, static_cast<double>(V.rows()));
    add_spikes(Y.data(), tensors[k].order, c, V);
  }
}

Value column_weights(const SpikedNoise& tensor, Manifold manifold, std::size_t r) {
  Matrix<double> weights(1, r);
  for (std::size_t j = 0; j < r; ++j) weights[j] = column_weight(tensor, manifold, j);
  return Value(weights);
}

Value gradient_in_law(const SpikedNoise& tensor, double scale, const Value& V, const Value& X, Value Xi) {
  const int p = tensor.order;
  if (p == 2) {
    const Value A = inner(X, Xi);
    Xi = Xi + product(X, math::sqrt(Value(0.5)) * (A + transpose(A)) - A);
  }
  const Value M = inner(V, X);
  const Value D = Value(scale) * Value(1.0 * p) * column_from(tensor.snrs) * math::power(M, p - 1);
  return product(V, broadcast(D, M.rows(), M.columns())) + math::sqrt(Value(1.0 * p)) * Xi;
}

Model with_shortcut(const Model& dense, const Matrix<double>& V) {
  Model model = dense;
  model.loss = nullptr;
  model.formulas.reset();
  model.draw = [count = dense.tensors.size()](const Source& source, const Matrix<double>& theta, Sample& sample) {
    for (std::size_t k = 0; k < count; ++k) {
      sample.arrays.at(k).reshape(theta.rows(), theta.columns());
      source.fill(Law::normal, tensor_streams.at(k), sample.arrays.at(k));
    }
  };
  model.written_gradient = [V, tensors = dense.tensors, manifold = dense.manifold](const Values& x,
                                                                                   const Batch& batch) {
    const Value& X = x[0];
    const double scale = signal_scale(manifold, static_cast<double>(V.rows()));
    const Value teacher(V);
    Value G;
    for (std::size_t k = 0; k < tensors.size(); ++k) {
      const Value Xi = reshape(batch.arrays.at(k), X.rows(), X.columns());
      const Value part =
          column_weights(tensors[k], manifold, X.columns()) * gradient_in_law(tensors[k], scale, teacher, X, Xi);
      G = G ? G + part : part;
    }
    return Values{batch.total(G)};
  };
  return model;
}

}  // namespace sgdref
