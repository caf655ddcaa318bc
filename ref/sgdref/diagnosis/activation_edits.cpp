// Edits of an activation and of its derivative. They are written as formulas.
#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "sgdref/diagnosis/edit.hpp"
#include "sgdref/model/activation_names.hpp"
#include "sgdref/model/registry.hpp"
#include "sgdref/special/formula_parser.hpp"

namespace sgdref {
namespace {

constexpr const char* gelu_by_tanh = "0.5*s*(1+tanh(sqrt(2/pi)*(s+0.044715*s^3)))";

Formula formula_in_s(const std::string& text) {
  const Json json = text;
  return parse_formula(Field(json, "an edit"), {"s"});
}

// Σ c_k·basis_k, without the terms that are zero.
std::string combination(const std::vector<double>& c, const std::vector<std::string>& basis, int digits = 17) {
  std::string text;
  for (std::size_t k = 0; k < c.size(); ++k) {
    if (c[k] == 0) continue;
    text += c[k] < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ");
    const std::string size = fmt::format("{:.{}g}", std::abs(c[k]), digits);
    text += basis[k] == "1" ? size : size == "1" ? basis[k] : size + "*" + basis[k];
  }
  return text.empty() ? "0" : text;
}

std::vector<std::string> powers_of_s(std::size_t count) {
  std::vector<std::string> powers{"1", "s"};
  while (powers.size() < count) powers.push_back(fmt::format("s^{}", powers.size()));
  powers.resize(count);
  return powers;
}

// The case's activation, with its formula. One that a user has compiled has none.
struct Declared {
  Activation f;
  std::string text;
  bool only_slope_counts;  // as under the correlation loss

  explicit Declared(const Case& c)
      : f(parse_activation(Field(c.json->at("model"), c.name)["activation"])),
        only_slope_counts(c.model.kind == "single-index" &&
                          plain_name(c.json->at("model").value("loss", "")) == "correlation") {
    using namespace activations;
    if (const auto* polynomial = f.as<Polynomial>())
      text = combination(polynomial->c, powers_of_s(polynomial->c.size()));
    if (const auto* hinge = f.as<Hinge>()) text = fmt::format("relu(s) + {}*min(s, 0)", hinge->left);
    if (const auto* series = f.as<HermiteSeries>()) {
      std::vector<std::string> basis;
      for (std::size_t j = 0; j < series->u.size(); ++j)
        basis.push_back(fmt::format("he{}(s)/sqrt({})", j, std::tgamma(static_cast<double>(j + 1))));
      text = combination(series->u, basis);
    }
    if (!text.empty() || f.as<Custom>() != nullptr) return;
    const std::string given = c.json->at("model").at("activation");
    text = f.as<Written>() != nullptr ? given : plain_name(given) + "(s)";
  }

  template <class Form>
  [[nodiscard]] bool is() const {
    return f.as<Form>() != nullptr;
  }

