#include "sgdref/theory/matrix_chain.hpp"

#include <nlohmann/json.hpp>

#include "sgdref/model/tensor_noise.hpp"
#include "sgdref/run/step_programs.hpp"
#include "sgdref/theory/chain.hpp"
#include "sgdref/theory/lane_arithmetic.hpp"
#include "sgdref/theory/small_batches.hpp"

namespace sgdref {
namespace {

// Of the state or of a batch in the small space. Each entry takes 128 bytes.
constexpr double most_entries = 0x1p20;

template <class Kind>
std::optional<Kind> stage_among(const std::vector<Stage>& stages) {
  for (const Stage& stage : stages) {
    if (const auto* found = std::get_if<Kind>(&stage)) return *found;
  }
  return {};
}

SmallRows small_rows(const Case& c) {
  SmallRows rows{c.model.teacher_rank, c.model.rank, c.model.tensors.empty() ? c.update.batch : c.model.rank};
  // A buffer that is carried along a manifold keeps the last state too, and under a Cayley map the last move.
  if (const auto momentum = stage_among<stages::Momentum>(stages_of(c)))
    rows.q *= !momentum->on_manifold ? 2 : is_cayley(momentum->retraction) ? 4 : 3;
  rows.all = std::min(c.dimension, rows.k + rows.q + rows.drawn);
  return rows;
}

Batch small_batch(const SmallRows& rows) {
  return {{Value::variable("samples", rows.all, rows.drawn)}, Value::variable("labels", 1, rows.drawn)};
}

// A matrix with the law of the Euclidean gradient of a batch of tensors at an orthonormal X. Along x_j itself the
// noise of column j has the variance p², and not p. For p = 2 the symmetry gives that.
Value spike_gradient(const Case& c, const Value& X, Value Xi) {
  const SpikedNoise& tensor = c.model.tensors[0];
  Xi = 1 / std::sqrt(static_cast<double>(c.update.batch)) * Xi;
  if (tensor.order > 2) Xi = Xi + (std::sqrt(tensor.order) - 1) * column_dots(X, Xi) * X;
  const Value V(Matrix<double>::identity(X.rows(), X.columns()));
  return column_weights(tensor, Manifold::stiefel, X.columns()) *
         gradient_in_law(tensor, std::sqrt(c.N()), V, X, Xi);
}

// The case in the small space, with its samples taken from the machine's variables.
Training small_training(const Case& c, const SmallRows& rows) {
  Case small = c;
  small.dimension = rows.all;
  small.shortcut = false;
  small.model.slope = {};
  small.model.tensors.clear();
  if (!c.model.tensors.empty()) small.update.batch = 1;
  small.model.written_gradient = [c, batch = small_batch(rows)](const Values& x, const Batch& /*unused*/) {
    return c.model.tensors.empty() ? c.model.gradient(x, batch) : Values{spike_gradient(c, x[0], batch.arrays[0])};
  };
  Training training(small, {.step_size = [eta = c.step_size](std::uint64_t /*t*/) { return eta; }});
  training.keeps_moves = false;
  return training;
}

// Householder's reflections turn the rows from `first` on into a triangle. Cholesky's method would fail where the
// columns become dependent, as they do when a student converges.
void make_triangular(const std::vector<Lanes*>& columns, std::size_t first, std::size_t rows) {
  simd::vectorised([&] {
    for (std::size_t j = 0, top = first; j < columns.size() && top + 1 < rows; ++j, ++top) {
      Lanes* v = columns[j];
      Lanes square;
      for (std::size_t i = top; i < rows; ++i) square = square + v[i] * v[i];
      const Lanes length =
          lanewise([](double s, double a) { return std::copysign(std::sqrt(s), a); }, square, v[top]);
      v[top] = v[top] + length;
      const Lanes beta = lanewise([](double half) { return half > 1e-300 ? 1 / half : 0; }, length * v[top]);
      for (std::size_t l = j + 1; l < columns.size(); ++l) {
        Lanes along;
        for (std::size_t i = top; i < rows; ++i) along = along + v[i] * columns[l][i];
        along = beta * along;
        for (std::size_t i = top; i < rows; ++i) columns[l][i] = columns[l][i] - along * v[i];
      }
      std::fill(v + top, v + rows, Lanes());
      v[top] = -length;
    }
  });
}

// A random start is k normal rows above a Bartlett factor, treated as any other normal matrix is.
Overlaps drawn_start(const Case& c, std::uint64_t seed) {
  const std::size_t k = c.model.teacher_rank;
  const std::size_t rows = std::min(c.dimension, k + c.model.rank);
  const Matrix<double> X = choose_start(c, Matrix<double>::identity(rows, k), [&](std::uint64_t attempt) {
    return reduced_normal({seed, Stream::start, attempt}, {seed, Stream::resampling, attempt}, c.N(), k, rows,
                          c.model.rank);
  });
  Overlaps start = Overlaps::orthonormal(c.model, rows_of(X, 0, k));
  start.Q = inner(X, X);
  return start;
}

}  // namespace

std::optional<std::string> matrix_chain_obstacle(const Case& c) {
  const Model& model = c.model;
  if (model.custom) return "a custom model has no overlaps";
  if (model.teacher_rank == 0) return "the model has no teacher";
  const bool has_spikes = model.has_columns && model.tensor_theory;
  if (!has_spikes && !RidgeSamples::of(model)) return "the model is no index model, network, PCA or several spikes";
  if (!model.gaussian()) return "the data are not normal";
  if (c.dynamics.full_batch()) return "the dynamics are not online SGD";
  if (c.listed_rows) return "the samples are a fixed set";
  const std::vector<Stage> stages = stages_of(c);
  if (stage_among<stages::Rule>(stages) || stage_among<stages::NamedOptimiser>(stages))
    return "the update is a rule or another optimiser than SGD, which need not commute with rotations";
  if (c.update.retraction == Retraction::qr_any_sign) return "the retraction leaves the signs open";
  if (has_spikes && (c.reuse > 1 || stage_among<stages::LookAhead>(stages)))
    return "reuse, look-ahead and SAM take one tensor at two states";
  if (has_spikes && (!c.space().mixes_columns() || stage_among<stages::Retract>(stages).value().every > 1))
    return "a tensor's noise is simple only at orthonormal columns";
  const SmallRows rows = small_rows(c);
  if (static_cast<double>(rows.all) * static_cast<double>(std::max(rows.q, rows.drawn)) > most_entries)
    return fmt::format("the state or a batch would have more than {} entries in the small space", most_entries);
  return {};
}

double cost_of_chain_step(const Case& c) {
  const SmallRows rows = small_rows(c);
  const auto q = static_cast<double>(rows.q);
  const double factorising = c.space().mixes_columns() ? 3 : 0;
  return 1 + factorising +
         static_cast<double>(rows.all) * (q * q + (q + 8) * static_cast<double>(rows.drawn)) / 600;
}

bool prefers_matrix_chain(const Case& c) {
  if (c.start.kind == Start::Kind::given || matrix_chain_obstacle(c)) return false;
  const double in_full = 10 + c.sample_entries() * static_cast<double>((c.model.rank + 8) * c.update.batch) / 600;
  return cost_of_chain_step(c) <= in_full;
}

bool overlaps_are_markov(const Case& c) {
  const std::vector<Stage> stages = stages_of(c);
  const Json update = c.json ? c.json->value("update", Json::object()) : Json::object();
  return !stage_among<stages::Momentum>(stages) && stage_among<stages::Retract>(stages).value().every == 1 &&
         std::ranges::none_of(update, &Json::is_array);
}

class MatrixChains::SmallSpace {
 public:
  SmallSpace(const Case& c, std::vector<std::uint64_t> seeds)
      : c_(c), rows_(small_rows(c)), programs_(small_training(c, rows_)), batches_(c, rows_, std::move(seeds)) {
    for (const Parameter& p : programs_.parameters)
      parameters_.push_back(&(machine_.variable(p.name) = Matrix<Lanes>(p.rows, p.columns)));
    vectors_.push_back(parameters_[0]);
    for (const std::string& name : programs_.training.buffer_names()) {
      if (name.starts_with("x.")) vectors_.push_back(&(machine_.variable(name) = *parameters_[0]));
    }
  }

