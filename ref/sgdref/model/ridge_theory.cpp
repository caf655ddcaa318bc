#include "sgdref/model/ridge_theory.hpp"

#include <boost/math/constants/constants.hpp>

#include "sgdref/base/lazy.hpp"
#include "sgdref/base/progress.hpp"
#include "sgdref/special/overlap_table.hpp"
#include "sgdref/special/scattered.hpp"

namespace sgdref {
namespace {

constexpr int highest_order = 12;

// By Mehler's formula and Stein's lemma, φ^(j)(0) = E g He_{j−1}(s) He_j(t) for independent s and t.
struct MehlerSums {
  std::array<Lanes, highest_order + 1> sums, masses;
  Lanes far_mass;  // the part of masses[1] that lies near the end of the rule

  void add(const Lanes& weighted_g, const Lanes& s, const Lanes& t, double rules_end) {
    const auto if_far = [=](double g, double a, double b) {
      return std::max(std::abs(a), std::abs(b)) > rules_end - 1 ? std::abs(g * b) : 0;
    };
    far_mass = far_mass + lanewise(if_far, weighted_g, s, t);
    std::array of_s{Lanes(), Lanes(1.0)};
    std::array of_t{Lanes(1.0), t};
    for (int j = 1; j <= highest_order; ++j) {
      const Lanes term = weighted_g * of_s[1] * of_t[1];
      sums[j] = sums[j] + term;
      masses[j] = masses[j] + math::max(term, -term);
      of_s = {of_s[1], s * of_s[1] - Lanes(j - 1.0) * of_s[0]};
      of_t = {of_t[1], t * of_t[1] - Lanes(j) * of_t[0]};
    }
  }
};

// Means over s = a·x, t = a·θ = ms + cz and the label's noise e. They take a product of Gauss rules if that
// converges. At a kink of which it does not know, such as that of |p − y|, it does not, and they take scattered
// nodes.
class RidgeMeans {
 public:
  explicit RidgeMeans(const Model& model) : model_(model), kinks_(model.kinks()) {
    const auto noise_at = [&](double t, double e) {
      return (model.label(Lanes(t), Lanes(e)) - model.label(Lanes(t), Lanes()))[0];
    };
    const double sigma = noise_at(0.5, 1);
    noisy_ = sigma != 0;
    if (std::abs(noise_at(-1.25, -2) + 2 * sigma) < 1e-6 * sigma) added_noise_ = sigma;

    // The product rule also grows with the square of the number of kinks.
    if (kinks_.in_s.size() + kinks_.in_t.size() > 12) return;
    const auto pull = [this](const Lanes& s, const Lanes& y, const Lanes& z) { return g(s, y) * z; };
    Kinks more = kinks_;
    more.in_s.insert(more.in_s.end(), {-3.1, -1.3, 0.7, 2.9});
    more.in_t.insert(more.in_t.end(), {-2.7, -0.7, 1.3, 3.3});
    change_ = std::abs(product_mean(pull, 0.6, kinks_, 0) - product_mean(pull, 0.6, more, 0.2));
    const auto size = [&](const Lanes& s, const Lanes& y, const Lanes& z) {
      return math::max(pull(s, y, z), -pull(s, y, z));
    };
    converges_ = change_ <= 1e-5 * scattered_mean(size, 0.6, 0);
  }

  [[nodiscard]] Estimate loss(double m) const {
    const auto f = [&](const Lanes& s, const Lanes& y, const Lanes& /*z*/) { return model_.ridge_loss(s, y); };
    if (!converges_) return pooled([&](std::size_t rule) { return scattered_mean(f, m, rule); });
    const double value = product_mean(f, m, kinks_, 0);
    return {value, 1e-6 * std::abs(value) + change_};
  }

  [[nodiscard]] double noise(double m, double N) const {
    const auto f = [&](const Lanes& s, const Lanes& y, const Lanes& z) {
      return math::power(g(s, y), 2) * (z * z + Lanes(N - 2));
    };
    return (converges_ ? product_mean(f, m, kinks_, 0) : (scattered_mean(f, m, 0) + scattered_mean(f, m, 1)) / 2) /
           N;
  }

