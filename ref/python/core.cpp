// The commands, for Python. Options and results travel as JSON text, and arrays as bytes with a NumPy type.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <chrono>
#include <numeric>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/commands/commands.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/io/case_names.hpp"
#include "sgdref/report/results.hpp"
#include "sgdref/verify/step_example.hpp"

namespace nb = nanobind;

namespace sgdref {
namespace {

using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Buffers = std::map<std::string, std::tuple<std::string, Shape, Bytes>>;

Arrays named_arrays(const Buffers& buffers) {
  Arrays arrays;
  for (const auto& [name, buffer] : buffers) {
    const auto& [descr, shape, bytes] = buffer;
    const Array array = Array::view(name, shape, ElementType::parse(descr, name), bytes.data());
    if (array.bytes() != bytes.size()) refuse("{}: its bytes do not match its shape", name);
    arrays.emplace(name, array);
  }
  return arrays;
}

class MemorySink final : public ArraySink {
 public:
  void open(const std::string& name, Stored type, const Shape& shape) override {
    const std::size_t item = type == Stored::float32 ? 4 : 8;
    arrays_[name] = {type, shape};
    arrays_[name].bytes.reserve(std::accumulate(shape.begin(), shape.end(), item, std::multiplies{}));
  }
  void append(const std::string& name, std::span<const double> values) override {
    Held& held = arrays_.at(name);
    const std::string bytes = npy_data(held.type, values);
    held.bytes.insert(held.bytes.end(), bytes.begin(), bytes.end());
  }

  nb::dict hand_over() {
    nb::dict result;
    for (auto& [name, held] : arrays_) {
      auto* kept = new Held(std::move(held));
      const nb::capsule owner(kept, [](void* p) noexcept { delete static_cast<Held*>(p); });
      const auto type = kept->type == Stored::float32   ? nb::dtype<float>()
                        : kept->type == Stored::float64 ? nb::dtype<double>()
                                                        : nb::dtype<std::int64_t>();
      result[name.c_str()] =
          nb::ndarray<nb::numpy>(kept->bytes.data(), kept->shape.size(), kept->shape.data(), owner, nullptr, type);
    }
    return result;
  }

 private:
  struct Held {
    Stored type{};
    Shape shape;
    std::vector<char> bytes;
  };
  std::map<std::string, Held> arrays_;
};

// What a command is given. Its answer is the JSON that it returns, and the arrays that it sends to the sink.
struct Call {
  const Json& json;  // the options, and the case as "path" or as "case"
  Field options;
  const std::map<std::string, Buffers>& groups;  // "inputs", "by_name", "log" and "named"
  ArraySink& sink;
  const Progress& progress;

