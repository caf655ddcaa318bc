#include "sgdref/model/custom.hpp"

#include <nlohmann/json.hpp>

#include <set>

#include "sgdref/base/limits.hpp"
#include "sgdref/program/derivative.hpp"

namespace sgdref {
namespace {

using Named = CustomModel::Named;

// What `work` refuses is said of that field.
template <class Work>
auto at_field(const Field& field, const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    field.refuse(error.what());
  }
}

Shape parse_shape(const Field& field) {
  Shape shape;
  if (!field.is_list()) field.refuse("must be a shape, such as [20, 16], or [] for one number");
  if (!field.json().empty()) {
    for (const Field& length : field.list(limits::axes - 1)) shape.push_back(length.integer(1, limits::dimension));
  }
  return at_field(field, [&] { return checked(shape); });
}

// A number, or lists of them that are nested to equal depth.
Shape parse_entries(const Field& field, std::vector<double>& entries) {
  if (!field.is_list()) return entries.push_back(field.number()), Shape{};
  std::optional<Shape> shape;
  for (const Field& item : field.list(limits::json_bytes)) {
    const Shape own = parse_entries(item, entries);
    if (shape && own != shape)
      item.refuse(fmt::format("has the shape {}, and not {}", shape_text(own), shape_text(*shape)));
    shape = own;
  }
  shape.value().insert(shape->begin(), field.json().size());
  return at_field(field, [&] { return checked(*shape); });
}

// Finds the formula's shape, and whether it draws anything, by recording it once.
Named parse_drawing(const Field& field, Scope scope, const std::set<std::string>& random,
                    const Shape& by_default = {}) {
  Named named{.formula = std::make_shared<const Lines>(field)};
  scope.functions = random_functions(
      [&](Law /*law*/, std::size_t count, double /*classes*/) {
        named.is_random = true;
        return Value::variable("", count, 1);
      },
      by_default);
  const Object value = scope.run(*named.formula);
  named.shape = at_field(field, [&] { return value.tensor().shape; });
  for (const std::string& name : random) named.is_random = named.is_random || named.formula->mentions(name);
  return named;
}

// A matrix is held with its points as columns. For free weights those are the rows of the user's array, which is
// how a formula holds it too.
Parameter parse_parameter(const std::string& name, const Field& field) {
  const bool plain = !field.is_object();
  if (!plain) field.allow({"shape", "space", "axis", "start"});
  Parameter p{.name = name, .shape = parse_shape(plain ? field : field["shape"]), .transposed = true};
  if (!plain && field.has("space")) p.space = parse_space(field["space"]);
  const bool has_axis = !plain && field.has("axis");
  if (has_axis && !p.space.constrained())
    field["axis"].refuse("has no meaning without a space that has a constraint");
  const auto last = static_cast<double>(p.shape.size()) - 1;
  if (p.space.constrained()) {
    const double axis = has_axis ? field["axis"].number() : 0;
    if (axis != 0 && axis != -1 && axis != last) field["axis"].refuse("must be the first axis or the last");
    p.transposed = axis != 0;
  }
  p.rows = p.shape.empty() ? 1 : p.transposed ? p.shape.back() : p.shape[0];
  p.columns = entries_in(p.shape) / p.rows;
  if (p.space.constrained() && (p.rows < 2 || p.rows < p.space.columns_of_a_point(p.columns))) {
    field.refuse(fmt::format("the shape {} has no room for {} of length 1 along that axis{}", shape_text(p.shape),
                             p.space.mixes_columns() ? "orthogonal vectors" : "vectors",
                             last == 1 && !p.transposed ? "; for rows, add \"axis\": 1" : ""));
  }
  return p;
}

class ModelReader {
 public:
  explicit ModelReader(const Field& model) {
    model.allow({"kind", "parameters", "inputs", "constants", "loss"});
    const auto limited = within_limits();
    each_in_order(model, "constants",
                  [this](const std::string& name, const Field& field) { add_constant(name, field); });
    each_of(model, "parameters",
            [this](const std::string& name, const Field& field) { add_parameter(name, field); });
    each_in_order(model, "inputs", [this](const std::string& name, const Field& field) { add_input(name, field); });
    if (custom.parameters.empty()) model["parameters"].refuse("must name at least one parameter");
    if (model.has("loss")) custom.loss = std::make_shared<const Lines>(model["loss"]);
  }

  CustomModel custom;

