// Edits of the space, the projection and the retraction, and loops that miss coordinates.
#include <set>

#include "sgdref/diagnosis/edit.hpp"
#include "sgdref/diagnosis/wrong_stages.hpp"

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

// The settings that move a case to another space, without the keys that have no meaning there.
std::vector<std::string> space_settings(const Case& c, const Space& space) {
  std::vector<std::string> settings{fmt::format("space={}", space.name())};
  for (const char* key : {"gradient", "retraction", "retract_every", "norm_epsilon"}) {
    if (!space.constrained() && declares(c, key)) settings.push_back(fmt::format("update.{}=null", key));
  }
  return settings;
}

void add_gradients(const Case& c, Offer& offer) {
  const auto [gradient, retraction, batch] = c.update;
  const std::size_t r = columns_of_a_point(c);
  const Diagnosis unprojected{"no-projection",
                              "matches if the gradient is not projected on the tangent space, as in Oja's rule"};
  if (gradient != Gradient::euclidean && !needs_tangent_step(retraction))
    offer.set(Slot::projection, unprojected, {"update.gradient=euclidean"});
  if (needs_tangent_step(retraction)) {
    offer.set(Slot::projection, {unprojected.id, unprojected.message + ", and the retraction is polar"},
              {"update.gradient=euclidean", "update.retraction=polar"});
    offer.add(Slot::projection,
              {unprojected.id,
               "matches if the gradient is not projected on the tangent space, which this retraction needs"},
              skip_projection);
    // With one column, a Cayley map ignores the part of U along x.
    offer.edits.back().same_map = is_cayley(retraction) && r == 1;
  }
  for (const Gradient other : {Gradient::riemannian, Gradient::canonical}) {
    if (other == gradient || (r == 1 && (other == Gradient::canonical || gradient == Gradient::canonical)))
      continue;
    offer.set(Slot::projection, {"gradient", fmt::format("matches the {} gradient", name(other))},
              {fmt::format("update.gradient={}", name(other))});
  }
  if (r == 1) return;
  offer.add(Slot::projection,
            {"gradient",
             "matches Grassmann's projection G − XXᵀG, which drops the turn within X's span; the Stiefel "
             "manifold's is G − ½X(XᵀG + GᵀX)"},
            [](Claim& p) { project_wrongly(p, WrongProjection::grassmann); });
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
    offer.set(Slot::retraction, {"retraction", fmt::format("matches the {} retraction", name(other))},
              {fmt::format("update.retraction={}", name(other))});
    offer.edits.back().same_map = map_of(other, r) == map_of(c.update.retraction, r);
  }
  if (c.update.retraction == Retraction::qr_any_sign) return;
  offer.add(Slot::retraction,
            {"qr-signs",
             "matches QR with columns of either sign. To mend it, multiply each column of Q by the sign of R's "
             "diagonal entry"},
            leave_signs_free);
  offer.edits.back().words = {"--set", "update.retraction=qr-any-sign"};
}

void add_dropped(const Case& c, Offer& offer) {
  std::set<std::size_t> counts{1};
  for (const std::size_t width : {4, 8, 16, 32}) counts.insert(c.dimension % width);
  const bool projects = c.update.gradient != Gradient::euclidean;
  for (const std::size_t count : counts) {
    if (count == 0 || count + 3 > c.dimension) continue;  // fewer coordinates than that would fit anything
    const std::string message = fmt::format(
        "matches if a loop misses the last {}: check its bound, and the remainder after the vector width",
        count == 1 ? "coordinate" : fmt::format("{} coordinates", count));
    const auto add = [&](const Dropped& dropped) {
      offer.add(Slot::loops, {"dropped-coordinates", message},
                [dropped](Claim& p) { drop_coordinates(p, dropped); });
    };
    for (int loops = 1; loops < 8; ++loops) {
      const Dropped dropped{count, (loops & 1) != 0, (loops & 2) != 0, (loops & 4) != 0};
      if (projects || !dropped.from_projection) add(dropped);
    }
    if (!c.space().constrains_each_column()) continue;
    add({.count = count, .from_norm = true});
    add({count, true, projects, false, true});
    add({count, true, projects, true, true, true});
    add({.count = count, .from_update = true, .left_stale = true});
  }
}

void add_wrong_projections(const Case& c, Offer& offer) {
  const auto add = [&](const char* message, WrongProjection kind) {
    offer.add(Slot::projection, {"projection", message}, [kind](Claim& p) { project_wrongly(p, kind); });
  };
  Family share{.slot = Slot::projection, .starts = {{1}}};
  share.at = [](const Family::Values& v) {
    if (v[0] == 0) {
      return Edit{Slot::projection,
                  {"no-projection", "matches if the gradient is not projected on the tangent space"},
                  {"update.gradient=euclidean"}};
    }
    return Edit{
        Slot::projection,
        {"projection",
         v[0] == -1
             ? "matches if the projection adds the gradient's part along the state, which it should subtract"
             : fmt::format("matches if the projection subtracts {:.6g} times the gradient's part along the state",
                           v[0])},
        {},
        [v](Claim& p) { project_wrongly(p, WrongProjection::scaled, v[0]); }};
  };
  offer.families.push_back(share);
  add("matches if the projection is G − (G * x) * x, with a product of entries where the dot product belongs",
      WrongProjection::by_entries);
  if (c.model.rank == 1) return;
  add("matches if the projection takes the whole matrix for one vector: G − ⟨G, X⟩X",
      WrongProjection::as_one_vector);
  add("matches Sanger's rule, which projects each column off itself and the columns before it",
      WrongProjection::triangular);
  if (c.space().constrains_each_column()) {
    add("matches if each column is projected off all columns, as G − XXᵀG", WrongProjection::grassmann);
    return;
  }
  add("matches if each column is projected on its own sphere; the Stiefel manifold's projection is G − ½X(XᵀG + "
      "GᵀX)",
      WrongProjection::by_columns);
}

