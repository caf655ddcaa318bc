#include "sgdref/optimiser/rule.hpp"

#include "sgdref/model/custom.hpp"
#include "sgdref/optimiser/momentum.hpp"
#include "sgdref/optimiser/project.hpp"

namespace sgdref::stages {
namespace {

// A recipe's lines, at work on one parameter.
class Application {
 public:
  Application(Step& step, Trained& p, const Rule::Recipe& recipe)
      : step_(&step), p_(&p), lines_(recipe.lines.get()) {
    for (const Line& line : lines_->lines) {
      if (!line.target.empty()) scope_.on_demand[line.target] = [this, &line] { return buffer(line.target); };
    }
    if (recipe.name.empty()) name_the_inputs();
    for (const auto& [name, setting] : recipe.settings) scope_.on_demand[name] = setting;
    scope_.on_demand["t"] = [&step] { return Tensor::setting(step.t()); };
    scope_.on_demand["first"] = [&step] { return Tensor::number(step.is_first() ? 1 : 0); };
    const Tensor eta = Tensor::setting(step.eta);
    scope_.names["eta"] =
        recipe.rate == 1 && !recipe.rates ? eta : eta * Tensor::setting(recipe.rates.or_fixed(recipe.rate));
    scope_.names["x"] = tensor_of(p, p.x);
    // To an optimiser a gradient is numbers, and no formula that it might expand.
    scope_.names["g"] = tensor_of(p, allow(Allowance::counted_as_numbers, p.G, {}, {1}));
    add_operations_of_the_space();
  }
  Application(const Application&) = delete;  // its scope refers to it
  Application& operator=(const Application&) = delete;

  // A buffer that the first step only sets is one all the same, if a later step reads it.
  void keep_buffers_of(Application&& later) {
    later.scope_.names["first"] = Tensor::number(0);
    later.record();
    buffers_ = later.buffers_;
  }

  void record() {
    {
      const Scoped<bool> by_shadows(recorder.measures_products, true);
      scope_.run(*lines_);
    }
    for (const std::string& name : buffers_) step_->buffer(*p_, name) = settled(final_value(name));
    const Value x = settled(final_value("x"));
    // Where the rule ends in retract(x, u), the stage Retract takes that move, and gives it the space's own test.
    if (move_ && &scope_.names["x"].array.value.node() == &retracted_.node()) {
      p_->U = allow(Allowance::free_if_unbounded, move_);
    } else {
      p_->U = x - p_->x;
      p_->has_landed = true;
    }
    if (transports_) Momentum::remember_for_carrying(*step_, *p_, p_->U, step_->c.update.retraction);
    if (p_->has_landed) p_->x = without_overflow(allow(Allowance::free_if_unbounded, x));
  }

 private:
  Tensor buffer(const std::string& name) {
    buffers_.insert(name);
    return tensor_of(*p_, step_->buffer(*p_, name));
  }

  Value final_value(const std::string& name) {
    const Object& value = scope_.names.at(name);
    const Shape& shape = value.array.shape;
    const auto fits = [](std::uint64_t own, std::uint64_t whole) { return own == whole || own == 1; };
    if (value.kind != Object::Kind::array || shape.size() > p_->shape.size() ||
        (name == "x" && shape != p_->shape) ||
        !std::equal(shape.rbegin(), shape.rend(), p_->shape.rbegin(), fits)) {
      const auto line = std::find_if(lines_->lines.rbegin(), lines_->lines.rend(),
                                     [&](const Line& l) { return l.target == name; });
      lines_->refuse_at(*line, 1,
                        fmt::format("{} must keep the shape {} of {}, and this has {}", name, shape_text(p_->shape),
                                    p_->name, shape_text(shape)));
    }
    const Scoped<bool> in_its_zone(recorder.zone.measured, value.array.value.node().zone.measured);
    return value_of(*p_, value.array);
  }

  // A built-in model calls its features a and its labels y.
  void name_the_inputs() {
    const Case& c = step_->c;
    if (!c.model.tensors.empty()) return;
    const Batch& batch = step_->whole_batch();
    if (c.model.custom) return c.model.custom->name_data(batch, scope_);
    scope_.on_demand["a"] = [&] { return Tensor::data(batch.arrays[0], checked({batch.width(), c.dimension})); };
    if (c.model.labelled) scope_.on_demand["y"] = [&batch] { return Tensor::data(batch.labels, {batch.width()}); };
  }