 private:
  // Each name is also that of a file, and some systems do not tell capitals from small letters.
  template <class Add>
  void each_of(const Field& model, const char* key, const Add& add) {
    if (!model.has(key)) return;
    if (!model[key].is_object()) model[key].refuse("must be an object, with an entry for each name");
    for (const auto& item : model[key].json().items()) {
      const std::string& name = item.key();
      if (!is_plain_identifier(name))
        model[key].refuse(
            fmt::format("'{:.40}' is no name that a formula can use: take letters, digits and _", name));
      const bool is_taken = std::ranges::count(Names{"step", "step_size", "rows", "case", "summary"}, name) > 0 ||
                            name.ends_with("_next") || name.ends_with("_tail");
      if (is_taken)
        model[key].refuse(fmt::format("the name '{}' has another meaning in a log; take another", name));
      if (!names_.insert(name).second) model[key].refuse(fmt::format("the name '{}' is used twice", name));
      add(name, model[key][name]);
    }
  }

  // The same for entries that may read those before them. Their order is that of their draws, so it cannot be
  // mended here.
  template <class Add>
  void each_in_order(const Field& model, const char* key, const Add& add) {
    if (!model.has(key)) return;
    for (const auto& item : model[key].json().items()) {
      scope_.on_demand[item.key()] = [name = item.key()]() -> Object {
        refuse("'{:.40}' must be listed before the entries that read it", name);
      };
    }
    each_of(model, key, add);
    scope_.on_demand.clear();
  }

  void add_constant(const std::string& name, const Field& field) {
    const auto is_length = [](const Json& item) { return item.is_number_unsigned() && item > 0; };
    Named constant;
    if (field.is_text()) {
      constant = parse_drawing(field, scope_, random_);
    } else if (field.is_object()) {
      field.allow({"shape"});
      constant.shape = parse_shape(field["shape"]);
    } else if (field.is_list() && std::ranges::all_of(field.json(), is_length)) {
      constant.shape = parse_shape(field);
    } else {
      constant.shape = parse_entries(field, constant.entries);
    }
    constant.name = name;
    if (constant.is_random) random_.insert(name);
    scope_.names[name] = CustomModel::constant_in(constant, nullptr);
    custom.constants.push_back(constant);
  }

  void add_parameter(const std::string& name, const Field& field) {
    const Parameter& p = custom.parameters.emplace_back(parse_parameter(name, field));
    Named start{.is_random = true};
    if (field.is_object() && field.has("start")) {
      const Field given = field["start"];
      start = given.is_text() ? parse_drawing(given, scope_, random_, p.shape) : Named{};
      if (!given.is_text()) start.shape = parse_entries(given, start.entries);
      if (at_field(given, [&] { return common_shape(start.shape, p.shape); }) != p.shape)
        given.refuse(fmt::format("has the shape {}, and the parameter has {}", shape_text(start.shape),
                                 shape_text(p.shape)));
    }
    start.name = name;
    custom.starts.push_back(start);
  }

  void add_input(const std::string& name, const Field& field) {
    const bool is_shape =
        !field.is_text() && !(field.is_list() && !field.json().empty() && field.json()[0].is_string());
    Named input = is_shape ? Named{.shape = parse_shape(field)} : parse_drawing(field, scope_, random_);
    input.name = name;
    scope_.names[name] = Tensor::data(Value::variable(name, entries_in(input.shape), 1), input.shape);
    custom.inputs.push_back(input);
  }

  Scope scope_;
  std::set<std::string> names_;
  std::set<std::string> random_;  // the constants that are drawn
};

Value loss_of(const CustomModel& custom, const Values& x, const Batch& batch) {
  Scope scope{.on_demand = custom.further_names};
  custom.name_data(batch, scope);
  for (std::size_t k = 0; k < x.size(); ++k)
    scope.names[custom.parameters[k].name] = tensor_of(custom.parameters[k], x[k]);
  const Object loss = scope.run(*custom.loss);
  if (loss.kind != Object::Kind::array || loss.array.size() != 1) {
    custom.loss->refuse_at(
        custom.loss->lines.back(), 1,
        fmt::format("the loss must be one number for the batch, and this has the shape {}; take its "
                    "mean(…) or sum(…)",
                    shape_text(loss.array.shape)));
  }
  return loss.array.value;
}

// It refuses only if the step comes to need it.
Value missing_gradient(const std::string& place, const Parameter& p) {
  const auto read = [place, name = p.name](const Moment& /*moment*/) -> Given {
    refuse("{}: has no loss, so only a log with the array '{}.grad' gives that gradient", place, name);
  };
  return Value::input({p.name + ".grad", read}, p.rows, p.columns);
}

}  // namespace

