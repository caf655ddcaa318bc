#include "sgdref/bound/allowances.hpp"

namespace sgdref {
namespace {

// Each entry of A may err by `share` of the mass of the same entry of B, which may be A.
void allow_share(Planes& A, double share, const Planes& B) {
  each<double>(A.size(), [share, error = A.error.data(), mass = masses_of(B)](std::size_t i) {
    error[i] += share * std::abs(mass[i]);
  });
}

// The relative error of an entry that a program takes through a row of an N×N matrix, whose other terms are
// multiples of the products of a column of A with that of x.
double error_through_matrix(const Planes& A, const Planes& x) {
  const std::size_t N = A.error.rows();
  double worst = 0;
  for (std::size_t first = 0; first < A.size(); first += N)
    worst = std::max(error_beside_small_terms({A.high().data() + first, N}, {x.high().data() + first, N}), worst);
  return worst;
}

// From here on each entry is one number, and no longer a formula that a program might expand. The roundings that an
// expansion could cost are charged now.
void count_as_numbers(Planes& A, double roundings) {
  each<double>(A.size(), [share = roundings * roundoff.u, value = A.high().data(), error = A.error.data(),
                          mass = A.mass.data()](std::size_t i) {
    const double before = error[i];
    error[i] = before + share * mass[i];
    mass[i] = std::abs(value[i]) + before;
  });
}

// A quotient such as Adam's m/√v has no finite bound where its divisor may be lost in rounding, although it cannot
// be large. The 2⁻¹⁰ is for the roundings of the program that computes it.
void hold_to_size(Planes& A, double size) {
  const double most = size * (1 + std::max(0x1p-10, 16 * roundoff.u));
  for (std::size_t i = 0; i < A.size(); ++i) {
    A.error[i] = std::fmin(A.error[i], std::abs(A.high()[i]) + most);
    A.mass[i] = std::max(std::abs(A.high()[i]), std::fmin(A.mass[i], most));
  }
}

// An adaptive optimiser divides by the root of squared gradients. Where rounding may be all there is to those, the
// quotient can be anything of the usual size. judge/coverage.hpp still holds such an entry to that size.
void free_if_unbounded(Planes& A) {
  each<double>(A.size(), [error = A.error.data(), mass = A.mass.data()](std::size_t i) {
    error[i] = error[i] < unbounded ? +error[i] : unbounded;
    mass[i] = mass[i] < unbounded ? +mass[i] : unbounded;
  });
}

// Where rounding may be all there is to G, a program's shift can be any of length ρ.
void allow_any_direction(Planes& shift, const Planes& G, const Planes& length, double rho) {
  if (length.high()[0] > 2 * errors_of(length)[0]) return;
  for (std::size_t i = 0; i < shift.size(); ++i) {
    shift.error[i] =
        std::abs(shift.high()[i]) + rho * std::min(1.0, 1e12 * (std::abs(G.high()[i]) + errors_of(G)[i]));
    shift.mass[i] = rho;
  }
}

// limit/max(limit, d) falls as d grows, and its divisor is never below the limit, however large d's error is. So it
// lies between its values at the ends of d's range. The limit, the quotient and a reciprocal are rounded.
void hold_clip_factor(Planes& factor, const Planes& divisor, const Planes& most_length) {
  const double limit = most_length.high()[0];
  const double d = divisor.high()[0];
  const double e = errors_of(divisor)[0] + 0x1p-50 * d;
  const double most = limit / std::max(limit, d - e);
  const double least = limit / std::max(limit, d + e);
  const double own = (4 * roundoff.u + roundoff.u_fast_division + 0x1p-50) * most + roundoff.tiny;
  const double at = factor.high()[0];
  if (std::isfinite(e)) factor.error[0] = std::fmin(factor.error[0], std::max(most - at, at - least) + own);
}

// G − (G·x)x/(x·x) is the same on the sphere. Off it the two differ by the distance times the part along x. A run
// must not widen its own bound, so only as much distance counts as rounding explains.
void allow_forms_off_manifold(Planes& G, const Planes& x, const Planes& defect) {
  Matrix<double> X = x.high();
  X.reshape(G.error.rows(), G.error.columns());
  const double along = std::min(norm(defect.high()), roundoff.drift) * norm(inner(X, G.high()));
  const std::vector<double> rows = row_norms(X);
  for (std::size_t j = 0; j < X.columns(); ++j) {
    for (std::size_t i = 0; i < X.rows(); ++i) G.error(i, j) += along * rows[i];
  }
}

}  // namespace

void apply_allowance(const Value::Node& node, std::span<const Planes* const> further, Planes& A) {
  const Roundoff& r = roundoff;
  const auto allowance = static_cast<Allowance>(node.kind);
  const double number = node.numbers[0];
  if (allowance != Allowance::held_exactly) A.spell_out_bounds();
  A.reshape(node.rows, node.columns);
  switch (allowance) {
    case Allowance::held_exactly:
      A.error.reshape(0, 0);
      A.mass.reshape(0, 0);
      return;
    case Allowance::counted_as_numbers:
      return count_as_numbers(A, number * spare_roundings);
    // One rounding errs by u times the power of two below the number. For β = 0.999 that is half of uβ, and 1 − β
    // magnifies it a thousand times.
    case Allowance::rounded_once:
      A.error[0] = std::min(A.error[0], std::ldexp(r.u, std::ilogb(A.high()[0])) + r.tiny);
      return;
    case Allowance::never_larger:
      return hold_to_size(A, number);
    case Allowance::share_of_itself:
      return allow_share(A, number * r.u + (further.empty() ? 0 : further[0]->high()[0]), A);
    case Allowance::free_if_unbounded:
      return free_if_unbounded(A);

    // These matter only to shadows.
    case Allowance::into_shadows:
    case Allowance::out_of_shadows:
      return;
    // Libraries have their own formulas for softmax and the like. language/layers.cpp gives the sizes.
    case Allowance::other_forms:
      return allow_share(A, number * r.u, *further[0]);
    case Allowance::stored_narrow:
      return allow_share(A, r.u, *further[0]);
    case Allowance::in_bfloat16:
      return allow_share(A, 2 * bfloat16.roundoff(), A);

    // Autodiff takes a product of a sample's numbers as a matrix product, whose two factors a tensor core cuts.
    case Allowance::cut_factors:
      if (r.u_cut > 0) allow_share(A, 2 * r.u_cut, A);
      return;
    // Where a formula has an exponential, programs write its derivative through its value, as σ(1 − σ) or f + 1.
    // That errs absolutely where the derivative is small.
    case Allowance::slope_through_value:
      return A.error.assign([&](double e, double f) { return e + r.library * (1 + std::abs(f)); }, A.error,
                            further[0]->high());
    // A function that is pieced together by min and max can be written as one piece plus what the other adds, as
    // Huber's q²/2 + (|e| − q) is. Autodiff then adds the other piece's slope and takes it off again. Where
    // the case's formula is not written so, a library's may be, and those work in float at least.
    case Allowance::slope_across_kinks:
      return allow_share(A, 2 * (number != 0 ? r.u : r.u_float), *further[0]);

    // ‖A‖ errs by at most the norm of A's errors, and its own rounding. Squaring the bounds would lose that.
    case Allowance::norm_of_errors:
      A.error[0] += error_norm(*further[0]) * (1 + r.gamma(4 * std::sqrt(static_cast<double>(further[0]->size()))));
      return;
    // The usual implementations of SAM add 10⁻¹² to the norm.
    case Allowance::sam_epsilon:
      A.error[0] += 1e-12;
      return;
    case Allowance::sam_without_direction:
      return allow_any_direction(A, *further[0], *further[1], number);
    case Allowance::clip_factor:
      return hold_clip_factor(A, *further[0], *further[1]);

    // A program may come back from x + shift by subtracting the shift. That leaves two roundings of its size in x,
    // whatever becomes of the gradient.
    case Allowance::return_by_subtraction:
      return allow_share(A, 2 * r.u, *further[0]);
    // A program may apply I − xxᵀ as a matrix, and then each entry itself passes through a sum of N terms.
    case Allowance::projector_as_matrix:
      return allow_share(A, error_through_matrix(A, *further[0]) + number * r.u_cut, A);
    // So does x_i, where x + U is taken as a matrix times x, as in (I + 2ηaaᵀ)x.
    case Allowance::step_as_matrix:
      return allow_share(A, error_through_matrix(A, *further[0]), *further[0]);
    case Allowance::forms_off_manifold:
      return allow_forms_off_manifold(A, *further[0], *further[1]);

    case Allowance::buffer_as_number:
    case Allowance::buffer_blended:
    case Allowance::buffer_projected:
    case Allowance::buffer_turned:
    case Allowance::buffer_in_norm:
      return bound_buffer(node, further, A);
  }
}

}  // namespace sgdref