  [[nodiscard]] Case read_case(Needs needs = Needs::everything) const {
    return json.contains("path") ? load_case(options["path"].text(), {}, needs)
                                 : parse_case(json.at("case"), "case", needs);
  }
  [[nodiscard]] std::size_t threads() const {
    return options.has("threads") ? options["threads"].integer(1, 4096) : 0;
  }
  // A folder's case, without its arrays.
  [[nodiscard]] Case declared() const {
    const bool is_folder = json.contains("path") && fs::is_directory(options["path"].text());
    return is_folder ? load_case(fs::path(options["path"].text()) / "case.json", {}, Needs::inputs_given)
                     : read_case(Needs::inputs_given);
  }
  // Those of the keywords, and those of the dict `inputs`, which has the case's own names.
  [[nodiscard]] Arrays inputs() const {
    const Case c = declared();
    Arrays arrays;
    for (const auto& [name, array] : named_arrays(groups.at("inputs"))) {
      if (c.model.custom && name != "step_size" && name != "rows")
        refuse("{}: a custom model takes its inputs and its start as a dict, as in inputs={{\"a\": …}}", name);
      arrays.emplace(name == "start" ? "x" : name, array);  // a folder keeps its start in x.npy
    }
    for (const auto& [name, array] : named_arrays(groups.at("by_name"))) {
      const std::optional<std::string> role = role_among_inputs(c, name);
      if (!role)
        refuse("inputs: '{:.60}' is no input, constant or parameter of the case, and no number of its update",
               name);
      if (!arrays.emplace(*role, array).second) refuse("inputs: '{}' is given twice", name);
    }
    return arrays;
  }
};

// Which of these names mean something in a log, and which is that of the states.
Json roles(const Call& call) {
  const Case c = call.declared();
  Json found = Json::object();
  for (const std::string name : call.json.at("names")) {
    if (call.json.value("law", false) && names_a_loss(name)) found[name] = false;
    if (has_a_role(c, name)) found[name] = (c.model.custom ? log_role_in(c, name) : role_of(name)) == "x";
  }
  return found;
}

void record_start_and_inputs(const Problem& problem, const Call& call) {
  Case start_only = problem.c;
  start_only.steps = 0;
  record_states(start_only, problem.inputs, call.sink)(0, {problem.inputs.start, {}});
  record_inputs(problem.c, problem.inputs, true, call.sink, call.progress);
}

Json step_choices(const Call& call) {
  const Json& parts = call.json.at("case");
  return {{"sizes", sizes_of_steps(parts.at("model"), parts.at("update"))},
          {"most_scale", StepChoices::most_scale},
          {"most_length", StepChoices::most_length},
          {"values", StepChoices::value_names}};
}

Json one_step(const Call& call) {
  const Json& parts = call.json.at("case");
  const Field& options = call.options;
  const auto within = [&](const char* key, int most) {
    const double k = options[key].number();
    if (std::abs(k) > most || k != std::floor(k))
      options[key].refuse(fmt::format("must be a whole number from −{0} to {0}", most));
    return static_cast<int>(k);
  };
  const StepChoices choices{options["N"].integer(2, limits::dimension), within("scale", StepChoices::most_scale),
                            within("length", StepChoices::most_length),
                            options.choice<StepChoices::Values>("values", StepChoices::value_names),
                            options["seed"].integer(0, limits::steps)};
  const Problem problem =
      step_example(parts.at("model"), parts.at("update"), choices, parse_precision(options["precision"].text()));
  record_start_and_inputs(problem, call);
  return {{"case", *problem.c.json}};
}

Json show(const Call& call) { return show_command(call.declared()).json; }

Json produce(const Call& call) {
  const Problem problem = call.json.contains("path")
                              ? open_problem(call.options["path"].text(), {}, call.inputs())
                              : make_problem(call.read_case(Needs::inputs_given), call.inputs());
  const std::string what = call.json.at("what");
  const bool samples = call.json.at("samples");
  const double bytes = recorded_bytes(problem.c, what != "samples", samples);
  if (bytes > static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)) / 2) {
    refuse("{}: the arrays would need {:.4g} GiB, over half of the memory; take fewer steps or raise record_every",
           problem.c.name, bytes * 0x1p-30);
  }
  Result result{Json::object()};
  if (what == "run") {
    const Precision precision = parse_precision(call.json.at("precision").get<std::string>());
    result = run_command(problem, precision, {.sink = &call.sink}, samples, call.progress);
  } else if (what == "golden") {
    const Field field(call.json, "golden");
    const auto proof = field.has("proof") ? std::optional(field.choice<Proof>("proof", proof_names)) : std::nullopt;
    result = golden_command(problem, proof, {.sink = &call.sink}, call.progress);
  } else {
    record_start_and_inputs(problem, call);
  }
  return {{"summary", result.json}, {"case", *problem.c.json}, {"step_size", problem.c.step_size}};
}

