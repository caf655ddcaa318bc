#include "sgdref/language/layers.hpp"

#include "sgdref/language/contraction.hpp"

namespace sgdref::layers {
namespace {

Value column_sums(const Value& A) { return inner(broadcast(Value(1.0), A.rows(), 1), A); }
Value column_means(const Value& A) { return column_sums(A) / Value(static_cast<double>(A.rows())); }

// A size, for an allowance. It has no error of its own.
Value size_of(const Value& a) { return allow(Allowance::held_exactly, math::max(a, -a)); }

// a, which another form computes with so many more roundings of `size`.
Value in_other_forms(const Value& a, const Value& size, double roundings) {
  return allow(Allowance::other_forms, a, {broadcast(size, a.rows(), a.columns())}, {roundings});
}

// Under mixed precision a whole is computed in float. Only what it stores is rounded to the narrow format.
class Whole {
 public:
  [[nodiscard]] Scoped<Zone> in_float() const { return {recorder.zone, {.measured = around_.measured}}; }

  // With `again`, it is a rounding apart from any other of the same array.
  [[nodiscard]] Value stored(const Value& a, const Value& size, bool again = false) const {
    const Scoped<Zone> outside(recorder.zone, around_);
    return allow(Allowance::stored_narrow, a, {broadcast(size, a.rows(), a.columns())}, {again ? 1.0 : 0.0});
  }

  // The result y of the argument x, where pull(g) is the gradient in x.
  [[nodiscard]] Value result(const Value& y, const Value& x, const std::function<Value(const Value&)>& pull) const {
    return with_gradient(stored(y, y), {x}, [*this, pull](const Value& g, std::size_t /*k*/) {
      const auto zone = in_float();
      const Value back = pull(g);
      return stored(back, back);
    });
  }

 private:
  Zone around_ = recorder.zone;
};

struct Softmax {
  // The shift changes nothing but the rounding. A program may subtract the logarithm of the sum in its place.
  explicit Softmax(const Value& z) {
    const Value most = largest({z, {z.columns(), z.rows()}}, {1}).with_rows(1);
    const Value shift = allow(Allowance::held_exactly, most);
    const Value grown = math::exp(z - shift);
    const Value sum = column_sums(grown);
    log_sum = shift + math::log(sum);
    exponent = size_of(z) + size_of(log_sum);
    const Value quotient = grown / sum;
    size = allow(Allowance::held_exactly, quotient * exponent);
    p = in_other_forms(quotient, size, 4);
  }

  // Backward passes form p anew, and its errors then do not cancel those of the forward pass.
  [[nodiscard]] Value anew() const { return in_other_forms(p, size + size_of(p), 8); }

  Value p, log_sum;
  Value exponent;  // the size of the numbers whose difference is log p
  Value size;      // what one rounding of each of those does to p
};

}  // namespace

Value softmax(const Value& z) {
  const Whole whole;
  const auto zone = whole.in_float();
  const Softmax s(z);
  return whole.result(s.p, z, [whole, s](const Value& g) {
    // Fused kernels for attention take Σpg from their stored output.
    const Value p = whole.stored(s.anew(), s.p, true);
    const Value mass = allow(Allowance::held_exactly, column_dots(s.p, size_of(g)));
    return p * (g - whole.stored(in_other_forms(column_dots(s.p, g), mass, 8), mass));
  });
}

// The backward passes of these two take p from their stored result.
Value log_softmax(const Value& z) {
  const Whole whole;
  const auto zone = whole.in_float();
  const Softmax s(z);
  const Value y = z - s.log_sum;
  return whole.result(
      y, z, [whole, s, y](const Value& g) { return g - whole.stored(s.anew(), s.p * y) * column_sums(g); });
}

Value logsumexp(const Value& z) {
  const Whole whole;
  const auto zone = whole.in_float();
  const Softmax s(z);
  return whole.result(s.log_sum, z, [whole, s](const Value& g) { return g * whole.stored(s.anew(), s.size); });
}

Value cross_entropy(const Value& z, const Value& one_hot) {
  const Whole whole;
  const auto zone = whole.in_float();
  const Softmax s(z);
  const Value chosen = column_sums(choose(one_hot, z, Value(0.0)));
  return whole.result(s.log_sum - chosen, z, [s, one_hot](const Value& g) { return g * s.anew() - g * one_hot; });
}

Value layer_norm(const Value& x, const Value& epsilon) {
  const Whole whole;
  const auto zone = whole.in_float();
  const Value mean = column_means(x);
  const Value centred = x - mean;
  // A program may take the variance as E[x²] − E[x]², and the result as x·scale − mean·scale.
  const Value variance = in_other_forms(column_means(centred * centred), size_of(column_means(x * x)),
                                        4 * std::sqrt(static_cast<double>(x.rows())));
  const Value scale = Value(1.0) / math::sqrt(variance + epsilon);
  const Value size = size_of((size_of(x) + size_of(mean)) * scale);
  const Value y = centred * scale;
  return whole.result(in_other_forms(y, size, 4), x, [y, size, scale](const Value& g) {
    const Value anew = in_other_forms(y, size, 8);
    return (g - column_means(g) - anew * column_means(g * anew)) * scale;
  });
}

Value gelu(const Value& s) {
  const Whole whole;
  const auto zone = whole.in_float();
  const Value Phi = 0.5 * (Value(1.0) + math::erf(s / math::sqrt(Value(2.0))));
  return whole.result(s * Phi, s, [s, Phi](const Value& g) {
    return g * (Phi + s * math::exp(-0.5 * (s * s)) / math::sqrt(2.0 * math::pi<Value>()));
  });
}

Value hinge(const Value& s, double left, double right) {
  const auto line = [&s](double slope) {
    return slope == 0 ? Value(0.0) : slope == 1 ? s : slope == -1 ? -s : slope * s;
  };
  const Value y = left < right ? math::max(line(left), line(right)) : math::min(line(left), line(right));
  return with_gradient(y, {s},
                       [=](const Value& g, std::size_t /*k*/) { return g * math::by_sign(s, left, right); });
}

Value newton_schulz(Value X, std::size_t steps, const std::array<Value, 3>& abc, bool in_bfloat16) {
  if (X.columns() > X.rows()) return transpose(newton_schulz(transpose(X), steps, abc, in_bfloat16));
  const auto held = [in_bfloat16](const Value& A) { return in_bfloat16 ? allow(Allowance::in_bfloat16, A) : A; };
  const auto& [a, b, c] = abc;
  for (std::size_t k = 0; k < steps; ++k) {
    const Value A = held(inner(X, X));
    X = held(a * X + product(X, held(b * A + c * product(A, A))));
  }
  return X;
}

}  // namespace sgdref::layers
