// The functions and operators of a user's formulas. docs/formulas.md lists them.
#include "sgdref/language/arguments.hpp"
#include "sgdref/language/contraction.hpp"
#include "sgdref/language/layers.hpp"
#include "sgdref/special/formula.hpp"

namespace sgdref {
namespace {

using OfOne = std::function<Value(const Value&)>;
using OfTwo = std::function<Value(const Value&, const Value&)>;

// ---- Entry by entry

Tensor mapped(const Tensor& a, const OfOne& f) {
  if (a.is_setting) return Tensor::setting(math::constant<Value>([&] { return f(a.value); }));
  return {broadcast(f(a.value), a.value.rows(), a.value.columns()), a.shape};
}

// NaN and infinity are passed on: they come from an overflow, which the step reports.
Value within(Condition condition, double limit, const char* what, const Value& a) {
  const auto fail = [what](double entry) {
    throw Breakdown(Breakdown::Cause::undefined,
                    fmt::format("a formula is undefined there: it takes {} {:.6g}", what, entry));
  };
  return require(condition, a, fail, limit);
}

Value quotient(const Value& a, const Value& b) { return a / within(Condition::not_zero, 0, "a quotient by", b); }

Value root(const Value& a) {
  const Value v = math::sqrt(within(Condition::not_below, 0, "the root of", a));
  return with_gradient(v, {a}, [v](const Value& g, std::size_t /*k*/) {
    return g * (Value(0.5) / within(Condition::not_zero, 0, "the slope of a root at", v));
  });
}

// A length, from its square. At 0 it has a kink, where its slope is taken as 0, as in PyTorch.
Value length_from(const Value& square) {
  const Value v = math::sqrt(square);
  return with_gradient(
      v, {square}, [v](const Value& g, std::size_t /*k*/) { return g * (Value(0.5) / choose(v, v, Value(1.0))); });
}

// aⁿ for n = ½, 1, 1½, …. From 1½ on it has a slope at 0, though the root has none.
Value power_of(const Value& a, double n) {
  Value whole = math::power(a, static_cast<int>(n));
  if (n == std::floor(n)) return whole;
  if (n < 1) return root(a);
  return with_gradient(whole * root(a), {a},
                       [a, n](const Value& g, std::size_t /*k*/) { return g * (n * power_of(a, n - 1)); });
}

Value logarithm(const Value& a) { return math::log(within(Condition::above, 0, "the logarithm of", a)); }

// Numbers that are known now stay so, for shapes and conditions. The step still computes them in its own precision.
Tensor folded(Tensor result, const Tensor& a, const Tensor& b, const std::function<double(double, double)>& f) {
  if (a.literal && b.literal) result.literal = f(*a.literal, *b.literal);
  return result;
}

Tensor raised(const Tensor& a, const Tensor& b) {
  const double n = std::abs(b.literal.value_or(NAN));
  if (2 * n == std::floor(2 * n) && n <= limits::formula_power) {
    return mapped(a, [&](const Value& base) {
      return *b.literal < 0 ? quotient(Value(1.0), power_of(base, n)) : power_of(base, n);
    });
  }
  if (a.literal == 0) return a * b;  // such as βᵗ for β = 0
  return pairwise(a, b, [](const Value& base, const Value& exponent) {
    return math::exp(exponent *
                     math::log(within(Condition::above, 0, "a power, whose base must be positive, of", base)));
  });
}

// 1 where a > b. No program rounds data, so between data this is no kink.
Tensor exceeds(const Tensor& a, const Tensor& b) {
  if (!a.unrounded || !b.unrounded)
    return pairwise(a, b, [](const Value& x, const Value& y) { return math::by_sign(x - y, 0, 1); });
  const Scoped<bool> wide(recorder.zone.constant, true);
  const Tensor gap = Tensor{a.unrounded, a.shape} - Tensor{b.unrounded, b.shape};
  return Tensor::data(choose(gap.value, Value(1.0), Value(0.0)), gap.shape);
}

// A formula of masks or of other data is data too.
Tensor of_data(const Tensor& a, const Tensor& b, const OfTwo& f) {
  Tensor result = pairwise(a, b, f);
  const Scoped<bool> wide(recorder.zone.constant, true);
  if (a.unrounded && b.unrounded && !result.is_setting)
    result.unrounded = pairwise({a.unrounded, a.shape}, {b.unrounded, b.shape}, f).value;
  return result;
}

Tensor negation(const Tensor& mask) { return of_data(Tensor::number(1), mask, std::minus{}); }
Tensor differs(const Tensor& a, const Tensor& b) { return of_data(exceeds(a, b), exceeds(b, a), std::plus{}); }

// A condition that was computed may fall either way near its edge, which the bound of a product sees.
Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b) {
  if (!condition.unrounded) {
    const Tensor mask = mapped(condition, [](const Value& c) {
      const Value its_error = c - allow(Allowance::held_exactly, c);
      return with_gradient(choose(math::max(c, -c), Value(1.0), Value(0.0)) + its_error);
    });
    return mask * a + negation(mask) * b;
  }
  const Shape shape = common_shape(condition.shape, common_shape(a.shape, b.shape));
  const auto whole = [&shape](const Tensor& t) { return flat(repeated_to(t, shape).value); };
  return {choose(whole(differs(condition, Tensor::number(0))), whole(a), whole(b)), shape};
}

void add_entrywise(Functions& table) {
  const auto of_one = [&table](const std::string& name, const OfOne& f) {
    table[name] = [f](Arguments& in) { return mapped(in.tensor(), f); };
  };
  // clang-format off
  of_one("sqrt", root);
  of_one("rsqrt", [](const Value& a) { return quotient(Value(1.0), root(a)); });
  of_one("square", [](const Value& a) { return a * a; });
  of_one("log", logarithm);
  of_one("log1p", [](const Value& a) { return math::log1p(within(Condition::above, -1, "log1p of", a)); });
  of_one("exp", math::exp<Value>);
  of_one("tanh", math::tanh<Value>);
  of_one("erf", math::erf<Value>);
  of_one("sin", math::sin<Value>);
  of_one("cos", math::cos<Value>);
  of_one("atan", math::atan<Value>);
  of_one("arctan", math::atan<Value>);
  of_one("sigmoid", math::sigmoid<Value>);
  of_one("softplus", math::softplus<Value>);
  of_one("sinc", math::sinc<Value>);
  of_one("silu", [](const Value& a) { return a * math::sigmoid(a); });
  of_one("gelu", layers::gelu);
  of_one("relu", [](const Value& a) { return layers::hinge(a, 0, 1); });
  of_one("abs", [](const Value& a) { return layers::hinge(a, -1, 1); });
  of_one("sign", [](const Value& a) { return math::by_sign(a, -1, 1); });
  of_one("stop_gradient", [](const Value& a) { return with_gradient(a); });
  of_one("bfloat16", [](const Value& a) { return allow(Allowance::in_bfloat16, a); });
  // clang-format on
  for (int j = 0; j <= limits::degree; ++j)
    of_one(fmt::format("he{}", j), [j](const Value& a) { return monic_hermite(j, a); });
  table["leaky_relu"] = [](Arguments& in) {
    const Tensor a = in.tensor();
    const double left = in.optional("negative_slope").value_or(Tensor::number(0.01)).number();
    return mapped(a, [left](const Value& s) { return layers::hinge(s, left, 1); });
  };
  table["with_gradient_of"] = [](Arguments& in) {
    const Tensor a = in.tensor();
    const Value b = repeated_to(in.tensor("b"), a.shape).with_rows(a.value.rows());
    return Tensor{with_gradient(a.value, {b}, [](const Value& g, std::size_t /*k*/) { return g; }), a.shape};
  };
  table["where"] = [](Arguments& in) {
    const Tensor condition = in.tensor("condition");
    const Tensor a = in.tensor("x");
    return where(condition, a, in.tensor("y"));
  };
  table["clip"] = [](Arguments& in) {
    Tensor a = in.tensor();
    if (const auto least = in.optional("min")) a = pairwise(a, least->tensor(), math::max<Value>);
    if (const auto most = in.optional("max")) a = pairwise(a, most->tensor(), math::min<Value>);
    return a;
  };
}

void add_operators(Functions& table) {
  using Of = const Tensor&;
  const auto of_two = [&table](const char* name, const std::function<Tensor(Of, Of)>& f,
                               const std::function<double(double, double)>& on_numbers) {
    table[name] = [f, on_numbers](Arguments& in) {
      const Tensor a = in.tensor();
      const Tensor b = in.tensor("b");
      return folded(f(a, b), a, b, on_numbers);
    };
  };
  const auto each = [](const OfTwo& f) { return [f](Of a, Of b) { return of_data(a, b, f); }; };
  // clang-format off
  of_two("+", each(std::plus{}), std::plus{});
  of_two("subtract", each(std::minus{}), std::minus{});
  of_two("*", each(std::multiplies{}), std::multiplies{});
  of_two("/", [](Of a, Of b) { return pairwise(a, b, quotient); }, std::divides{});
  of_two("**", raised, [](double a, double b) { return std::pow(a, b); });
  of_two("maximum", each(math::max<Value>), [](double a, double b) { return std::max(a, b); });
  of_two("minimum", each(math::min<Value>), [](double a, double b) { return std::min(a, b); });
  of_two(">", exceeds, std::greater{});
  of_two("<", [](Of a, Of b) { return exceeds(b, a); }, std::less{});
  of_two(">=", [](Of a, Of b) { return negation(exceeds(b, a)); }, std::greater_equal{});
  of_two("<=", [](Of a, Of b) { return negation(exceeds(a, b)); }, std::less_equal{});
  of_two("!=", differs, std::not_equal_to{});
  of_two("equal", [](Of a, Of b) { return negation(differs(a, b)); }, std::equal_to{});
  of_two("&", each(std::multiplies{}), std::multiplies{});
  of_two("|", each([](const Value& a, const Value& b) { return a + b - a * b; }), std::logical_or{});
  // clang-format on
  table["power"] = table["**"];
  table["~"] = [](Arguments& in) { return negation(in.tensor()); };
  table["not"] = [](Arguments& in) { return Tensor::number(in.flag("a") ? 0 : 1); };
  table["//"] = [](Arguments& in) {
    const double a = in.next("a").number();
    return Tensor::number(std::floor(a / in.next("b").number()));
  };
  table["-"] = [subtract = table["subtract"]](Arguments& in) -> Object {
    if (in.left() == 2) return subtract(in);
    const Tensor a = in.tensor();
    return a.literal ? Tensor::number(-*a.literal) : mapped(a, std::negate{});
  };
  table["=="] = [equal = table["equal"]](Arguments& in) -> Object {
    const Object a = in.optional("a").value_or(Object());
    const Object b = in.optional("b").value_or(Object());
    if (a.kind == Object::Kind::text || b.kind == Object::Kind::text)
      return Tensor::number(a.text == b.text ? 1 : 0);
    Arguments both({a, b}, {});
    return equal(both);
  };
}

// ---- Along axes

Tensor without(const Tensor& a, const Axes& axes) {
  Shape shape;
  for (std::size_t k = 0; k < a.axes(); ++k) {
    if (std::ranges::count(axes, k) == 0) shape.push_back(a.shape[k]);
  }
  return reshaped(a, shape);
}

Tensor mean_over(const Tensor& a, const Axes& axes) {
  const Tensor sum = summed(a, axes);
  const std::size_t count = a.size() / sum.size();
  return count == 1 ? sum : pairwise(sum, Tensor::number(static_cast<double>(count)), std::divides{});
}

Tensor variance_over(const Tensor& a, const Axes& axes) {
  const Tensor centred = a - mean_over(a, axes);
  return mean_over(centred * centred, axes);
}

Tensor counting_numbers(std::size_t n) {
  Matrix<double> numbers(entries_in(checked({n})));
  std::iota(numbers.data(), numbers.data() + n, 0.0);
  const Scoped<bool> wide(recorder.zone.constant, true);
  return Tensor::of_entries(numbers, {n});
}

// f, which works down columns, along one axis. That axis keeps its length, or gets the length 1.
Tensor along(const Tensor& a, std::size_t axis, const OfOne& f) {
  const Tensor last = with_axis_moved(a, axis, a.axes() - 1);
  Tensor result{f(last.with_rows(a.shape[axis])), last.shape};
  result.shape.back() = result.value.rows();
  return with_axis_moved(result, a.axes() - 1, axis);
}

// The first place of the largest entry of each column.
Value places_of_largest(const Value& A) {
  const Value most = largest({A, {A.columns(), A.rows()}}, {1}).with_rows(1);
  const Value places = choose(most - A, Value(-static_cast<double>(A.rows())), -counting_numbers(A.rows()).value);
  return with_gradient(-largest({places, {A.columns(), A.rows()}}, {1}).with_rows(1));
}

void add_reductions(Functions& table) {
  using Of = const Tensor&;
  const auto reduction = [&table](const char* name, const std::function<Tensor(Of, const Axes&)>& f) {
    table[name] = [f](Arguments& in) {
      const Tensor a = in.tensor();
      const Axes axes = in.axes_of(a);
      return in.flag("keepdims") ? f(a, axes) : without(f(a, axes), axes);
    };
  };
  const auto as_one_axis = [](const OfOne& f) {
    return [f](Of a, const Axes& axes) {
      if (axes.size() == 1) return along(a, axes[0], f);
      if (axes.size() != a.axes()) refuse("it takes one axis, or all of them");
      return Tensor{f(flat(a.value)), Shape(a.axes(), 1)};
    };
  };
  // clang-format off
  reduction("sum", summed);
  reduction("mean", mean_over);
  reduction("var", variance_over);
  reduction("std", [](Of a, const Axes& axes) { return mapped(variance_over(a, axes), length_from); });
  reduction("amax", largest);
  reduction("amin", [](Of a, const Axes& axes) { return mapped(largest(mapped(a, std::negate{}), axes), std::negate{}); });
  reduction("logsumexp", as_one_axis(layers::logsumexp));
  reduction("argmax", as_one_axis(places_of_largest));
  // clang-format on
  // NumPy's second argument is the kind of norm, so the axis must be named.
  reduction("norm", [](Of a, const Axes& axes) { return mapped(summed(a * a, axes), length_from); });
  table["norm"] = [norm = table["norm"]](Arguments& in) {
    if (in.left() > 1) refuse("it is always the Euclidean norm; name the axis, as in norm(a, axis=1)");
    return norm(in);
  };
  // Of two arrays these work entry by entry, as in the formulas of one number.
  for (const std::string name : {"max", "min"}) {
    table[name] = [of_two = table[name + "imum"], of_one = table["a" + name]](Arguments& in) {
      return in.left() == 2 ? of_two(in) : of_one(in);
    };
  }
  for (const auto& [name, f] : {std::pair{"softmax", &layers::softmax}, {"log_softmax", &layers::log_softmax}}) {
    table[name] = [f = f](Arguments& in) {
      const Tensor a = in.tensor();
      return along(a, in.axis_of(a, -1), f);
    };
  }
  table["layer_norm"] = [](Arguments& in) {
    const Tensor a = in.tensor();
    const auto weight = in.optional("weight");
    const auto bias = in.optional("bias");
    const Tensor epsilon = reshaped(in.optional("eps").value_or(Tensor::number(1e-5)).tensor(), {});
    Tensor y = along(a, in.axis_of(a, -1), [&](const Value& x) { return layers::layer_norm(x, epsilon.value); });
    if (weight) y = y * weight->tensor();
    return bias ? y + bias->tensor() : y;
  };
  table["cross_entropy"] = [](Arguments& in) {
    const Tensor z = in.tensor("logits");
    const Tensor labels = in.tensor("labels");
    if (z.axes() == 0 || labels.shape != Shape(z.shape.begin(), z.shape.end() - 1))
      refuse("the shapes {} and {} do not match: it takes one class number for each row of logits",
             shape_text(z.shape), shape_text(labels.shape));
    const std::size_t classes = z.shape.back();
    return Tensor{layers::cross_entropy(z.with_rows(classes), one_hot(labels, classes).value), labels.shape};
  };
}

void add_products(Functions& table) {
  const auto of_two = [&table](const char* name, const std::function<Tensor(const Tensor&, const Tensor&)>& f) {
    table[name] = [f](Arguments& in) {
      const Tensor a = in.tensor();
      return f(a, in.tensor("b"));
    };
  };
  of_two("@", matrix_product);
  of_two("matmul", matrix_product);
  of_two("dot", [](const Tensor& a, const Tensor& b) {
    if (b.axes() > 2) refuse("it takes vectors and matrices; for more axes use @ or einsum");
    return matrix_product(a, b);
  });
  of_two("outer", [](const Tensor& a, const Tensor& b) {
    return reshaped(a, {a.size(), 1}) * reshaped(b, {b.size()});
  });
  table["einsum"] = [](Arguments& in) {
    const Object subscripts = in.next("subscripts");
    if (subscripts.kind != Object::Kind::text) refuse("the subscripts come first, in quotes");
    std::vector<Tensor> operands;
    while (in.left() > 0) operands.push_back(in.tensor());
    return einsum(subscripts.text, operands);
  };
  table["newton_schulz"] = [](Arguments& in) {
    const Tensor X = in.tensor();
    const std::int64_t steps = in.next("steps").integer();
    const std::vector<Object> abc = in.next("coefficients").items;
    if (X.axes() != 2) refuse("it needs a matrix, and this has the shape {}", shape_text(X.shape));
    if (steps < 0 || steps > 100 || abc.size() != 3) refuse("it takes up to 100 steps, and three coefficients");
    const auto number = [&abc](std::size_t k) { return reshaped(abc[k].tensor(), {}).value; };
    const Value result = layers::newton_schulz(X.with_rows(X.shape[1]), steps, {number(0), number(1), number(2)},
                                               in.flag("in_bfloat16"));
    return Tensor{result, X.shape};
  };
}

// ---- Shapes

Tensor with_new_axis(const Tensor& a, std::int64_t given) {
  Shape shape = a.shape;
  shape.push_back(1);
  const Tensor longer = reshaped(a, shape);
  return with_axis_moved(longer, a.axes(), longer.axis(given));
}

Tensor reshaped_with_gap(const Tensor& a, const std::vector<std::int64_t>& lengths) {
  double known = 1;
  for (const std::int64_t n : lengths) known *= n == -1 ? 1 : static_cast<double>(n);
  if (std::ranges::count(lengths, -1) > 1 ||
      std::ranges::any_of(lengths, [](std::int64_t n) { return n < -1 || n == 0; }) ||
      std::fmod(static_cast<double>(a.size()), known) != 0)
    refuse("an array of shape {} cannot be given the shape ({})", shape_text(a.shape), fmt::join(lengths, ", "));
  Shape shape;
  for (const std::int64_t n : lengths) shape.push_back(n == -1 ? a.size() / static_cast<std::size_t>(known) : n);
  return reshaped(a, shape);
}

Tensor swapped(const Tensor& a, std::int64_t one, std::int64_t other) {
  Axes axes(a.axes());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[a.axis(one)], axes[a.axis(other)]);
  return permuted(a, axes);
}

