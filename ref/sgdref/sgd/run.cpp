#include "sgdref/sgd/run.hpp"

#include "sgdref/sgd/step.hpp"

namespace sgdref {
namespace {

// The thread's settings for S belong to the path, so that several paths can advance side by side.
template <Scalar S>
class PathIn final : public Path {
 public:
  PathIn(const Case& c, const Inputs& inputs, std::string name, long bits, const Emulation& formats)
      : stepper_(c, inputs), name_(std::move(name)), file_(c.name), bits_(bits), formats_(formats) {
    require_room(c, sizeof(S) + static_cast<double>(bits) / 8);
    with_settings([&] { x_ = rounded_to<S>(inputs.start); });
  }

  void step(std::uint64_t t) override {
    formats_.store.begin_step(t);
    formats_.accumulate.begin_step(t);
    try {
      with_settings([&] { stepper_.step(x_, t); });
      if (!std::isfinite(math::approx(x_[0]))) throw Breakdown("the run overflows");
    } catch (const Breakdown& cause) {
      throw Breakdown(fmt::format("{}: step {} in {}: {}", file_, t, name_, cause.what()));
    }
  }

  [[nodiscard]] State state() const override { return state_of(x_); }
  [[nodiscard]] Matrix<double> rounded() const override { return approx(x_); }
  [[nodiscard]] Matrix<double> update() const override { return approx(stepper_.update()); }

 private:
  template <class F>
  void with_settings(const F& f) {
    const auto precision = with_bits(bits_ != 0 ? bits_ : working_bits);
    const Scoped<Emulation> scope(emulation, formats_);
    f();
  }

  Stepper<S> stepper_;
  Matrix<S> x_;
  std::string name_;
  std::string file_;
  long bits_;
  Emulation formats_;
};

}  // namespace

std::unique_ptr<Path> Path::in(const Precision& precision, const Case& c, const Inputs& inputs,
                               std::uint64_t rounding_seed, bool emulate) {
  const std::string name = precision.name();
  if (precision == binary128) return std::make_unique<PathIn<Quad>>(c, inputs, name, 0, Emulation{});
  if (precision == binary64 && !emulate) return std::make_unique<PathIn<double>>(c, inputs, name, 0, Emulation{});
  if (precision == binary32 && !emulate) return std::make_unique<PathIn<float>>(c, inputs, name, 0, Emulation{});
  const auto formats = with_emulation(precision, rounding_seed);
  return std::make_unique<PathIn<Emulated>>(c, inputs, name, 0, emulation);
}

std::unique_ptr<Path> Path::in_bits(long bits, const Case& c, const Inputs& inputs) {
  return std::make_unique<PathIn<Real>>(c, inputs, fmt::format("{} bits", bits), bits, Emulation{});
}

void run(const Case& c, const Inputs& inputs, const Precision& precision, const Observer& observe,
         const Progress& progress) {
  const auto path = Path::in(precision, c, inputs, c.seed);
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
