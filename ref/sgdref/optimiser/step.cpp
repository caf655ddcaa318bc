#include "sgdref/optimiser/step.hpp"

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
  const std::size_t piece = piece_of(c, size);
  Batch batch{.loop = {++loops_, size / piece}};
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
