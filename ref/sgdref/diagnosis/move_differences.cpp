#include "sgdref/diagnosis/move_differences.hpp"

#include "sgdref/diagnosis/least_squares.hpp"
#include "sgdref/model/network.hpp"
#include "sgdref/model/one_sample.hpp"
#include "sgdref/model/single_index.hpp"

namespace sgdref {
namespace {

bool has_one_ridge_sample(const Case& c) { return c.model.tensors.empty() && c.update.batch == 1; }
std::uint64_t row_of_step(const Claim& claim, std::uint64_t t) {
  return claim.inputs.row_of((t - 1) / claim.c.reuse);
}

double residual_of(const Model& model, const Matrix<double>& X, const Sample& sample) {
  const Matrix<double>& a = sample.arrays[0];
  if (const auto* index = std::any_cast<SingleIndex>(&model.formulas))
    return index->f(model.input_scale * dot(a, X)) - sample.label;
  if (const auto* net = std::any_cast<Network>(&model.formulas)) {
    const auto prediction = [net](const Values& x, const Batch& batch) {
      return net->prediction(x, net->outputs(net->inputs(x, batch)));
    };
    return OnOneSample<double>(model, prediction)(X, sample)[0] - sample.label;
  }
  // The slope of a generalised linear model is its residual.
  return model.labelled && model.slope ? model.slope.in<double>()(dot(a, X), sample.label) : NAN;
}

// Fills in what the sample tells of a step's moves.
void add_ridge_terms(const Claim& claim, const Transition& step, const Matrix<double>& ours,
                     const Matrix<double>& theirs, Moves& moves) {
  const Case& c = claim.c;
  const Matrix<double> X = claim.to_unit<double>() * step.x.x;
  Sample sample;
  claim.inputs.sample(row_of_step(claim, step.t), sample);
  const Matrix<double>& a = sample.arrays[0];
  const Matrix<double> G = gradient_at(c.model, X, sample);
  const auto* net = std::any_cast<Network>(&c.model.formulas);
  const Matrix<double> s = net != nullptr
                               ? OnOneSample<double>(c.model, std::bind_front(&Network::inputs, net))(X, sample)
                               : c.model.input_scale * inner(a, X);
  const double residual = residual_of(c.model, X, sample);
  const double eta = claim.inputs.step_size(step.t);
  for (Move& move : moves) {
    std::tie(move.residual, move.gradient_norm) = std::pair(residual, norm(G));
    if (move.part >= X.columns()) continue;
    move.s = s[move.part];
    if (c.space().mixes_columns()) continue;
    const double* x = X.column(move.part);
    const double along = c.space().constrained() ? dot(a.size(), a.data(), x) / dot(a.size(), x, x) : 0;
    const auto g_of = [&](const Matrix<double>& D) {
      // A move on the sphere is across x, so it is −ηg·(a − along·x). Without the projection it is divided by
      // 1 − ηg·along.
      const double g = -claim.to_unit<double>() * dot(a.size(), a.data(), D.column(move.part)) /
                       (eta * (dot(a, a) - along * dot(a.size(), a.data(), x)));
      return c.update.gradient == Gradient::euclidean ? g / (1 + eta * g * along) : g;
    };
    std::tie(move.our_g, move.their_g) = std::pair(g_of(ours), g_of(theirs));
  }
}

void set_beside(Matrix<double> theirs, Matrix<double> ours, Matrix<double> third, Beside& found) {
  for (Matrix<double>* A : {&theirs, &ours, &third}) A->reshape(A->size(), 1);
  const LinearFit alone = fit_linear(ours, theirs);
  const LinearFit both = fit_linear(beside(ours, third), theirs);
  if (!(alone.left > 1e-7 * norm(theirs))) return;
  found.share.push_back(1 - math::power(both.left / alone.left, 2));
  found.weight.push_back(both.solution[1]);
}

// Medians keep a few wrong coordinates from spreading over the rest, as least squares would.
Matrix<double> error_by_coordinate(const Claim& claim, const Transition& step, const Matrix<double>& our_y) {
  Matrix<double> error = step.y.x - our_y;
  if (!claim.c.space().constrains_each_column()) return error;
  for (std::size_t j = 0; j < error.columns(); ++j) {
    std::vector<double> ratios;
    for (std::size_t i = 0; i < claim.c.dimension; ++i) ratios.push_back(step.y.x(i, j) / our_y(i, j));
    const double common = median_of(ratios);
    for (std::size_t i = 0; i < claim.c.dimension; ++i) error(i, j) = step.y.x(i, j) - common * our_y(i, j);
  }
  return error;
}

}  // namespace

std::pair<double, double> roundoffs(const Claim& claim) {
  const Precision& precision = claim.precision;
  const Precision model = precision.of_model();
  // An entry has about the size 1/√N, or 1 at the larger radius.
  const double entry = 1 / (claim.to_unit<double>() * std::sqrt(claim.c.N()));
  return {precision.storage.roundoff() + claim.printing.error_of(entry) / entry,
          std::max({model.storage.roundoff(), model.operands ? model.operands->roundoff() : 0,
                    precision.fast_math ? 0x1p-11 : 0, claim.inputs.of_samples.error_of(1),
                    claim.inputs.of_labels.error_of(1)})};
}

double median_of(const Moves& moves, const Reading& reading) {
  std::vector<double> values(moves.size());
  std::ranges::transform(moves, values.begin(), reading);
  return median_of(std::move(values));
}

Moves compare_moves(const Claim& claim, const Transition& step, const Matrix<double>& our_y,
                    const Matrix<double>& U) {
  const Case& c = claim.c;
  const std::size_t N = c.dimension;
  const std::size_t r = c.model.rank;
  const auto [of_state, of_model] = roundoffs(claim);
  const std::array both{c.parameters().move_between(step.x.x, our_y),
                        c.parameters().move_between(step.x.x, step.y.x)};
  Moves moves;
  for (std::size_t k = 0; k < r + step.x.x.rows() - N; ++k) {
    const auto part = [&](const Matrix<double>& A) {
      return k < r ? rows_of(column_of(A, k), 0, N) : rows_of(A, N + k - r, 1);
    };
    const Matrix<double> ours = part(both[0]);
    const Matrix<double> theirs = part(both[1]);
    const Matrix<double> x = part(step.x.x);
    Move& move = moves.emplace_back(Move{step.t, k, norm(ours), norm(theirs)});
    move.rounding = 16 * (std::max(of_state, 0x1p-53) * (norm(x) + move.ours) + of_model * move.ours);
    move.across = move.theirs;
    if (k < r && c.space().constrained()) move.length = norm(part(step.y.x)) / norm(part(our_y));
    if (!(move.ours > move.rounding)) continue;
    move.ratio = dot(theirs, ours) / dot(ours, ours);
    move.across = norm(theirs - move.ratio * ours);
    if (k >= r || !c.space().constrains_each_column()) continue;
    // A step ρU whose part along x is ρκx has the move ρU⊥/(1 + ρκ).
    const double kappa = dot(part(U), x) / (dot(x, x) * claim.to_unit<double>());
    move.ratio /= 1 + kappa - move.ratio * kappa;
  }
  return moves;
}

Measurements measure(const Claim& claim, Transitions& transitions, std::uint64_t first_bad) {
  const Case& c = claim.c;
  const auto affordable = static_cast<std::uint64_t>(std::clamp(2e7 / step_cost(c), 4.0, 1000.0));
  const std::uint64_t stride = claim.remembers() ? 1 : (transitions.size() + affordable - 1) / affordable;
  Measurements found;
  Simulation simulation(claim, binary64);
  for (std::uint64_t index = claim.remembers() ? 0 : first_bad % stride; index < transitions.size();
       index += stride) {
    if (index > first_bad + affordable * stride) break;
    Matrix<double> before;
    if (index > 0 && transitions.read(index - 1).t + 1 == transitions.read(index).t)
      before = transitions.read(index - 1).x.x;
    const Transition& step = transitions.read(index);
    const std::optional<State> y = simulation.step(step.t, step.x);
    if (!y || !(norm(step.y.x) + norm(y->x) < 1e100)) break;
    if (index + affordable * stride < first_bad) continue;

    found.steps += 1;
    Moves moves = compare_moves(claim, step, y->x, simulation.update());
    const Matrix<double> ours = c.parameters().move_between(step.x.x, y->x);
    const Matrix<double> theirs = c.parameters().move_between(step.x.x, step.y.x);
    if (has_one_ridge_sample(c)) add_ridge_terms(claim, step, ours, theirs, moves);
    found.moves.insert(found.moves.end(), moves.begin(), moves.end());
    if (index == first_bad) found.first_error = error_by_coordinate(claim, step, y->x);
    found.gap = std::max(found.gap, norm(step.y.x - y->x));
    const double span_gap = norm(theirs - ours);
    if (!(span_gap <= found.span_gap) && !std::isnan(found.span_gap)) found.span_gap = span_gap;
    if (before.size() != 0)
      set_beside(theirs, ours, -1.0 * c.parameters().move_between(step.x.x, before), found.previous);
    if (!c.space().constrained()) set_beside(theirs, ours, step.x.x, found.state);
  }
  return found;
}

// A step along the sample a stays within the span of a and X, in the first coordinates as in all.
std::vector<Followed> samples_followed(const Claim& claim, Transitions& transitions) {
  const Case& c = claim.c;
  const std::size_t r = c.space().columns_of_a_point(c.model.rank);
  const std::size_t n = std::min(c.dimension, 16 + r);
  if (!has_one_ridge_sample(c) || n < r + 6) return {};
  const std::uint64_t rows =
      std::min<std::uint64_t>(c.sample_rows(), 1 + static_cast<std::uint64_t>(std::min(1e5, 1e8 / c.N())));
  Matrix<double> samples(n, rows);
  std::vector<double> squares;
  Sample sample;
  for (std::uint64_t row = 0; row < rows; ++row) {
    claim.inputs.sample(row, sample);
    std::copy_n(sample.arrays[0].data(), n, samples.column(row));
    squares.push_back(dot(n, samples.column(row), samples.column(row)));
  }

  std::vector<Followed> followed;
  for (std::uint64_t index = 0; index < std::min(transitions.size(), 8 + 5'000'000 / rows); ++index) {
    const Transition& step = transitions.read(index);
    const Matrix<double> X = rows_of(step.x.x, 0, n);
    const Matrix<double> D = rows_of(step.y.x, 0, n) - X;
    std::size_t longest = 0;
    for (std::size_t j = 0; j < D.columns(); ++j)
      longest = norm(column_of(D, j)) > norm(column_of(D, longest)) ? j : longest;
    const Matrix<double> held = r > 1 ? X : column_of(X, longest);
    const auto across = [&](const Matrix<double>& v) { return v - held * fit_linear(held, v).solution; };
    const Matrix<double> v = across(across(column_of(D, longest)));
    std::optional<std::uint64_t>& found = followed.emplace_back(Followed{step.t, row_of_step(claim, step.t)}).row;
    if (norm(v) <= 16 * roundoffs(claim).first * norm(held)) found = still;
    const Matrix<double> products = inner(samples, (1 / norm(v)) * v);
    for (std::uint64_t row = 0; row < rows && !found; ++row) {
      if (!(products[row] * products[row] > 0.5 * squares[row] / static_cast<double>(r))) continue;
      if (std::abs(products[row]) > (1 - 1e-4) * norm(across(column_of(samples, row)))) found = row;
    }
    // Steps that follow no single sample are not worth the search.
    if (followed.size() == 8 && std::ranges::count_if(followed, &Followed::is_lost) > 4) break;
  }
  return followed;
}

}  // namespace sgdref
