#include "sgdref/diagnosis/rewrites.hpp"

#include <boost/algorithm/string/replace.hpp>

namespace sgdref {
namespace {

using Kind = Expression::Kind;
using Table = std::vector<Rewrite>;
using Where = std::function<bool(const Context&)>;

// ---- Where a rewrite applies

bool is_one_of(const Expression& e, const Names& words) {
  return e.kind == Kind::call && std::ranges::count(words, e.word) > 0;
}
Where calling(const Names& words) {
  return [words](const Context& at) { return is_one_of(*at.site.e, words); };
}
Where as_argument(const char* key) {
  return [key](const Context& at) { return at.site.key == key; };
}

bool has_any(const Expression& e, const std::set<std::string>& names) {
  if (is_one_of(e, {"shape", "len", "size", "stop_gradient"})) return false;
  return (e.kind == Kind::name && names.contains(e.word)) ||
         std::ranges::any_of(e.parts, [&](const Expression& part) { return has_any(part, names); });
}
bool is_trained(const Context& at) { return has_any(*at.site.e, at.trained); }
bool is_name(const Context& at) { return at.site.e->kind == Kind::name && at.site.key.empty(); }
bool is_line(const Context& at) { return at.site.parent == nullptr; }
bool is_number(const Context& at) {
  return at.site.e->kind == Kind::number && at.site.key != "axis" && at.site.key != "keepdims";
}

// A factor anywhere else is the same as one at such a place: a term of a sum, an argument, or a line.
bool takes_a_factor(const Context& at) {
  const auto& [lines, line, e, parent, key] = at.site;
  if (e->kind == Kind::number || !key.empty()) return false;
  if (parent == nullptr)
    return e->kind != Kind::name && (is_function(*e) || is_one_of(*e, {"+", "-", "einsum", "@"}));
  return is_one_of(*parent, {"+", "-", "retract"}) ||
         (is_function(*parent) && !is_one_of(*parent, {"sum", "mean"}));
}

// In a rule: a buffer's name, before or after its line.
bool is_buffer(const Context& at, const Expression& e, bool is_new) {
  return e.kind == Kind::name && at.trained.contains(e.word) && (at.site.definition(e) != nullptr) == is_new;
}
bool is_buffers_line(const Context& at) {
  return is_line(at) && at.trained.contains(at.site.lines->lines[at.site.line].target);
}

// ---- The rewrites

const Names activations{"tanh",       "sigmoid", "relu", "gelu", "silu",  "softplus",
                        "leaky_relu", "erf",     "abs",  "sin",  "square"};

void add_dropped_parts(Table& table) {
  // clang-format off
  table.insert(table.end(), {
      {"A + B", "A", "a term is left out"},
      {"A + B", "B", "a term is left out"},
      {"A - B", "A", "a term is left out"},
      {"A - B", "-B", "a term is left out"},
      {"A*B", "A", "a factor is left out"},
      {"A*B", "B", "a factor is left out"},
      {"A/B", "A", "a division is left out"},
      {"sum(A)/B", "mean(A)", "a plain mean stands for a weighted one"},
      {"A**B", "A", "a power is left out"},
      {"-A", "A", "a sign is turned"},
      {"A + B", "A - B", "a sign is turned"},
      {"A + B", "B - A", "a sign is turned"},
      {"A - B", "A + B", "a sign is turned"},
      {"A - B", "B - A", "a sign is turned"},
      {"A/B", "A*B", "a product stands for a quotient"},
      {"A*B", "A/B", "a quotient stands for a product"},
      {"where(A, B, C)", "B", "a mask or a branch is left out"},
      {"where(A, B, C)", "C", "a branch is left out"},
      {"where(A, B, C)", "where(A, C, B)", "a condition is turned round"},
      {"where(A, B, C)", "A*B", "a mask multiplies, and does not replace"},
      {"maximum(A, B)", "minimum(A, B)", "a minimum stands for the maximum"},
      {"minimum(A, B)", "maximum(A, B)", "a maximum stands for the minimum"},
      {"maximum(A, B)", "B", "the maximum is left out"},
      {"A**2", "abs(A)", "an absolute value stands for the square"},
      {"A*B", "abs(A)", "an absolute value stands for the square", "loss", [](const Context& at) {
         return at.bound.at("A")->kind == Kind::name && at.bound.at("A")->word == at.bound.at("B")->word; }},
      {"A*B*C", "A*abs(C)", "an absolute value stands for the square"},
      {.from = "F(A)", .to = "A", .sentence = "%f is left out", .together = true}});
  // clang-format on
}

void add_other_orders(Table& table) {
  for (const auto& [from, to] :
       std::initializer_list<std::pair<const char*, const char*>>{{"F(A + B)", "F(A) + B"},
                                                                  {"F(A + B)", "A + F(B)"},
                                                                  {"F(A) + B", "F(A + B)"},
                                                                  {"A + F(B)", "F(A + B)"},
                                                                  {"F(G(A))", "G(F(A))"},
                                                                  {"F(A*B)", "F(A)*B"},
                                                                  {"F(A*B)", "A*F(B)"},
                                                                  {"F(A/B)", "F(A)/B"},
                                                                  {"F(A)/B", "F(A/B)"},
                                                                  {"F(A**B)", "F(A)**B"},
                                                                  {"A*(B + C)", "A*B + C"},
                                                                  {"A*(B + C)", "B + A*C"},
                                                                  {"A*B + C", "A*(B + C)"},
                                                                  {"A*B + C", "(A + C)*B"},
                                                                  {"A/B + C", "(A + C)/B"},
                                                                  {"(A + B)/C", "A/C + B"}})
    table.push_back({.from = from,
                     .to = to,
                     .sentence = "two operations change places",
                     .id = "operation-order",
                     .together = true,
                     .slot = Slot::layer});
}

void add_other_axes(Table& table) {
  const auto add = [&table](Pattern from, Pattern to, const char* sentence, Where where = {}) {
    table.push_back({.from = std::move(from),
                     .to = std::move(to),
                     .sentence = sentence,
                     .id = "axis",
                     .applies = std::move(where),
                     .together = true,
                     .slot = Slot::input_scale});
  };
  for (const std::string axis : {"0", "-1", "1", "-2", "None"}) {
    add("E", axis, "another axis is taken", as_argument("axis"));
    add("F(A)", "F(A, axis=" + axis + ")", "another axis is taken", [](const Context& at) {
      return is_one_of(*at.site.e, {"softmax", "log_softmax", "layer_norm"}) &&
             std::ranges::count(at.site.e->parts, "axis", &Expression::word) == 0;
    });
  }
  add("E", "False", "an axis is not kept, so that the result broadcasts along another", as_argument("keepdims"));
  for (const char* to : {"A - B[..., None]", "A - ravel(B)", "ravel(A) - B", "A[..., None] - B"})
    add("A - B", to, "a column is broadcast against a row, so that every sample meets every other", is_trained);
  for (const char* to : {"A @ B.mT", "A.mT @ B", "B @ A"})
    add("A @ B", to, "a factor is transposed or out of place");
  for (const char* to : {"einsum(A, B.mT, C)", "einsum(A, B, C.mT)", "einsum(A, C, B)"})
    add("einsum(A, B, C)", to, "a factor is transposed or out of place");
  for (const std::string move : {"transpose(A, REST)", "swapaxes(A, REST)", "A.T", "A.mT"})
    add(move, "reshape(A, E.shape)", "a reshape stands for a transposition");
  for (const std::string side : {"tril", "triu"}) {
    for (const std::string to : {"tril(A)", "triu(A)", "tril(A, 1)", "tril(A, -1)", "triu(A, 1)"})
      add(side + "(A, REST)", to, "a mask has another triangle");
  }
}

void add_other_functions(Table& table) {
  const auto add = [&table](const Names& from, Pattern to, std::string sentence, const char* id) -> Rewrite& {
    return table.emplace_back(Rewrite{.from = "F(A)",
                                      .to = std::move(to),
                                      .sentence = std::move(sentence),
                                      .id = id,
                                      .applies = calling(from),
                                      .together = true,
                                      .slot = Slot::activation});
  };
  add({"mean"}, "sum(A, REST)", "a sum stands for the mean", "summed-batch");
  add({"sum", "amax"}, "mean(A, REST)", "a mean stands for %f", "loss");
  add({"mean", "logsumexp"}, "amax(A, REST)", "a maximum stands for %f", "loss");
  add({"mean"}, "sum(mean(A, axis=0))", "the mean is over the batch alone, and the rest is summed", "summed-batch");
  add({"var"}, "std(A, REST)", "the deviation stands for the variance", "loss");
  add({"std"}, "var(A, REST)", "the variance stands for the deviation", "loss");
  add({"norm"}, "E*E", "a norm is squared", "loss");
  add({"softmax"}, "log_softmax(A, REST)", "log_softmax stands for softmax", "activation");
  add({"log_softmax"}, "softmax(A, REST)", "softmax stands for log_softmax", "activation");
  add({"softmax"}, "sigmoid(A)", "sigmoid stands for softmax", "activation");
  add({"gelu"}, "0.5*A*(1 + tanh(sqrt(2/pi)*(A + 0.044715*A**3)))", "gelu is approximated by tanh", "activation")
      .is_known = true;
  add({"gelu"}, "A*sigmoid(1.702*A)", "gelu is approximated by a sigmoid", "activation");
  for (const std::string_view other : activations)
    add(activations, fmt::format("{}(A)", other), fmt::format("{} stands for %f", other), "activation");
  add({"relu", "leaky_relu"}, "leaky_relu(A, V)", "%f has another slope on the left", "activation").start = 0.1;
  add({"cross_entropy"}, "(1 - V)*E - V*mean(log_softmax(A), axis=-1)", "the labels are smoothed", "labels").start =
      0.1;
  const auto is_linear = [](const Context& at) {
    return at.site.parent != nullptr && (is_function(*at.site.parent) || is_one_of(*at.site.parent, {"-"})) &&
           is_one_of(at.site.meaning(), {"+", "@", "einsum"});
  };
  for (const std::string more : {"softmax", "sigmoid", "relu", "tanh"})
    table.push_back({.from = "E",
                     .to = more + "(E)",
                     .sentence = "there is one more " + more,
                     .id = "activation",
                     .applies = is_linear,
                     .slot = Slot::activation});
}

void add_other_normalisations(Table& table) {
  for (const auto& [form, sentence] : std::initializer_list<std::pair<std::string, const char*>>{
           {"(A - μ)/sqrt(σ²/(1 - 1/A.shape[AXIS]) + EPS)", "layer_norm divides its variance by n − 1"},
           {"(A - μ)/(sqrt(σ²) + EPS)", "layer_norm adds its epsilon outside the root"},
           {"(A - μ)/(sqrt(σ²/(1 - 1/A.shape[AXIS])) + EPS)", "layer_norm divides by the unbiased deviation and ε"},
           {"(A - μ)/sqrt(σ² + V)", "layer_norm has another epsilon"},
           {"(A - μ)/(σ² + EPS)", "layer_norm divides by the variance"},
           {"A/sqrt(σ² + EPS)", "layer_norm does not subtract the mean"},
           {"A/sqrt(σ² + μ*μ + EPS)", "layer_norm is a norm by the root mean square"},
           {"(A - stop_gradient(μ))/sqrt(σ² + EPS)", "the backward pass takes the mean for a constant"},
           {"(A - μ)/sqrt(stop_gradient(σ²) + EPS)", "the backward pass takes the variance for a constant"},
           {"(A - stop_gradient(μ))/sqrt(stop_gradient(σ²) + EPS)",
            "the backward pass takes the mean and the variance for constants"}}) {
    std::string y = boost::replace_all_copy(form, "μ", "mean(A, axis=AXIS, keepdims=True)");
    boost::replace_all(y, "σ²", "var(A, axis=AXIS, keepdims=True)");
    for (const auto& [more, affine] : {std::pair{"", ""}, {", B", "*B"}, {", B, C", "*B + C"}}) {
      Rewrite& added = table.emplace_back(Rewrite{.from = fmt::format("layer_norm(A{})", more),
                                                  .to = y + affine,
                                                  .sentence = sentence,
                                                  .id = "normalisation",
                                                  .together = true,
                                                  .is_known = true,
                                                  .slot = Slot::activation});
      if (form.find('V') != std::string::npos) added.start = 1e-6;
    }
  }
}

// The forward pass stays as it is.
void add_other_gradients(Table& table) {
  const auto add = [&table](Pattern from, const std::string& as, std::string sentence, const char* id,
                            const Where& where = {}) -> Rewrite& {
    const auto applies = [where](const Context& at) { return is_trained(at) && (!where || where(at)); };
    return table.emplace_back(Rewrite{.from = std::move(from),
                                      .to = as.empty() ? "stop_gradient(E)" : "with_gradient_of(E, " + as + ")",
                                      .sentence = std::move(sentence),
                                      .id = id,
                                      .applies = applies,
                                      .together = true,
                                      .slot = Slot::derivative});
  };
  const auto is_a_path = [](const Context& at) { return is_name(at) || !is_line(at); };
  add("E", "", "no gradient flows back through a value", "stopped-gradient", is_a_path);
  add("F(A)", "A", "the slope of %f is missing from the gradient", "chain-rule");
  add("A*B", "stop_gradient(A)*B + A", "a factor is missing from the gradient", "chain-rule");
  add("A/B", "stop_gradient(A)/B + A", "a divisor is missing from the gradient", "chain-rule");
  add("F(A)", "F(with_gradient_of(E, A))", "the slope of %f is taken at its output", "derivative",
      calling(activations));
  for (const std::string_view other : activations)
    add("F(A)", fmt::format("{}(A)", other), fmt::format("%f gets the slope of {}", other), "derivative",
        calling(activations));
  const Where has_a_slope = [](const Context& at) { return calling(activations)(at) || calling({"softmax"})(at); };
  for (const std::string slope :
       {"1 - E", "E", "E*(1 - E)", "1 - E*E", "1 + E*E", "(1 - E)**2", "A*(1 - A)", "1 - A*A", "A < 0", "E > 0"})
    add("F(A)", "stop_gradient(" + slope + ")*A", "%f gets another slope", "derivative", has_a_slope);
  add("gelu(A)", "stop_gradient(0.5 + 0.5*erf(A/sqrt(2)))*A", "the slope of gelu lacks its second term",
      "derivative");
  add("silu(A)", "stop_gradient(sigmoid(A))*A", "the slope of silu lacks its second term", "derivative");
  add("softmax(A)", "stop_gradient(E)*(A - mean(A, axis=AXIS, keepdims=True))",
      "the backward pass of softmax takes a plain mean", "derivative");
  add("A @ B", "A @ stop_gradient(B.mT) + stop_gradient(A) @ B", "the backward pass lacks a transposition", "axis");
  add("A @ B", "stop_gradient(A.mT) @ B + A @ stop_gradient(B)", "the backward pass lacks a transposition", "axis");
  add("E", "E.mT", "a gradient is transposed", "axis", is_name);
  for (const char* reversed : {"E[::-1]", "E[:, ::-1]", "E[::-1, ::-1]"})
    add("E", reversed, "a gradient is reversed along an axis", "axis", is_name);
  add("A @ B", "A @ stop_gradient(B) + stop_gradient(LINE) @ B",
      "the gradient of a weight takes its layer's output for its input", "stale-value");
  add("F(A) @ B", "F(A) @ stop_gradient(B) + stop_gradient(A) @ B",
      "the gradient of a weight takes its input from before the activation", "stale-value");
  const char* too_new = "the backward pass takes weights that have been updated already";
  add("A @ B", "A @ updated(B) + stop_gradient(A) @ B", too_new, "stale-value");
  add("A @ B", "updated(A) @ B + A @ stop_gradient(B)", too_new, "stale-value");
  add("A*B", "A*updated(B) + stop_gradient(A)*B", too_new, "stale-value");
  add("A[B]", "E*reshape(sum(triu(ravel(B)[:, None] == ravel(B), 1), axis=1) == 0, B.shape)[..., None]",
      "of rows that are picked more than once only the last gives a gradient, as with += in place of add.at",
      "dropped-coordinates");
  add("E", "V*E", "a gradient is scaled on its way back", "gradient-scale", is_a_path).start = 1;
}

void add_fitted_numbers(Table& table) {
  const auto is_guarded = [](const Context& at) {
    const Expression* parent = at.site.parent;
    return parent != nullptr && at.site.e == &parent->parts.back() &&
           is_one_of(*parent, {"sqrt", "log", "/", "rsqrt"}) && at.site.e->kind != Kind::number;
  };
  table.push_back({.from = "E",
                   .to = "V",
                   .sentence = "a constant is another",
                   .id = "constant",
                   .applies = is_number,
                   .start = NAN,
                   .together = true,
                   .slot = Slot::labels});
  table.push_back({.from = "E",
                   .to = "V*E",
                   .sentence = "a value is scaled",
                   .id = "constant",
                   .applies = takes_a_factor,
                   .start = 1,
                   .slot = Slot::labels});
  table.push_back({.from = "E",
                   .to = "E + V",
                   .sentence = "an epsilon is added",
                   .id = "epsilon",
                   .applies = is_guarded,
                   .start = 1e-6,
                   .slot = Slot::labels});
}

void add_steps_of_a_rule(Table& table) {
  const auto known = [&table](Pattern from, Pattern to, const char* sentence, const char* id) {
    table.push_back({.from = std::move(from),
                     .to = std::move(to),
                     .sentence = sentence,
                     .id = id,
                     .together = true,
                     .is_known = true});
  };
  known("A/(1 - B**t)", "A", "the correction of the bias is left out", "bias-correction");
  known("A/(1 - B**t)", "A/(1 - B)", "the count of the steps stays at 1", "bias-correction");
  known("A/(1 - B**t)", "A*(1 - B**t)", "the correction of the bias multiplies", "bias-correction");
  known("t", "t + 1", "the steps are counted from 2", "bias-correction");
  known("t", "t - 1", "the steps are counted from 0", "bias-correction");
  known("t", "maximum(t - 1, 1)", "the count of the steps is one late", "bias-correction");
  known("sqrt(A) + B", "sqrt(A + B)", "the epsilon is under the root", "epsilon");
  known("sqrt(A + B)", "sqrt(A) + B", "the epsilon is outside the root", "epsilon");
  known("sqrt(A/B + C) + D", "sqrt(A/B + C + D)", "the epsilon is under the root", "epsilon");
  known("sqrt(A/B) + C", "(sqrt(A) + C)/sqrt(B)", "the epsilon is added before the bias is corrected", "epsilon");
  known("sqrt(A/B + C) + D", "(sqrt(A + C) + D)/sqrt(B)", "the epsilon is added before the bias is corrected",
        "epsilon");
  known("A*(B + C*x)", "A*(B + C*(x + A*B))", "the decay acts on the weights after their step", "weight-decay");
  known("A*(B + C*x)", "A*B - C*x", "the decay is not multiplied by the step size", "weight-decay");
  known("squared_length(A, B)", "B*B", "each entry has a second moment of its own", "optimiser");
  known("project(A, B)", "B", "the gradient is not projected", "no-projection");
  known("transport(A)", "A", "the buffer is not carried to the new point", "momentum");

  const auto add = [&table](Pattern from, Pattern to, const char* sentence, const char* id,
                            Where where) -> Rewrite& {
    return table.emplace_back(Rewrite{.from = std::move(from),
                                      .to = std::move(to),
                                      .sentence = sentence,
                                      .id = id,
                                      .applies = std::move(where),
                                      .together = true});
  };
  const auto is_old = [](const Context& at) { return is_buffer(at, *at.site.e, false); };
  add("E", "before(E)", "a value is taken from before its line", "stale-value", [](const Context& at) {
    return is_name(at) && at.site.definition(*at.site.e) != nullptr && at.site.lines->mentions(at.site.e->word);
  });
  add("E", "0", "a buffer is not kept from step to step", "stale-value", is_old);
  add("E", "g", "the gradient stands for a buffer", "optimiser",
      [](const Context& at) { return is_buffer(at, *at.site.e, true); });
  add("g", "m", "the momentum stands for the gradient", "optimiser", is_name);
  add("A if B else C", "C", "the first step is like any other", "momentum", {});
  add("E", "g if first else E", "a buffer starts at the first gradient", "momentum", is_buffers_line);
  add("E", "g*g if first else E", "a buffer starts at the first gradient's square", "optimiser", is_buffers_line);
  add("E", "V if first else E", "a buffer does not start at 0", "optimiser", is_old).start = 0.1;
  add("A*B + C*D", "C*B + A*D", "the two weights of a mean change places", "optimiser", {});
  add("A*B + C*D*g", "C*B + A*D*g", "the two weights of a mean change places", "optimiser", {});
  add("A*B + C", "A*B + (1 - A)*C", "a running sum is a running mean", "momentum", is_buffers_line);
  add("A*g*g", "(A*g)**2", "a weight is squared with the gradient", "optimiser", {});
  for (const char* from : {"A/B", "A*B", "A + B", "F(A)"}) {
    const auto of_new_buffer = [](const Context& at) { return is_buffer(at, *at.bound.at("A"), true); };
    add(from, "E", "a result is stored in the buffer that it is made from", "stale-value", of_new_buffer)
        .last_line = "A = E";
  }
  add("A*(B + C*x)", "A*B - V*x", "the decay does not follow the step size", "weight-decay", {}).start = 1e-3;
  add("t", "t + V", "the count of the steps is shifted", "bias-correction", {}).start = 1;
  add("t", "V*t", "the steps are counted at another pace", "bias-correction", {}).start = 1;
}

}  // namespace

const Table& loss_rewrites() {
  static const Table table = [] {
    Table all;
    for (const auto add : {add_other_functions, add_other_normalisations, add_other_gradients, add_other_axes,
                           add_dropped_parts, add_other_orders, add_fitted_numbers})
      add(all);
    return all;
  }();
  return table;
}

const Table& rule_rewrites() {
  static const Table table = [] {
    Table all;
    for (const auto add :
         {add_steps_of_a_rule, add_dropped_parts, add_other_orders, add_fitted_numbers, add_other_axes})
      add(all);
    // Those with a name go together with any one of the others.
    for (Rewrite& rewrite : all) {
      const std::string_view id = rewrite.id;
      rewrite.slot = id == "bias-correction" ? Slot::count
                     : id == "epsilon"       ? Slot::epsilon
                     : rewrite.start         ? Slot::constant
                                             : Slot::rule;
      if (id == "loss") rewrite.id = "optimiser";
    }
    return all;
  }();
  return table;
}

}  // namespace sgdref