  // The gradient g·a has the component g·z along (θ − mx)/c, and that of φ has φ'·c.
  [[nodiscard]] Estimate slope(double m) const {
    const double c = std::sqrt((1 - m) * (1 + m));
    if (!converges_) return pooled([&](std::size_t rule) { return scattered_pull(m, rule) / c; });
    const auto pull = [this](const Lanes& s, const Lanes& y, const Lanes& z) { return g(s, y) * z; };
    const double value = product_mean(pull, m, kinks_, 0) / c;
    return {value, 1e-6 * std::abs(value) + 3 * change_};
  }

  [[nodiscard]] std::vector<Estimate> derivatives_at_zero() const {
    std::vector<MehlerSums> rules;
    for (std::size_t rule = 0; rule < (converges_ ? 2 : scattered_rules); ++rule)
      rules.push_back(converges_ ? product_at_zero(0.7 * static_cast<double>(rule)) : scattered_at_zero(rule));
    // What a rule has not finished with at its end may well have no mean.
    const bool unknown = sum_of_lanes(rules[0].far_mass) > 1e-3 * sum_of_lanes(rules[0].masses[1]);
    std::vector<Estimate> result;
    for (int j = 0; j <= highest_order; ++j) {
      const auto sum = [&](std::size_t rule) { return sum_of_lanes(rules[rule].sums[j]); };
      if (!std::isfinite(sum(0))) refuse("model: a formula is undefined, or overflows, for some normal s or t");
      const Estimate mean = converges_ ? Estimate(sum(0), 30 * std::abs(sum(0) - sum(1))) : pooled(sum);
      // A false sign here would change the exponent, so the scattered rules' error counts twice.
      const Quad error = (converges_ ? 1 : 2) * mean.error + 1e-9 * sum_of_lanes(rules[0].masses[j]);
      result.emplace_back(mean.value, unknown ? INFINITY : error);
    }
    return result;
  }

 private:
  using Integrand = std::function<Lanes(const Lanes& s, const Lanes& y, const Lanes& z)>;

  [[nodiscard]] Lanes g(const Lanes& s, const Lanes& y) const { return model_.slope.in<Lanes>()(s, y); }

  // The label's noise gets the trapezoidal rule, which converges fast under the normal density.
  [[nodiscard]] std::vector<Node<double>> noise_rule(double offset) const {
    if (!noisy_) return {{0, 1}};
    std::vector<Node<double>> nodes;
    for (int k = -13; k <= 13; ++k) {
      const double e = k / 2.0 + offset;
      nodes.push_back({e, std::exp(-e * e / 2) / (2 * boost::math::constants::root_two_pi<double>())});
    }
    return nodes;
  }

  [[nodiscard]] double product_mean(const Integrand& f, double m, const Kinks& cuts, double offset) const {
    const auto over_noise = [&, nodes = noise_rule(offset)](const Lanes& s, const Lanes& t, const Lanes& z) {
      Lanes sum;
      for (const auto& [e, weight] : nodes) sum = sum + Lanes(weight) * f(s, model_.label(t, Lanes(e)), z);
      return sum;
    };
    return rough_pair_mean(over_noise, m, cuts.in_s, cuts.in_t);
  }

  [[nodiscard]] MehlerSums product_at_zero(double offset) const {
    const auto refined = [offset](std::vector<double> cuts) {
      for (int k = -8; k <= 8; ++k) cuts.push_back(k + offset);
      return cuts;
    };
    MehlerSums sums;
    const auto of_t = rough_rule_in_lanes(refined(kinks_.in_t));
    const auto of_e = noise_rule(0);
    for (const auto& [s, outer] : rough_rule(refined(kinks_.in_s))) {
      poll();
      for (const auto& [t, inner] : of_t) {
        Lanes mean_g;
        for (const auto& [e, weight] : of_e)
          mean_g = mean_g + Lanes(weight) * g(Lanes(s), model_.label(t, Lanes(e)));
        sums.add(Lanes(outer) * inner * mean_g, Lanes(s), t, 12);
      }
    }
    return sums;
  }

