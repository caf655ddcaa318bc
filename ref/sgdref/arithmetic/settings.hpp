// The settings under which a scalar computes. Some scalars read theirs from the thread, so that a formula can write
// S(2.0). For those the Settings have no default, and a program cannot be run without saying what they are.
#pragma once

#include <cstdint>

#include "sgdref/program/value.hpp"
#include "sgdref/scalar/emulated.hpp"
#include "sgdref/scalar/interval.hpp"

namespace sgdref {

// open(t) puts the settings in force for step t, until the object that it returns is destroyed. Meanwhile enter(t,
// zone) changes to those of a zone.
template <class S>
struct Settings {
  struct None {};
  [[nodiscard]] None open(std::uint64_t /*t*/) const { return {}; }
  void enter(std::uint64_t /*t*/, Zone /*zone*/) const {}
  [[nodiscard]] bool rounds_at_random() const { return false; }
};

template <class S>
requires std::same_as<S, Real> || std::same_as<S, Interval>
struct Settings<S> {
  explicit Settings(long working_precision) : bits(working_precision) {}
  [[nodiscard]] Scoped<long> open(std::uint64_t /*t*/) const { return with_bits(bits); }
  void enter(std::uint64_t /*t*/, Zone /*zone*/) const {}
  [[nodiscard]] bool rounds_at_random() const { return false; }

  long bits;
};

template <>
struct Settings<Emulated> {
  // The seed drives stochastic rounding.
  Settings(const Precision& precision, std::uint64_t seed)
      : update(precision, seed), model(precision.of_model(), seed) {
    update.cut.reset();
  }

  [[nodiscard]] Scoped<Emulation> open(std::uint64_t t) const { return {emulation, update.at_step(t)}; }

  // A constant need not be a number of the storage. An operation takes it as it is, and rounds once.
  void enter(std::uint64_t t, Zone zone) const {
    emulation = (zone.model ? model : update).at_step(t);
    if (!zone.constant || !emulation.constants) return;
    emulation.store = *emulation.constants;
    emulation.fast_math = false;  // it is computed on the host
  }

  [[nodiscard]] bool rounds_at_random() const { return update.store.format().rounding == Rounding::stochastic; }

  Emulation update;
  Emulation model;
};

}  // namespace sgdref
