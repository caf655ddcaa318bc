// Boost.Odeint's Dormand–Prince method, behind one call.
#pragma once

#include <functional>
#include <vector>

#include "sgdref/linalg/matrix.hpp"

namespace sgdref {

// The solution of dM/dτ = field(M) from M(0) = start, at rising times, to a relative error of about 10⁻⁹ a step.
std::vector<Matrix<double>> solve_ode(const std::function<Matrix<double>(const Matrix<double>&)>& field,
                                      const Matrix<double>& start, const std::vector<double>& times);

// The same for a field that is dear, to that error a step, relative or absolute. The times are interpolated.
std::vector<Matrix<double>> solve_ode_within(double tolerance,
                                             const std::function<Matrix<double>(const Matrix<double>&)>& field,
                                             const Matrix<double>& start, const std::vector<double>& times);

}  // namespace sgdref
