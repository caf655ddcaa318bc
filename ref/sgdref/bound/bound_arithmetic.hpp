// The arithmetic that judges. A program that runs in it gives each array's value, nearly exactly, and a bound on
// how far from that value a right program in the judged precision can land.
#pragma once

#include <map>
#include <span>

#include "sgdref/bound/products.hpp"
#include "sgdref/program/program.hpp"

namespace sgdref {

// It has the members that a Machine asks of an arithmetic.
class BoundArithmetic {
 public:
  using Array = Planes;

  struct InForce {
    Scoped<long> of_the_value;
    Scoped<Roundoff> of_the_bound;
  };

  explicit BoundArithmetic(const Precision& judged) : update(judged), model(judged.of_model()) {}

  // Pairs of doubles stand in for exact arithmetic, but quad needs MPFR.
  [[nodiscard]] bool is_wide() const { return update.precision.storage.digits > 53; }

  [[nodiscard]] InForce open(std::uint64_t t, Zone zone = {}) const {
    return {with_bits(256), {roundoff, at(t, zone)}};
  }
  void enter(std::uint64_t t, Zone zone) const { roundoff = at(t, zone); }
  [[nodiscard]] static bool rounds_at_random() { return false; }
  [[nodiscard]] Purpose purpose() const {
    return sums == Sums::sharp_floor ? Purpose::floor_of_bound : Purpose::bound;
  }

  const Planes* load(const Given& given, Planes& own) const;
  void fill_with_zeros(Planes& out, std::size_t rows, std::size_t columns) const;
  void execute(const Instruction& instruction, std::span<const Planes* const> in, Planes& out, Moment moment);
  void execute_on_numbers(Operation operation, const Planes& a, const Planes& b, Planes& out) const;

  Roundoff update;
  Roundoff model;
  Sums sums = Sums::worst_case;
  bool has_shadows = false;   // without them, a measured zone is bounded as any other
  double start_distance = 0;  // from the manifold
  double drift_per_step = 0;

 private:
  [[nodiscard]] Roundoff at(std::uint64_t t, Zone zone) const;
  void by_the_rule(const Instruction& instruction, std::span<const Planes* const> in, Planes& out, Moment moment);
  void sum_over_batch(const Instruction& instruction, std::span<const Planes* const> in, Planes& out,
                      Moment moment);

  std::map<std::size_t, OpenSums> over_batch_;  // by the slot of the result
};

}  // namespace sgdref
