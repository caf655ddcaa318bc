// Edits of which samples a step takes, and of what is done to them first.
#include "sgdref/diagnosis/changes.hpp"

namespace sgdref {
namespace {

Change altering_samples(const std::function<void(Sample&)>& alter) {
  return misreading(&Inputs::sample, [alter](auto& sample, std::uint64_t row, Sample& out) {
    sample(row, out);
    alter(out);
  });
}

// The k-th sample that the program uses is the case's place(k)-th. Unlike `taking_rows`, it does not wrap round.
Change taking_places(const RowMap& place) {
  return misreading(&Inputs::rows, [place](auto& row, std::uint64_t k) { return row ? row(place(k)) : place(k); });
}

void add_offsets(const Case& c, Offer& offer) {
  const std::uint64_t B = c.update.batch;
  const std::uint64_t rows = c.sample_rows();
  if (c.dynamics.full_batch() || rows <= B) return;
  const auto add = [&](const char* message, const RowMap& choose) {
    Topic{offer, Slot::samples, "sample-offset"}.add(message, taking_rows(c, choose));
  };
  add("matches if step t takes the sample of step t + 1; row t − 1 drives step t",
      [B](std::uint64_t row) { return row + B; });
  add("matches if step t takes the sample of step t − 1; row t − 1 drives step t",
      [=](std::uint64_t row) { return row + rows - B; });
  add("matches if step t takes the sample of step t − 1, and step 1 its own",
      [B](std::uint64_t row) { return row < B ? row : row - B; });
  add("matches if every step takes the first sample: the index does not advance",
      [B](std::uint64_t row) { return row % B; });
  add("matches if the samples are taken in reverse order", [rows](std::uint64_t row) { return rows - 1 - row; });
  if (B == 1) return;
  add("matches if each step takes only the first sample of its batch",
      [B](std::uint64_t row) { return row / B * B; });
  add("matches if the batch slides by one row a step, not by its size",
      [B](std::uint64_t row) { return row / B + row % B; });
}

void add_label_offsets(const Case& c, Offer& offer) {
  const std::uint64_t rows = c.sample_rows();
  if (!c.model.labelled || rows == 1) return;
  for (const std::uint64_t shift : {std::uint64_t{1}, rows - 1}) {
    const auto pair_wrongly = [shift, rows](auto& sample, std::uint64_t row, Sample& out) {
      sample((row + shift) % rows, out);
      const double label = out.label;
      sample(row, out);
      out.label = label;
    };
    Topic{offer, Slot::labels, "sample-offset"}.add(
        fmt::format("matches if each sample is paired with the label of the row {} it",
                    shift == 1 ? "after" : "before"),
        misreading(&Inputs::sample, pair_wrongly));
  }
}

void add_recomputed_labels(const Claim& right, Offer& offer) {
  if (!right.c.model.label || right.inputs.theta.size() == 0) return;
  const auto noiseless = [label = right.c.model.label,
                          theta = std::make_shared<Matrix<double>>(right.inputs.theta)](const Sample& sample) {
    return label(Lanes(dot(sample.arrays[0], *theta)), Lanes(0.0))[0];
  };
  // The first labels tell whether they have noise, have only been rounded, or would not change at all.
  bool noisy = false;
  bool changed = false;
  Sample sample;
  for (std::uint64_t row = 0; row < std::min<std::uint64_t>(right.c.sample_rows(), 16); ++row) {
    right.inputs.sample(row, sample);
    const double exact = noiseless(sample);
    changed = changed || std::abs(exact - sample.label) > 1e-12;
    noisy = noisy || std::abs(exact - sample.label) > 0x1p-23 * std::abs(exact) + 1e-12;
  }
  if (!changed) return;
  Topic{offer, Slot::labels, "recomputed-labels"}.add(
      noisy ? "matches if the labels are recomputed from θ, without their noise; read them from labels.npy"
            : "matches if the labels are recomputed from θ in double; labels.npy holds them rounded to "
              "binary32, so read them from there",
      altering_samples([noiseless](Sample& out) { out.label = noiseless(out); }));
}

void add_other_batches(const Claim& claim, Offer& offer) {
  const Case& c = claim.c;
  const std::uint64_t B = c.update.batch;
  const Topic batch{offer, Slot::samples, "batch"};
  const Topic offset{offer, Slot::samples, "sample-offset"};
  for (const std::uint64_t other : {1, 2, 4, 8}) {
    if (other == B || (other > B && !claim.inputs.drawn)) continue;
    batch.set(fmt::format("matches if the batch size is {}, not {}", other, B),
              {fmt::format("update.batch={}", other)});
  }
  for (const std::uint64_t k : {1, 2, 3, 4, 5}) {
    if (k == c.reuse || (k < c.reuse && !claim.inputs.drawn)) continue;
    batch.set("matches if each batch serves " + (k == 1 ? "one step" : fmt::format("{} steps", k)),
              {fmt::format("update.reuse={}", k)});
  }
  if (claim.inputs.rows) offset.add("matches if rows.npy is ignored", [](Claim& p) { p.inputs.rows = nullptr; });
  if (B == 1) return;
  batch.add("matches if each step takes only the last sample of its batch",
            taking_rows(c, [B](std::uint64_t row) { return row / B * B + B - 1; }));
  batch.add(
      "matches if step t takes the rows t − 1, t − 1 + T, t − 1 + 2T, …: the batches are the columns of the "
      "samples, not their rows",
      taking_rows(c, [B, T = c.sample_rows() / B](std::uint64_t row) { return row / B + row % B * T; }));
  offset.add("matches if every batch starts one row late",
             taking_rows(c, [](std::uint64_t row) { return row + 1; }));
  for (const std::uint64_t first : {0, 1}) {
    const auto leave_out = [=](Claim& p) {
      stage_in<stages::MeanGradient>(p).batch = B - 1;
      if (p.find<stages::LookAhead>() != p.stages.end()) stage_in<stages::LookAhead>(p).gradient.batch = B - 1;
      taking_places([=](std::uint64_t k) { return k / (B - 1) * B + k % (B - 1) + first; })(p);
    };
    batch.add(
        fmt::format("matches if each step leaves out the {} sample of its batch", first == 1 ? "first" : "last"),
        leave_out);
  }
}

void add_late_and_early(const Case& c, Offer& offer) {
  const std::uint64_t B = c.update.batch;
  // Unlike the common offset, this one needs samples beyond those of the case.
  Topic{offer, Slot::samples, "sample-offset"}.add(
      "matches if step t takes the sample of step t + 1; row t − 1 drives step t",
      taking_places([B](std::uint64_t k) { return k + B; }));
  Topic{offer, Slot::samples, "wrong-start"}.add(
      "matches if the start is logged twice, so that each later row is one step behind", [B](Claim& p) {
        taking_places([B](std::uint64_t k) { return k < B ? k : k - B; })(p);
        p.inputs.step_size = [eta = p.inputs.step_size](std::uint64_t t) { return t == 1 ? 0 : eta(t - 1); };
      });
}

// The mean of (p_k − y_l)² over all pairs k, l has the gradient of (p_k − the mean label)².
void add_broadcast_labels(const Case& c, Offer& offer) {
  const std::uint64_t B = c.update.batch;
  const auto take_means = [B, batch = ~0UL, mean = 0.0](auto& sample, std::uint64_t row, Sample& out) mutable {
    if (std::exchange(batch, row / B) != row / B) {
      DoubleDouble sum;
      for (std::uint64_t k = 0; k < B; ++k) {
        sample(batch * B + k, out);
        sum = sum + DoubleDouble(out.label);
      }
      mean = math::approx(sum) / static_cast<double>(B);
    }
    sample(row, out);
    out.label = mean;
  };
  Topic{offer, Slot::labels, "batch"}.add(
      "matches if each prediction is compared with the mean label of its batch, as when predictions of shape "
      "(B, 1) are broadcast against labels of shape (B,)",
      misreading(&Inputs::sample, take_means));
}

void add_mean_sample(const Case& c, Offer& offer) {
  const auto take_mean = [B = c.update.batch](auto& sample, std::uint64_t row, Sample& out) {
    Sample other;
    sample(row / B * B, out);
    for (std::uint64_t k = 1; k < B; ++k) {
      sample(row / B * B + k, other);
      std::tie(out.arrays[0], out.label) = std::pair(out.arrays[0] + other.arrays[0], out.label + other.label);
    }
    out.arrays[0] = (1 / static_cast<double>(B)) * out.arrays[0];
    out.label /= static_cast<double>(B);
  };
  Topic{offer, Slot::samples, "batch"}.add("matches if the gradient is taken at the mean of the batch's samples",
                                           misreading(&Inputs::sample, take_mean));
  offer.edits.back().is_general = true;
}

void add_altered_labels(Offer& offer) {
  const Topic labels{offer, Slot::labels, "labels"};
  const auto add = [&](const char* text, double (*label)(double y)) {
    labels.add(fmt::format("matches if each label y is taken as {}", text),
               altering_samples([label](Sample& out) { out.label = label(out.label); }));
  };
  add("2y − 1", [](double y) { return 2 * y - 1; });
  add("(y + 1)/2", [](double y) { return (y + 1) / 2; });
  add("1 − y", [](double y) { return 1 - y; });
  add("−y", [](double y) { return -y; });
  add("its sign", [](double y) { return y == 0 ? 0 : std::copysign(1.0, y); });
  add("its whole part", [](double y) { return std::trunc(y); });
  labels.fit("matches if each label is multiplied by %v", {1}, {},
             [](double v) { return altering_samples([v](Sample& out) { out.label *= v; }); });
}

}  // namespace

void common_sample_edits(const Claim& claim, Offer& offer) {
  add_offsets(claim.c, offer);
  add_label_offsets(claim.c, offer);
  add_recomputed_labels(claim, offer);
}

void rarer_sample_edits(const Claim& claim, Offer& offer) {
  const Case& c = claim.c;
  if (!c.dynamics.full_batch()) add_other_batches(claim, offer);
  if (!c.dynamics.full_batch() && c.steps > 1) add_late_and_early(c, offer);
  if (c.model.labelled) add_altered_labels(offer);
  if (c.model.labelled && claim.inputs.rows)
    Topic{offer, Slot::labels, "sample-order"}.add(
        "matches if the labels keep their first order when the samples are shuffled",
        leaving_unshuffled([](const Sample& from, Sample& out) { out.label = from.label; }));
  if (c.model.labelled && c.update.batch > 1 && !claim.inputs.rows) add_broadcast_labels(c, offer);
  if (c.update.batch > 1 && c.update.batch <= 64 && !claim.inputs.rows && c.model.tensors.empty())
    add_mean_sample(c, offer);
  const auto normalise = [](Sample& out) { out.arrays[0] = (1 / norm(out.arrays[0])) * out.arrays[0]; };
  const Topic scale{offer, Slot::input_scale, "input-scale"};
  if (c.model.tensors.empty())
    scale.add("matches if each sample is divided by its norm", altering_samples(normalise));
  const Topic narrower{offer, Slot::precision, "lower-precision"};
  for (const Format& format : {binary32, binary16, bfloat16}) {
    if (format == binary32 && claim.inputs.in_double.empty()) continue;
    for (const bool labels_too : {true, false}) {
      const auto round_inputs = [labels_too, round = Rounder(format, 0)](Sample& out) {
        for (Matrix<double>& A : out.arrays) A.assign([&](double a) { return round(DoubleDouble(a)); }, A);
        if (labels_too) out.label = round(DoubleDouble(out.label));
      };
      const char* also = labels_too && c.model.labelled ? " and the labels" : "";
      narrower.add(fmt::format("matches if the samples{} are rounded to {}", also, format.name()),
                   altering_samples(round_inputs));
    }
  }
}

}  // namespace sgdref
