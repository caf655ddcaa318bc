#include "sgdref/theory/overlap_moves.hpp"

#include <numeric>

#include "sgdref/base/progress.hpp"
#include "sgdref/special/scattered.hpp"
#include "sgdref/theory/chain.hpp"

namespace sgdref {
namespace {

// The node at the quantile u of χ² with ν degrees of freedom. y = ∛(χ²/ν) is nearly normal (Wilson and Hilferty),
// and the weight mends what is left. Above ν = 10⁴ that is less than the rounding of its formula.
double chi_squared_node(double u, double nu, double& weight) {
  if (nu == 0) return 0;
  const double w = normal_node(u, 1, weight);
  const double y = std::max(1 - 2 / (9 * nu) + w * std::sqrt(2 / (9 * nu)), 0.0);
  if (nu < 1e4) weight *= std::exp((1.5 * nu - 1) * std::log(y) - nu * (y * y * y - 1) / 2 + w * w / 2);
  return nu * y * y * y;
}

void scale_to_one(std::vector<double>& weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
}

}  // namespace

// The nodes are Sobol's points. No two share a coordinate, so the jumps of a derivative, of a discrete label and at
// the level cost less accuracy than they would on a product grid.
OverlapMoves::OverlapMoves(Case c, std::size_t points, MeanSlope slope)
    : c_(std::move(c)), slope_(std::move(slope)) {
  for (std::vector<Lanes>* nodes : {&s_, &z_, &e_}) nodes->resize(points / Lanes::count);
  for (const std::array<double, 4>& u : sobol_points(points)) {
    const auto node = [k = weights_.size()](std::vector<Lanes>& nodes) -> double& {
      return nodes[k / Lanes::count][k % Lanes::count];
    };
    double& weight = weights_.emplace_back(1);
    node(z_) = normal_node(u[0], c_.model.slope ? 1.8 : 1.3, weight);
    node(s_) = normal_node(u[1], c_.model.slope ? 1.8 : 1.3, weight);
    node(e_) = c_.model.laws.latent == Law::unit ? u[2] : normal_node(u[2], 1.3, weight);
  }
  scale_to_one(weights_);
  // Each doubling of a batch costs as much as the rest of a step, so its clouds are smaller.
  if (c_.model.slope && c_.update.batch > 1) batch_.emplace(c_.update.batch, points /= 2);
  for (const std::array<double, 4>& u : sobol_points(points)) {
    Node<double>& node = chi_.emplace_back(Node<double>{0, 1});
    node.z = chi_squared_node(u[3], c_.N() - 2, node.weight);
  }
}

GradientCloud OverlapMoves::gradients_at(double m, double c) const {
  const Bearing x{Lanes(m), Lanes(1.0), Lanes(m), Lanes(c)};
  GradientCloud cloud(weights_.size());
  for (std::size_t k = 0; k < s_.size(); ++k) {
    const GradientParts G = gradient_of_draw(c_, x, s_[k], z_[k], e_[k]);
    for (std::size_t lane = 0, at = k * Lanes::count; lane < Lanes::count; ++lane, ++at)
      cloud[at] = {G.along[lane], G.toward[lane], G.across[lane], weights_[at]};
  }
  return cloud;
}

// With w = −ηc·toward, q = η²(toward² + across·χ²), and a = 1 − η·along (or 1 under a projection), the new overlap
// is (am + w)/r with r² = a² + q. So m′ − m = w + rest, where r − a = q/(r + a) keeps the rest free of
// cancellation.
Moves OverlapMoves::from(double m) const {
  poll();
  const double eta = c_.step_size;
  const double c = std::sqrt((1 - m) * (1 + m));
  const double eta_along = c_.update.gradient == Gradient::euclidean ? eta : 0;
  const double mean_toward = c == 0 ? 0 : c * slope_(m);
  const GradientCloud cloud = batch_ ? batch_->of(gradients_at(m, c), mean_toward) : gradients_at(m, c);
  Moves moves{std::vector<double>(cloud.size()), std::vector<double>(cloud.size())};
  for (std::size_t k = 0; k < cloud.size(); ++k) moves.weights[k] = cloud[k].weight * chi_[k].weight;
  scale_to_one(moves.weights);
  double mean_rest = 0;
  double mean_q = 0;
  for (std::size_t k = 0; k < cloud.size(); ++k) {
    const GradientPoint& G = cloud[k];
    const double w = -eta * c * G.toward;
    const double q = eta * eta * (G.toward * G.toward + G.across * chi_[k].z);
    const double shortening = eta_along * G.along;
    const double a = 1 - shortening;
    const double r = std::sqrt(a * a + q);
    const double rest = (w * shortening - (m + w) * (a > 0 ? q / (r + a) : r - a)) / r;
    moves.sizes[k] = q < 1e6 ? w + rest : (a * m + w) / r - m;
    moves.drift += moves.weights[k] * moves.sizes[k];
    mean_rest += moves.weights[k] * rest;
    mean_q += moves.weights[k] * q;
  }
  // In a short step the mean of w is a small difference of large terms, which no rule would find. But it is known.
  if (mean_q < 0.1) moves.drift = mean_rest - eta * c * mean_toward;
  for (std::size_t k = 0; k < cloud.size(); ++k) {
    const double off = moves.sizes[k] - moves.drift;
    moves.variance += moves.weights[k] * off * off;
    moves.third += moves.weights[k] * off * off * off;
  }
  return moves;
}

}  // namespace sgdref
