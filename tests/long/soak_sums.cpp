// Checks that the sharp bound for long sums fails no right program. That bound is measured and not proved.
// Each seed draws a program, written from docs/case.md alone, and its data; the library then judges a few steps of
// it.
//
//     soak-sums COUNT [FIRST]      exits with 1 if any of the seeds FIRST … FIRST + COUNT − 1 fails
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>

#include "sgdref/io/case_file.hpp"
#include "sgdref/judge/decide.hpp"
#include "soak_arithmetic.hpp"

namespace soak {
namespace {

using sgdref::Verdict;

struct Arithmetic {
  const char* name;
  std::size_t percent;  // of the runs
  double decades;       // of badly scaled data, which the format's range limits
  Rounding state;       // of every result in the update
  Rounding model;       // of the model's inputs and of every result in it
  Rounding factors;     // of the model's dot products
};

constexpr std::array<Arithmetic, 8> arithmetics{{
    {"double", 25, 12},
    {"float", 45, 4},
    {"bfloat16+float", 6, 4, {Rounding::bfloat16}, {Rounding::bfloat16}},
    {"half+float", 6, 2, {Rounding::half}, {Rounding::half}},
    {"amp-bfloat16", 6, 4, {}, {Rounding::bfloat16}},
    {"amp-half", 6, 2, {}, {Rounding::half}},
    {"gpu-tf32", 3, 4, {}, {}, {Rounding::tf32}},
    {"gpu-tf32", 3, 4, {}, {}, {Rounding::tf32_truncated}},
}};

enum class Model : std::uint8_t { linear_regression, online_pca, square, he3, tanh, relu, multi_spike };
constexpr std::array model_names{"linear-regression", "online-pca", "square", "he3", "tanh", "relu", "multi-spike"};

enum class Retraction : std::uint8_t { none, polar, polar_tangent, exp, qr };
constexpr std::array retraction_names{"none", "polar", "polar-tangent", "exp", "qr"};

// What a seed decides before it draws the orders and the data.
struct Plan {
  Arithmetic arithmetic;
  Model model;
  Retraction retraction;
  bool projects;
  bool reciprocal;   // multiplies by 1/‖z‖ and 1/B where the formula divides
  bool fused;        // the update uses fma
  bool narrow_step;  // η is rounded for storage too; PyTorch keeps it in float
  bool renormalises_start;
  bool float_data;  // else the program is the first to round the data
  std::size_t N;
  std::size_t r = 1;
  std::size_t batch = 1;
  std::size_t steps;
  double delta;
  std::vector<double> snrs;

  explicit Plan(Dice& dice) {
    std::size_t percentile = dice.below(100);
    for (const Arithmetic& candidate : arithmetics) {
      arithmetic = candidate;
      if (percentile < candidate.percent) break;
      percentile -= candidate.percent;
    }
    if (dice.one_in(12)) {
      model = Model::multi_spike;
      retraction = Retraction::qr;
      N = dice.size(2, 200);
      r = std::min(N, 1 + dice.below(3));
      for (std::size_t j = 0; j < r; ++j) snrs.push_back(dice.real(0.5, 3));
      std::ranges::sort(snrs, std::greater());
    } else {
      model = static_cast<Model>(dice.below(6));
      retraction = dice.one_in(3) ? Retraction::polar : static_cast<Retraction>(dice.below(4));
      N = dice.size(2, 100'000);
      if (N <= 500 && dice.one_in(3)) batch = dice.size(2, 64);
    }
    const bool needs_tangent = retraction == Retraction::polar_tangent || retraction == Retraction::exp;
    projects = needs_tangent || (retraction != Retraction::none && !dice.one_in(3));
    reciprocal = dice.one_in(2);
    fused = dice.one_in(2);
    narrow_step = dice.one_in(2);
    renormalises_start = retraction != Retraction::none && dice.one_in(3);
    float_data = dice.one_in(2);
    steps = 2 + dice.below(3);
    delta = dice.log_uniform(1e-4, 1);
  }

  [[nodiscard]] bool tensor() const { return model == Model::multi_spike; }
  [[nodiscard]] bool labelled() const { return !tensor() && model != Model::online_pca; }
  [[nodiscard]] std::size_t sample_size() const { return tensor() ? N * N : N; }
};

// f(s) and f'(s), with every result rounded.
template <class T>
std::pair<T, T> activation(Model model, T s, Rounding fl) {
  switch (model) {
    case Model::square:
      return {fl(s * s), fl(2 * s)};
    case Model::he3:
      return {fl(fl(fl(s * s) * s) - fl(3 * s)), fl(fl(3 * fl(s * s)) - 3)};
    case Model::tanh: {
      const T f = fl(std::tanh(s));
      return {f, fl(1 - fl(f * f))};
    }
    case Model::relu:
      return {s > 0 ? s : 0, s > 0 ? 1 : 0};
    default:
      return {s, 1};
  }
}

// The g of G = g a.
template <class T>
T slope(Model model, T s, T y, Rounding fl) {
  if (model == Model::online_pca) return fl(-2 * s);
  const auto [f, derivative] = activation(model, s, fl);
  return fl(fl(2 * fl(f - y)) * derivative);
}

// For preparing inputs. The wide sum keeps a start's own error out of the test.
double accurate_dot(const double* a, const double* b, std::size_t n) {
  long double sum = 0;
  for (std::size_t i = 0; i < n; ++i) sum += a[i] * b[i];
  return static_cast<double>(sum);
}

// A program and its inputs.
struct Trial {
  Plan plan;
  Order model_order, projection_order, norm_order, batch_order;
  Source data, start_source;
  std::vector<double> start;  // column after column
  std::vector<double> samples, labels;
  double step_size = 0;