  // f with another derivative, in which F stands for f(s).
  [[nodiscard]] Change with_derivative(const std::string& slope) const {
    return [value = text, slope](Claim& p) {
      const Formula d = formula_in_s(boost::replace_all_copy(slope, "F", "(" + value + ")"));
      p.c.model = with_activation(p.c.model, {activations::Written{formula_in_s(value), d}});
    };
  }
};

std::string activation_setting(const Json& activation) {
  return "model.activation=" + (activation.is_string() ? activation.get<std::string>() : activation.dump());
}

// The coefficients of the physicists' H_j: H_{k+1} = 2s H_k − 2k H_{k−1}.
std::vector<double> physicists_hermite(int j) {
  std::vector<double> before(j + 1);
  std::vector<double> current(j + 1);
  current[0] = 1;
  for (int k = 0; k < j; ++k) {
    for (int i = 0; i <= j; ++i) before[i] = (i > 0 ? 2 * current[i - 1] : 0) - 2 * k * before[i];
    std::swap(before, current);
  }
  return current;
}

void add_hermite_bases(const Activation& f, Offer& offer) {
  const auto add = [&](const std::string& message, const Json& activation) {
    Topic{offer, Slot::activation, "hermite-basis"}.set(message, {activation_setting(activation)});
  };
  if (const auto* monic = f.as<activations::MonicHermite>(); monic != nullptr && monic->j > 1) {
    std::vector<double> u(monic->j + 1);
    u.back() = 1;
    add(fmt::format("matches the orthonormal He_{0}/√({0}!); the case's he{0} is monic", monic->j),
        {{"hermite", u}});
    add(fmt::format(
            "matches the physicists' H_{0} (numpy's hermite, not hermite_e); the case's he{0} is the probabilists'",
            monic->j),
        {{"polynomial", physicists_hermite(monic->j)}});
  }
  if (const auto* series = f.as<activations::HermiteSeries>(); series != nullptr && series->u.size() > 2) {
    std::vector<double> u = series->u;
    for (std::size_t j = 2; j < u.size(); ++j) u[j] *= std::sqrt(std::tgamma(static_cast<double>(j + 1)));
    add("matches if the coefficients multiply the monic He_j; the case's multiply the orthonormal He_j/√(j!)",
        {{"hermite", u}});
  }
}

bool same_function(const Declared& declared, const Activation& g) {
  const Activation& f = declared.f;
  const double shift = declared.only_slope_counts ? f(Lanes(1.0))[0] - g(1.0) : 0;
  return std::ranges::all_of(std::array{-7.5, -2.25, -0.625, 0.375, 1.75, 7.5}, [&](double s) {
    return std::abs(f(Lanes(s))[0] - shift - g(s)) <= 1e-14 * (1 + std::abs(g(s)));
  });
}

void add_activation(const Declared& declared, Offer& offer, const std::string& message, const Json& other) {
  if (!same_function(declared, parse_activation(Field(other, "an edit"))))
    Topic{offer, Slot::activation, "activation"}.set(message, {activation_setting(other)});
}

// The functions of which a derivative that is written by hand is usually a combination.
std::vector<std::string> usual_terms(const Declared& declared) {
  using namespace activations;
  if (const std::optional<int> degree = declared.f.degree(); degree && *degree <= 4)
    return powers_of_s(std::max(*degree, 2) + (*degree < 4 ? 1 : 0));
  if (declared.is<Hinge>()) return {"1", "sign(s)", "F"};
  if (declared.is<Gelu>()) return {"1", "erf(s/sqrt(2))", "s*exp(-s^2/2)", "exp(-s^2/2)"};
  if (declared.is<Softplus>()) return {"1", "sigmoid(s)", "sigmoid(s)^2", "F"};
  if (declared.text.find("erf") != std::string::npos) return {"exp(-s^2)", "exp(-s^2/2)", "exp(-s^2/4)", "exp(-s)"};
  return {"1", "F", "F^2"};
}

// The slope is a formula, and is shown as `shown`.
Edit other_derivative(const Declared& declared, const std::string& slope, const std::string& shown) {
  const std::string message =
      "matches if the derivative f′(s) is taken as " + boost::replace_all_copy(shown, "F", "f(s)");
  return {Slot::derivative, {"derivative", message}, {}, declared.with_derivative(slope)};
}

void add_wrong_derivatives(const Declared& declared, Offer& offer) {
  using namespace activations;
  std::vector<std::string> slopes{"1 - tanh(s)^2", "sigmoid(s)*(1 - sigmoid(s))", "(1 + sign(s))/2",
                                  "sigmoid(s)",    "2/sqrt(pi)*exp(-s^2)",        "sqrt(2/pi)*exp(-s^2/2)",
                                  "sign(s)"};
  // The right formula, at the activation's output in place of its input.
  if (declared.is<Tanh>()) slopes.insert(slopes.end(), {"1 - tanh(F)^2", "1 - s^2"});
  if (declared.is<Sigmoid>()) slopes.insert(slopes.end(), {"sigmoid(F)*(1 - sigmoid(F))", "s*(1 - s)"});
  if (declared.is<Softplus>()) slopes.emplace_back("sigmoid(F)");
  if (declared.text.find("erf") != std::string::npos)
    slopes.insert(slopes.end(), {"2/sqrt(pi)*exp(-F^2)", "sqrt(2/pi)*exp(-F^2/2)"});
  if (const auto* monic = declared.f.as<MonicHermite>(); monic != nullptr && monic->j > 1)
    slopes.push_back(fmt::format("{}*he{}(F)", monic->j, monic->j - 1));
  for (const std::string& slope : slopes) offer.edits.push_back(other_derivative(declared, slope, slope));

  const std::vector<std::string> terms = usual_terms(declared);
  const auto at = [declared, terms](const Family::Values& c) {
    return other_derivative(declared, combination(c, terms), combination(c, terms, 6));
  };
  using std::numbers::pi;
  const Family::Values likely{2 / std::sqrt(pi), std::sqrt(2 / pi), 1 / std::sqrt(2 * pi)};
  offer.families.push_back({Slot::derivative, {Family::Values(terms.size(), 0.25)}, at, likely});
  offer.families.back().holds_scale = true;
}

// Another polynomial of the same degree. The fit starts from f's own coefficients, which its values give.
void add_other_polynomial(const Activation& f, std::size_t degree, Offer& offer) {
  Matrix<double> powers(degree + 1, degree + 1);
  Matrix<double> values(degree + 1);
  for (std::size_t i = 0; i <= degree; ++i) {
    values[i] = f(static_cast<double>(i));
    for (std::size_t k = 0; k <= degree; ++k)
      powers(i, k) = math::power(static_cast<double>(i), static_cast<int>(k));
  }
  const Matrix<double> own = solve(powers, values);
  const auto at = [](const Family::Values& c) {
    return Edit{Slot::activation,
                {"activation", "matches the activation " + combination(c, powers_of_s(c.size()), 6)},
                {activation_setting({{"polynomial", c}})}};
  };
  offer.families.push_back({Slot::activation, {{own.begin(), own.end()}}, at});
}

}  // namespace

void common_activation_edits(const Case& c, Offer& offer) {
  const Declared declared(c);
  add_hermite_bases(declared.f, offer);
  if (!declared.text.empty() && (declared.f.degree() != 1 || declared.f.derivative(0.0) != 1))
    Topic{offer, Slot::derivative, "chain-rule"}.add("matches if the factor f'(s) is missing from the gradient",
                                                     declared.with_derivative("1"));
  for (const char* other :
       {"identity", "relu", "abs", "sigmoid", "tanh", "erf", "softplus", "gelu", "square", "cube", "he2", "he3"})
    add_activation(declared, offer, fmt::format("matches the activation {}", other), other);
  add_activation(declared, offer, "matches leaky-relu with the slope 0.01, the default of PyTorch and JAX",
                 {{"leaky-relu", 0.01}});
  if (declared.is<activations::Gelu>())
    add_activation(declared, offer,
                   "matches gelu's approximation by tanh; the case's gelu is s·Φ(s) (in JAX, approximate=False)",
                   gelu_by_tanh);
}

void rarer_activation_edits(const Case& c, Offer& offer) {
  const Declared declared(c);
  for (const char* other : {"erf(s/sqrt(2))", "s*sigmoid(s)", "s*sigmoid(1.702*s)"})
    add_activation(declared, offer, fmt::format("matches the activation {}", other), other);
  const Topic activation{offer, Slot::activation, "activation"};
  if (declared.is<activations::Hinge>())
    activation.fit("matches leaky-relu with the slope %v", {0.1}, {R"(model.activation={"leaky-relu":%v})"});
  if (declared.text.empty()) return;
  activation.fit("matches if the activation is multiplied by %v", {1},
                 {"model.activation=%v*(" + declared.text + ")"});
  if (const std::optional<int> degree = declared.f.degree(); degree && *degree >= 2 && *degree <= 3)
    add_other_polynomial(declared.f, *degree, offer);
  add_wrong_derivatives(declared, offer);
}

}  // namespace sgdref