void add_moves(Functions& table) {
  table["reshape"] = [](Arguments& in) {
    const Tensor a = in.tensor();
    return reshaped_with_gap(a, in.integers("shape"));
  };
  table["ravel"] = table["flatten"] = [](Arguments& in) { return reshaped_with_gap(in.tensor(), {-1}); };
  table["transpose"] = table["T"] = [](Arguments& in) {
    const Tensor a = in.tensor();
    Axes axes;
    for (const std::int64_t axis : in.integers("axes")) axes.push_back(a.axis(axis));
    for (std::size_t k = axes.empty() ? a.axes() : 0; k-- > 0;) axes.push_back(k);
    return permuted(a, axes);
  };
  table["mT"] = [](Arguments& in) { return swapped(in.tensor(), -1, -2); };
  table["swapaxes"] = [](Arguments& in) {
    const Tensor a = in.tensor();
    const std::int64_t one = in.next("axis1").integer();
    return swapped(a, one, in.next("axis2").integer());
  };
  table["expand_dims"] = [](Arguments& in) {
    const Tensor a = in.tensor();
    return with_new_axis(a, in.next("axis").integer());
  };
  table["squeeze"] = [](Arguments& in) {
    const Tensor a = in.tensor();
    Axes axes = in.axes_of(a);
    if (axes.size() == a.axes()) std::erase_if(axes, [&a](std::size_t k) { return a.shape[k] != 1; });
    return without(a, axes);
  };
  table["broadcast_to"] = [](Arguments& in) {
    const Tensor a = in.tensor();
    return repeated_to(a, in.shape());
  };
  for (const bool stacks : {false, true}) {
    table[stacks ? "stack" : "concatenate"] = [stacks](Arguments& in) {
      const std::vector<Object> items = in.next("arrays").items;
      const std::int64_t axis = in.optional("axis").value_or(Tensor::number(0)).integer();
      if (items.empty()) refuse("it takes a list of arrays, as in [a, b]");
      std::vector<Tensor> parts;
      parts.reserve(items.size());
      for (const Object& item : items) parts.push_back(stacks ? with_new_axis(item.tensor(), axis) : item.tensor());
      return concatenated(parts, parts[0].axis(axis));
    };
  }
  for (const bool upper : {false, true}) {
    table[upper ? "triu" : "tril"] = [upper](Arguments& in) {
      const Tensor a = in.tensor();
      const std::int64_t k = in.optional("k").value_or(Tensor::number(0)).integer();
      return masked(a, [=](std::int64_t i, std::int64_t j) { return upper ? j - i >= k : j - i <= k; });
    };
  }
}

