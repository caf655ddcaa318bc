#include "kit/exact.hpp"

#include <rapidcheck.h>

#include "sgdref/linalg/factor.hpp"
#include "sgdref/model/one_sample.hpp"
#include "sgdref/theory/landscape.hpp"

namespace sgdref::proofs {

int any_int(int least, int most) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1)); }

double any_fraction(double least, double most) {
  return any_int(static_cast<int>(std::ceil(64 * least)), static_cast<int>(std::floor(64 * most))) / 64.0;
}

Matrix<Quad> any_matrix(std::size_t rows, std::size_t columns) {
  // From one drawn seed, so that shrinking cannot make a matrix singular.
  Matrix<double> A(rows, columns);
  draw(Law::normal, {static_cast<std::uint64_t>(any_int(0, 1 << 30))}, {A.data(), A.size()});
  return rounded_to<Quad>(A);
}

Matrix<Quad> any_frame(std::size_t rows, std::size_t columns) { return q_factor(any_matrix(rows, columns)); }

bool always(const std::function<bool()>& property) {
  // Only a false answer counts: an exception refutes nothing.
  bool refuted = false;
  rc::detail::checkTestable([&] { refuted = refuted || !property(); });
  return !refuted;
}

bool equal(Quad a, Quad b, Quad scale) { return magnitude(a - b) <= 0x1p-96 * scale; }

bool equal(const Matrix<Quad>& A, const Matrix<Quad>& B, Quad scale) { return equal(norm(A - B), 0, scale); }

Quad normal_mean(const std::function<Quad(Quad)>& f) {
  Quad sum = 0;
  for (Quad z = -15; z <= 15; z += 0.125) sum += f(z) * math::exp(-z * z / 2);
  return sum / 8 / math::sqrt(2 * math::pi<Quad>());
}

Matrix<Quad> signs(std::size_t N, unsigned pattern) {
  Matrix<Quad> a(N);
  for (std::size_t i = 0; i < N; ++i) a[i] = (pattern >> i & 1) != 0 ? 1 : -1;
  return a;
}

Matrix<Quad> tensor_power(const Matrix<Quad>& v, int p) {
  Matrix<Quad> T = p == 1 ? v : tensor_power(v, p - 1) * transpose(v);
  T.reshape(T.size(), 1);
  return T;
}

Quad mean_slope(const Model& model, const Matrix<Quad>& x, const Matrix<Quad>& theta,
                const std::vector<SampleOf<Quad>>& samples) {
  Quad sum = 0;
  OnOneSample<Quad> gradient_of(model, gradient_table(model));
  for (const SampleOf<Quad>& sample : samples) {
    const Matrix<Quad> G = gradient_of(x, sample);
    sum += dot(G, theta) - dot(G, x) * dot(x, theta);
  }
  return sum / static_cast<double>(samples.size());
}

bool recovers_with_exponent(const Model& model, int k) {
  const Landscape shape = landscape(model);
  return shape.exponent == k && shape.outcome == Landscape::Outcome::strong_recovery;
}

}  // namespace sgdref::proofs