  explicit Trial(Dice dice)
      : plan(dice),
        model_order(dice, plan.N),
        projection_order(dice, plan.N),
        norm_order(dice, plan.N),
        batch_order(dice, plan.batch),
        data(dice, plan.sample_size(), plan.arithmetic.decades),
        start_source(dice, plan.N, plan.arithmetic.decades) {
    draw_start(dice);
    draw_samples(dice);
  }

  void draw_start(Dice& dice) {
    const std::size_t N = plan.N;
    start.resize(N * plan.r);
    if (plan.retraction == Retraction::none && dice.one_in(3)) return start_source.draw(dice, start.data());
    for (std::size_t j = 0; j < plan.r; ++j) {
      double* x = &start[j * N];
      start_source.draw(dice, x);
      // A column of zeros, or a second constant one, has no direction of its own: a normal one replaces it.
      for (;; std::ranges::copy(dice.normals(N), x)) {
        const double before = accurate_dot(x, x, N);
        for (std::size_t k = 0; k < 2 * j; ++k) {
          const double* q = &start[k % j * N];
          const double overlap = accurate_dot(q, x, N);
          for (std::size_t i = 0; i < N; ++i) x[i] -= overlap * q[i];
        }
        const double after = j == 0 ? before : accurate_dot(x, x, N);
        if (after <= 1e-12 * before) continue;
        const double length = std::sqrt(after);
        for (std::size_t i = 0; i < N; ++i) x[i] /= length;
        break;
      }
    }
  }

  // η is δ/N for data of variance 1. It is less where the step would otherwise be longer than about δ.
  void draw_samples(Dice& dice) {
    const std::size_t n = plan.sample_size();
    const std::size_t rows = plan.steps * plan.batch;
    // Some labels nearly fit the start, so that f(s) − y cancels.
    const double misfit = dice.one_in(4) ? dice.log_uniform(1e-4, 1) : 1;
    samples.resize(rows * n);
    double scale = 0;
    for (std::size_t row = 0; row < rows; ++row) {
      double* a = &samples[row * n];
      data.draw(dice, a);
      if (plan.float_data) std::transform(a, a + n, a, [](double v) { return static_cast<float>(v); });
      const double norm = std::sqrt(accurate_dot(a, a, n));
      if (plan.tensor()) {
        scale = std::max(scale, plan.snrs[0] * norm);
        continue;
      }
      const double s = accurate_dot(a, start.data(), n);
      const double teacher = s + misfit * dice.normal() * (std::abs(s) + norm / std::sqrt(n));
      const double y = activation(plan.model, teacher, {}).first + 0.25 * misfit * dice.normal();
      labels.push_back(plan.float_data ? static_cast<float>(y) : y);
      const double g = std::abs(slope(plan.model, s, y, {}));
      // Without a retraction, nothing else stops a steep loss from running away.
      const double steepness = plan.retraction == Retraction::none ? std::max(1.0, g / (1 + std::abs(s))) : 1;
      scale = std::max({scale, steepness * norm * norm, g * norm / 2});
    }
    step_size = plan.delta / (scale > 0 ? scale : plan.N);
  }

