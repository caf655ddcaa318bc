// How far a program's sum of n products t_i = a_i b_i can be from the exact one. docs/rule.md explains both bounds.
//
// The worst case, γ_n Σ|t_i|, is proved for any order. The sharp bound is measured: rounding errors mostly cancel,
// so that n additions err by about u√n times the size of the partial sums.
#pragma once

#include <span>

#include "sgdref/bound/roundoff.hpp"

namespace sgdref {

// What is known of the terms without a look at their order.
struct Terms {
  double mass = 0;       // Σ|t_i|
  double squares = 0;    // Σt_i²
  double rounded = 0;    // the error from one rounding of each factor that has had or will get one
  double inherited = 0;  // the error from the rest of the factors' errors
};

// What their order shows.
struct Survey {
  double reach = 0;            // the largest partial sum of the usual orders
  double seen = 0;             // the largest error that trial sums really made
  double seen_in_factors = 0;  // the error that rounding the factors and the products really makes
};

// Up to this many terms the worst case is as small as the sharp bound.
inline constexpr std::size_t short_sum = 16;

inline bool wants_survey(std::size_t n) { return roundoff.sums == Sums::sharp && n > short_sum; }
Survey survey(std::span<const double> a, std::span<const double> b);

// The rule for sums of n terms, under the Roundoff in force. It holds its constants, so that loops over it
// vectorise.
class SumRule {
 public:
  explicit SumRule(double n)
      : r_(roundoff),
        n_(n),
        gamma_(r_.gamma(n)),
        cancels_(r_.sums != Sums::worst_case),
        is_long_(cancels_ && n > short_sum),
        cancels_in_storage_(cancels_ && r_.precision.storage.rounding != Rounding::toward_zero),
        per_reach_(r_.u_sum * (4 * std::sqrt(n) + (r_.truncates ? n : 0))),
        of_one_sign_(r_.sums == Sums::of_shadows ? r_.u_sum * n : 0) {}

  // The error of a sum of size v, once it is stored.
  [[nodiscard]] double error(const Terms& terms, double v, const Survey& found = {}) const {
    const double carried = terms.inherited + terms.rounded;
    const double of_terms = terms.rounded * (1 + r_.u_cut) + r_.u * (terms.mass + carried);
    const double roundings = lesser(greater(of_terms / (greater(r_.u, r_.u_cut) * terms.mass), 1), 3);
    const double reach = greater(greater(std::sqrt(terms.squares), v), found.reach);
    const double worst = gamma_ * terms.mass;
    const double alike = of_one_sign_ * lesser(1, reach / terms.mass);
    const double sharp = lesser(worst, (per_reach_ + alike) * reach + 4 * found.seen);
    const double in_accumulator =
        terms.inherited +
        lesser(of_terms, of_terms * uncancelled(terms, v, roundings) + 2 * found.seen_in_factors) +
        (is_long_ ? sharp : worst) + gamma_ * carried + n_ * r_.tiny;
    return in_accumulator + r_.u * (v + in_accumulator) + r_.tiny;
  }

  // For s = a·x in a program that may form the matrix aaᵀ. Its entries cost three more roundings; in a narrower
  // format than the sum's, those stand in for the products' own.
  [[nodiscard]] double error_through_matrix(const Terms& terms, double v) const {
    return 3 * r_.u_sum * terms.mass * uncancelled(terms, v, 1);
  }
  // In xᵀ(aaᵀ)x the terms do not cancel before they are squared, so s weighs as much as its terms' norm.
  static double mass_through_matrix(const Terms& terms, double v) { return greater(v, std::sqrt(terms.squares)); }

  // The error of the additions in a sum over a batch. A program may store each partial sum, so these round as the
  // storage does. In place of trial sums the sharp bound counts the terms of one sign, which may round alike.
  // `range` is that of the partial sums.
  [[nodiscard]] double error_over_batch(const Terms& terms, double range) const {
    const double reach = greater(std::sqrt(terms.squares), range);
    const double of_one_sign = n_ * reach / greater(terms.mass, std::numeric_limits<double>::min());
    const double worst = (n_ - 1) * terms.mass;
    const double sharp = lesser(worst, (4 * std::sqrt(n_) + of_one_sign) * reach);
    return r_.u * (cancels_in_storage_ ? sharp : worst) + n_ * r_.tiny;
  }

 private:
  // As std::min and std::max: where the second is NaN, they give the first.
  static double lesser(double a, double b) { return b < a ? b : a; }
  static double greater(double a, double b) { return a < b ? b : a; }

  // If each term of a sum of size v is rounded k times, the share of those errors that does not cancel. The part
  // that the terms have in common adds up to k·v, and the rest like k independent errors of 4‖t‖₂.
  [[nodiscard]] double uncancelled(const Terms& terms, double v, double k) const {
    const double share = lesser(1, (4 * std::sqrt(terms.squares / k) + v) / terms.mass);
    return cancels_ ? share : 1;
  }

  Roundoff r_;
  double n_, gamma_;
  bool cancels_, is_long_, cancels_in_storage_;
  double per_reach_, of_one_sign_;
};

// The relative error of one large number to which n small terms a_i b_i are added, as in a row of (I − xxᵀ)G.
// Terms below its last digit are lost, and those losses add up as far as the terms have one sign.
double error_beside_small_terms(std::span<const double> a, std::span<const double> b);

}  // namespace sgdref