void add_wrong_retractions(const Case& c, Offer& offer) {
  const auto add = [&](Diagnosis diagnosis, WrongRetraction kind) {
    offer.add(Slot::retraction, std::move(diagnosis), [kind](Claim& p) { retract_wrongly(p, kind); });
  };
  add({"no-normalisation", "matches if each state is logged before it is normalised"},
      WrongRetraction::before_the_step);
  add({"no-normalisation", "matches if each row of x + U is normalised, not each column: check the axis"},
      WrongRetraction::by_rows);
  add({"no-normalisation", "matches if x + U is divided by the norm of x, not by its own"},
      WrongRetraction::by_old_norm);
  add({"no-normalisation", "matches if x + U is divided by the sum of its absolute values"},
      WrongRetraction::by_sum);
  if (c.model.rank > 1) {
    add({"no-normalisation", "matches if the whole matrix X + U is divided by its Frobenius norm"},
        WrongRetraction::as_one_vector);
  }
  if (columns_of_a_point(c) > 1) {
    add({"retraction", "matches if each column is normalised alone, so that the columns do not stay orthogonal"},
        WrongRetraction::by_columns);
    add({"retraction",
         "matches one step of Newton and Schulz's iteration, which has not converged to the polar factor"},
        WrongRetraction::newton_schulz);
  }
  for (const int k : {1, 2, 3, 4, 5, 8, 10, 20}) {
    if (k == 1 && !declares(c, "retract_every")) continue;
    offer.set(Slot::retraction,
              {"retraction", k == 1 ? "matches if the retraction is taken at every step"
                                    : fmt::format("matches if the retraction is taken only every {} steps", k)},
              {fmt::format("update.retract_every={}", k)});
  }
  if (declares(c, "norm_epsilon"))
    offer.set(Slot::norm_epsilon, {"norm-epsilon", "matches if no epsilon is added to the norm"},
              {"update.norm_epsilon=null"});
  if (c.space().constrains_each_column())
    offer.fit(Slot::norm_epsilon, {"norm-epsilon", "matches if %v is added to the norm"}, {1e-6},
              "update.norm_epsilon=%v");
  offer.fit(Slot::norm_epsilon,
            {"norm-epsilon", "matches if %v is added under the root of the norm, or of (X + U)ᵀ(X + U)"}, {1e-6},
            "", [](Claim& p, double epsilon) { retract_wrongly(p, WrongRetraction::epsilon_under_root, epsilon); });
}

}  // namespace

void common_geometry_edits(const Case& c, Offer& offer) {
  if (c.space().constrained()) {
    const auto add = [&](const char* message, WrongRetraction kind) {
      offer.add(Slot::retraction, {"no-normalisation", message}, [kind](Claim& p) { retract_wrongly(p, kind); });
    };
    offer.set(Slot::space,
              {"no-normalisation",
               "matches plain SGD in R^N: the gradient is not projected and the state is not normalised"},
              space_settings(c, Space(Euclidean{})));
    offer.edits.back().lets_length_grow = true;
    add("matches if x + U is kept as it is: the state is never normalised, or the result is discarded",
        WrongRetraction::none);
    offer.edits.back().lets_length_grow = true;
    add_gradients(c, offer);
    add_retractions(c, offer);
    if (c.space().constrains_each_column())
      add("matches if x + U is divided by its squared norm: the root is missing", WrongRetraction::by_square);
  }
  add_dropped(c, offer);
}

void rarer_geometry_edits(const Case& c, Offer& offer) {
  for (const Space& space : Space::all()) {
    if (space == c.space() || !space.constrained() ||
        (c.model.rank == 1 && (c.space().constrained() || space.mixes_columns())))
      continue;
    const std::string held = space.mixes_columns() ? "the columns are kept orthonormal"
                             : c.model.rank > 1    ? "each column is kept on a sphere of its own"
                                                   : "the state is kept on the sphere";
    offer.set(Slot::space, {"space", "matches if " + held}, space_settings(c, space));
    if (c.space().constrained()) continue;
    offer.set(Slot::space, {"space", "matches if " + held + ", without a projection of the gradient"},
              {fmt::format("space={}", space.name()), "update.gradient=euclidean"});
  }
  if (!c.space().constrained()) return;
  // Either half of this convention alone brings a log no nearer, so a search by single edits would miss it.
  if (columns_of_a_point(c) > 1 && c.update.gradient != Gradient::canonical &&
      c.update.retraction != Retraction::cayley_plain) {
    offer.set(Slot::retraction,
              {"retraction",
               "matches the canonical gradient with the cayley-plain retraction, as geoopt's Stiefel() has them"},
              {"update.gradient=canonical", "update.retraction=cayley-plain"});
  }
  add_wrong_projections(c, offer);
  add_wrong_retractions(c, offer);
}

}  // namespace sgdref
