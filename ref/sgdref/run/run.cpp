#include "sgdref/run/run.hpp"

#include "sgdref/run/stepper.hpp"

namespace sgdref {
namespace {

template <Scalar S>
class PathIn final : public Path {
 public:
  PathIn(const Training& training, std::string name, const Arithmetic<S>& arithmetic = Arithmetic<S>())
      : stepper_(training, arithmetic), name_(std::move(name)) {
    [[maybe_unused]] const auto settings = arithmetic.open(0);
    require_room(training.c, sizeof(S) + (std::is_same_v<S, Real> ? static_cast<double>(working_bits) / 8 : 0));
    x_ = rounded_to<S>(training.inputs.start);
  }

  void step(std::uint64_t t) override {
    if (t % 16 == 1 || x_.size() > 1000) poll();
    try {
      stepper_.step(x_, t);
      if (!std::isfinite(math::approx(x_[0]))) overflow();
    } catch (const Breakdown& breakdown) {
      throw Breakdown(breakdown.cause(),
                      fmt::format("{}: step {} in {}: {}", stepper_.training().c.name, t, name_, breakdown.what()));
    }
  }

  void move_to(const State& state) override {
    [[maybe_unused]] const auto settings = stepper_.arithmetic().open(0);
    x_ = state.as<S>();
  }

  void set(const std::string& name, const Matrix<double>& values) override {
    [[maybe_unused]] const auto settings = stepper_.arithmetic().open(0);
    stepper_.variable(name) = rounded_to<S>(values);
  }

  [[nodiscard]] Matrix<double> variable(const std::string& name) override {
    return approx(stepper_.variable(name));
  }
  [[nodiscard]] State state() const override { return state_of(x_); }
  [[nodiscard]] Matrix<double> rounded() const override { return approx(x_); }
  [[nodiscard]] Matrix<double> update() override { return approx(stepper_.update()); }

 private:
  Stepper<S> stepper_;
  Matrix<S> x_;
  std::string name_;
};

std::unique_ptr<Path> path_in(const Precision& precision, const std::string& name, const Training& training,
                              std::uint64_t rounding_seed, bool emulate) {
  if (precision == binary128) return std::make_unique<PathIn<Quad>>(training, name);
  if (precision == binary64 && !emulate) return std::make_unique<PathIn<double>>(training, name);
  if (precision == binary32 && !emulate) return std::make_unique<PathIn<float>>(training, name);
  return std::make_unique<PathIn<Emulated>>(training, name, Arithmetic<Emulated>(precision, rounding_seed));
}

}  // namespace

void require_part(const Training& training, const Precision& precision) {
  if (precision.narrowing.part != Narrowing::Part::buffers) return;
  const std::set<std::string> kinds = training.kinds_of_buffer();
  const std::string wanted = precision.narrowing.buffer.data();
  if (kinds.empty()) refuse("{}: precision '{}': this optimiser has no buffers", training.c.name, precision.name());
  if (!wanted.empty() && !kinds.contains(wanted)) {
    refuse("{}: precision '{}': this optimiser has no such buffer; {}", training.c.name, precision.name(),
           suggest(wanted, {kinds.begin(), kinds.end()}));
  }
}

std::unique_ptr<Path> Path::in(const Precision& precision, const Training& training, std::uint64_t rounding_seed,
                               bool emulate) {
  if (!precision.narrowing) return path_in(precision, precision.name(), training, rounding_seed, emulate);
  require_part(training, precision);
  Training narrow = training;
  Precision rest = precision;
  narrow.narrowing = std::exchange(rest.narrowing, {});
  narrow.narrowing.seed = rounding_seed;
  return path_in(rest, precision.name(), narrow, rounding_seed, emulate);
}

std::unique_ptr<Path> Path::in_double_double(const Training& training) {
  return std::make_unique<PathIn<DoubleDouble>>(training, "double-double");
}

std::unique_ptr<Path> Path::in_bits(long bits, const Training& training) {
  return std::make_unique<PathIn<Real>>(training, fmt::format("{} bits", bits), Arithmetic<Real>(bits));
}

void run(const Case& c, const Inputs& inputs, const Precision& precision, const Observer& observe,
         const Progress& progress) {
  Training training(c, inputs);
  training.keeps_moves = false;
  const auto path = Path::in(precision, training, c.seed);
  if (!observe(0, path->state())) return;
  for (std::uint64_t t = 1; t <= c.steps; ++t) {
    path->step(t);
    if (c.records(t) && !observe(t, path->state())) return;
    report(progress, static_cast<double>(t) / static_cast<double>(c.steps));
  }
}

Matrix<double> overlaps(const Matrix<double>& V, const State& state) {
  return approx(inner(rounded_to<DoubleDouble>(V), state.as<DoubleDouble>()));
}

}  // namespace sgdref
