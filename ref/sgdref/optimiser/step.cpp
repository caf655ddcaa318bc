#include "sgdref/optimiser/step.hpp"

#include "sgdref/base/limits.hpp"

namespace sgdref {
namespace {

// The largest piece that divides the batch and keeps its arrays within some megabytes. Tensors come one by one.
std::size_t piece_of(const Case& c, std::uint64_t size) {
  if (!c.model.tensors.empty()) return 1;
  std::uint64_t piece = std::clamp<std::uint64_t>((1 << 18) / std::max(c.dimension, c.model.rank), 1, size);
  while (size % piece != 0) --piece;
  return piece;
}

}  // namespace

Step::Step(const Case& described, const Inputs& given, BatchReader& reader, Occasion occasion)
    : c(described),
      inputs(given),
      eta(number("eta", std::cref(given.step_size))),
      reader_(&reader),
      occasion_(occasion) {
  for (const Parameter& p : c.parameters()) parameters.push_back({p, Value::variable(p.name, p.rows, p.columns)});
}

bool Step::when(std::function<bool(const Occasion&)> question) {
  const bool answer = question(occasion_);
  guards.push_back({std::move(question), answer});
  return answer;
}

Value Step::input(std::string name, std::size_t rows, std::size_t columns,
                  std::function<void(std::uint64_t t, Matrix<double>& entries)> read) {
  const auto source = [read = std::move(read),
                       entries = std::make_shared<Matrix<double>>(rows, columns)](const Moment& moment) {
    read(moment.t, *entries);
    return Given{entries.get()};
  };
  return Value::input({std::move(name), source}, rows, columns);
}

Value Step::number(std::string name, std::function<double(std::uint64_t t)> of_step) {
  return math::constant<Value>([&] {
    return input(name, 1, 1, [of_step](std::uint64_t t, Matrix<double>& entries) { entries[0] = of_step(t); });
  });
}

Batch Step::batch(std::uint64_t size, bool fixed) {
  const std::uint64_t count = samples(size);
  const std::size_t piece = in_one_piece && c.model.tensors.empty() ? count : piece_of(c, count);
  if (c.sample_entries() * static_cast<double>(piece) > limits::sample_entries && piece > 1)
    refuse("{}: in FP8 a batch is held whole, and this one has more than {} entries", c.name,
           limits::sample_entries);
  Batch batch{.loop = {++loops_, count / piece}};
  const auto take = [=, reader = reader_, steps = reuse](const Moment& moment) {
    reader->take((fixed ? 0 : (moment.t - 1) / steps * size) + moment.piece * piece, piece, moment.t, size > 1);
    return reader;
  };
  const std::vector<int> orders = c.model.orders();
  for (std::size_t k = 0; k < orders.size(); ++k) {
    const auto entries = static_cast<std::size_t>(c.shortcut ? c.N() * static_cast<double>(c.model.rank)
                                                             : math::power(c.N(), orders[k]));
    const auto read = [take, k](const Moment& moment) { return take(moment)->array(k); };
    batch.arrays.at(k) = Value::input({k == 0 ? "samples" : "samples_2", read}, entries, piece, batch.loop);
  }
  const auto read = [take](const Moment& moment) { return take(moment)->labels(); };
  batch.labels = Value::input({"labels", read}, 1, piece, batch.loop);
  return batch;
}

const Batch& Step::whole_batch() {
  const auto [place, is_new] = whole_.try_emplace(recorder.zone.model);
  Batch& batch = place->second;
  if (!is_new) return batch;
  const std::uint64_t count = samples(c.update.batch);
  // Its reader is its own, since a loop over pieces may be under way.
  const auto take = [count, size = c.update.batch, steps = reuse,
                     reader = std::make_shared<BatchReader>(inputs)](const Moment& moment) {
    reader->take((moment.t - 1) / steps * size, count, moment.t, true);
    return reader;
  };
  const auto input_of = [&](const char* what, std::size_t rows, const Value::Source& read) {
    return Value::input({fmt::format("{} {} {}", what, count, recorder.zone.model), read}, rows, count);
  };
  const auto entries = static_cast<std::size_t>(std::max(c.sample_entries(), 1.0));
  const auto read = [take](const Moment& moment) {
    Given given = take(moment)->array(0);
    given.version = 0;  // which other recordings' readers count in their own way
    return given;
  };
  batch.arrays[0] = input_of("batch", entries, read);
  batch.labels =
      input_of("labels", 1, [take](const Moment& moment) { return Given{take(moment)->labels().entries}; });
  batch.constants = inputs.constants.get();
  const Scoped<bool> wide(recorder.zone.constant, true);
  batch.unrounded = input_of("unrounded", entries, read);
  return batch;
}

std::uint64_t Step::samples(std::uint64_t size) {
  if (!inputs.samples_at) return size;
  const std::uint64_t count = inputs.samples_at(occasion_.t);
  when([count, given = &inputs](const Occasion& occasion) { return given->samples_at(occasion.t) == count; });
  return std::min(count, size);
}

Value& Step::buffer(const Parameter& p, const std::string& name) {
  const std::string key = p.name + '.' + name;
  Buffer& held = buffers[key];
  if (!held.before) held.before = held.now = Value::variable(key, p.rows, p.columns);
  return held.now;
}

Values Step::all(Value Trained::*member) const {
  Values values;
  for (const Trained& p : parameters) values.push_back(p.*member);
  return values;
}

Value Step::norm_of_G() const {
  const Value G = flat(c.parameters().table_of(all(&Trained::G)));
  return allow(Allowance::norm_of_errors, column_norms(allow(Allowance::held_exactly, G)), {G});
}

}  // namespace sgdref
