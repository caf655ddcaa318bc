#include "sgdref/theory/mean_field.hpp"

#include <boost/random/sobol.hpp>

#include "sgdref/program/derivative.hpp"
#include "sgdref/theory/committees.hpp"
#include "sgdref/theory/lane_arithmetic.hpp"
#include "sgdref/theory/spikes.hpp"

namespace sgdref {
namespace {

struct WeightedPoints {
  Matrix<double> points;   // a column for each
  Matrix<double> weights;  // whose mean is 1
};

// A polynomial's mean comes from far out, so the normal points are spread wider than their law, and weighted to
// make up for it. In more dimensions they are spread less, which keeps the weights alike. They then get the mean 0
// and the covariance I exactly, so that the mean of a quadratic, as in PCA, has no error.
WeightedPoints scrambled_points(std::size_t normal_rows, const RidgeSamples& samples, std::size_t count,
                                std::uint64_t scramble) {
  const std::size_t rows = normal_rows + samples.latents;
  const double spread = 1 + 1.4 / static_cast<double>(normal_rows);
  std::vector<std::uint32_t> shift(rows), words(rows);
  random_words({scramble, Stream::resampling, 1ULL << 40}, 0, shift);
  boost::random::sobol sequence(rows);
  Matrix<double> points(rows, count), roots(count);
  for (std::size_t j = 0; j < count; ++j) {
    // Boost leaves out the first point, which is 0.
    for (std::size_t i = 0; i < rows; ++i)
      words[i] = shift[i] ^ (j == 0 ? 0 : static_cast<std::uint32_t>(sequence() >> 32));
    double* z = points.column(j);
    variates(Law::normal, std::span(words).first(normal_rows), z);
    variates(samples.law, std::span(words).subspan(normal_rows), z + normal_rows);
    roots[j] = std::exp((1 - spread * spread) * dot(normal_rows, z, z) / 4);
    for (std::size_t i = 0; i < normal_rows; ++i) z[i] *= spread;
  }
  // With r the roots of the weights, the Q of r·[1, Z] is r·[1, Z′] for the points Z′ that are wanted.
  const std::size_t normal = samples.law == Law::normal ? rows : normal_rows;
  Matrix<double> Z = transpose(rows_of(points, 0, normal));
  for (std::size_t k = 0; k < Z.size(); ++k) Z[k] *= roots[k % count];
  const Matrix<double> Q = q_factor(beside(roots, Z));
  for (std::size_t k = 0; k < Z.size(); ++k) Z[k] = Q[count + k] / Q[k % count];
  set_top(points, transpose(Z));
  return {points,
          entrywise<double>([count](double r) { return static_cast<double>(count) * r * r; }, column_of(Q, 0))};
}

// The model's own loss, in the p dimensions of s: its weights are I, and its sample is s = Mᵀt + Cᵀz.
class OnSobolPoints {
 public:
  OnSobolPoints(const Model& model, std::size_t count, std::uint64_t scramble)
      : further_(model.further), count_(count) {
    const RidgeSamples samples = RidgeSamples::of(model).value();
    const std::size_t p = model.rank, n = model.teacher_rank + p;
    const WeightedPoints all = scrambled_points(n, samples, count, scramble);
    const Matrix<double>& points = all.points;
    for (std::size_t first = 0; first < count; first += width * Lanes::count) {
      Piece& piece = pieces_.emplace_back(
          Piece{Matrix<Lanes>(points.rows(), width), Matrix<Lanes>(1, width), Matrix<Lanes>(1, width)});
      for (std::size_t j = 0; j < width; ++j) {
        for (std::size_t i = 0; i < points.rows(); ++i)
          piece.a(i, j).fill([&](std::size_t lane) { return points(i, first + j * Lanes::count + lane); });
        piece.weights[j].fill([&](std::size_t lane) { return all.weights[first + j * Lanes::count + lane]; });
        piece.labels[j] = samples.complete(piece.a.column(j), piece.a.column(j) + n);
      }
    }
    const Scoped<Recorder> plainly(recorder, {});
    Values variables{Value::variable("s", p, width)};
    Values x{Value(Matrix<double>::identity(p, p))};
    for (const Parameter& other : further_)
      variables.push_back(x.emplace_back(Value::variable(other.name, other.rows, other.columns)));
    Values outputs{Value::variable("weights", 1, width) *
                   model.loss(x, {{variables[0]}, Value::variable("labels", 1, width)})};
    of_loss_.emplace(outputs, Purpose::run);
    const Values gradients = derived_gradient(outputs[0], variables);
    for (std::size_t k = 0; k < gradients.size(); ++k)
      outputs.push_back(broadcast(gradients[k], variables[k].rows(), variables[k].columns()));
    of_all_.emplace(outputs, Purpose::run);
  }