Json judge(const Call& call) {
  const Field options(call.json, "verify");
  const auto text = [&](const char* key) { return options.has(key) ? options[key].text() : ""; };
  VerifyRequest request{.steps = {options["every"].integer(0, 1ULL << 53), options["no_start"].boolean()},
                        .runs_axes = call.json.at("runs_axis"),
                        .law = options["law"].boolean(),
                        .false_alarm_rate = options["false_alarm"].number()};
  if (options.has("precision")) request.options.precision = parse_precision(options["precision"].text());
  request.options.radius_sqrt_n = options["radius"].index_in({"1", "sqrt-n"}) == 1;
  request.options.ratios = options["ratios"].boolean();
  request.options.bound = options.choice<Bound>("bound", bound_names);
  request.options.complete = options["complete"].boolean();
  request.options.diagnose = options["diagnosis"].boolean();
  if (options.has("must_see")) request.options.must_see = options["must_see"].positive();
  if (options.has("report")) require_page_path(options["report"].text());
  const Buffers& inputs = call.groups.at("inputs");
  if (request.law && !inputs.empty())
    refuse("{}: law=True takes its inputs' law from the case alone", inputs.begin()->first);
  if (request.law && options.has("inputs")) refuse("inputs: law=True takes its inputs' law from the case alone");
  const bool from_files = !request.law && options.has("path");
  ProblemFiles files =
      from_files
          ? open_verify_files(text("path"), {}, call.inputs(), text("inputs"), request)
          : ProblemFiles{call.read_case(request.law ? Needs::everything : Needs::inputs_given), call.inputs()};
  if (!from_files) add_inputs(files, text("inputs"));
  if (inputs.contains("noise") && files.c.dynamics.kind != Dynamics::Kind::langevin)
    refuse("noise: is the Ξ of Langevin dynamics, which this case does not run");
  if (options.has("column") && !options.has("file") && !options.has("names"))
    refuse("column: is for a file or a dict, and x is an array");
  const Choosing choosing{options.has("column") ? std::optional(text("column")) : std::nullopt, request.law,
                          request.steps};
  SavedArrays saved = options.has("file")    ? open_saved(text("file"), files.c, choosing)
                      : options.has("names") ? saved_among(named_arrays(call.groups.at("named")),
                                                           call.json.at("names"), "x", files.c, choosing)
                                             : SavedArrays{};
  for (const auto& [name, array] : named_arrays(call.groups.at("log"))) {
    if (!saved.arrays.emplace(name, array).second)
      refuse("{}: is given twice, as a keyword and as {}", name, saved.arrays.at(name).name());
  }
  const Verdict verdict = verify_files(files, saved, request, call.progress);
  const Result result = verdict_result(verdict, files.c);
  const std::string page = page_content(verdict, files.c);
  if (options.has("report")) write_page(options["report"].text(), page);
  return {{"verdict", result.json}, {"text", result.text}, {"page", page}};
}

Json analyse(const Call& call) {
  const Case c = call.read_case(Needs::model_only);
  const LawRequest request{call.options["until"].number(), call.options["best_delta"].boolean()};
  return analyze_command(c, call.json.at("at"), request).json;
}

Json law(const Call& call) {
  const Case c = call.read_case(Needs::model_only);
  require_theory(c, "hitting_law");
  return hitting_law_curve(c, call.options["until"].number(), call.json.at("steps"));
}

Json sweep(const Call& call) {
  const Case c = call.read_case();
  const Field& options = call.options;
  Sweep plan{.base = *c.json,
             .name = c.name,
             .runs = options["runs"].integer(1, limits::sweep_runs),
             .until = options["until"].number(),
             .full = options["full"].boolean(),
             .by_final_overlap = options["final"].boolean()};
  if (!options.has("dimensions")) plan.dimensions = {c.dimension};
  for (const Json& N : call.json.value("dimensions", Json::array()))
    plan.dimensions.push_back(Field(N, "dimensions").integer(2, limits::dimension));
  for (const auto& item : options["scale"].json().items())
    plan.scales.emplace_back(item.key(), Field(item.value(), "scale").number());
  for (const auto& item : options["vary"].json().items()) plan.add_varied(item.key(), item.value());
  const auto shard = options.has("shard") ? std::optional(Shard::parse(options["shard"].text())) : std::nullopt;
  return sweep_command(plan, options["out"].text(), shard, call.threads(), call.progress).json;
}

