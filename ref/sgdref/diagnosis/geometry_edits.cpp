// Edits of the space, the projection and the retraction.
#include "sgdref/diagnosis/changes.hpp"

namespace sgdref {
namespace {

// Retractions with the same map are equal in exact arithmetic, for a point of r columns.
Retraction map_of(Retraction kind, std::size_t r) {
  if (kind == Retraction::qr_any_sign) kind = Retraction::qr;
  if (kind == Retraction::polar_tangent || kind == Retraction::keep_norm || (r == 1 && kind == Retraction::qr))
    return Retraction::polar;
  return r == 1 && kind == Retraction::cayley_plain ? Retraction::cayley : kind;
}

// On spheres each column is a point of its own.
std::size_t columns_of_a_point(const Case& c) { return c.space().columns_of_a_point(c.model.rank); }

// In the place of its projection, G becomes wrong(x, G).
Change projecting(Value (*wrong)(const Value& X, const Value& G)) {
  return replacing<stages::Project>([wrong](Trained& p) { p.G = p.space.constrained() ? wrong(p.x, p.G) : p.G; });
}

Value off_the_span(const Value& X, const Value& G) { return G - product(X, inner(X, G)); }

Value off_earlier_columns(const Value& X, const Value& G) {
  Matrix<double> upper(X.columns(), X.columns());
  for (std::size_t j = 0; j < X.columns(); ++j) std::fill_n(upper.column(j), j + 1, 1.0);
  return G - product(X, choose(Value(upper), inner(X, G), Value(0.0)));
}

// In the place of its retraction, x becomes wrong(x, x + U).
Change retracting(const std::function<Value(const Value& X, const Value& Z)>& wrong) {
  return replacing<stages::Retract>([wrong](Trained& p) {
    if (!p.space.constrained()) return just_add(p);
    p.x = wrong(p.x, p.x + p.U);
  });
}

// The same, where Z = x + U is divided by length(Z).
Change dividing_by(const std::function<Value(const Value& Z)>& length) {
  return retracting([length](const Value& /*X*/, const Value& Z) { return Z / length(Z); });
}

void retract_before_the_step(Claim& claim) {
  const auto first = [retract = std::exchange(*required<stages::Retract>(claim), on_each(just_add))](Step& step) {
    for (Trained& p : step.parameters) p.U = broadcast(Value(0.0), p.rows, p.columns);
    record_stage(retract, step);
    for (Trained& p : step.parameters) p.x = allow(Allowance::share_of_itself, p.x, {}, {16});
  };
  claim.stages.insert(claim.stages.begin(), stages::Custom{first});
}

Change epsilon_under_root(double epsilon) {
  return [epsilon](Claim& claim) {
    if (!claim.c.space().mixes_columns())
      return dividing_by([=](const Value& Z) { return math::sqrt(column_dots(Z, Z) + Value(epsilon)); })(claim);
    // The polar factor of [Z; √ε I] has Z(ZᵀZ + εI)^(−1/2) for its top block. The stage gets that matrix.
    Stage& stage = *required<stages::Retract>(claim);
    stage = stages::Custom{[inner = stage, epsilon](Step& step) {
      Trained& p = step.parameters[0];
      const Value I(Matrix<double>::identity(p.columns, p.columns));
      p.x = above(p.x, math::sqrt(Value(epsilon)) * I);
      for (Value* A : {&p.U, &p.shift}) *A = *A ? above(*A, 0.0 * I) : *A;
      record_stage(inner, step);
      for (Value* A : {&p.x, &p.U}) *A = rows_of(*A, 0, p.rows);
    }};
  };
}

// QR that leaves each column with either sign.
void leave_signs_free(Claim& claim) {
  stage_in<stages::Retract>(claim).kind = claim.c.update.retraction = Retraction::qr_any_sign;
  claim.stages.emplace_back(on_each([](Trained& p) { p.x = p.space.constrained() ? -p.x : p.x; }));
}

void add_gradients(const Case& c, Offer& offer) {
  const auto [gradient, retraction, batch] = c.update;
  const std::size_t r = columns_of_a_point(c);
  const Topic unprojected{offer, Slot::projection, "no-projection"};
  const std::string message = "matches if the gradient is not projected on the tangent space, ";
  if (needs_tangent_step(retraction)) {
    unprojected.set(message + "as in Oja's rule, and the retraction is polar",
                    {"update.gradient=euclidean", "update.retraction=polar"});
    unprojected.add(message + "which this retraction needs",
                    [](Claim& p) { stage_in<stages::Project>(p).kind = Gradient::euclidean; });
    // With one column, a Cayley map ignores the part of U along x.
    offer.edits.back().same_map = is_cayley(retraction) && r == 1;
  } else if (gradient != Gradient::euclidean) {
    unprojected.set(message + "as in Oja's rule", {"update.gradient=euclidean"});
  }
  const Topic convention{offer, Slot::projection, "gradient"};
  for (const Gradient other : {Gradient::riemannian, Gradient::canonical}) {
    if (other == gradient || (r == 1 && (other == Gradient::canonical || gradient == Gradient::canonical)))
      continue;
    convention.set(fmt::format("matches the {} gradient", name(other)),
                   {fmt::format("update.gradient={}", name(other))});
  }
  if (r == 1) return;
  convention.add(
      "matches Grassmann's projection G − XXᵀG, which drops the turn within X's span; the Stiefel manifold's is G "
      "− ½X(XᵀG + GᵀX)",
      projecting(off_the_span));
}

void add_retractions(const Case& c, Offer& offer) {
  const std::size_t r = columns_of_a_point(c);
  std::array<Retraction, retraction_names.size()> all{};
  for (std::size_t k = 0; k < all.size(); ++k) all.at(k) = static_cast<Retraction>(k);
  // Of those that fit, the first is named, and the Cayley maps have the widest bounds.
  std::stable_partition(all.begin(), all.end(), std::not_fn(is_cayley));
  for (const Retraction other : all) {
    if (other == c.update.retraction || other == Retraction::qr_any_sign ||
        (r == 1 && other == Retraction::cayley_plain) || !c.space().admits({c.update.gradient, other}))
      continue;
    Topic{offer, Slot::retraction, "retraction"}.set(fmt::format("matches the {} retraction", name(other)),
                                                     {fmt::format("update.retraction={}", name(other))});
    offer.edits.back().same_map = map_of(other, r) == map_of(c.update.retraction, r);
  }
  if (c.update.retraction == Retraction::qr_any_sign) return;
  Topic{offer, Slot::retraction, "qr-signs"}.add(
      "matches QR with columns of either sign. To mend it, multiply each column of Q by the sign of R's diagonal "
      "entry",
      leave_signs_free);
  offer.edits.back().words = {"--set", "update.retraction=qr-any-sign"};
}

// The projection subtracts that share of what it should.
Edit scaled_projection(const Family::Values& v) {
  const double share = v[0];
  if (share == 0) {
    return {Slot::projection,
            {"no-projection", "matches if the gradient is not projected on the tangent space"},
            {"update.gradient=euclidean"}};
  }
  const std::string message =
      share == -1
          ? "matches if the projection adds the gradient's part along the state, which it should subtract"
          : fmt::format("matches if the projection subtracts {:.6g} times the gradient's part along the state",
                        share);
  const auto project = [share](Trained& p) {
    if (p.space.constrained()) p.G = p.G - share * (p.G - p.space.project(Gradient::riemannian, p.x, p.G));
  };
  return {Slot::projection, {"projection", message}, {}, replacing<stages::Project>(project)};
}

void add_wrong_projections(const Case& c, Offer& offer) {
  offer.families.push_back({Slot::projection, {{1}}, scaled_projection});
  const Topic wrong{offer, Slot::projection, "projection"};
  wrong.add("matches if the projection is G − (G * x) * x, with a product of entries where the dot product belongs",
            projecting([](const Value& X, const Value& G) { return G - G * X * X; }));
  if (c.model.rank == 1) return;
  wrong.add("matches if the projection takes the whole matrix for one vector: G − ⟨G, X⟩X",
            projecting([](const Value& X, const Value& G) { return G - column_dots(flat(X), flat(G)) * X; }));
  wrong.add("matches Sanger's rule, which projects each column off itself and the columns before it",
            projecting(off_earlier_columns));
  if (columns_of_a_point(c) == 1) {
    wrong.add("matches if each column is projected off all columns, as G − XXᵀG", projecting(off_the_span));
    return;
  }
  wrong.add(
      "matches if each column is projected on its own sphere; the Stiefel manifold's projection is G − ½X(XᵀG + "
      "GᵀX)",
      projecting([](const Value& X, const Value& G) { return G - column_dots(X, G) * X; }));
}

// An iteration that is stopped early, or a formula that lacks a part.
void add_unfinished_retractions(const Case& c, const Topic& retraction) {
  for (int count = 1; count <= 4; ++count) {
    const auto newton_schulz = [count](const Value& /*X*/, Value Z) {
      for (int k = 0; k < count; ++k) Z = 1.5 * Z - 0.5 * product(Z, inner(Z, Z));
      return Z;
    };
    // Y = X + W(X + Y)/2, with W as in Stiefel::turned.
    const auto fixed_point = [count, kind = c.update.retraction](const Value& X, Value Y) {
      const Value U = Y - X;
      const Value P = kind == Retraction::cayley ? U - product(X, 0.5 * inner(X, U)) : U;
      for (int k = 0; k < count; ++k) Y = X + 0.5 * (product(P, inner(X, X + Y)) - product(X, inner(P, X + Y)));
      return Y;
    };
    const std::string steps = count == 1 ? "one step" : fmt::format("{} steps", count);
    const std::size_t first = retraction.offer.edits.size();
    if (columns_of_a_point(c) > 1)
      retraction.add(
          "matches " + steps + " of Newton and Schulz's iteration, which has not converged to the polar factor",
          retracting(newton_schulz));
    if (is_cayley(c.update.retraction) && columns_of_a_point(c) == c.model.rank)
      retraction.add("matches " + steps + " of a fixed-point iteration for the Cayley map, from X + U",
                     retracting(fixed_point));
    for (Edit& edit : std::span(retraction.offer.edits).subspan(first)) edit.is_general = count > 1;
  }
  if (c.update.retraction != Retraction::exp) return;
  const auto add = [&](const char* formula, Value (*wrong)(const Value& x, const Value& U, const Value& angle)) {
    retraction.add(fmt::format("matches the map {}, where the exponential is x cos‖U‖ + U sin‖U‖/‖U‖", formula),
                   replacing<stages::Retract>([wrong](Trained& p) {
                     p.x = p.space.constrained() ? wrong(p.x, p.U, column_norms(p.U)) : p.x + p.U;
                   }));
  };
  add("x cos‖U‖ + U sin‖U‖",
      [](const Value& x, const Value& U, const Value& a) { return math::cos(a) * x + math::sin(a) * U; });
  add("x cos‖U‖ + U", [](const Value& x, const Value& U, const Value& a) { return math::cos(a) * x + U; });
  add("x + U sin‖U‖/‖U‖", [](const Value& x, const Value& U, const Value& a) { return x + math::sinc(a) * U; });
}

void add_wrong_retractions(const Case& c, Offer& offer) {
  const Topic length{offer, Slot::retraction, "no-normalisation"};
  length.add("matches if each state is logged before it is normalised", retract_before_the_step);
  length.add("matches if each row of x + U is normalised, not each column: check the axis",
             dividing_by([](const Value& Z) { return transpose(column_norms(transpose(Z))); }));
  length.add("matches if x + U is divided by the norm of x, not by its own",
             retracting([](const Value& X, const Value& Z) { return Z / column_norms(X); }));
  length.add("matches if x + U is divided by the sum of its absolute values",
             dividing_by([](const Value& Z) { return column_dots(Z, math::by_sign(Z, -1, 1)); }));
  if (c.model.rank > 1)
    length.add("matches if the whole matrix X + U is divided by its Frobenius norm",
               dividing_by([](const Value& Z) { return column_norms(flat(Z)); }));
  const Topic retraction{offer, Slot::retraction, "retraction"};
  if (columns_of_a_point(c) > 1) {
    retraction.add("matches if each column is normalised alone, so that the columns do not stay orthogonal",
                   dividing_by(column_norms));
  }
  add_unfinished_retractions(c, retraction);
  if (declares(c, "retract_every"))
    retraction.set("matches if the retraction is taken at every step", {"update.retract_every=1"});
  for (const int k : {2, 3, 4, 5, 8, 10, 20})
    retraction.set(fmt::format("matches if the retraction is taken only every {} steps", k),
                   {fmt::format("update.retract_every={}", k)});
  const Topic epsilon{offer, Slot::norm_epsilon, "norm-epsilon"};
  if (declares(c, "norm_epsilon"))
    epsilon.set("matches if no epsilon is added to the norm", {"update.norm_epsilon=null"});
  if (c.space().constrains_each_column())
    epsilon.fit("matches if %v is added to the norm", {1e-6}, {"update.norm_epsilon=%v"});
  epsilon.fit("matches if %v is added under the root of the norm, or of (X + U)ᵀ(X + U)", {1e-6}, {},
              epsilon_under_root);
}

}  // namespace

void common_geometry_edits(const Case& c, Offer& offer) {
  if (!c.space().constrained()) return;
  // The keys of a manifold have no meaning in R^N.
  Words plain = left_out(c, {"gradient", "retraction", "retract_every", "norm_epsilon"});
  plain.insert(plain.begin(), "space=euclidean");
  Topic{offer, Slot::space, "no-normalisation"}.set(
      "matches plain SGD in R^N: the gradient is not projected and the state is not normalised", plain);
  offer.edits.back().lets_length_grow = true;
  const Topic length{offer, Slot::retraction, "no-normalisation"};
  length.add("matches if x + U is kept as it is: the state is never normalised, or the result is discarded",
             replacing<stages::Retract>(just_add));
  offer.edits.back().lets_length_grow = true;
  add_gradients(c, offer);
  add_retractions(c, offer);
  if (c.space().constrains_each_column())
    length.add("matches if x + U is divided by its squared norm: the root is missing",
               dividing_by([](const Value& Z) { return column_dots(Z, Z); }));
}

void rarer_geometry_edits(const Case& c, Offer& offer) {
  const Topic other{offer, Slot::space, "space"};
  for (const Space& space : Space::all()) {
    if (space == c.space() || !space.constrained() ||
        (c.model.rank == 1 && (c.space().constrained() || space.mixes_columns())))
      continue;
    const std::string message = space.mixes_columns() ? "matches if the columns are kept orthonormal"
                                : c.model.rank > 1    ? "matches if each column is kept on a sphere of its own"
                                                      : "matches if the state is kept on the sphere";
    const std::string setting = fmt::format("space={}", space.name());
    other.set(message, {setting});
    if (!c.space().constrained())
      other.set(message + ", without a projection of the gradient", {setting, "update.gradient=euclidean"});
  }
  if (!c.space().constrained()) return;
  // Either half of this convention alone brings a log no nearer, so a search by single edits would miss it.
  if (columns_of_a_point(c) > 1 && c.update.gradient != Gradient::canonical &&
      c.update.retraction != Retraction::cayley_plain) {
    Topic{offer, Slot::retraction, "retraction"}.set(
        "matches the canonical gradient with the cayley-plain retraction, as geoopt's Stiefel() has them",
        {"update.gradient=canonical", "update.retraction=cayley-plain"});
  }
  if (c.update.gradient == Gradient::euclidean) {
    Topic{offer, Slot::retraction, "no-normalisation"}.set(
        "matches if the gradient is projected in place of the normalisation, as in Oja's rule of the textbooks",
        {"update.gradient=riemannian", fmt::format("update.retract_every={}", c.steps + 1)});
  }
  add_wrong_projections(c, offer);
  add_wrong_retractions(c, offer);
}

}  // namespace sgdref
