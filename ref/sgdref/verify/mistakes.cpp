#include "sgdref/verify/mistakes.hpp"

#include <set>

#include "sgdref/base/error.hpp"

namespace sgdref {
namespace {

// Retractions with the same family are one map in exact arithmetic.
Retraction family(Retraction kind, std::size_t r) {
  if (kind == Retraction::polar_tangent || (r == 1 && kind == Retraction::qr)) return Retraction::polar;
  return r == 1 && kind == Retraction::cayley_plain ? Retraction::cayley : kind;
}

Diagnosis convention_diagnosis(const Update& declared, const Update& other) {
  std::string settings;
  if (other.gradient != declared.gradient)
    settings += fmt::format(" --set update.gradient={}", name(other.gradient));
  if (other.retraction != declared.retraction)
    settings += fmt::format(" --set update.retraction={}", name(other.retraction));
  const std::string remedy = fmt::format("If that is meant, declare it:{}", settings);
  if (other.gradient == Gradient::euclidean && declared.gradient != other.gradient) {
    return {"no-projection",
            "matches if the gradient is not projected on the tangent space, as in Oja's rule. " + remedy};
  }
  return {other.retraction != declared.retraction ? "retraction" : "gradient",
          fmt::format("matches the {} gradient with the {} retraction. {}", name(other.gradient),
                      name(other.retraction), remedy)};
}

void add_scales(const Case& c, std::vector<Mistake>& list) {
  const auto add = [&](Diagnosis diagnosis, double scale, bool counts) {
    list.push_back({std::move(diagnosis), [scale](Program& p) { p.step_scale = scale; }, counts});
  };
  add({"frozen",
       "matches if the state never moves: the update is not applied, is applied to a copy, or is lost to rounding"},
      0, true);
  add({"sign",
       "matches if the step is -1 times the case's: it climbs the loss. Subtract the gradient, or negate the loss"},
      -1, true);
  if (const auto B = static_cast<double>(c.update.batch); B > 1) {
    add({"summed-batch",
         fmt::format("matches if the step is {} times the case's: the batch's gradients are summed, not averaged",
                     B)},
        B, true);
  }
  add(step_scale_diagnosis(0.5), 0.5, true);
  add(step_scale_diagnosis(2), 2, true);
  add({"delta-for-eta",
       fmt::format("matches if the step is N = {} times the case's: it uses δ where η = δ/N belongs", c.dimension)},
      c.N(), true);
  add({"delta-for-eta",
       fmt::format(
           "matches if the step is 1/N = 1/{} times the case's: step_size is η already, and is divided by N again",
           c.dimension)},
      1 / c.N(), false);
}

void add_offsets(const Case& c, const Inputs& inputs, std::vector<Mistake>& list) {
  const auto add = [&](std::string message, auto choose, bool counts) {
    const auto make = [choose, rows = c.sample_rows()](Program& p) {
      p.inputs.sample = [=, sample = p.inputs.sample](std::uint64_t row, Sample& out) {
        sample(choose(row) % rows, out);
      };
    };
    list.push_back({{"sample-offset", std::move(message)}, make, counts});
  };
  if (!c.dynamics.full_batch()) {
    const std::uint64_t B = c.update.batch;
    const std::uint64_t rows = c.sample_rows();
    add(
        "matches if step t takes the sample of step t + 1; row t − 1 drives step t",
        [B](std::uint64_t row) { return row + B; }, true);
    add(
        "matches if step t takes the sample of step t − 1; row t − 1 drives step t",
        [=](std::uint64_t row) { return row + rows - B; }, false);
    add(
        "matches if step t takes the sample of step t − 1, and step 1 its own",
        [B](std::uint64_t row) { return row < B ? row : row - B; }, false);
    add(
        "matches if every step takes the first sample: the index does not advance",
        [B](std::uint64_t row) { return row % B; }, false);
    add(
        "matches if the samples are taken in reverse order", [rows](std::uint64_t row) { return rows - 1 - row; },
        false);
    if (B > 1)
      add(
          "matches if each step takes only the first sample of its batch",
          [B](std::uint64_t row) { return row / B * B; }, false);
    if (B > 1)
      add(
          "matches if the batch slides by one row a step, not by its size",
          [B](std::uint64_t row) { return row / B + row % B; }, false);
  }
  for (const std::uint64_t shift : {std::uint64_t{1}, c.sample_rows() - 1}) {
    if (!c.model.labelled) break;
    const auto make = [shift, rows = c.sample_rows()](Program& p) {
      p.inputs.sample = [=, sample = p.inputs.sample](std::uint64_t row, Sample& out) {
        sample((row + shift) % rows, out);
        const double label = out.label;
        sample(row, out);
        out.label = label;
      };
    };
    list.push_back({{"sample-offset", "matches if each sample is paired with its neighbour's label"}, make, false});
  }
  if (!inputs.scheduled) return;
  const auto add_schedule = [&](std::string message, auto choose) {
    list.push_back({{"schedule", std::move(message)}, [choose](Program& p) {
                      p.inputs.step_size = [=, eta = p.inputs.step_size](std::uint64_t t) {
                        return eta(choose(t));
                      };
                    }});
  };
  add_schedule("matches if step_size.npy is ignored after its first entry", [](std::uint64_t) { return 1; });
  add_schedule("matches if step t takes entry t of step_size.npy; entry t − 1 belongs to it",
               [T = c.steps](std::uint64_t t) { return std::min(t + 1, T); });
}

void add_dropped(const Case& c, std::vector<Mistake>& list) {
  std::set<std::size_t> counts{1};
  for (const std::size_t width : {4, 8, 16, 32}) counts.insert(c.dimension % width);
  for (const std::size_t count : counts) {
    if (count == 0 || count + 3 > c.dimension) continue;  // fewer coordinates than that would fit anything
    const std::string message = fmt::format(
        "matches if a loop misses the last {}: check its bound, and the remainder after the vector width",
        count == 1 ? "coordinate" : fmt::format("{} coordinates", count));
    for (const int loops : {0, 1, 2, 3, 4}) {
      const Program::Dropped dropped{count, (loops & 1) != 0, (loops & 2) != 0, loops == 4};
      list.push_back({{"dropped-coordinates", message},
                      [dropped](Program& p) { p.dropped = dropped; },
                      count == 1 && loops == 0});
    }
  }
}

void add_recomputed_labels(const Program& right, std::vector<Mistake>& list) {
  if (!right.c.model.label || right.inputs.theta.size() == 0) return;
  const auto add = [&](const char* message, bool drops_noise) {
    const auto make = [drops_noise](Program& p) {
      p.inputs.sample = [drops_noise, sample = p.inputs.sample, label = p.c.model.label, theta = p.inputs.theta](
                            std::uint64_t row, Sample& out) {
        sample(row, out);
        const double unrounded = label(Lanes(dot(out.arrays[0], theta)), Lanes(0.0))[0];
        if (drops_noise || to_binary32(unrounded) == out.label) out.label = unrounded;
      };
    };
    list.push_back({{"recomputed-labels", message}, make, false});
  };
  add("matches if the labels are recomputed from θ in double; labels.npy holds them rounded to binary32, so read "
      "them from there",
      false);
  add("matches if the labels are recomputed from θ, without their noise; read them from labels.npy", true);
}

}  // namespace

Diagnosis step_scale_diagnosis(double scale) {
  const char* cause = scale == 0.5 ? "a ½ in the loss, or a factor 2 missing from its gradient"
                      : scale == 2 ? "the case's loss has a ½ that yours lacks, or the step is applied twice"
                                   : "a constant factor in the loss, or another learning rate";
  return {"step-scale", fmt::format("matches if the step is {:#.{}g} times the case's: {}. If that is meant, "
                                    "multiply the case's step_size by it",
                                    scale, std::abs(scale - 1) < 1e-3 ? 12 : 4, cause)};
}

std::vector<Mistake> other_conventions(const Case& c) {
  std::vector<Mistake> list;
  const std::size_t r = c.model.rank;
  for (const int differences : {1, 2}) {
    for (const Gradient gradient : {Gradient::euclidean, Gradient::riemannian, Gradient::canonical}) {
      for (std::size_t k = 0; k < retraction_names.size(); ++k) {
        const Update other{gradient, static_cast<Retraction>(k), c.update.batch};
        const bool new_gradient = gradient != c.update.gradient;
        const bool new_retraction = other.retraction != c.update.retraction;
        if (!other.has_meaning_on(c.model.manifold) || int{new_gradient} + int{new_retraction} != differences)
          continue;
        if (r == 1 && new_gradient &&
            (gradient == Gradient::canonical || c.update.gradient == Gradient::canonical) &&
            gradient != Gradient::euclidean)
          continue;
        if (r == 1 && new_retraction &&
            (other.retraction == Retraction::cayley_plain || (other.retraction == Retraction::qr && new_gradient)))
          continue;
        const bool another_map = new_gradient || family(other.retraction, r) != family(c.update.retraction, r);
        list.push_back({convention_diagnosis(c.update, other), [other](Program& p) { p.c.update = other; },
                        differences == 1 && another_map});
      }
    }
  }
  return list;
}

std::vector<Mistake> known_mistakes(const Program& right) {
  const Case& c = right.c;
  std::vector<Mistake> list;
  list.push_back(
      {{"radius",
        right.radius_sqrt_n
            ? "the states are on the unit sphere; leave out --radius"
            : "matches if the states have the radius √N, not 1. If that is meant, declare it: --radius sqrt-n"},
       [](Program& p) { p.radius_sqrt_n = !p.radius_sqrt_n; },
       false});
  add_scales(c, list);
  const Diagnosis unnormalised{
      "no-normalisation",
      "matches if x + U is kept as it is: the state is never normalised, or the result is discarded"};
  list.push_back({unnormalised, [](Program& p) { p.retracts = false; }});
  for (const auto& more : {other_conventions(c), model_mistakes(c)})
    list.insert(list.end(), more.begin(), more.end());
  list.push_back({{"no-normalisation",
                   "matches plain SGD in R^N: the gradient is not projected and the state is not normalised"},
                  [](Program& p) { p.retracts = false, p.c.update.gradient = Gradient::euclidean; },
                  false});
  list.push_back(
      {{"qr-signs",
        fmt::format(
            "matches QR with columns of either sign: multiply each column of Q by the sign of R's diagonal entry{}",
            c.update.retraction == Retraction::qr ? "" : ", and declare --set update.retraction=qr")},
       [](Program& p) { p.free_signs = true, p.c.update.retraction = Retraction::qr; },
       false});
  if (!repairs(c.update.retraction)) {
    list.push_back({{"no-projection",
                     "matches if the gradient is not projected on the tangent space, which this retraction needs"},
                    [](Program& p) { p.c.update.gradient = Gradient::euclidean; }});
  }
  if (c.model.rank > 1) {
    list.push_back({{"gradient",
                     "matches Grassmann's projection G − XXᵀG, which drops the turn within X's span; the Stiefel "
                     "manifold's is G − ½X(XᵀG + GᵀX)"},
                    [](Program& p) { p.grassmann = true; }});
  }
  add_offsets(c, right.inputs, list);
  add_recomputed_labels(right, list);
  if (c.dynamics.kind == Dynamics::Kind::langevin) {
    list.push_back(
        {{"no-projection", "matches if the noise is added after the projection; project it with the gradient"},
         [](Program& p) { p.projects_noise = false; },
         false});
    const double h = right.inputs.step_size(1);
    for (const double factor : {2.0, 0.5, 1e100, 1 / (c.dynamics.beta * c.dynamics.beta), 1 / h, h}) {
      list.push_back(
          {{"temperature",
            factor == 1e100 ? "matches if no noise is added: this is the gradient flow"
                            : fmt::format("matches if β is {} times the case's; the noise is √(2h/β)·Ξ", factor)},
           [factor](Program& p) { p.c.dynamics.beta *= factor; },
           factor == 2});
    }
  }
  add_dropped(c, list);
  return list;
}

}  // namespace sgdref