Json study(const Call& call) {
  const Case c = call.read_case();
  const Field& options = call.options;
  StudyRequest request{.options = {options["runs"].integer(2, 1000), options["until"].number(),
                                   options["overlap_tolerance"].number(), options["time_tolerance"].number(),
                                   call.threads()}};
  request.search = options["search"].boolean();
  request.by_parts = options["parts"].boolean();
  if (options.has("precisions")) request.precisions = options["precisions"].json();
  if (options.has("accumulate"))
    request.search_accumulator = parse_precision(options["accumulate"].text()).accumulator;
  return study_command(c, request, options["out"].text(), options["force"].boolean(), call.progress).json;
}

Json paths(const Call& call) {
  const Case c = call.read_case();
  const Field& options = call.options;
  const OverlapPaths found =
      overlap_paths(c,
                    {options["runs"].integer(1, limits::sweep_runs), options["points"].integer(1, limits::steps),
                     options["quantiles"].json(), options["full"].boolean(), call.threads()},
                    call.progress);
  for (const auto& [name, values] : {std::pair{"overlap", &found.gauges}, {"bands", &found.bands}}) {
    call.sink.open(name, Stored::float64, {values->columns(), values->rows()});
    call.sink.append(name, {values->data(), values->size()});
  }
  if (found.states.size() != 0)
    send_overlaps(c, found.states, {found.steps.size(), found.gauges.rows()}, call.sink);
  return {{"step", found.steps},
          {"measure", Gauge(c.model).name()},
          {"method", found.by_chain ? "chain" : "full"},
          {"case", *c.json}};
}

Json losses(const Call& call) {
  const Case c = call.read_case();
  const std::vector<double> entries = named_arrays(call.groups.at("log")).at("states").read_all();
  Matrix<double> states(entries.data(), entries.data() + entries.size());
  const std::size_t size = blank_overlaps(c).flat().size();
  if (entries.size() % size != 0) refuse("the overlaps do not have the case's shapes");
  states.reshape(size, entries.size() / size);
  call.sink.open("loss", Stored::float64, {states.columns()});
  call.sink.append("loss", losses_of(c, states, call.threads(), call.progress));
  return Json::object();
}

Json limit(const Call& call) {
  const Case c = call.read_case();
  const std::vector<std::uint64_t> steps = call.json.at("steps");
  send_limit(c, steps, limit_of(c, steps, call.threads(), call.progress), call.sink);
  return Json::object();
}

// Runs a command without the GIL, and takes it back now and then to let Python see a Ctrl-C.
nb::tuple answer(const std::string& command, const std::string& request,
                 const std::map<std::string, Buffers>& groups) {
  using Clock = std::chrono::steady_clock;
  static const std::map<std::string, Json (*)(const Call&)> commands{
      {"produce", produce},      {"judge", judge}, {"analyse", analyse}, {"law", law},
      {"sweep", sweep},          {"study", study}, {"paths", paths},     {"losses", losses},
      {"limit", limit},          {"roles", roles}, {"show", show},       {"step_choices", step_choices},
      {"step_example", one_step}};
  MemorySink sink;
  std::string text;
  {
    const nb::gil_scoped_release release;
    auto next = Clock::now();
    const Progress progress = [&](double /*share*/) {
      if (Clock::now() < next) return;
      next = Clock::now() + std::chrono::milliseconds(50);
      const nb::gil_scoped_acquire acquire;
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    };
    const auto stoppable = polling(progress);
    const Json json = parse_json(request, "case");
    text = json_text(commands.at(command)({json, Field(json, "argument"), groups, sink, progress}));
  }
  return nb::make_tuple(text, sink.hand_over());
}

}  // namespace
}  // namespace sgdref

NB_MODULE(_core, module) {
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is nanobind's
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const sgdref::InputError& problem) {
      PyErr_SetString(PyExc_ValueError, problem.what());
    } catch (const std::filesystem::filesystem_error& problem) {
      PyErr_SetString(PyExc_ValueError, problem.what());
    } catch (const nlohmann::json::exception& problem) {
      PyErr_SetString(PyExc_TypeError, problem.what());
    }
  });
  module.def("answer", &sgdref::answer);
  module.def("page", &sgdref::verdict_page);
}
