// Runs with several spikes, under the three dynamics of BGP.
#pragma once

#include "kit/runs.hpp"
#include "sgdref/linalg/factor.hpp"
#include "sgdref/theory/spikes.hpp"

namespace sgdref::proofs {

inline constexpr std::array every_dynamics{std::pair{"SGD", Dynamics::Kind::sgd},
                                           std::pair{"flow", Dynamics::Kind::flow},
                                           std::pair{"Langevin", Dynamics::Kind::langevin}};

inline Method method_for(Dynamics::Kind kind) { return kind == Dynamics::Kind::sgd ? Method::chain : Method::full; }

// Steps of h in τ = η√N t, up to τ = `until`. SGD runs by the chain at N = 10⁴. The other two need the dense
// tensor, so they run at N = 12, with enough samples and a low enough temperature for overlaps of 0.02 to beat the
// noise.
inline Case spike_setting(Dynamics::Kind kind, const Model& model, double h, double until) {
  const double N = kind == Dynamics::Kind::sgd ? 1e4 : 12;
  Case c = setting(model, N, h * std::sqrt(N), until / h / N);
  if (kind != Dynamics::Kind::sgd)
    c.dynamics = {kind, 100000000, kind == Dynamics::Kind::langevin ? 1e6 : INFINITY};
  return c;
}

// One run at p = 3, until every spike is found.
struct Race {
  std::vector<Selection> selected;
  std::vector<Matrix<double>> path;

  Race(const Case& c, Method method, std::uint64_t run)
      : selected(greedy_selection(c.model.tensors[0], c.start.value)) {
    simulate(c, method, run, [&](std::uint64_t t, const Matrix<double>& M) {
      path.push_back(M);
      return t % 64 != 0 || least_overlap(c.model.tensors[0], M) < 0.95;
    });
  }

  Race(Dynamics::Kind kind, const Values& snrs, std::uint64_t run)
      : Race(drawn_case(kind, snrs, run), method_for(kind), run) {}

  // The overlaps start uniformly in [2, 6]/√10⁴. Near ties vanish only as N → ∞, so a start is drawn again unless
  // each selected entry leads its rivals, and the next selected entry, by a factor of 1.25.
  static Case drawn_case(Dynamics::Kind kind, const Values& snrs, std::uint64_t run) {
    Case c = spike_setting(kind, spikes(3, snrs), kind == Dynamics::Kind::sgd ? 0.003 : 0.015, 40);
    Matrix<double> M(snrs.size(), snrs.size());
    for (std::uint64_t attempt = 0;; ++attempt) {
      draw(Law::unit, {run, Stream::resampling, attempt}, {M.data(), M.size()});
      M.assign([](double u) { return 0.02 + 0.04 * u; }, M);
      const std::vector<Selection> order = greedy_selection(c.model.tensors[0], M);
      bool clear = true;
      for (std::size_t k = 0; k + 1 < order.size(); ++k)
        clear = clear && order[k].strength >= 1.25 * std::max(order[k].runner_up, order[k + 1].strength);
      if (clear) break;
    }
    c.start = {Start::Kind::overlap, M};
    return c;
  }
};

}  // namespace sgdref::proofs