  void move_to(std::size_t lane, const Overlaps& state) {
    // The rows of the root's triangular factor beyond the dimension are zero.
    Matrix<Lanes> C = rounded_to<Lanes>(state.root());
    std::vector<Lanes*> columns(C.columns());
    for (std::size_t j = 0; j < C.columns(); ++j) columns[j] = C.column(j);
    make_triangular(columns, 0, C.rows());
    Matrix<Lanes>& X = *parameters_[0];
    for (std::size_t j = 0; j < X.columns(); ++j) {
      for (std::size_t i = 0; i < X.rows(); ++i)
        X(i, j)[lane] = i < rows_.k ? state.M(i, j) : i < rows_.k + C.rows() ? C(i - rows_.k, j)[0] : 0;
    }
    for (std::size_t k = 1, at = 0; k < parameters_.size(); ++k) {
      for (std::size_t i = 0; i < parameters_[k]->size(); ++i) (*parameters_[k])[i][lane] = state.rest[at++];
    }
  }

  void step(Lanes* batch_loss) {
    if (t_ % c_.reuse == 0) {
      columns_.clear();
      for (Matrix<Lanes>* A : vectors_) {
        for (std::size_t j = 0; j < A->columns(); ++j) columns_.push_back(A->column(j));
      }
      make_triangular(columns_, rows_.k, rows_.all);
      batches_.draw(*samples_, *labels_);
    }
    if (batch_loss != nullptr) *batch_loss = loss_of_batch();
    const StepProgram& program = programs_.run(machine_, ++t_);
    for (std::size_t k = 0; k < parameters_.size(); ++k)
      std::swap(*parameters_[k], machine_.output(program.parameters[k].next));
  }