  [[nodiscard]] std::string description() const {
    return fmt::format(
        "{}{}, {}, N {}, r {}, batch {}, delta {:.2g}, eta {:.2g}, retraction {}, projects {}, reciprocal {}, fma "
        "{}, "
        "narrow eta {}, renormalises start {}, float data {}; data {}; start {}; a.x {}; G.x {}; norm {}; batch {}",
        plan.arithmetic.name, plan.arithmetic.factors.kind == Rounding::tf32_truncated ? " truncated" : "",
        model_names[static_cast<int>(plan.model)], plan.N, plan.r, plan.batch, plan.delta, step_size,
        retraction_names[static_cast<int>(plan.retraction)], plan.projects, plan.reciprocal, plan.fused,
        plan.narrow_step, plan.renormalises_start, plan.float_data, data.name(), start_source.name(),
        model_order.name(), projection_order.name(), norm_order.name(), batch_order.name());
  }
};

// The program under test. T is the type of its sums, and carries the narrower formats too.
template <class T>
class Sgd {
 public:
  Sgd(const Trial& trial, double step_size)
      : trial_(trial), plan_(trial.plan), N_(plan_.N), fl_(plan_.arithmetic.state), eta_(step_size) {
    if (plan_.narrow_step) eta_ = fl_(eta_);
  }

  // Every state, each by rows; or nothing after an overflow, where the program has stopped being right.
  std::optional<std::vector<double>> run() {
    const std::size_t r = plan_.r;
    x_.resize(N_ * r);
    for (std::size_t i = 0; i < x_.size(); ++i) x_[i] = fl_(static_cast<T>(trial_.start[i]));
    if (plan_.renormalises_start) orthonormalise();
    std::vector<double> states(x_.size() * (plan_.steps + 1));
    for (std::size_t t = 0; t <= plan_.steps; ++t) {
      if (t > 0) step(t - 1);
      for (std::size_t j = 0; j < r; ++j) {
        for (std::size_t i = 0; i < N_; ++i) states[(t * N_ + i) * r + j] = watched(x_[j * N_ + i]);
      }
      if (overflow_) return std::nullopt;
    }
    return states;
  }

 private:
  using Vector = std::vector<T>;

  // An infinite norm or index can leave the state finite, so those are watched too.
  T watched(T v) {
    if (!std::isfinite(v)) overflow_ = true;
    return v;
  }
  T dot(const Order& order, const T* a, const T* b) { return watched(fl_(order.dot(a, b))); }
  [[nodiscard]] T multiply_add(T a, T b, T c) const {
    return fl_(plan_.fused ? std::fma(a, b, c) : fl_(a * b) + c);
  }
  void add_multiple(T* y, T c, const T* x) const {
    for (std::size_t i = 0; i < N_; ++i) y[i] = multiply_add(c, x[i], y[i]);
  }
  void divide(T* y, T c, Rounding fl) const {
    const T inverse = fl(1 / c);
    for (std::size_t i = 0; i < N_; ++i) y[i] = fl(plan_.reciprocal ? y[i] * inverse : y[i] / c);
  }

  template <class From>
  static Vector rounded(const From* values, std::size_t n, Rounding fl) {
    Vector out(values, values + n);
    if (fl.kind != Rounding::none) std::ranges::transform(out, out.begin(), fl);
    return out;
  }
  // x as the model's dot products see it.
  [[nodiscard]] Vector state_factors() const {
    const Arithmetic& arithmetic = plan_.arithmetic;
    return rounded(rounded(x_.data(), x_.size(), arithmetic.model).data(), x_.size(), arithmetic.factors);
  }

  Vector ridge_gradient(std::size_t t) {
    const Rounding fl = plan_.arithmetic.model;
    const std::size_t B = plan_.batch;
    const Vector x = state_factors();
    const Vector a = rounded(&trial_.samples[t * B * N_], B * N_, fl);
    Vector g(B);
    for (std::size_t b = 0; b < B; ++b) {
      const Vector factors = rounded(&a[b * N_], N_, plan_.arithmetic.factors);
      const T s = watched(fl(trial_.model_order.dot(factors.data(), x.data())));
      g[b] = watched(slope(plan_.model, s, fl(static_cast<T>(trial_.labels[t * B + b])), fl));
    }
    Vector G(N_);
    if (B == 1) {
      for (std::size_t i = 0; i < N_; ++i) G[i] = fl(g[0] * a[i]);
      return G;
    }
    Vector column(B);
    for (std::size_t i = 0; i < N_; ++i) {
      for (std::size_t b = 0; b < B; ++b) column[b] = a[b * N_ + i];
      G[i] = fl(trial_.batch_order.dot(g.data(), column.data()));
    }
    divide(G.data(), B, fl);
    return G;
  }

