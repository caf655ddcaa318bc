#include "sgdref/io/case_file.hpp"

#include <nlohmann/json.hpp>

#include <sstream>

#include "sgdref/base/limits.hpp"
#include "sgdref/io/files.hpp"
#include "sgdref/linalg/factor.hpp"
#include "sgdref/model/custom.hpp"
#include "sgdref/model/registry.hpp"
#include "sgdref/optimiser/training.hpp"

namespace sgdref {
namespace {

constexpr std::array<std::array<const char*, 2>, 2> alternatives{{{"step_size", "delta"}, {"steps", "alpha"}}};

constexpr std::array<std::array<const char*, 2>, 12> misplaced_keys{{{"N", "dimension"},
                                                                     {"T", "steps"},
                                                                     {"eta", "step_size"},
                                                                     {"lr", "step_size"},
                                                                     {"learning_rate", "step_size"},
                                                                     {"kind", "model.kind"},
                                                                     {"activation", "model.activation"},
                                                                     {"noise", "model.noise"},
                                                                     {"batch", "update.batch"},
                                                                     {"batch_size", "update.batch"},
                                                                     {"gradient", "update.gradient"},
                                                                     {"retraction", "update.retraction"}}};

Matrix<double> parse_matrix(const Field& field, std::size_t rows, std::size_t columns) {
  const std::vector<Field> items = field.list(limits::json_bytes);
  if (items.size() != rows) {
    const bool transposed = items.size() == columns && items[0].is_list() && items[0].json().size() == rows;
    field.refuse(
        fmt::format("has {} rows, not {}{}", items.size(), rows, transposed ? ": it looks transposed" : ""));
  }
  Matrix<double> A(rows, columns);
  for (std::size_t i = 0; i < rows; ++i) {
    const auto row =
        columns == 1 && !items[i].is_list() ? std::vector{items[i].number()} : items[i].numbers(limits::width);
    if (row.size() != columns) items[i].refuse(fmt::format("has {} entries, not {}", row.size(), columns));
    for (std::size_t j = 0; j < columns; ++j) A(i, j) = row[j];
  }
  return A;
}

Start parse_start(const Field& field, const Case& c) {
  const std::size_t r = c.model.rank;
  const std::size_t teachers = c.model.teacher_rank;
  if (field.is_text()) {
    const auto kind = static_cast<Start::Kind>(field.index_in({"uniform", "positive"}));
    if (kind == Start::Kind::positive && c.dimension != 0 && r > c.dimension)
      field.refuse("a positive start has orthonormal columns, so it needs a width of at most N");
    return {kind, {}};
  }
  field.allow({"overlap", "x"});
  if (field.json().size() != 1) field.refuse(R"(must be "uniform", "positive", {"overlap": m} or {"x": [...]})");
  if (field.has("x")) {
    if (c.dimension == 0) field.refuse("a given start needs the case's dimension");
    const Matrix<double> X = parse_matrix(field["x"], c.dimension, r);
    if (const double off = c.space().distance(X); !(off <= limits::start_defect))
      field["x"].refuse(fmt::format("the start is off the manifold: ‖XᵀX − I‖ = {:.3g}", off));
    return {Start::Kind::given, X};
  }
  const Field overlap = field["overlap"];
  const Matrix<double> M = overlap.is_list() ? parse_matrix(overlap, teachers, r)
                                             : overlap.number() * Matrix<double>::identity(teachers, r);
  if (!(eigensystem(defect(M)).values.back() <= (r == 1 ? 0 : 1e-15))) {
    overlap.refuse(r == 1 ? "must lie between -1 and 1"
                          : "the start is off the manifold: no singular value of M can exceed 1");
  }
  if (c.dimension != 0 && c.dimension < r + teachers && norm(defect(M)) != 0)
    overlap.refuse(r == teachers ? "a start with given overlaps needs N ≥ 2r"
                                 : "a start with given overlaps needs an N of at least both widths together");
  return {Start::Kind::overlap, M};
}

// The keys of other stages are read by those stages.
Update parse_update(const Field& field, const Space& space) {
  const std::vector<std::string> keys = update_keys(field);
  field.allow({keys.begin(), keys.end()});
  for (const char* key : {"gradient", "retraction"}) {
    if (field.has(key) && !space.constrained())
      field[key].refuse(fmt::format("has no meaning with the space '{}', which has no constraint", space.name()));
  }
  const Update update{
      space.constrained() ? field.choice<Gradient>("gradient", gradient_names) : Gradient::euclidean,
      field.choice<Retraction>("retraction", retraction_names),
      field.has("batch") ? field["batch"].integer(1, limits::batch) : 1};
  if (space.admits(update)) return update;
  if (!space.admits({Gradient::riemannian, update.retraction}))
    field.refuse(fmt::format("the retraction '{}' is defined on the sphere only", name(update.retraction)));
  field.refuse(
      fmt::format("the gradient 'euclidean' is not tangent, and the retraction '{}' needs a tangent step; it goes "
                  "with 'polar', 'qr', 'qr-any-sign' and 'keep-norm' only",
                  name(update.retraction)));
}

Dynamics parse_dynamics(const Field& field, const Case& c) {
  Dynamics dynamics;
  dynamics.kind =
      static_cast<Dynamics::Kind>((field.is_text() ? field : field["kind"]).index_in({"sgd", "flow", "langevin"}));
  if (!dynamics.full_batch()) {
    if (!field.is_text()) field.allow({"kind"});
    return dynamics;
  }
  if (field.is_text()) field.refuse(R"(needs its number of samples: write {"kind": "flow", "samples": n})");
  const bool langevin = dynamics.kind == Dynamics::Kind::langevin;
  field.allow(langevin ? Names{"kind", "samples", "beta"} : Names{"kind", "samples"});
  if (c.model.tensors.empty())
    field.refuse("flow and Langevin dynamics run on the mean of tensors, and this model has none");
  if (c.update.batch != 1) field.refuse("full-batch dynamics take no update.batch");
  dynamics.samples = field["samples"].integer(1, c.model.gaussian() ? limits::steps : limits::batch);
  if (langevin) dynamics.beta = field["beta"].positive();
  return dynamics;
}

// ⌈αN⌉, where α = 0.07 at N = 100 means 7 although binary64's 0.07 is a little more.
std::uint64_t steps_of_alpha(const Field& alpha, double N) {
  const double T = std::ceil(alpha.positive() * N * (1 - 0x1p-51));
  if (T > limits::steps) alpha.refuse(fmt::format("gives {:.4g} steps; the limit is 2^53", T));
  return static_cast<std::uint64_t>(T);
}

void parse_schedule(const Field& root, Case& c, Needs needs) {
  for (const auto& [plain, scaled] : alternatives) {
    if (root.has(plain) && root.has(scaled)) root.refuse(fmt::format("give '{}' or '{}', not both", plain, scaled));
    if (needs == Needs::everything && !root.has(plain) && !root.has(scaled)) {
      root.refuse(fmt::format("the key '{}' is missing{}", plain,
                              c.model.custom ? "" : fmt::format(" ('{}' may stand instead)", scaled)));
    }
  }
  if (root.has("step_size")) c.step_size = root["step_size"].positive();
  if (root.has("steps")) c.steps = root["steps"].integer(1, limits::steps);
  if (root.has("delta") && root["delta"].positive() > 0 && c.dimension != 0) {
    c.step_size = root["delta"].number() / c.N();
    if (c.step_size == 0) root["delta"].refuse("is so small that delta/N is zero");
  }
  if (root.has("alpha")) c.steps = steps_of_alpha(root["alpha"], c.N());
  for (const Field& step :
       root.has("listed_steps") ? root["listed_steps"].list(limits::scheduled_steps) : std::vector<Field>{})
    c.listed_steps.push_back(step.integer(c.listed_steps.empty() ? 1 : c.listed_steps.back() + 1, limits::steps));
  if (!c.listed_steps.empty() && c.steps == 0) c.steps = c.listed_steps.back();
  if (!c.listed_steps.empty() && c.steps != c.listed_steps.back())
    root["listed_steps"].refuse("must end at the case's last step");
  if (c.steps > limits::steps / c.update.batch) root.refuse("steps times update.batch is above the limit of 2^53");
}

// Its first parameter stands for x. What the papers' models have at the top of a case, it has for each parameter.
void adopt_custom_model(const Field& root, Case& c) {
  for (const auto& [key, instead] : {std::pair{"dimension", "the shapes of its parameters"},
                                     {"delta", "step_size"},
                                     {"alpha", "steps"},
                                     {"start", "a 'start' for each parameter"},
                                     {"space", "a 'space' for each parameter"},
                                     {"dynamics", "update.rule"}}) {
    if (root.has(key)) root[key].refuse(fmt::format("has no meaning with a custom model, which takes {}", instead));
  }
  c.dimension = c.model.custom->parameters[0].rows;
  c.chosen_space = c.model.custom->parameters[0].space;
}

bool has_shortcut(const Case& c) {
  const std::optional<PlainStep> step = as_papers_step(c);
  return c.model.tensor_theory && c.model.gaussian() && step && !step->full_batch &&
         step->update.gradient == Gradient::riemannian;
}

}  // namespace

Case parse_case(const Json& json, const std::string& name, Needs needs) {
  const Field root(json, name);
  for (const auto& [key, home] : misplaced_keys) {
    if (root.has(key)) root.refuse(fmt::format("unknown key '{}'; did you mean '{}'?", key, home));
  }
  root.allow({"model", "dimension", "steps", "alpha", "step_size", "delta", "seed", "start", "record_every",
              "space", "update", "dynamics", "shortcut", "description", "listed_steps"});
  Case c;
  c.name = name;
  c.json = std::make_shared<const Json>(json);
  c.model = parse_model(root["model"]);
  if (c.model.custom) {
    adopt_custom_model(root, c);
  } else if (needs != Needs::model_only || root.has("dimension")) {
    c.dimension = root["dimension"].integer(2, limits::dimension);
    if (c.model.teacher_rank > c.dimension) {
      root["model"][root["model"].has("snrs") ? "snrs" : "teacher"].refuse(
          fmt::format("there are more spikes than dimensions: r = {} > N = {}", c.model.teacher_rank, c.dimension));
    }
  }
  if (root.has("description")) std::ignore = root["description"].text();
  if (root.has("seed")) c.seed = root["seed"].integer(0, std::numeric_limits<std::uint64_t>::max());
  if (root.has("record_every")) c.record_every = root["record_every"].integer(1, limits::steps);
  if (root.has("space")) c.chosen_space = parse_space(root["space"]);
  if (c.space().mixes_columns() && c.dimension != 0 && c.model.rank > c.dimension)
    root["space"].refuse(
        fmt::format("'stiefel' needs a model.width of at most N, and {} > {}", c.model.rank, c.dimension));
  const Json no_update = Json::object();
  c.update = parse_update(root.has("update") ? root["update"] : Field(no_update, name), c.parameters().manifold());
  if (root.has("update") && root["update"].has("reuse"))
    c.reuse = root["update"]["reuse"].integer(1, limits::steps);
  if (root.has("dynamics")) c.dynamics = parse_dynamics(root["dynamics"], c);
  parse_schedule(root, c, needs);
  if (c.model.has_columns) c.start.kind = Start::Kind::uniform;
  if (root.has("start")) c.start = parse_start(root["start"], c);
  c.shortcut = root.has("shortcut") && root["shortcut"].boolean();
  check_formulas(c);  // and the keys of each stage
  if (c.shortcut && !has_shortcut(c)) {
    root["shortcut"].refuse(
        "is exact only for plain online SGD on normal tensors, on the model's own space with the Riemannian "
        "gradient");
  }
  return c;
}

void set_field(Json& json, const std::string& dotted_key, const Json& value) {
  if (std::count(dotted_key.begin(), dotted_key.end(), '.') >= limits::json_depth)
    refuse("{:.60}: the key is nested too deep", dotted_key);
  for (const auto& [one, other] : alternatives) {
    if (dotted_key == one) json.erase(other);
    if (dotted_key == other) json.erase(one);
  }
  Json* place = &json;
  Json* parent = nullptr;
  std::istringstream keys(dotted_key);
  for (std::string key; std::getline(keys, key, '.');) {
    parent = place;
    if (place->is_array()) {
      const bool numeric =
          !key.empty() && key.size() < 9 && key.find_first_not_of("0123456789") == std::string::npos;
      if (!numeric || std::stoul(key) >= place->size())
        refuse("{}: '{}' is not an index of that list", dotted_key, key);
      place = &(*place)[std::stoul(key)];
    } else {
      if (!place->is_object()) *place = Json::object();
      place = &(*place)[key];
    }
  }
  *place = value;
  if (value.is_null() && parent != nullptr && parent->is_object())
    parent->erase(dotted_key.substr(dotted_key.rfind('.') + 1));
}

Json setting_value(const std::string& text, const std::string& name) {
  if (text.starts_with('{') || text.starts_with('[') || Json::accept(text)) return parse_json(text, name);
  // ".5" and "+1" are numbers to people, though not to JSON.
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  return !text.empty() && *end == '\0' && std::isfinite(number) ? Json(number) : Json(text);
}

void apply_settings(Json& json, const std::vector<std::string>& settings) {
  for (const std::string& setting : settings) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos || equals == 0) refuse("--set {:.60}: write key=value", setting);
    if (!json.is_object()) return;  // parse_case names the cause
    const std::string key = setting.substr(0, equals);
    set_field(json, key, setting_value(setting.substr(equals + 1), "--set " + key));
  }
}

Case load_case(const fs::path& file, const std::vector<std::string>& settings, Needs needs) {
  if (fs::is_directory(file))
    refuse("{}: is a folder, and none of its arrays would be used here; give a case file", file.string());
  if (file.extension() == ".npy" || file.extension() == ".npz")
    refuse("{}: is an array, and a case belongs here; the case or its folder comes first", file.string());
  Json json = read_json(file);
  apply_settings(json, settings);
  return parse_case(json, file.string() + (settings.empty() ? "" : " (with --set)"), needs);
}

Json matrix_json(const Matrix<double>& M, const Model& model) {
  if (!model.has_columns) return M[0];
  Json rows = Json::array();
  for (std::size_t i = 0; i < M.rows(); ++i) {
    const Matrix<double> row = rows_of(M, i, 1);
    rows.push_back(std::vector(row.begin(), row.end()));
  }
  return rows;
}

}  // namespace sgdref