  // These are bounded as the stages that have them are, outside any measured zone.
  template <class Work>
  void add_operation(const char* name, const Work& work) {
    scope_.functions[name] = [this, work](Arguments& in) -> Object {
      const auto argument = [&](const char* its_name) { return settled(value_of(*p_, in.tensor(its_name))); };
      return tensor_of(*p_, work(in, argument));
    };
  }

  static Scoped<bool> by_the_rule() { return {recorder.measures_products, false}; }

  void add_operations_of_the_space() {
    const Update& update = step_->c.update;
    add_operation("project", [this, &update](Arguments& /*in*/, const auto& argument) {
      const Value x = argument("x");
      const Value v = argument("v");
      const auto outside = by_the_rule();
      return Project{update.gradient, update.retraction}.projected(p_->space, x, v);
    });
    add_operation("squared_length", [this, &update](Arguments& /*in*/, const auto& argument) {
      const Value x = argument("x");
      const Value v = argument("v");
      const auto outside = by_the_rule();
      return broadcast(p_->space.squared_length(update.gradient, x, v), p_->rows, p_->columns);
    });
    add_operation("transport", [this, &update](Arguments& /*in*/, const auto& argument) {
      if (update.retraction == Retraction::qr_any_sign)
        refuse("the retraction 'qr-any-sign' may turn a column round");
      const Value m = argument("m");
      const auto outside = by_the_rule();
      return is_carried() ? Momentum::carry(*step_, *p_, m, update.retraction) : m;
    });
    add_operation("blend", [this](Arguments& in, const auto& argument) {
      const Value mu = reshaped(in.tensor("mu"), {}).value;
      const Value m = argument("m");
      const Value g = argument("g");
      const auto outside = by_the_rule();
      return Momentum::blend(mu, m, g, is_carried() ? p_->space.columns_of_a_point(p_->columns) : 0);
    });
    transports_ = lines_->mentions("transport") && is_carried();
    scope_.functions["retract"] = [this](Arguments& in) -> Object {
      const Tensor from = in.tensor("x");
      const Value x = settled(value_of(*p_, from));
      const Value u = settled(value_of(*p_, in.tensor("u")));
      const auto outside = by_the_rule();
      const Tensor y = tensor_of(*p_, retracted(x, u));
      if (&from.value.node() == &start_.node()) std::tie(move_, retracted_) = std::tie(u, y.value);
      return y;
    };
    start_ = scope_.names["x"].array.value;
  }

  [[nodiscard]] bool is_carried() const {
    return p_->space.constrained() && step_->c.update.gradient != Gradient::euclidean;
  }

  // A factorisation has no bound for each entry. So one that the rule goes on to use gets the bound in norm for
  // each: 32 roundings, and the errors of x + u.
  [[nodiscard]] Value retracted(const Value& x, const Value& u) const {
    const Retraction kind = step_->c.update.retraction;
    Value y = p_->space.retract(kind, x, u);
    if (p_->space.point_test(kind).compare != PointTest::Compare::span) return y;
    const Value z = x + u;
    const Value ones = broadcast(Value(1.0), y.rows(), y.columns());
    return allow(Allowance::other_forms, allow(Allowance::held_exactly, y), {ones}, {32}) +
           2.0 * (z - allow(Allowance::held_exactly, z));
  }

  Step* step_;
  Trained* p_;
  const Lines* lines_;
  Scope scope_;
  std::set<std::string> buffers_;  // the names that were read before they were set
  bool transports_ = false;
  Value start_;             // x as the lines first see it
  Value move_, retracted_;  // of the last retraction from there
};

}  // namespace

void Rule::record(Step& step) const {
  for (std::size_t k = 0; k < recipes.size(); ++k) {
    try {
      Application application(step, step.parameters[k], recipes[k]);
      if (recipes[k].lines->mentions("first") && step.is_first()) {
        Step later = step;
        application.keep_buffers_of({later, later.parameters[k], recipes[k]});
      }
      application.record();
    } catch (const InputError& error) {
      if (recipes.size() == 1) throw;
      refuse("{} (for the parameter {})", error.what(), step.parameters[k].name);
    }
  }
}

}  // namespace sgdref::stages