  // Column j is −λⱼ(Yxⱼ + Yᵀxⱼ).
  [[nodiscard]] Vector whole_gradient(std::size_t t) const {
    const Rounding fl = plan_.arithmetic.model;
    const std::size_t n = N_ * N_;
    const Vector x = state_factors();
    const Vector Y = rounded(rounded(&trial_.samples[t * n], n, fl).data(), n, plan_.arithmetic.factors);
    Vector G(x.size());
    Vector column(N_);
    for (std::size_t i = 0; i < N_; ++i) {
      for (std::size_t k = 0; k < N_; ++k) column[k] = Y[k * N_ + i];
      for (std::size_t j = 0; j < plan_.r; ++j) {
        const T by_row = fl(trial_.model_order.dot(&Y[i * N_], &x[j * N_]));
        const T by_column = fl(trial_.model_order.dot(column.data(), &x[j * N_]));
        G[j * N_ + i] = fl(-fl(static_cast<T>(plan_.snrs[j])) * fl(by_row + by_column));
      }
    }
    return G;
  }

  // G − ½X(XᵀG + GᵀX), which for one column is G − (G·x)x.
  void project(Vector& G) {
    const std::size_t r = plan_.r;
    Vector M(r * r);
    for (std::size_t k = 0; k < r; ++k) {
      for (std::size_t j = 0; j < r; ++j) M[k * r + j] = dot(trial_.projection_order, &x_[k * N_], &G[j * N_]);
    }
    for (std::size_t k = 0; k < r; ++k) {
      for (std::size_t j = 0; j < r; ++j) {
        add_multiple(&G[j * N_], -fl_((M[k * r + j] + M[j * r + k]) / 2), &x_[k * N_]);
      }
    }
  }

  // Gram–Schmidt, with each column projected twice. For one column it is the polar retraction.
  void orthonormalise() {
    for (std::size_t j = 0; j < plan_.r; ++j) {
      T* z = &x_[j * N_];
      for (std::size_t k = 0; k < 2 * j; ++k) {
        const T* q = &x_[k % j * N_];
        add_multiple(z, -dot(trial_.norm_order, q, z), q);
      }
      divide(z, fl_(std::sqrt(dot(trial_.norm_order, z, z))), fl_);
    }
  }

  void step(std::size_t t) {
    Vector G = plan_.tensor() ? whole_gradient(t) : ridge_gradient(t);
    if (plan_.projects) project(G);
    if (plan_.retraction == Retraction::polar_tangent || plan_.retraction == Retraction::exp) {
      for (T& entry : G) entry = fl_(-eta_ * entry);
      return retract_tangent(G);
    }
    for (std::size_t j = 0; j < plan_.r; ++j) add_multiple(&x_[j * N_], -eta_, &G[j * N_]);
    if (plan_.retraction != Retraction::none) orthonormalise();
  }

  void retract_tangent(const Vector& U) {
    const T square = dot(trial_.norm_order, U.data(), U.data());
    if (plan_.retraction == Retraction::polar_tangent) {
      add_multiple(x_.data(), 1, U.data());
      return divide(x_.data(), fl_(std::sqrt(fl_(1 + square))), fl_);
    }
    const T angle = fl_(std::sqrt(square));
    const T cosine = fl_(std::cos(angle));
    for (T& entry : x_) entry = fl_(cosine * entry);
    add_multiple(x_.data(), angle > 0 ? fl_(fl_(std::sin(angle)) / angle) : 1, U.data());
  }

