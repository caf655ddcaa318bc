#include "sgdref/diagnosis/wrong_stages.hpp"

#include "sgdref/model/tensor.hpp"
#include "sgdref/model/tensor_noise.hpp"

namespace sgdref {
namespace {

using stages::Custom;

// A stage that does the same to each parameter.
Custom on_each(const std::function<void(Trained&)>& change) {
  return {[change](Step& step) { std::ranges::for_each(step.parameters, change); }};
}

// The first rows of A, over the last `count` of B.
Value with_tail(const Value& A, std::size_t count, const Value& B) {
  const std::size_t first = A.rows() - count;
  return above(rows_of(A, 0, first), rows_of(broadcast(B, A.rows(), A.columns()), first, count));
}

Value without_tail(const Value& A, std::size_t count) { return with_tail(A, count, Value(0.0)); }

// The stage does not see the last coordinates of the weights.
void hide_tail_from(Stage& stage, std::size_t count) {
  stage = Custom{[inner = stage, count](Step& step) {
    Value& x = step.parameters[0].x;
    const Value whole = std::exchange(x, without_tail(x, count));
    record_stage(inner, step);
    x = whole;
  }};
}

// The stage's sums miss the last entries of G, which it otherwise treats as it should. It must be linear in G.
void hide_gradients_tail_from(Stage& stage, std::size_t count) {
  stage = Custom{[inner = stage, count](Step& step) {
    Value& G = step.parameters[0].G;
    const Value whole = std::exchange(G, without_tail(G, count));
    const Value hidden = whole - G;
    record_stage(inner, step);
    G = G + hidden;
  }};
}

// Before the stages that follow on the gradient's own.
std::vector<Stage>::iterator after_the_gradient(Training& training) {
  const auto ahead = training.find<stages::LookAhead>();
  return (ahead != training.stages.end() ? ahead : required<stages::MeanGradient>(training)) + 1;
}

Value wrong_gradient(WrongGradient kind, const Value& size, const Trained& p, const Value& table) {
  switch (kind) {
    case WrongGradient::normalised:
      return choose(column_norms(flat(table)), p.G / column_norms(flat(table)), p.G);
    case WrongGradient::signs:
      return math::by_sign(p.G, -1, 1);
    case WrongGradient::clip_entries:
      return math::max(-size, math::min(p.G, size));
    case WrongGradient::clip_columns:
      return p.G * (size / math::max(size, column_norms(p.columns == table.columns() ? table : p.G)));
    case WrongGradient::l1_penalty:
      return p.G + size * math::by_sign(p.x, -1, 1);
    case WrongGradient::decay_of_weights:
      return p.first_row == 0 ? p.G + size * p.x : p.G;
  }
  unhandled_enumerator();
}

// A with zeros where `keeps(i, j)` is false.
Value masked(const Value& A, const std::function<bool(std::size_t, std::size_t)>& keeps) {
  Matrix<double> mask(A.rows(), A.columns());
  for (std::size_t k = 0; k < mask.size(); ++k) mask[k] = keeps(k % A.rows(), k / A.rows()) ? 1 : 0;
  return choose(Value(mask), A, Value(0.0));
}

Value wrong_projection(WrongProjection kind, double share, const Trained& p) {
  const Value& X = p.x;
  const Value& G = p.G;
  switch (kind) {
    case WrongProjection::scaled:
      if (!p.space.mixes_columns()) return G - share * column_dots(X, G) * X;
      return G - product(X, share * 0.5 * (inner(X, G) + inner(G, X)));
    case WrongProjection::grassmann:
      return G - product(X, inner(X, G));
    case WrongProjection::triangular:
      return G - product(X, masked(inner(X, G), std::less_equal{}));
    case WrongProjection::by_columns:
      return G - column_dots(X, G) * X;
    case WrongProjection::by_entries:
      return G - G * X * X;
    case WrongProjection::as_one_vector:
      return G - column_dots(flat(X), flat(G)) * X;
  }
  unhandled_enumerator();
}

// What becomes of Z = X + U.
Value wrong_retraction(WrongRetraction kind, double epsilon, const Value& X, const Value& Z) {
  if (kind == WrongRetraction::as_one_vector) return Z / column_norms(flat(Z));
  if (kind == WrongRetraction::newton_schulz) return 1.5 * Z - 0.5 * product(Z, inner(Z, Z));
  if (kind == WrongRetraction::by_square) return Z / column_dots(Z, Z);
  if (kind == WrongRetraction::by_old_norm) return Z / column_norms(X);
  if (kind == WrongRetraction::by_sum) return Z / column_dots(Z, math::by_sign(Z, -1, 1));
  if (kind == WrongRetraction::by_rows) return Z / transpose(column_norms(transpose(Z)));
  return Z / math::sqrt(column_dots(Z, Z) + Value(epsilon));
}

// The polar factor of [Z; √ε I] has Z(ZᵀZ + εI)^(−1/2) for its top block. The stage that retracts gets that matrix.
void epsilon_under_matrix_root(Stage& stage, double epsilon) {
  stage = Custom{[inner = stage, epsilon](Step& step) {
    Trained& p = step.parameters[0];
    const Value I(Matrix<double>::identity(p.columns, p.columns));
    p.x = above(p.x, math::sqrt(Value(epsilon)) * I);
    for (Value* A : {&p.U, &p.shift}) *A = *A ? above(*A, 0.0 * I) : *A;
    record_stage(inner, step);
    for (Value* A : {&p.x, &p.U}) *A = rows_of(*A, 0, p.rows);
  }};
}

// x ← x + U, with no retraction.
void just_add(Trained& p) { p.x = Euclidean::retract({}, p.x, p.U); }

}  // namespace

void change_gradient(Training& training, WrongGradient kind, double size) {
  const auto change = [=](Step& step) {
    const Value table = step.c.parameters().table_of(step.all(&Trained::G));
    for (Trained& p : step.parameters) p.G = wrong_gradient(kind, Value(size), p, table);
  };
  training.stages.insert(after_the_gradient(training), Custom{change});
}

void add_buffer(Training& training, double mu, Buffer buffer) {
  // Gradients that are never cleared add up before the optimiser sees them, so its own buffer stays.
  const auto own = training.find<stages::Momentum>();
  const bool declared = own != training.stages.end();
  if (declared && mu == 1) refuse("a program has one buffer");
  const stages::Momentum stage{mu, declared && std::get<stages::Momentum>(*own).nesterov,
                               buffer == Buffer::from_zero, training.c.update.retraction};
  if (declared) training.stages.erase(own);
  training.stages.insert(mu == 1
                             ? after_the_gradient(training)
                             : required<stages::Project>(training) + (buffer == Buffer::before_projection ? 0 : 1),
                         stage);
}

void adapt_step(Training& training, const Adaptive& rule) {
  const auto adapt = [rule](Step& step) {
    const auto bias = [&rule](const char* name, double beta) {
      return Step::number(
          name, [=](std::uint64_t t) { return rule.unbiased ? 1 - std::pow(beta, static_cast<double>(t)) : 1; });
    };
    const Value of_M = bias("bias of M", rule.beta_1);
    const Value of_V = bias("bias of V", rule.beta_2);
    for (Trained& p : step.parameters) {
      Value& M = step.buffer(p, "mean");
      Value& V = step.buffer(p, "mean square");
      M = rule.beta_1 * M + (1 - rule.beta_1) * p.G;
      V = rule.beta_2 * V + rule.weight * p.G * p.G;
      // 1 − βᵗ cancels, so that β's own rounding counts up to 1/(1 − β) times.
      p.G = allow(Allowance::share_of_itself, M / of_M / (math::sqrt(V / of_V) + Value(rule.epsilon)), {}, {1000});
    }
  };
  training.stages.insert(required<stages::Scale>(training), Custom{adapt, true});
}

void skip_projection(Training& training) {
  std::get<stages::Project>(*required<stages::Project>(training)).kind = Gradient::euclidean;
}

void project_wrongly(Training& training, WrongProjection kind, double share) {
  *required<stages::Project>(training) = on_each([=](Trained& p) {
    if (p.space.constrained()) p.G = wrong_projection(kind, share, p);
  });
}

void retract_wrongly(Training& training, WrongRetraction kind, double epsilon) {
  Stage& stage = *required<stages::Retract>(training);
  if (kind == WrongRetraction::epsilon_under_root && training.c.space().mixes_columns())
    return epsilon_under_matrix_root(stage, epsilon);
  if (kind == WrongRetraction::before_the_step) {
    const auto first = [retract = std::exchange(stage, on_each(just_add))](Step& step) {
      for (Trained& p : step.parameters) p.U = broadcast(Value(0.0), p.rows, p.columns);
      record_stage(retract, step);
      for (Trained& p : step.parameters) p.x = allow(Allowance::share_of_itself, p.x, {}, {16});
    };
    training.stages.insert(training.stages.begin(), Custom{first});
    return;
  }
  stage = on_each([=](Trained& p) {
    if (kind == WrongRetraction::none || !p.space.constrained()) return just_add(p);
    p.x = wrong_retraction(kind, epsilon, p.x, p.x + p.U);
  });
}

void leave_signs_free(Training& training) {
  auto& retract = std::get<stages::Retract>(*required<stages::Retract>(training));
  retract.kind = training.c.update.retraction = Retraction::qr_any_sign;
  training.stages.emplace_back(on_each([](Trained& p) { p.x = p.space.constrained() ? -p.x : p.x; }));
}

void shrink_state(Training& training, double epsilon) {
  training.stages.emplace_back(on_each([epsilon](Trained& p) {
    p.x = p.x / (Value(1.0) + Value(epsilon));
    // The length is then compared with the exact step's, within that step's whole error.
    if (p.test.compare != PointTest::Compare::span) p.test.keeps_drift = true;
  }));
}

void change_moves(Training& training, const std::function<Value(const Step&, const Trained&)>& move) {
  const auto change = [move](Step& step) {
    Values moves;
    for (const Trained& p : step.parameters) moves.push_back(move(step, p));
    for (std::size_t k = 0; k < moves.size(); ++k) step.parameters[k].U = moves[k];
  };
  training.stages.insert(required<stages::Scale>(training) + 1, Custom{change});
}

void drop_coordinates(Training& training, const Dropped& dropped) {
  const std::size_t count = dropped.count;
  if (dropped.from_gradient) hide_tail_from(*required<stages::MeanGradient>(training), count);
  if (dropped.from_projection) hide_gradients_tail_from(*required<stages::Project>(training), count);
  if (dropped.from_update)
    change_moves(training, [count](const Step& /*step*/, const Trained& p) {
      return p.first_row == 0 ? without_tail(p.U, count) : p.U;
    });
  if (!dropped.from_norm && !dropped.left_stale) return;
  *required<stages::Retract>(training) = on_each([dropped](Trained& p) {
    if (p.first_row != 0) return just_add(p);
    const Value z = p.x + p.U;
    const Value normalised = z / column_norms(rows_of(z, 0, p.rows - (dropped.from_norm ? dropped.count : 0)));
    p.x = dropped.left_stale ? with_tail(normalised, dropped.count, p.x) : normalised;
  });
}

void contract_one_slot(Training& training, int slot, bool times_p) {
  Model& model = training.c.model;
  model.written_gradient = [=, tensors = model.tensors, manifold = model.manifold](const Values& x,
                                                                                   const Batch& batch) {
    const Value& X = x[0];
    Value G;
    for (std::size_t k = 0; k < tensors.size(); ++k) {
      const int p = tensors[k].order;
      const int open = std::min(slot + 1, p);
      // Where no last slot is taken, the first is taken for all columns at once.
      const bool begins_first = open == p && p > 1;
      const Value T =
          begins_first ? contract_first(batch.arrays.at(k), X) : contract_last(batch.arrays.at(k), X, p - open);
      const Value slots = from_columns(X.columns(), [&](std::size_t j) {
        Value t = column_of(T, j);
        while (t.size() > X.rows()) t = contract_first(t, column_of(X, j));
        return t;
      });
      const Value part = (times_p ? 1.0 * p : 1.0) * (column_weights(tensors[k], manifold, X.columns()) * slots);
      G = G ? G + part : part;
    }
    return Values{batch.total(G)};
  };
}

}  // namespace sgdref