std::size_t CustomModel::sample_size() const {
  std::size_t size = 0;
  for (const Named& input : inputs) size += entries_in(input.shape);
  return size;
}

Tensor CustomModel::constant_in(const Named& constant, const Constants* values) {
  if (constant.shape.empty() && constant.entries.size() == 1) return Tensor::number(constant.entries[0]);
  const std::size_t rows = constant.shape.empty() ? 1 : constant.shape.back();
  const std::size_t columns = entries_in(constant.shape) / rows;
  if (values == nullptr) return Tensor::data(Value::variable(constant.name, rows, columns), constant.shape);
  Matrix<double> entries = values->at(constant.name);
  entries.reshape(rows, columns);
  return Tensor::of_entries(std::move(entries), constant.shape);
}

void CustomModel::name_data(const Batch& batch, Scope& scope) const {
  std::size_t first = 0;
  for (const Named& input : inputs) {
    const std::size_t size = entries_in(input.shape);
    scope.on_demand[input.name] = [&batch, &input, first, size] {
      Shape shape = input.shape;
      shape.insert(shape.begin(), batch.width());
      checked(shape);
      // Each copy stays in the zone in which it was read, so only the rows that are used cross into shadows.
      const auto rows = [&](const Value& all) {
        const Scoped<Zone> as_read(recorder.zone, all.node().zone);
        return rows_of(all, first, size);
      };
      return Tensor{rows(batch.arrays[0]), shape, rows(batch.unrounded)};
    };
    first += size;
  }
  for (const Named& constant : constants) {
    scope.on_demand[constant.name] = [&batch, &constant] {
      const Scoped<bool> as_data(recorder.zone.measured, false);
      return constant_in(constant, batch.constants);
    };
  }
}

Model parse_custom_model(const Field& field) { return model_of(ModelReader(field).custom, field.place()); }

Model model_of(CustomModel described, const std::string& place) {
  const auto custom = std::make_shared<const CustomModel>(std::move(described));
  Model model{.kind = "custom",
              .rank = custom->parameters[0].columns,
              .teacher_rank = 0,
              .has_columns = true,
              .matrix_form = false};
  model.custom = custom;
  for (const Parameter& p : std::span(custom->parameters).subspan(1)) model.further.push_back({p});
  if (custom->loss)
    model.loss = [custom](const Values& x, const Batch& batch) { return loss_of(*custom, x, batch); };
  model.written_gradient = [custom, place](const Values& x, const Batch& batch) {
    Values G;
    if (custom->loss) {
      const Scoped<bool> by_shadows(recorder.zone.measured, true);
      G = derived_gradient(loss_of(*custom, x, batch), x);
    }
    for (Value& g : G) g = settled(g);
    for (std::size_t k = G.size(); k < x.size(); ++k) G.push_back(missing_gradient(place, custom->parameters[k]));
    return G;
  };
  return model;
}

Functions random_functions(const std::function<Value(Law law, std::size_t count, double classes)>& draw,
                           const Shape& shape) {
  const auto drawn = [draw, shape](Law law, double classes, Arguments& in) {
    Shape own = in.shape();
    if (own.empty()) own = shape;
    return Tensor::data(draw(law, entries_in(own), classes), own);
  };
  Functions functions;
  for (const auto& [name, law] :
       {std::pair{"normal", Law::normal}, {"rademacher", Law::rademacher}, {"uniform", Law::unit}})
    functions[name] = [drawn, own = law](Arguments& in) { return drawn(own, 0, in); };
  functions["randint"] = [drawn](Arguments& in) {
    const auto classes = static_cast<double>(in.next("n").integer());
    if (classes < 1 || classes > limits::array_entries) refuse("it draws from 0 to n − 1, and n is {}", classes);
    return drawn(Law::unit, classes, in);
  };
  return functions;
}

Tensor tensor_of(const Parameter& p, const Value& A) { return {p.transposed ? A : transpose(A), p.shape}; }

Value value_of(const Parameter& p, const Tensor& a) {
  const Tensor whole = repeated_to(a, p.shape);
  return p.transposed ? whole.with_rows(p.rows) : transpose(whole.with_rows(p.columns));
}

}  // namespace sgdref
