// Edits of what happens to the tensors of any model between its gradient and its step, and of a custom model's
// samples. Each is tried on all tensors, and on those that are wrong.
#include "sgdref/diagnosis/changes.hpp"
#include "sgdref/model/custom.hpp"

namespace sgdref {
namespace {

bool is_chosen(const Words& tensors, const Parameter& p) {
  return tensors.empty() || std::ranges::count(tensors, p.name) > 0;
}

Change on_gradients(const Words& tensors, const std::function<void(Step&, Trained&)>& change,
                    bool remembers = false) {
  const auto record = [=](Step& step) {
    for (Trained& p : step.parameters) {
      if (is_chosen(tensors, p)) change(step, p);
    }
  };
  return on_the_gradient({record, remembers});
}

Change scaling_steps(const Words& tensors, double factor, std::uint64_t onset = 1) {
  return [=](Claim& claim) {
    const auto of_step = [=](std::uint64_t t) { return t >= onset ? factor : 1; };
    const auto scale = [=](Trained& p) {
      if (is_chosen(tensors, p)) p.U = Step::number(p.name + " factor", of_step) * p.U;
    };
    if (claim.rule() == nullptr) return changing_moves(on_each(scale))(claim);
    change_recipes(claim, tensors, [=](auto& recipe, std::size_t /*k*/) {
      return begin_with(recipe, fmt::format("eta = where(t >= {}, {}, 1)*eta", onset, factor)), true;
    });
  };
}

Change scaling_gradients(const Words& tensors, double factor, std::uint64_t onset = 1) {
  return on_gradients(tensors, [=](Step& /*step*/, Trained& p) {
    p.G = Step::number(p.name + " share", [=](std::uint64_t t) { return t >= onset ? factor : 1; }) * p.G;
  });
}

// Each wrong tensor has a factor of its own, from the first bad step on.
void add_own_factors(const std::map<std::string, double>& measured, std::uint64_t onset, const Topic& topic,
                     const char* what, Change (*scaling)(const Words&, double, std::uint64_t)) {
  if (measured.empty() || measured.size() > 6 || (measured.size() == 1 && onset == 1)) return;
  const auto at = [=, slot = topic.slot, id = topic.id](const Family::Values& v) {
    Words parts;
    std::vector<Change> changes;
    for (std::size_t k = 0; const auto& entry : measured) {
      parts.push_back(fmt::format("{:.6g} times the case's for {}", v[k], entry.first));
      changes.push_back(scaling({entry.first}, v[k++], onset));
    }
    const std::string since = onset > 1 ? fmt::format("from step {} on ", onset) : "";
    const auto all = [changes](Claim& p) {
      for (const Change& change : changes) change(p);
    };
    return Edit{slot, {id, fmt::format("matches if {}the {} is {}", since, what, listed(parts))}, {}, all};
  };
  Family::Values start;
  for (const auto& entry : measured) start.push_back(entry.second);
  topic.offer.families.push_back({.slot = topic.slot, .starts = {start}, .at = at, .is_measured = true});
}

// At those steps the optimiser forgets its buffers, its count t, or both.
Change restarting(const std::function<std::uint64_t(std::uint64_t t)>& count, bool of_buffers, bool of_count) {
  return [=](Claim& claim) {
    const auto forget = [count, names = claim.buffer_names()](Step& step) {
      if (!step.when([count](const Occasion& now) { return now.t > 1 && count(now.t) == 1; })) return;
      for (const Trained& p : step.parameters) {
        for (const std::string& name : names) {
          if (!name.starts_with(p.name + '.') || name.ends_with(".before") || name.ends_with(".move")) continue;
          Value& buffer = step.buffer(p, name.substr(p.name.size() + 1));
          buffer = 0.0 * buffer;
        }
      }
    };
    if (of_buffers) claim.stages.insert(required<stages::MeanGradient>(claim) + 1, stages::Custom{forget});
    if (!of_count) return;
    change_recipes(claim, {}, [&count](auto& recipe, std::size_t /*k*/) {
      const auto of_step = [count](std::uint64_t t) { return static_cast<double>(count(t)); };
      recipe.settings["count"] = [of_step] { return Tensor::setting(Step::number("count", of_step)); };
      return recipe.lines->mentions("t") && (begin_with(recipe, "t = count"), true);
    });
  };
}

void add_gradient_edits(const Claim& claim, const Words& tensors, Offer& offer) {
  const std::string matches = "matches if " + for_tensors(tensors);
  Topic{offer, Slot::gradient, "momentum"}.add(
      matches + "each gradient is added to all earlier ones, as when zero_grad is never called",
      on_gradients(
          tensors, [](Step& step, Trained& p) { p.G = step.buffer(p, "sum") = step.buffer(p, "sum") + p.G; },
          true));
  Topic{offer, Slot::gradient, "stale-value"}.add(
      matches + "each step takes the gradient of the step before, and the first takes none",
      on_gradients(
          tensors, [](Step& step, Trained& p) { std::swap(p.G, step.buffer(p, "last")); }, true));
  const auto penalty = [tensors](bool is_l1) {
    return [=](double v) {
      return on_gradients(
          tensors, [=](Step& /*step*/, Trained& p) { p.G = p.G + v * (is_l1 ? math::by_sign(p.x, -1, 1) : p.x); });
    };
  };
  const Topic decay{offer, Slot::gradient, "weight-decay"};
  decay
      .fit(matches + "the gradient has %v times the weights added, as by a penalty in the loss", {1e-2}, {},
           penalty(false))
      .positive = false;
  decay.fit(matches + "the loss has an L1 penalty of %v", {1e-2}, {}, penalty(true));
  offer.families.push_back(gradient_scales(claim, tensors));
  offer.families.back().slot = Slot::gradient;
}

// The entries where moves(p) is not positive keep their values and their buffers.
Change sparing(const std::function<Value(const Trained&)>& moves) {
  const auto record = [moves](Step& step) {
    for (Trained& p : step.parameters) {
      const Value mask = moves(p);
      p.x = choose(mask, p.x, Value::variable(p.name, p.rows, p.columns));
      for (auto& [name, buffer] : step.buffers) {
        if (name.starts_with(p.name + '.') && !name.ends_with(".exact"))
          buffer.now = choose(mask, buffer.now, buffer.before);
      }
    }
  };
  return [record](Claim& claim) { claim.stages.emplace_back(stages::Custom{record}); };
}

// A vector loop leaves the last entries of each tensor, in C order, as they were.
Value all_but_remainder(std::size_t width, const Trained& p) {
  Matrix<double> moves(p.size());
  std::fill_n(moves.data(), width == 1 ? p.size() - 1 : p.size() - p.size() % width, 1.0);
  return Value(p.from_c_order(moves));
}

// The loss is taken on each of so many equal pieces of the batch, and their gradients are averaged.
Change in_micro_batches(std::size_t pieces) {
  return [pieces](Claim& claim) {
    Model& model = claim.c.model;
    model.written_gradient = [pieces, whole = model.written_gradient](const Values& x, const Batch& batch) {
      const std::size_t width = batch.width() / pieces;
      if (width * pieces != batch.width()) refuse("the batch has no such pieces");
      Values mean(x.size(), Value(0.0));
      for (std::size_t k = 0; k < pieces; ++k) {
        Batch piece = batch;
        for (Value* A : {piece.arrays.data(), &piece.unrounded}) {
          const Scoped<Zone> as_read(recorder.zone, A->node().zone);
          *A = columns_of(*A, k * width, width);
        }
        const Values G = whole(x, piece);
        for (std::size_t j = 0; j < G.size(); ++j) mean[j] = mean[j] + G[j] / Value(static_cast<double>(pieces));
      }
      return mean;
    };
  };
}

// The model's gradient is taken at the weights that the log has a step earlier.
Change at_earlier_weights(const Suspects::Reader& earlier) {
  return [earlier](Claim& claim) {
    Stage& stage = *required<stages::MeanGradient>(claim);
    const auto record = [earlier, inner = stage](Step& step) {
      const Values x = step.all(&Trained::x);
      for (Trained& p : step.parameters) p.x = from_the_log(p, "_earlier", earlier);
      record_stage(inner, step);
      for (std::size_t k = 0; k < x.size(); ++k) step.parameters[k].x = x[k];
    };
    claim.stages.insert(required<stages::MeanGradient>(claim) + 1, stages::Custom{record, false, true});
  };
}

}  // namespace

Family gradient_scales(const Claim& claim, const Words& tensors) {
  const auto B = static_cast<double>(claim.c.update.batch);
  const auto at = [=](const Family::Values& v) {
    const double factor = v[0];
    const char* cause = B > 1 && factor == B       ? ", as when the batch is summed"
                        : B > 1 && factor == 1 / B ? ", as when it is divided by the batch size once more"
                                                   : "";
    return Edit{Slot::scale,
                {factor == B    ? "summed-batch"
                 : factor == -1 ? "sign"
                                : "gradient-scale",
                 fmt::format("matches if {}the gradient is {:.6g} times the case's{}", for_tensors(tensors), factor,
                             cause)},
                {},
                scaling_gradients(tensors, factor)};
  };
  return {.slot = Slot::scale, .starts = {{1}}, .at = at, .likely = {B, 1 / B, (B - 1) / B, B / (B - 1)}};
}

void tensor_step_edits(const Suspects& suspects, Offer& offer) {
  if (const std::uint64_t onset = suspects.onset; onset > 1)
    Topic{offer, Slot::schedule, "schedule"}.fit(
        fmt::format("matches if from step {} on the step size is %v times the case's", onset), {1}, {},
        [onset](double v) { return scaling_steps({}, v, onset); });
  add_own_factors(suspects.move_factors, suspects.onset, {offer, Slot::tensor_step, "step-scale"}, "step",
                  scaling_steps);
  add_own_factors(suspects.gradient_factors, suspects.onset, {offer, Slot::gradient, "gradient-scale"}, "gradient",
                  scaling_gradients);
  for (const Words& tensors : suspects.finer_choices()) {
    if (tensors.empty()) continue;
    const std::string matches = "matches if " + for_tensors(tensors);
    Topic{offer, Slot::tensor_step, "frozen"}.add(matches + "no step is taken", scaling_steps(tensors, 0));
    const auto scaled = [tensors](double v) { return scaling_steps(tensors, v); };
    Topic{offer, Slot::tensor_step, "step-scale"}
        .fit(matches + "the step is %v times the case's", {1}, {}, scaled)
        .positive = false;
  }
}

// Once, at the first bad step, as after a checkpoint; or every so many steps, as at each epoch.
void restart_edits(const Claim& claim, const Suspects& suspects, Offer& offer) {
  if (!claim.remembers() && !claim.buffers_are_known) return;
  const auto add = [&](const std::string& when, const std::function<std::uint64_t(std::uint64_t)>& count) {
    const auto add_one = [&](const char* what, bool of_buffers, bool of_count) {
      Topic{offer, Slot::restart, "restart"}.add(fmt::format("matches if {} again {}", what, when),
                                                 restarting(count, of_buffers, of_count));
      offer.edits.back().is_general = true;
    };
    add_one("the optimiser's buffers start at zero", true, false);
    if (claim.rule() == nullptr) return;
    add_one("the optimiser's count t starts at 1", false, true);
    add_one("the optimiser's buffers and its count t start", true, true);
  };
  const std::uint64_t onset = suspects.onset;
  if (onset > 2)
    add(fmt::format("at step {}", onset), [onset](std::uint64_t t) { return t < onset ? t : t - onset + 1; });
  // Another mistake may fail the steps before the first restart.
  const bool is_seen = onset > 2;
  for (std::uint64_t n = is_seen ? onset - 1 : 2; is_seen ? n < onset : claim.rule() == nullptr && n <= 12; ++n) {
    if (2 * n < claim.c.steps)
      add(fmt::format("after every {} steps", n), [n](std::uint64_t t) { return (t - 1) % n + 1; });
  }
}

void tensor_edits(const Claim& claim, const Suspects& suspects, Offer& offer) {
  for (const Words& tensors : suspects.choices()) add_gradient_edits(claim, tensors, offer);
  if (suspects.earlier_state)
    Topic{offer, Slot::look_ahead, "stale-value"}.add(
        "matches if the gradient is taken at the weights of the step before",
        at_earlier_weights(suspects.earlier_state));
  if (!claim.c.model.custom) return;
  for (const Words& tensors : suspects.choices()) {
    Topic{offer, Slot::loops, "optimiser"}.add(
        "matches if " + for_tensors(tensors) +
            "the update skips the entries whose gradient is zero, as a sparse optimiser does",
        sparing([tensors](const Trained& p) {
          return is_chosen(tensors, p) ? math::by_sign(p.G, 1, 1) : broadcast(Value(1.0), p.rows, p.columns);
        }));
    offer.edits.back().is_general = true;
  }
  for (const std::size_t width : {1, 2, 4, 8, 16, 32}) {
    Topic{offer, Slot::loops, "dropped-coordinates"}.add(
        width == 1
            ? "matches if the update misses the last entry of each tensor: check the loop's bound"
            : fmt::format(
                  "matches if the update misses the entries of each tensor that are left over after groups of {}",
                  width),
        sparing(std::bind_front(all_but_remainder, width)));
    offer.edits.back().may_be_right = true;
  }
}

void custom_sample_edits(const Claim& claim, Offer& offer) {
  const std::uint64_t B = claim.c.update.batch;
  const std::uint64_t rows = claim.c.sample_rows();
  const std::vector<CustomModel::Named>& inputs = claim.c.model.custom->inputs;
  for (std::size_t k = 0, first = 0; k < inputs.size() && inputs.size() > 1;
       first += entries_in(inputs[k++].shape)) {
    const auto add = [&](const char* which, const RowMap& other) {
      const auto mix = [=, size = entries_in(inputs[k].shape)](auto& sample, std::uint64_t row, Sample& out) {
        Sample taken;
        sample(other(row) % rows, taken);
        sample(row, out);
        std::copy_n(taken.arrays[0].data() + first, size, out.arrays[0].data() + first);
      };
      Topic{offer, Slot::samples, "sample-offset"}.add(
          fmt::format("matches if each sample has the {} of {}", inputs[k].name, which),
          misreading(&Inputs::sample, mix));
    };
    add("the next row", [](std::uint64_t row) { return row + 1; });
    add("the row before", [rows](std::uint64_t row) { return row + rows - 1; });
    add("the next batch", [B](std::uint64_t row) { return row + B; });
    add("the batch before", [B](std::uint64_t row) { return row < B ? row : row - B; });
    add("the first batch", [B](std::uint64_t row) { return row % B; });
    if (!claim.inputs.rows) continue;
    Topic{offer, Slot::samples, "sample-order"}.add(
        fmt::format("matches if {} keeps its first order when the other inputs are shuffled", inputs[k].name),
        leaving_unshuffled([first, size = entries_in(inputs[k].shape)](const Sample& from, Sample& out) {
          std::copy_n(from.arrays[0].data() + first, size, out.arrays[0].data() + first);
        }));
  }
  for (const std::size_t pieces : {2, 3, 4}) {
    if (B % pieces != 0) continue;
    Topic{offer, Slot::gradient, "batch"}.add(
        fmt::format("matches if the loss is taken on each of {} equal pieces of the batch, and then averaged",
                    pieces),
        in_micro_batches(pieces));
    offer.edits.back().is_general = true;
  }
  for (const std::uint64_t kept : std::set{B - 1, B - B % 4, B - B % 8, B / 2}) {
    for (const bool from_the_end : {false, true}) {
      if (kept == 0 || kept == B || claim.inputs.samples_at) continue;
      const auto leave_out = [=](Claim& p) {
        p.inputs.samples_at = [kept](std::uint64_t /*t*/) { return kept; };
        p.inputs.rows = [=, row = p.inputs.rows](std::uint64_t k) {
          return k += from_the_end ? B - kept : 0, row ? row(k) : k;
        };
      };
      Topic{offer, Slot::samples, "batch"}.add(
          fmt::format("matches if each step takes only the {} {} of its {} samples",
                      from_the_end ? "last" : "first", kept, B),
          leave_out);
    }
  }
}

}  // namespace sgdref
