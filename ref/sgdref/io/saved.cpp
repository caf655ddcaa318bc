#include "sgdref/io/saved.hpp"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "sgdref/base/limits.hpp"
#include "sgdref/io/case_names.hpp"
#include "sgdref/io/npy.hpp"
#include "sgdref/io/table_columns.hpp"
#include "sgdref/optimiser/training.hpp"

namespace sgdref {
namespace {

using Roles = std::map<std::string, Names>;

std::optional<std::string> role_among(const Roles& roles, const std::string& name) {
  const std::string plain = plain_name(name);
  for (const auto& [role, others] : roles) {
    if (plain == plain_name(role) || std::ranges::count(others, plain) > 0) return role;
  }
  return {};
}

const Names step_names{"step", "global-step", "steps", "iteration", "iter", "-step", "t"};

std::string listed(const std::vector<std::string>& names) {
  return fmt::format("{:.300}", fmt::format("{:.40}", fmt::join(names, ", ")));
}

enum class FileKind { archive, array, table };

// Formats that only their own library reads are refused with the line of Python that hands them over.
FileKind kind_of(const fs::path& path) {
  const std::string start = File(path).text(0, 512);
  const std::string suffix = plain_name(path.extension().string());
  const auto foreign = [&](bool is, const char* kind, std::string_view reading) {
    if (!is) return;
    const std::string quoted = Json(path.string()).dump(-1, ' ', false, Json::error_handler_t::replace);
    refuse(
        "{}: is {}, which sgdref does not read. In Python, with your own name for 'x': x = {}; then "
        "numpy.save(\"log.npy\", x), or sgdref.verify(case, x)",
        path.string(), kind, fmt::format(fmt::runtime(reading), quoted));
  };
  const bool zip = start.starts_with("PK\3\4");
  if (start.starts_with(npy_magic)) return FileKind::array;
  foreign(suffix == ".pt" || suffix == ".pth" || (zip && start.find("data.pkl") != std::string::npos),
          "a PyTorch file", "torch.load({}, map_location=\"cpu\").detach().numpy()");
  foreign(start.starts_with("MATLAB 7.3"), "a MATLAB .mat file in HDF5", "h5py.File({})[\"x\"][:].T");
  foreign(start.starts_with("MATLAB ") || suffix == ".mat", "a MATLAB .mat file", "scipy.io.loadmat({})[\"x\"]");
  foreign(start.starts_with("\x89HDF") || suffix == ".h5" || suffix == ".hdf5", "an HDF5 file",
          "h5py.File({})[\"x\"][:]");
  foreign(suffix == ".safetensors" || (start.size() > 9 && start[7] == '\0' && start[8] == '{'),
          "a safetensors file", "safetensors.numpy.load_file({})[\"x\"]");
  foreign(start.starts_with('\x80') || suffix == ".pkl" || suffix == ".pickle", "a pickle",
          "pickle.load(open({}, \"rb\"))");
  foreign(start.starts_with("PAR1"), "a Parquet file", "pandas.read_parquet({})[\"x\"].to_numpy()");
  foreign(suffix == ".jsonl" || suffix == ".ndjson" || (start.starts_with("{\"") && suffix != ".json"),
          "a file of JSON lines", "[json.loads(line)[\"x\"] for line in open({})]");
  foreign(suffix == ".json", "a JSON file", "json.load(open({}))");
  return zip || suffix == ".npz" ? FileKind::archive : suffix == ".npy" ? FileKind::array : FileKind::table;
}

Table table_in(const fs::path& path) { return parse_table(read_file(path, limits::text_bytes), path.string()); }

SavedArrays from_folder(const fs::path& folder, const Case& c, bool law) {
  const bool overlaps = law && fs::exists(folder / "overlap.npy");
  const std::string judged = (overlaps ? "overlap" : c.parameters()[0].name) + ".npy";
  SavedArrays saved{.source = c.model.custom ? "the folder's arrays" : "the folder's " + judged};
  if (fs::exists(folder / "manifest.json")) {
    const Json json = checked_manifest(folder);
    saved.has_manifest = true;
    const Field manifest(json, (folder / "manifest.json").string());
    if (manifest.has("precision")) saved.precision = parse_precision(manifest["precision"].text());
  }
  saved.arrays.emplace(overlaps ? "overlap" : "x", open_npy(folder / judged));
  saved.arrays.merge(open_by_role(folder, c, log_role_in));
  if (overlaps) saved.arrays.erase("x");
  saved.arrays.merge(open_present(folder, {"step"}));
  if (c.model.custom) {
    saved.inputs = open_by_role(folder, c, input_role_in);
    std::erase_if(saved.inputs, [&](const auto& entry) { return saved.arrays.contains(entry.first); });
    return saved;
  }
  saved.arrays.merge(open_present(folder, {"overlap", "Q", "norm", "second_layer", "second_layer_next", "bias",
                                           "bias_next", "output_bias", "output_bias_next"}));
  if (!overlaps && fs::exists(folder / "M.npy")) saved.arrays.emplace("overlap", open_npy(folder / "M.npy"));
  saved.inputs = open_present(folder, {"samples", "samples_2", "labels", "theta", "step_size", "noise", "rows"});
  return saved;
}

SavedArrays from_archive(const fs::path& path, const Case& c, const Choosing& choosing) {
  const Archive archive = open_npz(path, [&](const std::string& name, bool alone) {
    return alone || has_a_role(c, name) || (choosing.law && names_a_loss(name)) ||
           plain_name(name) == plain_name(choosing.column.value_or(""));
  });
  return saved_among(archive.arrays, archive.names, path.string(), c, choosing);
}

// A custom model's arrays have the case's own names, letter for letter.
SavedArrays custom_among(const Arrays& named, const std::vector<std::string>& all, const std::string& place,
                         const Case& c, const Choosing& choosing) {
  if (choosing.column) refuse("--column: the log of a custom model has each parameter under its own name");
  SavedArrays saved{.source = "the arrays of their names"};
  for (const auto& [name, array] : named) {
    if (const auto role = name == "step" ? name : log_role_in(c, name)) {
      saved.arrays.emplace(*role, array);
    } else if (const auto input = input_role_in(c, name)) {
      saved.inputs.emplace(*input, array);
    }
  }
  if (all == std::vector<std::string>{"arr_0"} && c.parameters().size() == 1)
    saved.arrays.emplace("x", named.at("arr_0"));
  for (const Parameter& p : c.parameters()) {
    if (!saved.arrays.contains(role_of_parameter(c, p)))
      refuse("{}: has no array for the parameter {}; it has: {}", place, p.name, listed(all));
  }
  return saved;
}

// The role of a named array in a log, if it has one.
std::optional<std::string> role_in_log(const Case& c, const std::string& name, const Array& array, bool alone,
                                       const Choosing& choosing) {
  std::optional<std::string> role = role_of(name) ? role_of(name) : log_role_in(c, name);
  if (choosing.law && names_a_loss(name) && (!choosing.column || names_a_loss(*choosing.column))) return "loss";
  const bool judged = role == "x" || role == "overlap";
  if (choosing.column && plain_name(name) == plain_name(*choosing.column)) return judged ? role : "x";
  if (choosing.column && judged) return {};
  // np.savez calls an array without a name arr_0. One that has a name may be states, whose shape shows it.
  if (alone && !role && !choosing.column && (name == "arr_0" || (!choosing.law && array.shape().size() > 1)))
    return "x";
  // One number, such as T = 60, is a setting of the run and no log.
  const bool one_number =
      array.shape().empty() || (role == "step" && rank_as_steps(name) > 0 && array.bytes() == array.type().bytes);
  if (one_number && !alone && role != "second_layer" && role != "bias" && role != "output_bias") return {};
  return role;
}

}  // namespace

std::optional<std::string> role_of(const std::string& name) {
  static const Roles roles{{"x", {"states", "trajectory"}},
                           {"x_tail", {"tail"}},
                           {"x_next", {}},
                           {"second_layer", {}},
                           {"second_layer_tail", {}},
                           {"second_layer_next", {}},
                           {"bias", {}},
                           {"bias_tail", {}},
                           {"bias_next", {}},
                           {"output_bias", {}},
                           {"output_bias_tail", {}},
                           {"output_bias_next", {}},
                           {"step", step_names},
                           {"Q", {}},
                           {"overlap", {"overlaps", "m"}},
                           {"norm", {"norms"}}};
  return role_among(roles, name);
}

std::optional<std::string> input_role_of(const std::string& name) {
  static const Roles roles{{"samples", {"features", "a"}},
                           {"samples_2", {}},
                           {"labels", {"label", "y", "targets", "target"}},
                           {"theta", {}},
                           {"x", {"start", "x0"}},
                           {"step_size", {"step-sizes"}},
                           {"noise", {}},
                           {"rows", {}},
                           {"second_layer", {}},
                           {"bias", {}},
                           {"output_bias", {}}};
  return role_among(roles, name);
}

std::optional<std::string> role_among_inputs(const Case& c, const std::string& name) {
  return !c.model.custom && input_role_of(name) ? input_role_of(name) : input_role_in(c, name);
}

bool has_a_role(const Case& c, const std::string& name) {
  return log_role_in(c, name) || input_role_in(c, name) ||
         (c.model.custom ? name == "step" : role_of(name) || input_role_of(name));
}

std::size_t rank_as_steps(const std::string& name) {
  return std::ranges::find(step_names, plain_name(name)) - step_names.begin();
}

bool names_a_loss(const std::string& name) { return plain_name(name) == "loss" || plain_name(name) == "losses"; }

bool is_companion(const std::string& role) {
  return std::ranges::count(Names{"overlap", "Q", "norm", "second_layer", "bias", "output_bias"}, role) > 0;
}

SavedArrays saved_among(const Arrays& named, const std::vector<std::string>& all, const std::string& place,
                        const Case& c, const Choosing& choosing) {
  if (c.model.custom) return custom_among(named, all, place, c, choosing);
  SavedArrays saved;
  std::map<std::string, std::string> name_of;
  for (const auto& [name, array] : named) {
    const std::optional<std::string> role = role_in_log(c, name, array, all.size() == 1, choosing);
    const std::optional<std::string> input = role_of(name) ? std::nullopt : input_role_of(name);
    if (role == "step" && name_of.contains("step") && rank_as_steps(name) != rank_as_steps(name_of["step"])) {
      if (rank_as_steps(name) > rank_as_steps(name_of["step"])) continue;
      saved.arrays.erase("step");
    }
    if (role) {
      name_of[*role] = name;
      if (!saved.arrays.emplace(*role, array).second)
        refuse("{}: has two arrays that could be '{}', so name one with --column; it has: {}", place, *role,
               listed(all));
    } else if (input && (input == "step_size" || !array.shape().empty()) &&
               !saved.inputs.emplace(*input, array).second) {
      refuse("{}: has two arrays that could be '{}'; it has: {}", place, *input, listed(all));
    }
  }
  const bool both = name_of.contains("x") && name_of.contains("overlap");
  auto judged = name_of.find(name_of.contains("x") && !(both && choosing.law) ? "x" : "overlap");
  if (judged == name_of.end()) judged = name_of.find("loss");
  if (judged == name_of.end() && choosing.column)
    refuse("--column {:.40}: {} has no such array; it has: {}", *choosing.column, place, listed(all));
  if (judged == name_of.end())
    refuse("{}: has no array named x or overlap, so name the one to judge with --column; it has: {}", place,
           listed(all));
  saved.source = fmt::format("the array '{:.40}'", judged->second);
  if (name_of.contains("step")) saved.source += fmt::format(", with the steps in '{:.40}'", name_of["step"]);
  saved.chosen = both || choosing.column;
  return saved;
}

SavedArrays open_saved(const fs::path& path, const Case& c, const Choosing& choosing) {
  if (choosing.law) require_theory(c, "--law");
  const FileKind kind = fs::is_directory(path) ? FileKind::array : kind_of(path);
  if (kind == FileKind::archive) return from_archive(path, c, choosing);
  if (c.model.custom && c.parameters().size() > 1 && !fs::is_directory(path))
    refuse("{}: the model has several parameters, so its log is an archive or a folder with an array for each",
           path.string());
  if (kind == FileKind::table) return log_in_table(table_in(path), c, choosing);
  if (choosing.column) refuse("--column: {} is neither a table nor an archive", path.string());
  return fs::is_directory(path)
             ? from_folder(path, c, choosing.law)
             : SavedArrays{{{choosing.law && names_a_loss(path.stem().string()) ? "loss" : "x", open_npy(path)}}};
}

Arrays open_inputs(const fs::path& path, const Case& c, const std::string& role) {
  const FileKind kind = kind_of(path);
  if (c.model.custom && kind != FileKind::archive)
    refuse("{}: a custom model takes its inputs from an archive, or from a folder with a .npy file for each",
           path.string());
  if (kind == FileKind::array) return {{role, open_npy(path)}};
  if (kind == FileKind::table) return inputs_in_table(table_in(path), c, role);
  const auto [named, names] = open_npz(path, [&](const std::string& name, bool alone) {
    return role_among_inputs(c, name) || (alone && name == "arr_0" && !c.model.custom);
  });
  Arrays arrays;
  for (const auto& [name, array] : named) {
    if (const std::string own = role_among_inputs(c, name).value_or(role); !arrays.emplace(own, array).second)
      refuse("{}: has two arrays that could be '{}'", path.string(), own);
  }
  if (c.model.custom ? arrays.empty() : !arrays.contains(role))
    refuse("{}: has no array named {}; it has: {}", path.string(),
           c.model.custom ? "as the case's inputs are" : role, listed(names));
  return arrays;
}

}  // namespace sgdref
