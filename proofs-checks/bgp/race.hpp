// Runs with several spikes. They start where BGP's theorems do: uniformly, given that every overlap is positive.
#pragma once

#include "kit/runs.hpp"
#include "sgdref/linalg/factor.hpp"
#include "sgdref/theory/spikes.hpp"

namespace sgdref::proofs {

// Steps of h in τ = η√N t, up to τ = `until`.
inline Case spike_setting(const Model& model, double N, double h, double until) {
  return setting(model, N, h * std::sqrt(N), until / h / N);
}

// Gradient flow, or Langevin dynamics at β = n, on the mean of n samples. At that β the two noises move an overlap
// by about as much in the time of the search.
inline Dynamics on_fixed_tensor(Dynamics::Kind kind, double n) {
  return {kind, static_cast<std::uint64_t>(n), kind == Dynamics::Kind::langevin ? n : INFINITY};
}

inline constexpr std::array fixed_tensor_dynamics{std::pair{"flow", Dynamics::Kind::flow},
                                                  std::pair{"Langevin", Dynamics::Kind::langevin}};

// SGD with the step η = `noise`/N^((p−1)/2) for each sample. The theorem needs `noise` to tend to 0, and a run then
// takes N^(p−2)/noise samples. So each step of the chain takes a batch, with η multiplied by its size. That keeps
// the drift and the noise of each sample, and makes the step in τ half the reciprocal of the fastest rate, pλ_1².
inline Case race_setting(const Values& snrs, double N, double noise = 1e-4, int p = 3) {
  const double h = 1 / (2 * p * snrs.front() * snrs.front());
  // This is time enough for the weakest spike to rise from 0.01/√N.
  const double until = math::power(100 * std::sqrt(N), p - 2) / (p * (p - 2) * snrs.back() * snrs.back());
  Case c = spike_setting(spikes(p, snrs), N, h, until);
  c.update.batch = static_cast<std::uint64_t>(std::ceil(h * math::power(std::sqrt(N), p - 2) / noise));
  return c;
}

// One run by the chain, until every spike is found.
struct Race {
  std::vector<Selection> selected;
  Matrix<double> start, end;
  // For each selected overlap, M when it first reaches 0.2, and ½. It is empty if that never happens.
  std::vector<Matrix<double>> stirring, rising;

  Race(const Case& c, std::uint64_t run, Method method = Method::chain) {
    const SpikedNoise& tensor = c.model.tensors[0];
    end = simulate(c, method, run, [&](std::uint64_t t, const Matrix<double>& M) {
      if (t == 0) {
        start = M;
        selected = greedy_selection(tensor, M);
        stirring.resize(selected.size());
        rising.resize(selected.size());
      }
      for (std::size_t k = 0; k < selected.size(); ++k) {
        const double m = M(selected[k].spike, selected[k].column);
        if (m >= 0.2 && stirring[k].size() == 0) stirring[k] = M;
        if (m >= 0.5 && rising[k].size() == 0) rising[k] = M;
      }
      return t % 64 != 0 || least_overlap(tensor, M) < 0.95;
    });
  }
};

inline bool ends_on(const Matrix<double>& M, const std::vector<Selection>& selected) {
  return std::all_of(selected.begin(), selected.end(),
                     [&](const Selection& s) { return M(s.spike, s.column) >= 0.9; });
}

}  // namespace sgdref::proofs
