// Overlap chains. With Gaussian data the overlap is itself a Markov chain, whose step costs the same at every N.
// A chain has exactly the law of the full simulation, and not its path.
#pragma once

#include <span>

#include "sgdref/arithmetic/machine.hpp"
#include "sgdref/case/case.hpp"

namespace sgdref {

// The first of a chain's conditions that the case does not meet, whatever its start.
std::optional<std::string> chain_obstacle(const Case& c);
bool has_chain(const Case& c);
// Whether it is the papers' chain: one sample and a projected gradient on the sphere, or the Stiefel manifold's.
bool has_papers_chain(const Case& c);

// A matrix of so many rows with the law of a standard normal N×r matrix, up to a rotation of all but its first
// `kept` rows: those stay, and the rest become Bartlett's triangular factor of a Wishart matrix with N − kept
// degrees of freedom.
Matrix<double> reduced_normal(const Address& address, const Address& retry, double N, std::size_t kept,
                              std::size_t rows, std::size_t r);

// M at the start, drawn with the law of the case's start at no cost in N.
Matrix<double> chain_start(const Case& c, std::uint64_t seed);

// Where x lies: m = x·θ, its length, and the cosine and the sine c of its angle with θ.
struct Bearing {
  Lanes m, length, cosine, c;
};

// A gradient's parts along x and along (θ − mx)/c, and the factor of the χ² in the square of the rest.
struct GradientParts {
  Lanes along, toward, across;
};

// The gradient of one draw: the standard normal s and z in those two directions, and the latent variate e.
GradientParts gradient_of_draw(const Case& c, const Bearing& x, const Lanes& s, const Lanes& z, const Lanes& e);
// A batch of tensors is drawn as one.
inline double draws_per_step(const Case& c) { return c.model.slope ? static_cast<double>(c.update.batch) : 1; }

// For one vector, on the sphere or free: up to sixteen runs side by side. A run depends on its seed alone.
class SphereChains {
 public:
  static constexpr std::size_t block = 128;

  SphereChains(Case c, std::vector<std::uint64_t> seeds);

  // The overlaps after each of the next steps: `block` of them, or fewer if asked.
  std::span<const Lanes> advance(std::size_t steps = block);
  // Stops drawing for a run that is no longer needed.
  void retire(std::size_t lane) { active_.at(lane) = false; }

  Lanes m;
  Lanes length{1.0};  // ‖x‖, which changes only for free weights

 private:
  void draw_block(std::size_t steps);
  void advance_in_general(std::size_t steps);

  Case c_;
  std::vector<std::uint64_t> seeds_;
  std::vector<bool> active_;
  bool papers_;
  std::size_t draw_ = block - 1;  // the last of the block's draws that the general step has used
  std::uint64_t blocks_ = 0;
  std::vector<Lanes> z_, chi_, s_, e_, path_;
};

// On the Stiefel manifold: one run, in R^(3r).
class SpikeChain {
 public:
  SpikeChain(Case c, std::uint64_t seed);
  void step();
  [[nodiscard]] Matrix<double> M() const { return rows_of(X_, 0, c_.model.rank); }

 private:
  Case c_;
  std::uint64_t seed_;
  std::uint64_t t_ = 0;
  Matrix<double> X_;
  std::shared_ptr<Evaluator<double>> step_;  // from X and Ξ
};

}  // namespace sgdref
