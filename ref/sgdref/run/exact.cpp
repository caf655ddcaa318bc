#include "sgdref/run/exact.hpp"

#include "sgdref/base/limits.hpp"
#include "sgdref/run/stepper.hpp"

namespace sgdref {
namespace {

// An attempt returns the first step that it could not settle, if there is one.
using Unsettled = std::optional<std::uint64_t>;

// A path is given up between recorded steps too, once not even its leading digits are known.
constexpr std::uint64_t look_every = 64;

Unsettled try_intervals(const Case& c, const Inputs& inputs, long bits, const Observer& observe,
                        const Progress& progress) {
  require_room(c, sizeof(Interval) + static_cast<double>(bits) / 4);
  const auto scope = with_bits(bits);
  Stepper<Interval> stepper({c, inputs}, Arithmetic<Interval>(bits));
  auto x = rounded_to<Interval>(inputs.start);
  for (std::uint64_t t = 0; t <= c.steps; ++t) {
    try {
      if (t > 0) stepper.step(x, t);
    } catch (const Breakdown& breakdown) {
      if (breakdown.cause() == Breakdown::Cause::undefined) {
        const auto path = Path::in_bits(bits, {c, inputs});
        for (std::uint64_t k = 1; k <= t; ++k)
          path->step(k);  // which names the step, if the exact path is there too
      }
      return t;  // perhaps only the enclosure's: a run in MPFR will tell
    }
    const auto lower = entrywise<Real>([](const Interval& i) { return i.lower(); }, x);
    const auto upper = entrywise<Real>([](const Interval& i) { return i.upper(); }, x);
    if (!(math::approx(norm(upper - lower)) < 0x1p-100)) return t;
    if (c.records(t)) {
      // Rounding is monotone, so the value between two ends that round alike rounds like them.
      const State state = state_of(lower);
      if (state != state_of(upper)) return t;
      observe(t, state);
    }
    report(progress, static_cast<double>(t) / static_cast<double>(c.steps));
  }
  return {};
}

Unsettled try_agreement(const Case& c, const Inputs& inputs, long bits, const Observer& observe,
                        const Progress& progress) {
  const auto coarse = Path::in_bits(bits - 64, {c, inputs});
  const auto fine = Path::in_bits(bits, {c, inputs});
  observe(0, fine->state());
  for (std::uint64_t t = 1; t <= c.steps; ++t) {
    fine->step(t);
    coarse->step(t);
    if (c.records(t)) {
      const State state = fine->state();
      if (state != coarse->state()) return t;
      observe(t, state);
    } else if (t % look_every == 0 && !(norm(fine->rounded() - coarse->rounded()) < 0x1p-50)) {
      return t;
    }
    report(progress, static_cast<double>(t) / static_cast<double>(c.steps));
  }
  return {};
}

// Digits are lost at a roughly steady rate, so a failure at step t foretells the bits for the whole run.
double bits_foretold(const Case& c, long bits, std::uint64_t t) {
  return 160 + static_cast<double>(bits - 113) * static_cast<double>(c.steps) / static_cast<double>(t);
}

// At least half as many again, and at most four times as many, since the rate may fall once θ is found.
long next_bits(const Case& c, long bits, std::uint64_t t) {
  const auto now = static_cast<double>(bits);
  return static_cast<long>(std::ceil(std::clamp(1.1 * bits_foretold(c, bits, t), 1.5 * now, 4 * now) / 64)) * 64;
}

// An operation on n limbs costs about 1 + n√n/20 times one on a single limb. The budget is some five seconds.
bool intervals_affordable(const Case& c, double bits) {
  const auto r = static_cast<double>(c.model.rank);
  const double per_step =
      static_cast<double>(c.update.batch) * (c.sample_entries() * r + 40) + (r > 1 ? 10 * c.N() * r * r : 0);
  const double limbs = bits / 64;
  return bits <= limits::exact_bits &&
         static_cast<double>(c.steps) * per_step * (1 + limbs * std::sqrt(limbs) / 20) < 3e6;
}

}  // namespace

Settled exact_run(const Case& c, const Inputs& inputs, const Observer& observe, std::optional<Proof> wanted,
                  const Progress& progress) {
  if (c.shortcut)
    refuse("{}: shortcut: it has a law and no path, so it has no exact trajectory; use the dense tensor", c.name);
  const auto give_up = [&](long bits, std::uint64_t t) {
    refuse(
        "{}: steps: rounding errors grow so fast that {} bits settle only {} of the {} steps, and the limit is {} "
        "bits; "
        "take fewer or smaller steps. `verify` needs no exact trajectory: it also takes the folder of `run "
        "--samples`",
        c.name, bits, t - 1, c.steps, limits::exact_bits);
  };
  for (const Proof proof : {Proof::interval, Proof::agreement}) {
    if (wanted && proof != wanted) continue;
    const bool optional = !wanted && proof == Proof::interval;
    for (long bits = 256; !optional || intervals_affordable(c, static_cast<double>(bits));) {
      const Unsettled t =
          (proof == Proof::interval ? try_intervals : try_agreement)(c, inputs, bits, observe, progress);
      if (!t) return {proof, bits};
      const double foretold = bits_foretold(c, bits, *t);
      // A coordinate that is exactly zero settles only near 1100 bits, and says nothing about the rate before that.
      if (optional && bits > 1200 && !intervals_affordable(c, foretold)) break;
      if (!optional && (bits >= limits::exact_bits || (bits >= 4096 && foretold > 2 * limits::exact_bits)))
        give_up(bits, *t);
      bits = optional ? next_bits(c, bits, *t) : std::min(next_bits(c, bits, *t), limits::exact_bits);
    }
  }
  throw std::logic_error("exact_run: the last kind of proof returns or refuses");
}

}  // namespace sgdref