  Means operator()(const Overlaps& at, bool with_gradient) {
    const std::size_t k = at.M.rows(), p = at.M.columns();
    const Matrix<double> X = above(at.M, at.root());
    for (const double* entries = at.rest.data(); const Parameter& other : further_) {
      Matrix<Lanes>& A = machine_.variable(other.name) = Matrix<Lanes>(other.rows, other.columns);
      for (std::size_t i = 0; i < A.size(); ++i) A[i] = Lanes(*entries++);
    }
    Sums sums{{}, Matrix<Lanes>(k + p, p), Matrix<Lanes>(p, p), Matrix<Lanes>(at.rest.size())};
    for (const Piece& piece : pieces_) {
      take_inputs(X, piece);
      machine_.run(with_gradient ? of_all_.value() : of_loss_.value(), 1);
      for (const Lanes& loss : machine_.output(0)) sums.loss = sums.loss + loss;
      if (with_gradient) add_gradients(piece, sums);
    }
    const auto mean = [this](const Lanes& sum) { return sum_of_lanes(sum) / static_cast<double>(count_); };
    const Matrix<double> ag = entrywise<double>(mean, sums.ag);
    return {mean(sums.loss), rows_of(ag, 0, k), inner(X, ag), entrywise<double>(mean, sums.gg),
            entrywise<double>(mean, sums.rest)};
  }

 private:
  static constexpr std::size_t width = 32;

  struct Piece {
    Matrix<Lanes> a;  // t, z and the latent variates
    Matrix<Lanes> labels, weights;
  };
  struct Sums {
    Lanes loss;
    Matrix<Lanes> ag, gg, rest;
  };

  void take_inputs(const Matrix<double>& X, const Piece& piece) {
    machine_.variable("labels") = piece.labels;
    machine_.variable("weights") = piece.weights;
    Matrix<Lanes>& s = machine_.variable("s");
    s.reshape(X.columns(), width);
    simd::vectorised([&] {
      for (std::size_t j = 0; j < width; ++j) {
        for (std::size_t l = 0; l < X.columns(); ++l) {
          Lanes sum;
          for (std::size_t i = 0; i < X.rows(); ++i) sum = sum + Lanes(X(i, l)) * piece.a(i, j);
          s(l, j) = sum;
        }
      }
    });
  }

  void add_gradients(const Piece& piece, Sums& sums) {
    const Matrix<Lanes>& g = machine_.output(1);  // times the weights
    unweighted_.reshape(g.rows(), width);
    for (std::size_t k = 0; k < g.size(); ++k) unweighted_[k] = g[k] / piece.weights[k / g.rows()];
    const auto add_products = [&g](const Matrix<Lanes>& A, Matrix<Lanes>& to) {
      simd::vectorised([&] {
        for (std::size_t l = 0; l < to.columns(); ++l) {
          for (std::size_t i = 0; i < to.rows(); ++i) {
            Lanes sum = to(i, l);
            for (std::size_t j = 0; j < width; ++j) sum = sum + A(i, j) * g(l, j);
            to(i, l) = sum;
          }
        }
      });
    };
    add_products(piece.a, sums.ag);
    add_products(unweighted_, sums.gg);
    Lanes* rest = sums.rest.data();
    for (std::size_t k = 0; k < further_.size(); ++k) {
      for (const Lanes& part : machine_.output(2 + k)) *rest = *rest + part, ++rest;
    }
  }

  std::vector<FurtherParameter> further_;
  std::size_t count_;
  std::vector<Piece> pieces_;
  Matrix<Lanes> unweighted_;
  std::optional<Program> of_loss_, of_all_;
  LaneMachine machine_{{}};
};

}  // namespace

MeanField::MeanField(const Model& model, std::size_t points, std::uint64_t scramble)
    : means_(means_of_erf_committee(model)), closed_(means_) {
  if (closed_) return;
  const auto on_points = std::make_shared<OnSobolPoints>(model, points, scramble);
  means_ = [on_points, of_hinges = means_of_hinge_committee(model)](const Overlaps& at, bool with_gradient) {
    if (!of_hinges) return (*on_points)(at, with_gradient);
    Means means = of_hinges(at, with_gradient);
    if (with_gradient) means.gg = (*on_points)(at, true).gg;
    return means;
  };
}

std::function<double(const Overlaps&)> loss_of_overlaps(const Case& c, std::size_t points, std::uint64_t scramble) {
  const Model& model = c.model;
  if (model.gaussian() && RidgeSamples::of(model) && model.rank + model.teacher_rank <= MeanField::most_neurons)
    return [field = MeanField(model, points, scramble)](const Overlaps& at) { return field.loss(at); };
  if (model.has_columns && model.tensor_theory)
    return [spikes = model.tensors[0], N = c.N()](const Overlaps& at) { return spike_loss(spikes, N, at.M); };
  if (model.population && c.space().constrained())
    return [model](const Overlaps& at) {
      return std::isnan(at.M[0]) ? NAN : population_loss(model, std::clamp(at.M[0], -1.0, 1.0));
    };
  return [](const Overlaps& /*at*/) { return NAN; };
}

}  // namespace sgdref
