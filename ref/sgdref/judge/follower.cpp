#include "sgdref/judge/follower.hpp"

namespace sgdref {

void Follower::add(std::uint64_t t, const Matrix<Quad>& logged, const Matrix<Quad>& exact,
                   const std::vector<double>& blur) {
  if (parts_.empty()) {
    for (const double own : blur) parts_.push_back({t, own});
    std::tie(logged_, exact_) = std::tie(logged, exact);
    return;
  }
  const Matrix<Quad> exact_moves = exact - exact_;
  const Matrix<double> moves = approx(exact_moves);
  const Matrix<double> errors = approx(logged - logged_ - exact_moves);
  for (std::size_t j = 0; j < parts_.size() && !loss_; ++j) {
    const double move = norm(column_of(moves, j));
    const double error = norm(column_of(errors, j));
    const double rounding = std::max(blur[j], parts_[j].blur);
    if (!(error <= std::max(move / 2, rounding))) loss_ = Loss{j, parts_[j].step, t, move, error};
    if (move <= 2 * rounding) continue;
    parts_[j] = {t, blur[j], true};
    std::copy_n(logged.column(j), logged.rows(), logged_.column(j));
    std::copy_n(exact.column(j), exact.rows(), exact_.column(j));
  }
}

}  // namespace sgdref
