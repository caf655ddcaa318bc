#include "sgdref/theory/limit.hpp"

#include "sgdref/base/parallel.hpp"
#include "sgdref/model/network.hpp"
#include "sgdref/optimiser/training.hpp"
#include "sgdref/theory/matrix_chain.hpp"
#include "sgdref/theory/mean_field.hpp"
#include "sgdref/theory/ode.hpp"
#include "sgdref/theory/spikes.hpp"

namespace sgdref {
namespace {

constexpr std::size_t limit_points = 1 << 13;

// The velocity of the overlaps.
class Velocity {
 public:
  explicit Velocity(const Case& c) : space_(c.space()), update_(c.update), delta_(c.step_size * c.N()) {
    for (const Stage& stage : stages_of(c)) {
      if (const auto* decay = std::get_if<stages::WeightDecay>(&stage)) lambda_ = decay->lambda;
      if (const auto* second = std::get_if<stages::SecondLayerRate>(&stage)) rho_ = second->rate;
    }
  }

  // With G = E a gᵀ + λX, a projection makes it G − XA. The noise of the steps adds to Q alone. A retraction then
  // takes away, as −XK, all that would change the constrained entries of Q.
  [[nodiscard]] Overlaps operator()(const Overlaps& at, const Means& E) const {
    const auto& [M, Q, rest] = at;
    const Matrix<double> XG = E.sg + lambda_ * Q;
    const Matrix<double> A = update_.gradient == Gradient::euclidean ? 0.0 * XG
                             : update_.gradient == Gradient::canonical
                                 ? constrained_part(transpose(XG))
                                 : constrained_part(0.5 * (XG + transpose(XG)));
    const Matrix<double> half =
        -delta_ * (XG - Q * A) + delta_ * delta_ / (2 * static_cast<double>(update_.batch)) * E.gg;
    const Matrix<double> free_Q = half + transpose(half);
    Matrix<double> K = constrained_part(0.5 * free_Q);
    for (std::size_t j = 0; j < K.columns() && update_.retraction == Retraction::qr; ++j) {
      for (std::size_t i = 0; i < j; ++i) K(i, j) += std::exchange(K(j, i), 0);
    }
    return {-delta_ * (E.tg + lambda_ * M - M * A) - M * K, free_Q - Q * K - transpose(Q * K),
            -rho_ * delta_ * (E.rest + lambda_ * rest)};
  }

 private:
  // All of it on the Stiefel manifold, its diagonal on spheres, and nothing for free weights.
  [[nodiscard]] Matrix<double> constrained_part(Matrix<double> A) const {
    for (std::size_t k = 0; k < A.size() && !space_.mixes_columns(); ++k) {
      if (!space_.constrained() || k % A.rows() != k / A.rows()) A[k] = 0;
    }
    return A;
  }