  const Trial& trial_;
  const Plan& plan_;
  std::size_t N_;
  Rounding fl_;
  T eta_;
  Vector x_;
  bool overflow_ = false;
};

sgdref::Json case_json(const Trial& trial) {
  const Plan& plan = trial.plan;
  const char* name = model_names[static_cast<int>(plan.model)];
  sgdref::Json json{{"dimension", plan.N}, {"steps", plan.steps}, {"step_size", trial.step_size}};
  if (plan.tensor()) {
    json["model"] = {{"kind", name}, {"order", 2}, {"snrs", plan.snrs}};
  } else if (plan.model == Model::online_pca) {
    json["model"] = {{"kind", name}, {"snr", 1}};
  } else if (plan.model == Model::linear_regression) {
    json["model"] = {{"kind", name}};
  } else {
    json["model"] = {{"kind", "single-index"}, {"activation", name}, {"loss", "squared"}};
  }
  json["update"]["batch"] = plan.batch;
  if (plan.retraction == Retraction::none) {
    json["space"] = "euclidean";
  } else {
    json["update"]["gradient"] = plan.projects ? "riemannian" : "euclidean";
    json["update"]["retraction"] = retraction_names[static_cast<int>(plan.retraction)];
  }
  return json;
}

// Runs the program at `share` of the declared step size. There is no verdict after an overflow.
std::optional<Verdict> judge(const Trial& trial, double share = 1, sgdref::Bound bound = sgdref::Bound::sharp) {
  using sgdref::Array;
  const Plan& plan = trial.plan;
  const sgdref::Precision precision = sgdref::parse_precision(plan.arithmetic.name);
  const double step_size = share * trial.step_size;
  const auto states = precision.storage == sgdref::binary64 ? Sgd<double>(trial, step_size).run()
                                                            : Sgd<float>(trial, step_size).run();
  if (!states) return std::nullopt;

  const std::size_t rows = plan.steps * plan.batch;
  sgdref::Shape shape{rows, plan.N};
  if (plan.tensor()) shape.push_back(plan.N);
  sgdref::Arrays inputs{{"samples", Array::view("samples", shape, {}, trial.samples.data())}};
  if (plan.labelled()) inputs.emplace("labels", Array::view("labels", {rows}, {}, trial.labels.data()));
  const sgdref::Problem problem =
      sgdref::make_problem(sgdref::parse_case(case_json(trial), "soak", sgdref::Needs::inputs_given), inputs);
  const Array log = Array::view("states", {plan.steps + 1, plan.N, plan.r}, {}, states->data());
  const sgdref::VerifyOptions options{.precision = precision, .threads = 1, .bound = bound};
  return sgdref::decide(problem, sgdref::make_log(problem.c, {{"x", log}}), options, {}).verdict;
}

struct Tally {
  std::uint64_t pass = 0, undecided = 0, fail = 0, excluded = 0;
  double worst_ratio = 0;  // of the passes
  std::uint64_t worst_seed = 0;

  void add(std::uint64_t seed, const std::optional<Verdict>& verdict) {
    ++(!verdict                                     ? excluded
       : verdict->passed()                          ? pass
       : verdict->outcome == Verdict::Outcome::fail ? fail
                                                    : undecided);
    if (!verdict || !verdict->passed() || verdict->worst_ratio <= worst_ratio) return;
    worst_ratio = verdict->worst_ratio;
    worst_seed = seed;
  }
  void print(std::string_view name) const {
    fmt::print("{:<16}{:>8}{:>11}{:>6}{:>10}{:>13.3f}{:>9}\n", name, pass, undecided, fail, excluded, worst_ratio,
               worst_seed);
  }
};

// The worst-case bound is proved, so a run that fails it too does not blame the sharp one.
void print_failure(std::uint64_t seed, const Trial& trial, const Verdict& verdict) {
  const Verdict worst_case = judge(trial, 1, sgdref::Bound::worst_case).value_or(verdict);
  fmt::print("seed {} fails at ratio {:.3g} (worst-case bound: {}): {}\n    {}\n", seed, verdict.worst_ratio,
             worst_case.word(), verdict.reason, trial.description());
}

bool none_fails(std::uint64_t first, std::uint64_t count) {
  Tally all;
  Tally halved;
  std::map<std::string_view, Tally> by_precision;
  for (std::uint64_t seed = first; seed - first < count; ++seed) {
    const Trial trial{Dice(seed)};
    const std::optional<Verdict> verdict = judge(trial);
    all.add(seed, verdict);
    by_precision[trial.plan.arithmetic.name].add(seed, verdict);
    if (verdict && verdict->outcome == Verdict::Outcome::fail) print_failure(seed, trial, *verdict);
    if (seed % 100 == 0) halved.add(seed, judge(trial, 0.5));
  }
  fmt::print("precision           pass  undecided  fail  excluded  worst ratio  at seed\n");
  for (const auto& [name, tally] : by_precision) tally.print(name);
  all.print("all");
  if (all.worst_ratio > 0) fmt::print("The closest pass: {}\n", Trial(Dice(all.worst_seed)).description());
  if (const std::uint64_t judged = halved.pass + halved.undecided + halved.fail; judged > 0) {
    fmt::print("With half the step, {} of {} runs fail ({:.0f}%); {} are undecided and {} pass.\n", halved.fail,
               judged, 100.0 * halved.fail / judged, halved.undecided, halved.pass);
  }
  return all.fail == 0;
}

bool parse(std::string_view text, std::uint64_t& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size();
}

}  // namespace
}  // namespace soak

int main(int argc, char** argv) {
  std::uint64_t count = 0;
  std::uint64_t first = 0;
  if (argc < 2 || argc > 3 || !soak::parse(argv[1], count) || (argc == 3 && !soak::parse(argv[2], first))) {
    fmt::print(stderr, "usage: soak-sums COUNT [FIRST]\n");
    return 2;
  }
  return soak::none_fails(first, count) ? 0 : 1;
}
