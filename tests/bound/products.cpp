// Products on planes, against the same sums taken number by number on the error-carrying scalar.
#include "sgdref/bound/products.hpp"

#include "support/dice.hpp"

namespace sgdref::test {
namespace {

// Data, or computed numbers with errors of their own. Rows and columns differ in scale by up to 2⁴⁰.
std::pair<Planes, Matrix<Bounded>> random_factor(Dice& dice, std::size_t rows, std::size_t columns) {
  Matrix<double> entries = dice.normals(rows, columns);
  Dice bulk = dice.fork();
  const int spread = dice.among(std::array{0, 20});
  for (std::size_t k = 0; k < entries.size(); ++k)
    entries[k] = std::ldexp(entries[k], bulk.between(-spread, spread));
  Planes planes;
  Matrix<Bounded> numbers = rounded_to<Bounded>(entries);
  if (dice.between(0, 1) == 0) {
    set_given(planes, entries, false);
    planes.own = *std::exchange(planes.given, nullptr);
    return {planes, numbers};
  }
  const View<DoubleDouble, double> view = room_in<DoubleDouble>(planes, rows, columns);
  for (std::size_t k = 0; k < numbers.size(); ++k)
    store(view, k, numbers[k] = numbers[k] / Bounded(3.0) - Bounded(0.1) * numbers[k]);
  return {planes, numbers};
}

// A bound is made of sums of n positive doubles, so their order changes it by under n·2⁻⁵³ of itself. The values
// agree within the margin that Roundoff keeps for them. The sizes pass several panels in each direction.
RC_GTEST_PROP(PlaneProducts, AreThoseOfTrackedNumbers, ()) {
  Dice dice;
  const auto [most_m, most_n] = dice.among(std::array{std::pair{3, 5000}, std::pair{400, 70}, std::pair{20, 20}});
  const ProductShape shape{static_cast<std::size_t>(dice.between(1, most_m)),
                           static_cast<std::size_t>(dice.between(1, most_n)),
                           static_cast<std::size_t>(dice.between(1, 3)), dice.between(0, 1) == 0};
  const Precision precision =
      parse_precision(dice.among(std::vector{"double", "float", "bfloat16+float", "gpu-tf32"}));
  const auto settings =
      with_roundoff(precision, dice.among(std::vector{Sums::worst_case, Sums::sharp, Sums::sharp_floor}));
  const auto [A, a] =
      shape.transposed ? random_factor(dice, shape.n, shape.m) : random_factor(dice, shape.m, shape.n);
  const auto [B, b] = random_factor(dice, shape.n, shape.q);

  Planes ours;
  shape.m* shape.q == 1 ? multiply_columns(1, A, B, ours) : multiply(shape, A, B, ours);
  const Matrix<Bounded> plain = inner(shape.transposed ? a : transpose(a), b);
  for (std::size_t i = 0; i < plain.size(); ++i) {
    const Bounded entry = view_of<DoubleDouble>(ours)[i];
    RC_ASSERT(std::abs((entry.value - plain[i].value).high) <= 0x1p-73 / roundoff.u * plain[i].error);
    RC_ASSERT(std::abs(entry.error - plain[i].error) <= 1e-11 * plain[i].error);
  }
}

}  // namespace
}  // namespace sgdref::test