  Space space_;
  Update update_;
  double delta_, lambda_ = 0, rho_ = 1;
};

// On a fixed set of points a kink makes the field jump a little, and a fine tolerance would chase each jump.
bool is_smooth(const Model& model) {
  const auto* net = std::any_cast<Network>(&model.formulas);
  if (net != nullptr) return net->f.kinks().empty() && net->L.kind() != Loss::Kind::written;
  return !model.slope;
}

struct Solution {
  std::vector<Matrix<double>> states;
  std::vector<double> loss;
};

// Each solution has its own scramble and its own tolerance. All but the first start a little aside, which shows
// where the limit is unstable.
Solution one_solution(const Case& c, Overlaps start, const std::vector<double>& times, std::size_t number) {
  const MeanField field(c.model, limit_points, number);
  const double tolerance = (field.has_closed_form() ? 1e-10
                            : is_smooth(c.model)    ? 1e-7
                                                    : 3e-5) *
                           static_cast<double>(1 + number);
  for (std::size_t k = 0; k < start.M.size() && number > 0; ++k)
    start.M[k] += 1e-10 * draw_one(Law::normal, {number, Stream::resampling, 1ULL << 41}, k);
  const Velocity velocity(c);
  const auto of_entries = [&](const Matrix<double>& entries) {
    poll();
    const Overlaps at = start.with(entries.data());
    return velocity(at, field(at)).flat();
  };
  Solution solution{solve_ode_within(tolerance, of_entries, start.flat(), times)};
  for (const Matrix<double>& entries : solution.states)
    solution.loss.push_back(field.loss(start.with(entries.data())));
  return solution;
}

// A tensor's signal is √N times as strong, so its noise has no time to act.
Limit limit_of_spikes(const Case& c, const Overlaps& start, std::vector<double> times) {
  for (double& time : times) time *= c.step_size * c.N() * std::sqrt(c.N());
  Limit limit{.method = "the population dynamics, without noise"};
  for (const Matrix<double>& M : spike_flow(c.model.tensors[0], start.M, times)) {
    limit.states.push_back(Overlaps::orthonormal(c.model, M));
    limit.loss.push_back(spike_loss(c.model.tensors[0], c.N(), M));
    limit.error.push_back(NAN);
  }
  return limit;
}

}  // namespace

std::optional<std::string> limit_obstacle(const Case& c) {
  Case one_sample = c;  // the limit takes a batch of any size
  one_sample.update.batch = 1;
  if (std::optional<std::string> obstacle = matrix_chain_obstacle(one_sample)) return obstacle;
  if (c.start.kind == Start::Kind::given) return "the start is given by its coordinates, and not by its overlaps";
  if (c.model.rank + c.model.teacher_rank > 32)
    return "the student and the teacher have more than 32 neurons together";
  if (!c.model.tensors.empty() && (!as_papers_step(c) || c.update.gradient != Gradient::riemannian))
    return "for tensors the update must be the papers'";
  std::vector<Stage> stages = stages_of(c);
  std::erase_if(stages, [](const Stage& stage) {
    return std::holds_alternative<stages::WeightDecay>(stage) ||
           std::holds_alternative<stages::SecondLayerRate>(stage);
  });
  if (!as_plain_step(c, stages))
    return "the update has an option beyond its gradient, retraction, batch, weight_decay and second_layer_rate";
  if (c.space().mixes_columns() && c.update.retraction == Retraction::cayley_plain)
    return "the retraction 'cayley-plain' turns the columns twice as fast within their span";
  return {};
}

Limit limit_of(const Case& c, const std::vector<std::uint64_t>& steps, std::size_t threads,
               const Progress& progress) {
  if (const std::optional<std::string> obstacle = limit_obstacle(c))
    refuse("{}: has no limit N → ∞ here: {}", c.name, *obstacle);
  const Overlaps start = Overlaps::orthonormal(c.model, c.start.kind == Start::Kind::overlap
                                                            ? c.start.value
                                                            : Matrix<double>(c.model.teacher_rank, c.model.rank));
  std::vector<double> times(steps.size());
  std::ranges::transform(steps, times.begin(), [&c](std::uint64_t t) { return static_cast<double>(t) / c.N(); });
  if (!c.model.tensors.empty()) return limit_of_spikes(c, start, times);

  constexpr std::size_t count = 4;
  std::array<Solution, count> solutions;
  const auto solve = [&](std::size_t k, std::size_t /*thread*/, const Progress& /*own*/) {
    solutions.at(k) = one_solution(c, start, times, k);
  };
  parallel_for(count, threads, solve, progress);
  Limit limit{.method = MeanField(c.model, 1024, 0).has_closed_form()
                            ? "closed forms"
                            : fmt::format("{} scrambles of {} of Sobol's points", count, limit_points)};
  bool is_lost = false;
  for (std::size_t row = 0; row < times.size(); ++row) {
    Matrix<double> mean = 0.0 * start.flat(), squares = mean;
    double loss = 0;
    for (const Solution& one : solutions)
      mean = mean + 1.0 / count * one.states[row], loss += one.loss[row] / count;
    for (const Solution& one : solutions)
      squares.assign([](double sum, double gap) { return sum + gap * gap; }, squares, one.states[row] - mean);
    // Student's 99% interval, with three degrees of freedom.
    const double error = 5.84 * std::sqrt(*std::ranges::max_element(squares) / (count * (count - 1)));
    is_lost = is_lost || !all_finite(mean) ||
              !(error <= Limit::largest_error * std::max(1.0, *std::ranges::max_element(mean)));
    const double kept = is_lost ? NAN : 1;
    limit.states.push_back(start.with((kept * mean).data()));
    limit.loss.push_back(kept * loss);
    limit.error.push_back(kept * error);
  }
  return limit;
}

}  // namespace sgdref
