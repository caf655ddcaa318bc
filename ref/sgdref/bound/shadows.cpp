#include "sgdref/bound/shadows.hpp"

#include <numbers>

#include "sgdref/arithmetic/entrywise.hpp"
#include "sgdref/bound/scaled_factors.hpp"
#include "sgdref/bound/shadow_noise.hpp"
#include "sgdref/linalg/fast_product.hpp"

namespace sgdref {
namespace {

using Operands = std::span<const Planes* const>;

constexpr double safety = 8;  // a bound is so many times the shadows' root mean square

// An operand's value a, and its shadows' differences from it.
struct Shadowed {
  explicit Shadowed(const Planes& A)
      : a(A.high().data()), size(A.size()), all(A.shadows.size() != 0 ? A.shadows.data() : nullptr) {}

  [[nodiscard]] const double* d(std::size_t k) const { return all != nullptr ? all + k * size : zeros(size); }

  const double* a;
  std::size_t size;
  const double* all;
};

// e, the bound of each entry of A − B.
Matrix<double> bounds_of(const Shadowed& A, const Shadowed* B = nullptr) {
  Matrix<double> e(A.size);
  for (std::size_t k = 0; k < shadow_count; ++k) {
    each<double>(A.size, [sum = e.data(), da = A.d(k), db = B != nullptr ? B->d(k) : zeros(A.size)](std::size_t i) {
      sum[i] += (da[i] - db[i]) * (da[i] - db[i]);
    });
  }
  e.assign([tiny = roundoff.tiny](double sum) { return safety * std::sqrt(sum / shadow_count) + tiny; }, e);
  return e;
}

// d = f(a, da, b, db) for each entry and shadow, where an axis of length 1 is repeated.
template <class F>
void carry_pairs(const Instruction& instruction, const Shadowed& A, const Shadowed& B, Matrix<double>& D,
                 const F& f) {
  const Operand& of_a = instruction.operands[0];
  const Operand& of_b = instruction.operands[1];
  const std::size_t size = instruction.node().size();
  const bool one_run = (A.size == size || A.size == 1) && (B.size == size || B.size == 1);
  const std::size_t n = one_run ? size : instruction.node().rows;
  for (std::size_t k = 0; k < shadow_count; ++k) {
    for (std::size_t j = 0; j * n < size; ++j) {
      const std::size_t in_a = of_a.columns == 1 ? 0 : j * of_a.rows;
      const std::size_t in_b = of_b.columns == 1 ? 0 : j * of_b.rows;
      const double *a = A.a + in_a, *da = A.d(k) + in_a, *b = B.a + in_b, *db = B.d(k) + in_b;
      double* d = D.column(k) + j * n;
      if ((one_run ? A.size : of_a.rows) == 1) {
        fill_each(n, d, [=, c = *a, dc = *da](std::size_t i) { return f(c, dc, b[i], db[i]); });
      } else if ((one_run ? B.size : of_b.rows) == 1) {
        fill_each(n, d, [=, c = *b, dc = *db](std::size_t i) { return f(a[i], da[i], c, dc); });
      } else {
        fill_each(n, d, [=](std::size_t i) { return f(a[i], da[i], b[i], db[i]); });
      }
    }
  }
}

// f′(a) and f″(a).
std::pair<double, double> derivatives_of(const Value::Node& node, double a) {
  if (node.operation == Operation::sinc)
    return {std::abs(a) < 1e-4 ? -a / 3 : (std::cos(a) - std::sin(a) / a) / a, 1.0 / 3};
  if (node.operation != Operation::function) {
    const double v = 1 / (1 + std::exp(-a));
    return node.operation == Operation::softplus ? std::pair(v, v * (1 - v))
                                                 : std::pair(v * (1 - v), v * (1 - v) * (1 - 2 * v));
  }
  const auto f = static_cast<Function>(node.kind);
  const double v = f == Function::exp || f == Function::tanh ? by_overloads(f, a) : 0;
  const double bell = f == Function::erf ? 2 * std::numbers::inv_sqrtpi * std::exp(-a * a) : 0;
  switch (f) {
    // clang-format off
    case Function::exp: return {v, v};
    case Function::log: return {1 / a, -1 / (a * a)};
    case Function::log1p: return {1 / (1 + a), -1 / ((1 + a) * (1 + a))};
    case Function::tanh: return {1 - v * v, -2 * v * (1 - v * v)};
    case Function::erf: return {bell, -2 * a * bell};
    case Function::sin: return {std::cos(a), -std::sin(a)};
    case Function::cos: return {-std::sin(a), -std::cos(a)};
    case Function::atan: return {1 / (1 + a * a), -2 * a / math::power(1 + a * a, 2)};
    case Function::sqrt: break;
      // clang-format on
  }
  unhandled_enumerator();
}

// By Taylor's series to the second order, which also serves where the slope is zero. The root has no series at 0.
void carry_function(const Value::Node& node, const Shadowed& A, Matrix<double>& D) {
  if (node.operation == Operation::function && static_cast<Function>(node.kind) == Function::sqrt) {
    for (std::size_t k = 0; k < shadow_count; ++k) {
      fill_each(A.size, D.column(k), [a = A.a, da = A.d(k)](std::size_t i) {
        return da[i] / (std::sqrt(std::abs(a[i] + da[i])) + std::sqrt(a[i]) + DBL_MIN);
      });
    }
    return;
  }
  Matrix<double> series(A.size, 2);
  for (std::size_t i = 0; i < A.size; ++i) std::tie(series(i, 0), series(i, 1)) = derivatives_of(node, A.a[i]);
  for (std::size_t k = 0; k < shadow_count; ++k) {
    fill_each(A.size, D.column(k),
              [first = series.column(0), second = series.column(1), da = A.d(k)](std::size_t i) {
                return da[i] * (first[i] + second[i] * da[i] / 2);
              });
  }
}

// Within e of a tie a program may have taken either operand, so there both pass their errors on, even if no shadow
// crosses the tie.
void carry_min(const Shadowed& A, const Shadowed& B, Matrix<double>& D) {
  Matrix<double> lead = bounds_of(A, &B);
  fill_each(A.size, lead.data(),
            [a = A.a, b = B.a, e = lead.data()](std::size_t i) { return (b[i] - a[i]) / e[i]; });
  for (std::size_t k = 0; k < shadow_count; ++k) {
    fill_each(A.size, D.column(k), [z = lead.data(), da = A.d(k), db = B.d(k)](std::size_t i) {
      const auto share = [](double s) { return s < 0 ? 0 : s > 1 ? 1 : s; };
      return share(1 + z[i]) * da[i] + share(1 - z[i]) * db[i];
    });
  }
}

// Within e of its kink a slope moves with the shadow's own error, by enough that either side passes. So neurons
// that err together flip together. An operand that is exactly at the kink has no errors to move with, and gets
// some.
void carry_slope(const Instruction& instruction, Shadowed A, Matrix<double>& D) {
  const auto [left, right] = instruction.node().numbers;
  const double jump = std::max({std::abs(right - left), std::abs(left), std::abs(right)});
  Matrix<double> errors(A.size, shadow_count);
  if (A.all != nullptr) std::copy_n(A.all, errors.size(), errors.data());
  const Matrix<double> values(A.a, A.a + A.size);
  if (std::ranges::count(values, 0.0) > 0)
    Noise{instruction.number}.add(values, entrywise<double>([](double) { return roundoff.tiny; }, values), errors);
  A.all = errors.data();
  const auto weight =
      entrywise<double>([jump](double z, double e) { return 6 * jump * std::max(1 - std::abs(z) / e, 0.0) / e; },
                        values, bounds_of(A));
  if (dot(weight, weight) > 0) ++kinks_met;
  for (std::size_t k = 0; k < shadow_count; ++k)
    fill_each(A.size, D.column(k), [w = weight.data(), da = A.d(k)](std::size_t i) { return w[i] * da[i]; });
}

// Errors do not pass through a rounding to FP8, but for that of the scale. An entry that may go either way gets
// noise of half its jump, for a bound of nearly three jumps.
void carry_scaled_factor(const Instruction& instruction, const Shadowed& A, Matrix<double>& D) {
  const auto& narrowing = std::get<Narrowing>(instruction.node().extra);
  if (narrowing.any_recipe) {
    std::copy_n(A.all, D.size(), D.data());
    return;
  }
  const Matrix<double> a(A.a, A.a + A.size);
  const ScaledFactor factor(narrowing, a, bounds_of(A).data());
  const auto top = std::ranges::max_element(a, {}, [](double v) { return std::abs(v); }) - a.begin();
  for (std::size_t k = 0; k < shadow_count; ++k) {
    fill_each(A.size, D.column(k),
              [v = factor.values.data(), share = a[top] != 0 ? A.d(k)[top] / a[top] : 0](std::size_t i) {
                return share * v[i];
              });
  }
  Noise{2 * instruction.number + 1, binary32.digits, false}.add(a, 0.5 * factor.jumps, D);
}

// d(AB) = A·dB + dA·(B + dB).
void carry_product(const Instruction& instruction, const Shadowed& A, const Shadowed& B, Matrix<double>& D) {
  const Value::Node& node = instruction.node();
  const bool transposed = node.operation == Operation::inner;
  const std::size_t groups = node.groups();
  const std::size_t m = node.rows;
  const std::size_t n = instruction.operands[1].rows;
  const std::size_t q = node.columns / groups;
  const auto add = [&](const double* left, const double* right, double* sums, std::size_t columns) {
    for (std::size_t g = 0; g < groups; ++g)
      add_product({m, n, columns, transposed, left + g * m * n, transposed ? n : m, right + g * n * q, n,
                   sums + g * m * q, m});
  };
  std::fill_n(D.data(), D.size(), 0.0);
  // Without groups, B's shadows are one matrix.
  if (B.all != nullptr && groups == 1) add(A.a, B.all, D.data(), q * shadow_count);
  Matrix<double> moved(A.all != nullptr ? B.size : 0);
  for (std::size_t k = 0; k < shadow_count; ++k) {
    if (B.all != nullptr && groups > 1) add(A.a, B.d(k), D.column(k), q);
    if (A.all == nullptr) continue;
    fill_each(B.size, moved.data(), [b = B.a, db = B.d(k)](std::size_t i) { return b[i] + db[i]; });
    add(A.d(k), moved.data(), D.column(k), q);
  }
}

void carry_column_dots(std::size_t n, const Shadowed& A, const Shadowed& B, Matrix<double>& D) {
  for (std::size_t k = 0; k < shadow_count; ++k) {
    for (std::size_t j = 0; j < D.rows(); ++j) {
      const double *da = A.d(k) + j * n, *db = B.d(k) + j * n;
      D(j, k) = dot(n, A.a + j * n, db) + dot(n, da, B.a + j * n) + dot(n, da, db);
    }
  }
}

// The noise of an operation, as a share of the rule's bound on its own rounding. The rule has just one rounding for
// arithmetic, and room to spare for functions and sums.
double share_of_bound(const Value::Node& node) {
  const Operation operation = node.operation;
  if (operation == Operation::add || operation == Operation::subtract || operation == Operation::constant ||
      operation == Operation::narrow)
    return 1;
  if (operation == Operation::multiply || operation == Operation::divide) return 2;
  if (operation == Operation::allow) {
    const auto allowance = static_cast<Allowance>(node.kind);
    return allowance == Allowance::into_shadows ? 1.0 / 3 : allowance == Allowance::other_forms ? 0.25 : 0;
  }
  return is_elementary_function(operation) || is_sum_of_products(operation) ? 0.25 : 0;
}

bool is_mixed(const Precision& precision) {
  return precision.storage.digits < binary32.digits && precision.accumulator.digits >= binary32.digits;
}

// Mixed precision computes in float, and stores each result in its narrow format. That also goes for the weights
// and the inputs, unless the format holds them already. Returns nothing where no rounding is due.
Matrix<double> sizes_of_storing(const Value::Node& node, Operands in, const Roundoff& zone, const Planes& out) {
  const auto is = [&node](Allowance allowance) {
    return node.operation == Operation::allow && static_cast<Allowance>(node.kind) == allowance;
  };
  const auto of = [](const Matrix<double>& sizes, double u, double tiny) {
    return entrywise<double>([=](double v) { return 1.5 * (u * std::abs(v) + tiny); }, sizes);
  };
  if (is(Allowance::in_bfloat16)) return of(out.high(), bfloat16.roundoff(), 0);
  if (!is_mixed(zone.precision) || node.zone.constant) return {};
  if (is(Allowance::stored_narrow)) return of(in[1]->high(), zone.u, zone.tiny);
  const bool enters = is(Allowance::into_shadows) && !node.operands[0].node().zone.constant &&
                      significant_bits(out.high()) > zone.precision.storage.digits;
  const bool computes =
      node.operation != Operation::allow && node.operation != Operation::constant && share_of_bound(node) > 0;
  return enters || computes ? of(out.high(), zone.u, zone.tiny) : Matrix<double>();
}

}  // namespace

Roundoff roundoff_of_shadows(const Precision& precision) {
  if (!is_mixed(precision)) return Roundoff(precision, Sums::of_shadows);
  Precision fine(precision.accumulator);
  fine.fast_math = precision.fast_math;
  return Roundoff(fine, Sums::of_shadows);
}

Matrix<double> carried_shadows(const Instruction& instruction, Operands in, Planes& out) {
  const Value::Node& node = instruction.node();
  const Operation operation = node.operation;
  const auto allowance = static_cast<Allowance>(node.kind);
  const bool afresh = in.empty() || operation == Operation::one_hot ||
                      (operation == Operation::allow &&
                       (allowance == Allowance::into_shadows || allowance == Allowance::held_exactly));
  if (afresh) {
    out.shadows.reshape(0, 0);
    return std::move(out.shadows);
  }
  // The result may take the place of an operand, whose shadows then stay where they are in memory.
  const Shadowed A(*in[0]);
  const Shadowed B(*in[in.size() > 1 && operation != Operation::allow ? 1 : 0]);
  const Shadowed C(*in[operation == Operation::choose ? 2 : 0]);
  Matrix<double> D = std::exchange(out.shadows, {});
  const bool any = A.all != nullptr || B.all != nullptr || C.all != nullptr || operation == Operation::by_sign;
  D.reshape(any ? node.size() : 0, shadow_count);
  if (!any) return D;

  const auto pairs = [&](const auto& f) { carry_pairs(instruction, A, B, D, f); };
  const auto for_each_shadow = [&](const auto& work) {
    for (std::size_t k = 0; k < shadow_count; ++k) work(k, D.column(k));
  };
  switch (operation) {
    // clang-format off
    case Operation::add: pairs([](double, double da, double, double db) { return da + db; }); break;
    case Operation::subtract: pairs([](double, double da, double, double db) { return da - db; }); break;
    case Operation::multiply: pairs([](double a, double da, double b, double db) { return a * db + da * (b + db); }); break;
    case Operation::divide: pairs([](double a, double da, double b, double db) { return (da - a / b * db) / (b + db); }); break;
    case Operation::negate: std::transform(A.all, A.all + D.size(), D.data(), std::negate{}); break;
    case Operation::min: carry_min(A, B, D); break;
    case Operation::by_sign: carry_slope(instruction, A, D); break;
    case Operation::narrow: carry_scaled_factor(instruction, A, D); break;
    case Operation::function: case Operation::sigmoid: case Operation::softplus: case Operation::sinc:
      carry_function(node, A, D);
      break;
    case Operation::choose:
      for_each_shadow([&](std::size_t k, double* d) {
        fill_each(A.size, d, [c = A.a, db = B.d(k), dc = C.d(k)](std::size_t i) { return c[i] > 0 ? db[i] : dc[i]; });
      });
      break;
    case Operation::copy: case Operation::transpose: case Operation::block: case Operation::broadcast:
    case Operation::above: case Operation::beside: case Operation::gather:
      for_each_shadow([&](std::size_t k, double* d) { move_entries(instruction, A.d(k), B.d(k), d); });
      break;
    case Operation::inner: case Operation::product: carry_product(instruction, A, B, D); break;
    case Operation::column_dots: carry_column_dots(instruction.operands[0].rows, A, B, D); break;
    case Operation::allow: if (D.data() != A.all) std::copy_n(A.all, D.size(), D.data()); break;

    case Operation::variable: case Operation::input: case Operation::constant: case Operation::reshape:
    case Operation::one_hot: case Operation::batch_sum: case Operation::batch_product: case Operation::polar:
    case Operation::q_factor: case Operation::solve: case Operation::opaque: case Operation::require:
    case Operation::with_gradient:
      throw std::logic_error("sgdref: no formula records this operation in a measured zone");
      // clang-format on
  }
  return D;
}

void add_noise(const Instruction& instruction, Operands in, const Roundoff& zone, Matrix<double> shadows,
               Planes& out) {
  const Value::Node& node = instruction.node();
  const double share = share_of_bound(node);
  if (share > 0 && std::ranges::any_of(out.error, [](double e) { return e != 0; })) {
    out.error.assign([share](double e) { return share * e; }, out.error);
    Noise{2 * instruction.number, roundoff.precision.storage.digits}.add(out.high(), out.error, shadows);
  }
  if (const Matrix<double> sizes = sizes_of_storing(node, in, zone, out); sizes.size() != 0) {
    const Format& narrow = is_mixed(zone.precision) ? zone.precision.storage : bfloat16;
    Noise{2 * instruction.number + 1, narrow.digits, narrow.rounding == Rounding::toward_zero}.add(out.high(),
                                                                                                   sizes, shadows);
  }
  out.error.reshape(0, 0);
  out.mass.reshape(0, 0);
  out.shadows = std::move(shadows);
}

void settle_shadows(const Planes& A, Planes& out) {
  if (&out != &A) out.copy(A);
  out.error = bounds_of(Shadowed(A));
  out.error.reshape(out.high().rows(), out.high().columns());
}

}  // namespace sgdref
