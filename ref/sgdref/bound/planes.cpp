#include "sgdref/bound/planes.hpp"

#include <cstdlib>
#include <memory>

namespace sgdref {

void Planes::reshape(std::size_t rows, std::size_t columns) {
  for (Matrix<double>* plane : {&own, &low, &error, &mass}) {
    if (plane->size() != 0) plane->reshape(rows, columns);
  }
}

void Planes::make_room(std::size_t rows, std::size_t columns, bool is_wide) {
  given = nullptr;
  for (Matrix<double>* plane : {&own, &error, &mass}) plane->reshape(rows, columns);
  if (is_wide) {
    wide.resize(rows * columns);
  } else {
    low.reshape(rows, columns);
  }
  tangent.clear();
}

void Planes::copy(const Planes& A) {
  given = nullptr;
  std::tie(own, low, error, mass, wide, tangent, fresh) =
      std::tie(A.high(), A.low, A.error, A.mass, A.wide, A.tangent, A.fresh);
}

Matrix<double>& Planes::own_entries() {
  if (given != nullptr) own = *std::exchange(given, nullptr);
  return own;
}

void Planes::spell_out_bounds() {
  if (error.size() == 0) error.assign([](double /*v*/) { return 0.0; }, high());
  if (mass.size() == 0) mass.assign([](double v) { return std::abs(v); }, high());
}

void Planes::set_exactly(const Matrix<double>& X) {
  given = nullptr;
  own = X;
  for (Matrix<double>* plane : {&low, &error, &mass}) plane->reshape(0, 0);
  wide.clear();
  tangent.clear();
}

void Planes::set_exactly(const Matrix<DoubleDouble>& X) {
  set_exactly(approx(X));
  low.assign([](const DoubleDouble& v) { return v.low; }, X);
}

void Planes::set_exactly(const Matrix<Real>& X) {
  set_exactly(approx(X));
  wide.assign(X.begin(), X.end());
}

const double* zeros(std::size_t count) {
  // Pages from calloc take no memory while they are only read. The earlier blocks may still be in use.
  thread_local std::vector<std::unique_ptr<void, decltype(&std::free)>> blocks;
  thread_local std::size_t room = 0;
  if (count >= room) {
    const std::size_t more = std::bit_ceil(count + 1);
    if (!blocks.emplace_back(std::calloc(more, sizeof(double)), &std::free)) throw std::bad_alloc();
    room = more;
  }
  return static_cast<const double*>(blocks.back().get());
}

Planes part_of(const Planes& A, std::size_t first, std::size_t count) {
  const auto part = [&](const Matrix<double>& plane) {
    return plane.size() == 0 ? plane : Matrix<double>(plane.data() + first, plane.data() + first + count);
  };
  Planes B{part(A.high()), nullptr, part(A.low), part(A.error), part(A.mass)};
  if (!A.wide.empty()) B.wide.assign(A.wide.data() + first, A.wide.data() + first + count);
  return B;
}

void add_errors(Planes& A, const Matrix<double>& errors) {
  A.spell_out_bounds();
  A.error.assign(std::plus{}, A.error, errors);
}

Matrix<double> printing_errors(const Printing& printing, Matrix<double> A) {
  for (std::size_t i = 0; i < A.size(); ++i) A[i] = printing.error_of(A[i]);
  return A;
}

}  // namespace sgdref
