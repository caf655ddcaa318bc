#include "sgdref/diagnosis/wrong_stages.hpp"

#include "sgdref/linalg/tensor.hpp"
#include "sgdref/model/tensor_noise.hpp"

namespace sgdref {
namespace {

using stages::Custom;

// These stages are compiled for every scalar and are seldom run, so they use plain loops.
template <class S, class F>
void change_entries(Matrix<S>& A, const F& change) {
  for (std::size_t i = 0; i < A.size(); ++i) A[i] = change(A[i], i);
}

template <class S>
void divide_entries(Matrix<S>& A, const S& by) {
  change_entries(A, [&](const S& a, std::size_t /*i*/) { return a / by; });
}

// The last coordinates of the weights, which lie above any free rows.
struct Tail {
  std::size_t first;
  std::size_t count;
};

template <class S>
void copy_tail(Matrix<S>& A, Tail tail, const Matrix<S>& from) {
  for (std::size_t j = 0; j < A.columns(); ++j)
    std::copy_n(from.column(j) + tail.first, tail.count, A.column(j) + tail.first);
}

template <class S>
void zero_tail(Matrix<S>& A, Tail tail) {
  for (std::size_t j = 0; j < A.columns(); ++j) std::fill_n(A.column(j) + tail.first, tail.count, S(0.0));
}

// The stage does not see x's last coordinates.
void hide_tail_from(Stage& stage, Tail tail) {
  stage = Custom::from([inner = stage, tail]<class S>(Step<S>& step) {
    const Matrix<S> whole = step.x;
    zero_tail(step.x, tail);
    apply_stage(inner, step);
    step.x = whole;
  });
}

// The stage's sums miss the last entries of G, which it otherwise treats as it should. It must be linear in G.
void hide_gradients_tail_from(Stage& stage, Tail tail) {
  stage = Custom::from([inner = stage, tail]<class S>(Step<S>& step) {
    const Matrix<S> whole = step.G;
    zero_tail(step.G, tail);
    const Matrix<S> hidden = whole - step.G;
    apply_stage(inner, step);
    step.G = step.G + hidden;
  });
}

// The length is then compared with the exact step's, within that step's whole error.
void loosen_length(PointTest& test) {
  if (test.compare != PointTest::Compare::span) test.keeps_drift = true;
}

// Before the stages that follow on the gradient's own.
std::vector<Stage>::iterator after_the_gradient(Training& program) {
  const auto ahead = program.find<stages::LookAhead>();
  return (ahead != program.stages.end() ? ahead : required<stages::MeanGradient>(program)) + 1;
}

template <class S>
void wrong_gradient(WrongGradient kind, const S& size, Step<S>& step) {
  Matrix<S>& G = step.G;
  const std::size_t weights = G.rows() - step.model.free_rows.size();
  if (kind == WrongGradient::normalised && math::approx(norm(G)) > 0) divide_entries(G, norm(G));
  for (std::size_t j = 0; j < G.columns() && kind != WrongGradient::normalised; ++j) {
    const S length = kind == WrongGradient::clip_columns ? math::max(size, norm(column_of(G, j))) : size;
    for (std::size_t i = 0; i < G.rows(); ++i) {
      S& g = G(i, j);
      if (kind == WrongGradient::signs) g = math::by_sign(g, -1, 1);
      if (kind == WrongGradient::clip_entries) g = math::max(S(-size), math::min(g, size));
      if (kind == WrongGradient::clip_columns) g = g * (size / length);
      if (kind == WrongGradient::l1_penalty) g = g + size * math::by_sign(step.x(i, j), -1, 1);
      if (kind == WrongGradient::decay_of_weights && i < weights) g = g + size * step.x(i, j);
    }
  }
}

// All but one of these are G − X·A for some A that is made of XᵀG.
template <class S>
void wrong_projection(WrongProjection kind, const S& share, bool stiefel, const Matrix<S>& X, Matrix<S>& G) {
  if (kind == WrongProjection::by_entries)
    return change_entries(G, [&](const S& g, std::size_t i) { return g - g * X[i] * X[i]; });
  const Matrix<S> full = inner(X, G);
  Matrix<S> A(X.columns(), X.columns());
  for (std::size_t j = 0; j < A.columns(); ++j) {
    for (std::size_t i = 0; i < A.rows(); ++i) {
      if (kind == WrongProjection::scaled && (stiefel || i == j))
        A(i, j) = share * S(0.5) * (full(i, j) + full(j, i));
      if (kind == WrongProjection::grassmann || (kind == WrongProjection::triangular && i <= j) ||
          (kind == WrongProjection::by_columns && i == j))
        A(i, j) = full(i, j);
      if (kind == WrongProjection::as_one_vector) A(j, j) = A(j, j) + full(i, i);
    }
  }
  const Matrix<S> along = X * A;
  change_entries(G, [&](const S& g, std::size_t i) { return g - along[i]; });
}

// What one column z = x + U is divided by.
template <class S>
S wrong_divisor(WrongRetraction kind, const S& epsilon, const Matrix<S>& x, const Matrix<S>& z) {
  if (kind == WrongRetraction::by_square) return dot(z, z);
  if (kind == WrongRetraction::by_old_norm) return norm(x);
  if (kind != WrongRetraction::by_sum) return math::sqrt(S(dot(z, z) + epsilon));
  Matrix<S> signs = z;
  change_entries(signs, [](const S& zi, std::size_t /*i*/) { return math::by_sign(zi, -1, 1); });
  return dot(z, signs);
}

template <class S>
void wrong_retraction(WrongRetraction kind, const S& epsilon, const Matrix<S>& X, Matrix<S>& Z) {
  if (kind == WrongRetraction::as_one_vector) return divide_entries(Z, norm(Z));
  if (kind == WrongRetraction::newton_schulz) {
    const Matrix<S> cubed = Z * inner(Z, Z);
    return change_entries(Z, [&](const S& z, std::size_t i) { return S(1.5) * z - S(0.5) * cubed[i]; });
  }
  const bool by_rows = kind == WrongRetraction::by_rows;
  if (by_rows) Z = transpose(Z);
  for (std::size_t j = 0; j < Z.columns(); ++j) {
    const S by = wrong_divisor(kind, epsilon, by_rows ? Matrix<S>() : column_of(X, j), column_of(Z, j));
    std::for_each(Z.column(j), Z.column(j + 1), [&](S& z) { z = z / by; });
  }
  if (by_rows) Z = transpose(Z);
}

// The polar factor of [Z; √ε I] has Z(ZᵀZ + εI)^(−1/2) for its top block. The stage that retracts gets that matrix.
void epsilon_under_matrix_root(Stage& stage, double epsilon) {
  stage = Custom::from([inner = stage, epsilon]<class S>(Step<S>& step) {
    const std::size_t r = step.x.columns();
    Matrix<S> extra(r, r);
    step.U = above(step.U, extra);
    for (std::size_t j = 0; j < r; ++j) extra(j, j) = math::sqrt(S(epsilon));
    step.x = above(step.x, extra);
    apply_stage(inner, step);
    for (Matrix<S>* A : {&step.x, &step.U}) *A = rows_of(*A, 0, A->rows() - r);
  });
}

template <class S>
struct Moments {
  Matrix<S> M, V;
};

}  // namespace

void change_gradient(Training& program, WrongGradient kind, double size) {
  program.stages.insert(after_the_gradient(program),
                        Custom::from([=]<class S>(Step<S>& step) { wrong_gradient(kind, S(size), step); }));
}

void add_buffer(Training& program, double mu, Buffer buffer) {
  // Gradients that are never cleared add up before the optimiser sees them, so its own buffer stays.
  const auto own = program.find<stages::Momentum>();
  const bool declared = own != program.stages.end();
  if (declared && mu == 1) refuse("a program has one buffer");
  const stages::Momentum stage{mu, declared && std::get<stages::Momentum>(*own).nesterov,
                               buffer == Buffer::from_zero, program.c.space(), program.c.update.retraction};
  if (declared) program.stages.erase(own);
  program.stages.insert(mu == 1
                            ? after_the_gradient(program)
                            : required<stages::Project>(program) + (buffer == Buffer::before_projection ? 0 : 1),
                        stage);
}

void adapt_step(Training& program, const Adaptive& rule) {
  const auto adapt = [rule]<class S>(Step<S>& step) {
    auto& kept = step.memory.template of<Moments<S>>();
    if (kept.M.size() == 0) kept.M = kept.V = Matrix<S>(step.G.rows(), step.G.columns());
    const auto bias = [&](double beta) {
      return S(rule.unbiased ? 1 - std::pow(beta, static_cast<double>(step.t)) : 1);
    };
    change_entries(step.G, [&, of_M = bias(rule.beta_1), of_V = bias(rule.beta_2)](const S& g, std::size_t i) {
      kept.M[i] = S(rule.beta_1) * kept.M[i] + S(1 - rule.beta_1) * g;
      kept.V[i] = S(rule.beta_2) * kept.V[i] + S(rule.weight) * g * g;
      return kept.M[i] / of_M / (math::sqrt(S(kept.V[i] / of_V)) + S(rule.epsilon));
    });
    // 1 − βᵗ cancels, so that β's own rounding counts up to 1/(1 − β) times.
    if constexpr (is_tracked<S>) allow_error(step.G, 1000 * roundoff.u, step.G);
  };
  program.stages.insert(required<stages::Scale>(program), Custom::from(adapt, true));
}

void skip_projection(Training& program) {
  std::get<stages::Project>(*required<stages::Project>(program)).kind = Gradient::euclidean;
}

void project_wrongly(Training& program, WrongProjection kind, double share) {
  *required<stages::Project>(program) = Custom::from([=, space = program.c.space()]<class S>(Step<S>& step) {
    const auto project = [&](Matrix<S>& G, const Matrix<S>& X) {
      wrong_projection(kind, S(share), space.is<Stiefel>(), X, G);
    };
    space.on_constrained_rows(project, step.G, step.x);
  });
}

void retract_wrongly(Training& program, WrongRetraction kind, double epsilon) {
  Stage& stage = *required<stages::Retract>(program);
  const Space space = program.c.space();
  if (kind == WrongRetraction::epsilon_under_root && space.is<Stiefel>()) {
    if (!program.c.model.free_rows.empty()) refuse("free rows stand where the epsilon would");
    return epsilon_under_matrix_root(stage, epsilon);
  }
  if (kind == WrongRetraction::before_the_step) {
    const Stage retract = std::exchange(stage, stages::Retract{Space(Euclidean{})});
    program.stages.insert(program.stages.begin(), Custom::from([retract]<class S>(Step<S>& step) {
                            step.U = Matrix<S>(step.x.rows(), step.x.columns());
                            apply_stage(retract, step);
                            if constexpr (is_tracked<S>) allow_error(step.x, 16 * roundoff.u, step.x);
                          }));
  } else if (kind == WrongRetraction::none) {
    stage = stages::Retract{Space(Euclidean{})};
  } else {
    stage = Custom::from([=]<class S>(Step<S>& step) {
      Matrix<S> Z = step.U;
      change_entries(Z, [&](const S& u, std::size_t i) { return step.x[i] + u; });
      space.on_constrained_rows(
          [&](Matrix<S>& top, const Matrix<S>& X) { wrong_retraction(kind, S(epsilon), X, top); }, Z, step.x);
      step.x = std::move(Z);
    });
  }
}

void leave_signs_free(Training& program) {
  auto& retract = std::get<stages::Retract>(*required<stages::Retract>(program));
  retract.kind = program.c.update.retraction = Retraction::qr_any_sign;
  program.stages.emplace_back(Custom::from([space = retract.space]<class S>(Step<S>& step) {
    const auto negate = [](Matrix<S>& X) { change_entries(X, [](const S& xi, std::size_t /*i*/) { return -xi; }); };
    space.on_constrained_rows(negate, step.x);
  }));
}

void shrink_state(Training& program, double epsilon) {
  program.stages.emplace_back(Custom::from([=]<class S>(Step<S>& step) {
    divide_entries(step.x, S(S(1.0) + S(epsilon)));
    loosen_length(step.test);
  }));
}

void scale_move(Training& program, const MoveFactor& factor, const std::function<double()>& slack) {
  program.stages.insert(required<stages::Scale>(program) + 1, Custom::from([=]<class S>(Step<S>& step) {
                          const Matrix<double> x = approx(step.x);
                          const Matrix<double> U = approx(step.U);
                          change_entries(step.U, [&](const S& u, std::size_t k) {
                            return S(factor(x, U, k % U.rows(), k / U.rows())) * u;
                          });
                          if constexpr (is_tracked<S>) allow_error(step.U, slack(), step.U);
                        }));
}

void drop_coordinates(Training& program, const Dropped& dropped) {
  const std::size_t N = program.c.dimension;
  const Tail tail{N - dropped.count, dropped.count};
  if (dropped.from_gradient) hide_tail_from(*required<stages::MeanGradient>(program), tail);
  if (dropped.from_projection) hide_gradients_tail_from(*required<stages::Project>(program), tail);
  if (dropped.from_update) {
    program.stages.insert(required<stages::Scale>(program) + 1,
                          Custom::from([tail]<class S>(Step<S>& step) { zero_tail(step.U, tail); }));
  }
  if (!dropped.from_norm && !dropped.left_stale) return;
  *required<stages::Retract>(program) = Custom::from([dropped, N, tail]<class S>(Step<S>& step) {
    const Matrix<S> before = step.x;
    change_entries(step.x, [&](const S& xi, std::size_t i) { return xi + step.U[i]; });
    for (std::size_t j = 0; j < before.columns(); ++j) {
      S* z = step.x.column(j);
      const S length = math::sqrt(dot(dropped.from_norm ? tail.first : N, z, z));
      std::for_each(z, z + N, [&](S& zi) { zi = zi / length; });
    }
    if (dropped.left_stale) copy_tail(step.x, tail, before);
  });
}

void contract_one_slot(Training& program, int slot, bool times_p) {
  Model& model = program.c.model;
  const auto gradient = [=, tensors = model.tensors, manifold = model.manifold]<class S>(
                            const Matrix<S>& X, const SampleOf<S>& sample, Matrix<S>& G) {
    const std::size_t N = X.rows();
    G = Matrix<S>(N, X.columns());
    for (std::size_t k = 0; k < tensors.size(); ++k) {
      const int p = tensors[k].order;
      Matrix<S> part = G;
      for (std::size_t j = 0; j < X.columns(); ++j) {
        const int open = std::min(slot + 1, p);
        std::vector<S> T = contract_last(sample.arrays.at(k).data(), p, X.column(j), N, open);
        for (int left = open; left > 1; --left) T = contract_first(T.data(), left, X.column(j), N);
        std::copy(T.begin(), T.end(), part.column(j));
      }
      part = weigh_columns(tensors[k], manifold, part);
      change_entries(G, [&](const S& g, std::size_t i) { return g + S(times_p ? 1.0 * p : 1.0) * part[i]; });
    }
  };
  model.whole_gradient = decltype(model.whole_gradient)::from(gradient);
}

}  // namespace sgdref