void add_makers(Functions& table) {
  const auto count = [](std::size_t n) { return Tensor::number(static_cast<double>(n)); };
  const auto length = [](Arguments& in) {
    return entries_in(checked({static_cast<std::uint64_t>(in.next("n").integer())}));
  };
  for (const auto& [name, value] : {std::pair{"zeros", 0.0}, {"ones", 1.0}}) {
    table[name] = [v = value](Arguments& in) { return repeated_to(Tensor::number(v), in.shape()); };
    table[name + std::string("_like")] = [v = value](Arguments& in) {
      return repeated_to(Tensor::number(v), in.tensor().shape);
    };
  }
  table["array"] = [](Arguments& in) { return in.tensor(); };
  table["arange"] = [length](Arguments& in) { return counting_numbers(length(in)); };
  table["eye"] = [length](Arguments& in) {
    const Tensor numbers = counting_numbers(length(in));
    return one_hot(numbers, numbers.size());
  };
  table["one_hot"] = [length](Arguments& in) {
    const Tensor labels = in.tensor();
    return one_hot(labels, length(in));
  };
  table["shape"] = [count](Arguments& in) {
    std::vector<Object> lengths;
    for (const std::uint64_t n : in.tensor().shape) lengths.emplace_back(count(n));
    return Object(lengths);
  };
  table["len"] = [count](Arguments& in) {
    const Tensor a = in.tensor();
    return count(a.shape[a.axis(0)]);
  };
  table["size"] = [count](Arguments& in) { return count(in.tensor().size()); };
  table["ndim"] = [count](Arguments& in) { return count(in.tensor().axes()); };
}

}  // namespace

const Functions& array_functions() {
  static const Functions table = [] {
    Functions all;
    for (const auto add : {add_entrywise, add_operators, add_reductions, add_products, add_moves, add_makers})
      add(all);
    return all;
  }();
  return table;
}

}  // namespace sgdref
