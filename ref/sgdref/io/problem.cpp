#include "sgdref/io/problem.hpp"

#include <nlohmann/json.hpp>

#include "sgdref/base/limits.hpp"
#include "sgdref/base/parallel.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/io/case_names.hpp"
#include "sgdref/io/folder_writer.hpp"
#include "sgdref/io/given_inputs.hpp"
#include "sgdref/io/saved.hpp"
#include "sgdref/model/custom.hpp"

namespace sgdref {
namespace {

void require_finite(const Array& array, std::uint64_t row, const Matrix<double>& values) {
  // A sum of products with 0 is NaN exactly when an entry is NaN or infinite, and it vectorises.
  if (sum_of_products<double>(
          values.size(), [&](std::size_t i) { return values[i]; }, [](std::size_t) { return 0.0; }) != 0) {
    refuse("{}: row {}: holds NaN or infinity", array.name(), row);
  }
}

// More rows than the case uses are allowed, so that a run can be judged in part with --set steps=….
Array with_rows(const Case& c, Arrays& arrays, const std::string& name, Shape shape) {
  if (!arrays.contains(name)) refuse("{}: this case needs {}.npy, of shape {}", c.name, name, shape_text(shape));
  const Array& array = arrays.at(name);
  const Shape wanted = shape;
  shape[0] = std::max(shape[0], array.rows());
  if (!array.has_shape(shape)) array.require_shape(wanted, "the case's");
  return array;
}

}  // namespace

std::optional<std::uint64_t> line_up_samples(const Case& c, Arrays& arrays) {
  if (c.model.custom) return line_up_inputs(c, arrays);
  const std::vector<int> orders = c.model.orders();
  for (const auto& [name, own_axes] :
       {std::pair{"samples", orders[0]}, {"samples_2", orders.back()}, {"labels", 0}}) {
    const auto given = arrays.find(name);
    if (given == arrays.end()) continue;
    Shape shape = given->second.shape();
    if (own_axes == 0 && shape.size() == 3 && shape[2] == 1) shape.pop_back();
    if (shape.size() != own_axes + 2U || !has_batch_axis(c, shape, own_axes)) continue;
    shape[1] *= shape[0];
    given->second = given->second.reshaped({shape.begin() + 1, shape.end()});
  }
  return arrays.contains("samples") ? std::optional(arrays.at("samples").rows()) : std::nullopt;
}

bool knows_the_start(const Problem& problem) {
  return problem.inputs.start.size() != 0 && (problem.inputs.whole_start_known || !problem.c.model.custom);
}

namespace {

// One number is the step size of every step.
void take_constant_step(Case& c, Arrays& arrays) {
  const auto given = arrays.find("step_size");
  if (given == arrays.end() || given->second.rows() * given->second.row_size() != 1 ||
      (c.steps == 1 && !given->second.shape().empty()))
    return;
  c.step_size = given->second.read_all()[0];
  if (!(c.step_size > 0) || std::isinf(c.step_size))
    refuse("{}: the step size must be positive and finite, not {}", given->second.name(), c.step_size);
  Json json = *c.json;
  set_field(json, "step_size", c.step_size);
  c.json = std::make_shared<const Json>(std::move(json));
  arrays.erase(given);
}

void use_samples(const Case& c, Arrays& arrays, Inputs& inputs) {
  std::vector<Array> tensors;
  for (std::size_t k = 0; k < c.model.orders().size(); ++k)
    tensors.push_back(with_rows(c, arrays, sample_names.at(k), sample_shape(c, k)));
  std::optional<Array> labels;
  if (c.model.labelled) labels = with_rows(c, arrays, "labels", {c.sample_rows()});
  inputs.of_samples = tensors[0].printing;
  if (labels) inputs.of_labels = labels->printing;
  for (Printing* printing : {&inputs.of_samples, &inputs.of_labels}) {
    if (printing->lacks(binary64) <= 0) *printing = {};
  }
  inputs.sample = [tensors, labels](std::uint64_t row, Sample& sample) mutable {
    for (std::size_t k = 0; k < tensors.size(); ++k) {
      read_matrix(tensors[k], row, tensors[k].row_size(), 1, sample.arrays.at(k));
      require_finite(tensors[k], row, sample.arrays.at(k));
    }
    if (labels) labels->read(row, &sample.label);
    if (labels && !std::isfinite(sample.label)) refuse("{}: row {}: holds NaN or infinity", labels->name(), row);
  };
  if (c.dynamics.kind != Dynamics::Kind::langevin) return;
  inputs.noise = [noise = with_rows(c, arrays, "noise", state_shape(c, c.steps)), N = c.dimension,
                  r = c.model.rank](std::uint64_t t, Matrix<double>& Xi) mutable {
    read_matrix(noise, t - 1, N, r, Xi);
    require_finite(noise, t - 1, Xi);
  };
}

void use_schedule(const Case& c, Arrays& arrays, Inputs& inputs) {
  inputs.scheduled = true;
  inputs.step_size = [sizes = with_rows(c, arrays, "step_size", {c.steps_with_inputs()}),
                      row = c.row_of_step()](std::uint64_t t) mutable {
    double eta = 0;
    sizes.read(row(t), &eta);
    // A warm-up or a cosine schedule may touch zero.
    if (!(eta >= 0) || std::isinf(eta))
      refuse("{}: row {}: the step size {} is negative or not finite", sizes.name(), row(t), eta);
    return eta;
  };
}

// The array itself, or its row 0.
Matrix<double> read_first(Array& array, const Shape& shape, std::size_t rows, std::size_t columns) {
  Matrix<double> first;
  // PyTorch's layers hold our columns as rows.
  const Shape& own = array.shape();
  if (rows != columns && rows > 1 && columns > 1 && own.size() > 1 && own.size() < 4 && own.back() == rows &&
      own[own.size() - 2] == columns)
    array = own.size() == 2 ? array.transposed() : array.with_rows_transposed();
  if (array.has_shape(shape)) {
    first.reshape(columns, rows);
    std::ranges::copy(array.read_all(), first.data());
    return transpose(first);
  }
  Shape with_rows = shape;
  with_rows.insert(with_rows.begin(), array.shape().size() > 1 ? array.rows() : 1);
  array.require_shape(with_rows, "the case's");
  read_matrix(array, 0, rows, columns, first);
  return first;
}

// The start of each further parameter: row 0 of its array, or else the case's values.
void use_further_starts(const Case& c, Arrays& arrays, Inputs& inputs) {
  if (inputs.start.size() == 0) return;
  Model model = c.model;
  for (FurtherParameter& p : model.further) {
    const auto given = arrays.find(p.name);
    if (given == arrays.end()) {
      inputs.whole_start_known = inputs.whole_start_known && (p.stated || inputs.drawn);
      continue;
    }
    p.start =
        read_first(given->second, parameter_shape(c.parameters()[*c.model.trains(p.name)], {}), p.rows, p.columns);
    require_finite(given->second, 0, p.start);
  }
  inputs.start = with_further_starts(model, rows_of(inputs.start, 0, c.dimension));
}

void require_on(const Space& space, const Case& c, const Matrix<double>& X, const std::string& place,
                const char* what) {
  if (!all_finite(X)) refuse("{}: {} is off the manifold: it holds NaN or infinity", place, what);
  // A state in a narrow format is on the manifold only to its own rounding.
  const double rounding = std::ldexp(4.0 * static_cast<double>(X.columns()), -std::max(significant_bits(X), 3));
  const double tolerance = limits::start_defect + std::min(rounding, 0.5);
  if (const double off = space.distance(X); !(off <= tolerance)) {
    refuse("{}: {} is off the manifold: ‖XᵀX − I‖ = {:.3g}{}", place, what, off,
           space.distance(1 / std::sqrt(c.N()) * X) <= tolerance
               ? "; divide it by √N, since --radius applies to the candidate alone"
               : "");
  }
}

// A field that only says how to draw an input cannot change one that the folder holds.
void require_effect(const fs::path& folder, const std::string& setting, const Arrays& arrays) {
  const std::string key = setting.substr(0, setting.find('=')) + ".";
  for (const auto& [field, file] : {std::pair{"start.", "x"},
                                    {"seed.", "samples"},
                                    {"model.noise.", "samples"},
                                    {"model.teacher.", "samples"},
                                    {"model.law.", "samples"},
                                    {"model.snr.", "samples"}}) {
    if (key.starts_with(field) && arrays.contains(file)) {
      refuse("--set {:.60}: would have no effect, since {} is used as it is; to draw new inputs, give {}", setting,
             arrays.at(file).name(), (folder / "case.json").string());
    }
  }
}

}  // namespace

Json checked_manifest(const fs::path& folder) {
  const fs::path file = folder / "manifest.json";
  Json json = read_json(file);
  const Field manifest(json, file.string());
  if (const auto format = manifest["format"].integer(1, limits::steps); format > folder_format) {
    manifest["format"].refuse(
        fmt::format("is {}, and this sgdref reads formats up to {}; upgrade it", format, folder_format));
  }
  const Field checksums = manifest["checksums"];
  std::ignore = checksums.has("samples.npy");  // for its refusal of all but an object
  std::vector<std::string> names;
  for (const auto& item : checksums.json().items()) {
    if (fs::path(item.key()).has_parent_path())
      checksums.refuse(fmt::format("'{:.60}' is not a file of this folder", item.key()));
    // Only the inputs must be there. What is there must be whole.
    if (fs::exists(folder / item.key())) names.push_back(item.key());
  }
  parallel_for(names.size(), 0, [&](std::size_t i, std::size_t /*thread*/, const Progress& /*progress*/) {
    if ("crc32:" + checksum(folder / names[i]) != checksums[names[i]].text()) {
      if (names[i].ends_with(".npy")) open_npy(folder / names[i]);  // a cut file has a better message
      refuse(
          "{}: does not match its checksum in manifest.json: it was changed or damaged. If it is your own data, "
          "delete manifest.json",
          (folder / names[i]).string());
    }
  });
  return json;
}

void read_matrix(Array& array, std::uint64_t row, std::size_t N, std::size_t r, Matrix<double>& out) {
  out.reshape(r > 1 ? r : N, r > 1 ? N : 1);
  array.read(row, out.data());
  if (r > 1) out = transpose(out);
}

void read_parameter_array(Array& array, std::uint64_t row, const Parameter& p, Matrix<double>& out) {
  if (!p.transposed) return read_matrix(array, row, p.rows, p.columns, out);
  out.reshape(p.rows, p.columns);
  array.read(row, out.data());
}

bool has_batch_axis(const Case& c, const Shape& shape, std::size_t own_axes) {
  return shape.size() >= own_axes + 2 && shape[shape.size() - own_axes - 1] == c.update.batch;
}

bool can_be_normalised(const Case& c, const Matrix<double>& X) {
  try {
    return norm(X) > 0 && all_finite(X.rows() == c.dimension ? c.space().nearest(X) : c.parameters().nearest(X));
  } catch (const Breakdown&) {
    return false;
  }
}

Problem make_problem(Case c, Arrays arrays, Leniency leniency) {
  const auto for_case = [leniency, unread = std::make_shared<const Arrays>(arrays)](Case& other) {
    const Problem problem = make_problem(other, *unread, leniency);
    other = problem.c;
    return problem.inputs;
  };
  const std::optional<std::uint64_t> count = line_up_samples(c, arrays);
  const bool own_samples = count.has_value();
  const std::uint64_t B = c.update.batch;
  if (!c.listed_steps.empty() && !(c.model.custom && arrays.contains("rows")))
    refuse("{}: listed_steps: needs a custom model, and rows.npy", c.name);
  Batches batches;
  if (arrays.contains("rows")) batches = listed_batches(c, arrays.at("rows"), count);
  if (c.steps == 0 && count && !c.dynamics.full_batch())
    c.steps = (leniency.drops_short_batch ? *count : *count + B - 1) / B * c.reuse;
  if (c.steps == 0)
    refuse("{}: the key 'steps' is missing{}", c.name, c.model.custom ? "" : " ('alpha' may stand instead)");
  if (count && !batches.rows) batches = batches_in_order(c, *count);
  take_constant_step(c, arrays);
  take_schedules(c, arrays);
  if (c.step_size == 0 && !arrays.contains("step_size"))
    refuse("{}: the key 'step_size' is missing ({}step_size.npy may stand instead)", c.name,
           c.model.custom ? "" : "'delta' or ");
  for (const char* name : {"labels", "samples_2", "noise"}) {
    if (!own_samples && arrays.contains(name)) refuse("{}: is given without the samples", arrays.at(name).name());
  }
  require_room(c, sizeof(double));

  Inputs inputs;
  if (c.model.custom) {
    inputs = given_custom_inputs(c, arrays);
  } else if (own_samples) {
    inputs.step_size = [eta = c.step_size](std::uint64_t /*t*/) { return eta; };
    if (c.start.kind == Start::Kind::given) inputs.start = c.start.value;
    use_samples(c, arrays, inputs);
  } else {
    inputs = drawn_inputs(c);
  }
  for (const auto& [role, array] : arrays) {
    const ElementType& type = array.type();
    if (own_samples && type.bytes > (type.kind == 'f' ? 4 : 2)) inputs.in_double.insert(role);
  }
  std::tie(inputs.rows, inputs.samples_at, inputs.taken) =
      std::tie(batches.rows, batches.samples_at, batches.taken);
  inputs.for_case = for_case;
  if (arrays.contains("step_size")) use_schedule(c, arrays, inputs);
  if (c.model.custom) {
    for (const Parameter& p : c.parameters()) {
      const auto given = arrays.find(role_of_parameter(c, p));
      if (given != arrays.end() && !leniency.any_start)
        require_on(p.space, c, p.taken_from(inputs.start), given->second.name(), "the start");
    }
    return {std::move(c), std::move(inputs)};
  }
  if (arrays.contains("theta") && c.model.teacher_rank > 0) {
    Array& array = arrays.at("theta");
    if (array.shape().size() != 2 || !array.transposed().has_shape(theta_shape(c)))
      array.require_shape(theta_shape(c), "the case's");
    const Matrix<double> theta = read_first(array, theta_shape(c), c.dimension, c.model.teacher_rank);
    // A user's own teacher need not be orthonormal: it only gives overlaps.
    require_on(c.model.kind == "network" ? Space(Euclidean{}) : space_of(c.model.manifold), c, theta, array.name(),
               "θ");
    if (!own_samples && norm(theta - inputs.theta) > limits::start_defect) {
      refuse("{}: is not the θ of seed {}, from which the samples are drawn; another seed needs the case alone",
             array.name(), c.seed);
    }
    inputs.theta = theta;
  }
  if (arrays.contains("x")) {
    inputs.start = read_first(arrays.at("x"), state_shape(c, {}), c.dimension, c.model.rank);
    require_on(leniency.any_start && can_be_normalised(c, inputs.start) ? Space(Euclidean{}) : c.space(), c,
               inputs.start, arrays.at("x").name() + ": row 0", "the start");
  }
  if (!c.model.further.empty()) use_further_starts(c, arrays, inputs);
  return {std::move(c), std::move(inputs)};
}

ProblemFiles open_files(const fs::path& path, const std::vector<std::string>& settings, Arrays arrays,
                        const std::function<void(const Case&)>& affordable) {
  const bool folder = fs::is_directory(path);
  Case c = load_case(folder ? path / "case.json" : path, settings, Needs::inputs_given);
  affordable(c);
  if (!folder) return {std::move(c), std::move(arrays)};

  const bool has_manifest = fs::exists(path / "manifest.json");
  const Json written = has_manifest ? checked_manifest(path)["checksums"] : Json::object();
  arrays.merge(open_by_role(path, c, input_role_in));
  if (c.model.custom) {
    for (const char* name : {"inputs.npz", "data.npz", "samples.npz"}) {
      if (!has_manifest && fs::exists(path / name)) arrays.merge(open_inputs(path / name, c));
    }
    for (const auto& input : c.model.custom->inputs) {
      if (written.contains(input.name + ".npy") && !arrays.contains(of_input + input.name))
        refuse("{}: has no {}.npy, which its manifest lists", path.string(), input.name);
    }
    for (const std::string& setting : settings) require_effect(path, setting, arrays);
    return {std::move(c), std::move(arrays), path, has_manifest};
  }
  const bool from_seed = has_manifest && !written.contains("samples.npy");
  arrays.merge(open_present(path, {"samples", "samples_2", "labels", "theta", "step_size", "noise", "rows",
                                   "second_layer", "bias", "output_bias"}));
  // A folder of a user's own may have its samples and labels in other forms. Its other tables may be logs.
  for (const std::string name : {"samples", "labels", "inputs", "data"}) {
    const std::string role = name == "labels" ? name : "samples";
    for (const char* suffix : {".npz", ".csv", ".tsv", ".txt"}) {
      if (!has_manifest && !arrays.contains(role) && fs::exists(path / (name + suffix)))
        arrays.merge(open_inputs(path / (name + suffix), c, role));
    }
  }
  for (const std::string& setting : settings) require_effect(path, setting, arrays);
  return {std::move(c), std::move(arrays), path, has_manifest, !from_seed};
}

void ProblemFiles::require_samples() const {
  if (needs_samples && !arrays.contains("samples"))
    refuse("{}: has no samples.npy, and no samples.csv or samples.npz", folder.string());
}

Problem open_problem(const fs::path& path, const std::vector<std::string>& settings, Arrays arrays,
                     const std::optional<Precision>& declared) {
  const auto affordable = [&](const Case& c) {
    require_room(c, declared == binary128 ? sizeof(Quad) : sizeof(double));
  };
  ProblemFiles files = open_files(path, settings, std::move(arrays), affordable);
  files.require_samples();
  for (auto& entry : files.arrays) entry.second.read_raw_as(declared);
  return make_problem(std::move(files.c), std::move(files.arrays));
}

}  // namespace sgdref
