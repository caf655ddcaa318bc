#include "sgdref/verify/strength.hpp"

#include "sgdref/verify/mistakes.hpp"

namespace sgdref {
namespace {

bool caught_at(const Program& right, const Program& wrong, const Format& stored, const Transition& step) {
  const std::optional<State> y = try_simulate(wrong, step.t, step.x);
  return !y || try_check(right, step.t, step.x, stored_in(stored, *y)).fails();
}

bool caught(const Program& right, const Program& wrong, const Format& stored, const Probes& probes) {
  for (std::size_t k = 0; k < probes.size(); ++k) {
    if (caught_at(right, wrong, stored, probes(k, right.c))) return true;
  }
  return false;
}

Format next_narrower(const Format& format) {
  if (format.digits > 24) return format.digits > 53 ? binary64 : binary32;
  return {format.digits > 11 ? 11 : std::max(format.digits - 3, 2), 8};
}

std::optional<double> smallest_error_at(const Program& right, const Transition& step) {
  const auto shows = [&](double error) {
    Program wrong = right;
    for (const double sign : {1, -1}) {
      wrong.step_scale = 1 + sign * error;
      if (!caught_at(right, wrong, right.precision.storage, step)) return false;
    }
    return true;
  };
  // A double cannot tell a smaller factor from 1.
  constexpr double least = 0x1p-52;
  const double guess = try_check(right, step.t, step.x, step.y).resolution;
  double shown = guess < 1 ? std::max(guess, least) : 1;
  while (!shows(shown)) {
    if (shown == 1) return {};
    shown = std::min(2 * shown, 1.0);
  }
  while (shown / 2 >= least && shows(shown / 2)) shown /= 2;
  for (const double factor : {1.42, 1.19, 1.09}) {
    if (shown / factor >= least && shows(shown / factor)) shown /= factor;
  }
  return shown;
}

}  // namespace

bool catches_frozen(const Program& right, const Probes& probes) {
  for (std::size_t k = 0; k < probes.size(); ++k) {
    const Transition& step = probes(k, right.c);
    if (try_check(right, step.t, step.x, step.x).fails()) return true;
  }
  return false;
}

std::vector<std::string> blind_spots(const Program& right, const Probes& probes, bool drifts) {
  const Format& stored = right.precision.storage;
  std::vector<Mistake> mistakes = known_mistakes(right);
  mistakes.push_back({{"norm-epsilon", ""}, [](Program& p) { p.norm_epsilon = 1e-8; }});
  std::vector<std::string> blind;
  for (const Mistake& mistake : mistakes) {
    const std::string& id = mistake.diagnosis.id;
    if (!mistake.counts_for_blindness || (drifts && id == "no-normalisation") ||
        std::find(blind.begin(), blind.end(), id) != blind.end())
      continue;
    if (!caught(right, mistake.applied_to(right), stored, probes)) blind.push_back(id);
  }
  if (!caught(right, right, next_narrower(stored), probes)) blind.emplace_back("lower-precision");
  return blind;
}

std::optional<double> smallest_step_error(const Program& right, const Probes& probes) {
  // The first probe has the finest bound, but a very long step turns no further for being longer.
  for (std::size_t k = 0; k < probes.size(); ++k) {
    if (const auto error = smallest_error_at(right, probes(k, right.c))) return error;
  }
  return {};
}

}  // namespace sgdref