  // E f(nodes, t). Near a pole, a kink k of the teacher acts within a few c of s = k/m, which gets a range of its
  // own.
  template <class F>
  double scattered_sum(const F& f, double m, std::size_t rule) const {
    const double c = std::sqrt((1 - m) * (1 + m));
    std::vector<double> cuts;
    for (const double kink : kinks_.in_t) {
      if (c < 0.1) cuts.insert(cuts.end(), {(kink - 5 * c) / m, (kink + 5 * c) / m});
    }
    Lanes sum;
    visit_scattered(rule, cuts, [&](const ScatteredNodes& at) {
      sum = sum + at.weight * f(at, Lanes(m) * at.s + Lanes(c) * at.z);
    });
    return sum_of_lanes(sum);
  }

  [[nodiscard]] double scattered_mean(const Integrand& f, double m, std::size_t rule) const {
    return scattered_sum(
        [&](const ScatteredNodes& at, const Lanes& t) { return f(at.s, model_.label(t, at.e), at.z); }, m, rule);
  }

  // E gz, from how g differs from its value g₀ at z = 0. Near a pole the label moves by a small share d of its
  // noise, and few nodes would see g jump. But moving the noise by d multiplies its density by exp(ed − d²/2).
  [[nodiscard]] double scattered_pull(double m, std::size_t rule) const {
    const auto pull = [&](const ScatteredNodes& at, const Lanes& t) {
      const Lanes y = model_.label(t, at.e);
      const Lanes y0 = model_.label(Lanes(m) * at.s, at.e);
      const auto change = [](double g, double g0, double d, double e) {
        return std::abs(d) < 0.5 ? g0 * std::expm1(e * d - d * d / 2) : g - g0;
      };
      return at.z * lanewise(change, g(at.s, y), g(at.s, y0), (y - y0) / Lanes(added_noise_), at.e);
    };
    return scattered_sum(pull, m, rule);
  }

  [[nodiscard]] MehlerSums scattered_at_zero(std::size_t rule) const {
    MehlerSums sums;
    visit_scattered(rule, {}, [&](const ScatteredNodes& at) {
      sums.add(at.weight * g(at.s, model_.label(at.z, at.e)), at.s, at.z, 8);
    });
    return sums;
  }

  Model model_;
  Kinks kinks_;
  bool noisy_ = false;
  double added_noise_ = NAN;  // σ, if the label is a function of t plus σe
  bool converges_ = false;
  double change_ = 0;  // of E gz, when the product rule is refined
};

// Near the equator φ' may be far smaller than the error of its table.
Estimate by_taylor(const std::vector<Estimate>& at_zero, double m, int order) {
  Estimate sum;
  double factor = 1;
  for (int j = order; j <= highest_order; ++j) {
    if (at_zero[j].surely_not_zero()) sum = sum + Estimate(factor) * at_zero[j];
    factor *= m / (j + 1 - order);
  }
  return sum;
}

Estimate from_table(const OverlapTable& slope, double m, int order) {
  if (order == 1) return slope(m);
  const double h = 1e-3 * std::max(1 - std::abs(m), 1e-9);
  const Estimate above = from_table(slope, m + h, order - 1);
  const Quad value = (above.value - from_table(slope, m - h, order - 1).value) / (2 * h);
  // The table's nodes are about a tenth of 1 − |m| apart, or more.
  return {value, above.error / (100 * h)};
}

}  // namespace

void use_quadrature(Model& model) {
  model.population = nullptr;
  model.noise = nullptr;
  model.hermite = nullptr;
  if (!model.label || model.shift || model.laws.features != Law::normal || model.laws.latent != Law::normal) return;
  const auto means = lazily([model] { return RidgeMeans(model); });
  const auto derivatives = lazily([means] { return means.get().derivatives_at_zero(); });
  const auto slope = lazily([means] { return OverlapTable([means](double m) { return means.get().slope(m); }); });
  model.population = [=](Quad overlap, int order) {
    const std::vector<Estimate>& at_zero = derivatives.get();  // which refuses an undefined formula
    const auto m = static_cast<double>(overlap);
    if (order == 0) return means.get().loss(m);
    if (m == 0) return order <= highest_order ? at_zero[order] : Estimate(0, INFINITY);
    return std::abs(m) < 1.0 / 32 ? by_taylor(at_zero, m, order) : from_table(slope.get(), m, order);
  };
  model.noise = [means](double m, double N) { return means.get().noise(m, N); };
}

}  // namespace sgdref