  [[nodiscard]] Overlaps overlaps(std::size_t lane) const {
    const Matrix<double> X = lane_of(*parameters_[0], lane);
    std::vector<double> rest;
    for (const Matrix<Lanes>* A : std::span(parameters_).subspan(1)) {
      for (const Lanes& a : *A) rest.push_back(a[lane]);
    }
    return {rows_of(X, 0, rows_.k), inner(X, X), {rest.data(), rest.data() + rest.size()}};
  }

 private:
  Lanes loss_of_batch() {
    Values x;
    for (const Parameter& p : programs_.parameters) {
      if (!loss_) x.push_back(Value::variable(p.name, p.rows, p.columns));
      of_loss_.variable(p.name) = machine_.variable(p.name);
    }
    if (!loss_)
      loss_.emplace(Values{broadcast(c_.model.loss(x, small_batch(rows_)), 1, rows_.drawn)}, Purpose::run);
    of_loss_.variable("samples") = *samples_;
    of_loss_.variable("labels") = *labels_;
    of_loss_.run(*loss_, t_);
    const Matrix<Lanes>& losses = of_loss_.output(0);
    return std::accumulate(losses.begin(), losses.end(), Lanes()) / Lanes(static_cast<double>(losses.size()));
  }

  Case c_;
  SmallRows rows_;
  StepPrograms programs_;
  SmallBatches batches_;
  std::optional<Program> loss_;
  LaneMachine machine_{{}}, of_loss_{{}};
  Matrix<Lanes>* samples_ = &machine_.variable("samples");
  Matrix<Lanes>* labels_ = &machine_.variable("labels");
  std::vector<Matrix<Lanes>*> parameters_;
  std::vector<Matrix<Lanes>*> vectors_;  // x and its buffers
  std::vector<Lanes*> columns_;          // of those
  std::uint64_t t_ = 0;
};

MatrixChains::MatrixChains(const Case& c, std::vector<std::uint64_t> seeds) {
  if (const std::optional<std::string> obstacle = matrix_chain_obstacle(c))
    refuse("{}: has no chain of its overlaps: {}", c.name, *obstacle);
  space_ = std::make_unique<SmallSpace>(c, seeds);
  // A given start has no law of its overlaps, so the caller must place the runs.
  for (std::size_t lane = 0; lane < Lanes::count && c.start.kind != Start::Kind::given; ++lane)
    move_to(lane, drawn_start(c, seeds.at(std::min(lane, seeds.size() - 1))));
}

MatrixChains::~MatrixChains() = default;
void MatrixChains::move_to(std::size_t lane, const Overlaps& state) { space_->move_to(lane, state); }
void MatrixChains::step(Lanes* batch_loss) { space_->step(batch_loss); }
Overlaps MatrixChains::overlaps(std::size_t lane) const { return space_->overlaps(lane); }

}  // namespace sgdref
