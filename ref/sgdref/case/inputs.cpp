#include "sgdref/case/inputs.hpp"

#include "sgdref/case/custom_inputs.hpp"
#include "sgdref/linalg/factor.hpp"
#include "sgdref/model/tensor_noise.hpp"

namespace sgdref {
namespace {

Matrix<double> orthonormal(const Matrix<double>& Z) {
  if (Z.columns() > 1) return polar_factor(Z);
  return entrywise<double>([r = norm(Z)](double z) { return z / r; }, Z);
}

// VM + WC, with W orthonormal and orthogonal to V.
Matrix<double> with_overlaps(const Matrix<double>& V, const Matrix<double>& M, Matrix<double> Z) {
  const Matrix<double> C = complement(M);
  if (norm(C) == 0) return V * M;
  for (int pass = 0; pass < 2; ++pass) Z = Z - V * inner(V, Z);
  return V * M + orthonormal(Z) * C;
}

// Plain rejection would succeed once in 2^(r²) attempts. Reflecting the components along V first makes it cheap for
// N ≫ r², and has the conditioned law as N → ∞; for r = 1 it has that law exactly.
Matrix<double> positive_start(const Case& c, const Matrix<double>& V,
                              const std::function<Matrix<double>(std::uint64_t)>& normal) {
  constexpr std::uint64_t attempts = 1000;
  for (std::uint64_t attempt = 0; attempt < attempts; ++attempt) {
    const Matrix<double> Z = normal(attempt);
    const auto lift = entrywise<double>([](double a) { return std::abs(a) - a; }, inner(V, Z));
    Matrix<double> X = orthonormal(Z + V * lift);
    const Matrix<double> M = inner(V, X);
    if (std::all_of(M.begin(), M.end(), [](double m) { return m > 0; })) return X;
  }
  refuse("{}: start: no positive start in {} attempts: it needs N well above r², and here N = {}, r = {}", c.name,
         attempts, c.dimension, V.columns());
}

}  // namespace

Matrix<double> normal_matrix(const Address& address, std::size_t N, std::size_t r) {
  Matrix<double> by_rows(r, N);
  draw(Law::normal, address, {by_rows.data(), by_rows.size()});
  return transpose(by_rows);
}

Matrix<double> complement(const Matrix<double>& M) {
  const auto [values, Q] = eigensystem(-1.0 * defect(M));
  Matrix<double> C = transpose(Q);
  for (std::size_t j = 0; j < C.columns(); ++j) {
    for (std::size_t i = 0; i < C.rows(); ++i) C(i, j) *= std::sqrt(std::max(values[i], 0.0));
  }
  return C;
}

Matrix<double> choose_start(const Case& c, const Matrix<double>& V,
                            const std::function<Matrix<double>(std::uint64_t)>& normal) {
  switch (c.start.kind) {
    case Start::Kind::uniform:
      if (c.model.rank > 1 && c.model.manifold == Manifold::sphere && !c.space().mixes_columns())
        return Sphere::nearest(normal(0));
      return orthonormal(normal(0));
    case Start::Kind::positive:
      return positive_start(c, V, normal);
    case Start::Kind::overlap:
      return with_overlaps(V, c.start.value, normal(0));
    case Start::Kind::given:
      return c.start.value;
  }
  unhandled_enumerator();
}

Matrix<double> with_further_starts(const Model& model, const Matrix<double>& X) {
  return model.parameters(X.rows(), {}).table_of<double>([&](std::size_t k) {
    return k == 0 ? X : model.further[k - 1].start;
  });
}

Inputs drawn_inputs(const Case& c) {
  if (c.model.custom) return custom_inputs(c, {});
  if (c.model.teacher_rank == 0)
    refuse("{}: model: has no 'teacher' to draw labels from; give it one, or give samples and labels of your own",
           c.name);
  require_room(c, sizeof(double));
  const auto normal = [seed = c.seed, N = c.dimension, r = c.model.rank](Stream stream, std::uint64_t row) {
    return normal_matrix({seed, stream, row}, N, r);
  };
  Inputs inputs{.drawn = true};
  inputs.theta = orthonormal(normal_matrix({c.seed, Stream::theta, 0}, c.dimension, c.model.teacher_rank));
  inputs.start = with_further_starts(c.model, choose_start(c, inputs.theta, [&](std::uint64_t attempt) {
                                       return normal(Stream::start, attempt);
                                     }));
  inputs.sample = [draw = (c.shortcut ? with_shortcut(c.model, inputs.theta) : c.model).draw, theta = inputs.theta,
                   seed = c.seed, n = c.dynamics.samples](std::uint64_t row, Sample& sample) {
    draw({seed, row, n}, theta, sample);
  };
  inputs.step_size = [eta = c.step_size](std::uint64_t /*t*/) { return eta; };
  inputs.noise = [normal](std::uint64_t t, Matrix<double>& Xi) { Xi = normal(Stream::langevin, t - 1); };
  return inputs;
}

}  // namespace sgdref
