// The commands, for Python. Options and results travel as JSON text, and arrays as bytes with a NumPy type.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <chrono>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/commands/commands.hpp"
#include "sgdref/experiments/overlap_paths.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/report/results.hpp"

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

Arrays as_arrays(const Buffers& buffers) {
  Arrays arrays;
  // A folder keeps its start in x.npy.
  for (const auto& [name, array] : named_arrays(buffers)) arrays.emplace(name == "start" ? "x" : name, array);
  return arrays;
}

// Empty for a name that means nothing in a log or among inputs.
std::string role(const std::string& name) { return role_of(name).value_or(input_role_of(name) ? "input" : ""); }

// Runs `work` without the GIL, and takes it back now and then to let Python see a Ctrl-C.
template <class Work>
auto released(const Work& work) {
  using Clock = std::chrono::steady_clock;
  const nb::gil_scoped_release release;
  auto next = Clock::now();
  const Progress progress = [&](double /*share*/) {
    if (Clock::now() < next) return;
    next = Clock::now() + std::chrono::milliseconds(50);
    const nb::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
  const auto stoppable = polling(progress);
  return work(progress);
}

// `source` is {"path": …} or {"case": …}.
Problem problem_of(const Json& source, const Buffers& inputs) {
  if (source.contains("path")) return open_problem(source["path"].get<std::string>(), {}, as_arrays(inputs));
  return make_problem(parse_case(source.at("case"), "case", Needs::inputs_given), as_arrays(inputs));
}

Case case_of(const Json& source, Needs needs) {
  return source.contains("path") ? load_case(source["path"].get<std::string>(), {}, needs)
                                 : parse_case(source.at("case"), "case", needs);
}

class MemorySink final : public ArraySink {
 public:
  void open(const std::string& name, NpyWriter::Type type, const Shape& shape) override {
    arrays_[name] = {type, shape};
    std::size_t size = 1;
    for (const std::uint64_t length : shape) size *= length;
    type == NpyWriter::Type::float32 ? arrays_[name].floats.reserve(size) : arrays_[name].doubles.reserve(size);
  }
  void append(const std::string& name, std::span<const double> values) override {
    Held& held = arrays_.at(name);
    if (held.type == NpyWriter::Type::float32) {
      held.floats.insert(held.floats.end(), values.begin(), values.end());
    } else {
      held.doubles.insert(held.doubles.end(), values.begin(), values.end());
    }
  }

  nb::dict hand_over() {
    nb::dict result;
    for (auto& [name, held] : arrays_) {
      result[name.c_str()] = held.type == NpyWriter::Type::float32 ? to_numpy(held.floats, held.shape)
                                                                   : to_numpy(held.doubles, held.shape);
    }
    return result;
  }

 private:
  struct Held {
    NpyWriter::Type type{};
    Shape shape;
    std::vector<float> floats;
    std::vector<double> doubles;
  };

  template <class T>
  static nb::object to_numpy(std::vector<T>& values, const Shape& shape) {
    auto* kept = new std::vector<T>(std::move(values));
    const nb::capsule owner(kept, [](void* p) noexcept { delete static_cast<std::vector<T>*>(p); });
    return nb::cast(nb::ndarray<nb::numpy, T>(kept->data(), shape.size(), shape.data(), owner));
  }

  std::map<std::string, Held> arrays_;
};

nb::tuple produce(const std::string& request_text, const Buffers& inputs) {
  MemorySink sink;
  const std::string summary = released([&](const Progress& progress) {
    const Json request = parse_json(request_text, "case");
    const Problem problem = problem_of(request, inputs);
    const std::string what = request.at("what");
    const bool samples = request.at("samples");
    const double bytes = recorded_bytes(problem.c, what != "samples", samples);
    if (bytes > static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE)) / 2) {
      refuse(
          "{}: the arrays would need {:.4g} GiB, over half of the memory; take fewer steps or raise record_every",
          problem.c.name, bytes * 0x1p-30);
    }
    Result result{Json::object()};
    if (what == "run") {
      result = run_command(problem, parse_precision(request.at("precision").get<std::string>()), {.sink = &sink},
                           samples, progress);
    } else if (what == "golden") {
      const Field field(request, "golden");
      const auto proof =
          field.has("proof") ? std::optional(field.choice<Proof>("proof", proof_names)) : std::nullopt;
      result = golden_command(problem, proof, {.sink = &sink}, progress);
    } else {
      Case start_only = problem.c;
      start_only.steps = 0;
      record_states(start_only, problem.inputs, sink)(0, {problem.inputs.start, {}});
      record_inputs(problem.c, problem.inputs, true, sink, progress);
    }
    return json_text({{"summary", result.json}, {"case", *problem.c.json}, {"step_size", problem.c.step_size}});
  });
  return nb::make_tuple(summary, sink.hand_over());
}

std::string judge(const std::string& request_text, const Buffers& inputs, const Buffers& log,
                  const Buffers& named) {
  return released([&](const Progress& progress) {
    const Json json = parse_json(request_text, "case");
    const Field options(json, "verify");
    VerifyRequest request{.steps = {options["every"].integer(0, 1ULL << 53), options["no_start"].boolean()},
                          .runs_axes = json.at("runs_axis"),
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
    if (request.law && !inputs.empty())
      refuse("{}: law=True takes its inputs' law from the case alone", inputs.begin()->first);
    if (request.law && options.has("inputs")) refuse("inputs: law=True takes its inputs' law from the case alone");
    const auto text = [&](const char* key) { return options.has(key) ? options[key].text() : ""; };
    ProblemFiles files =
        request.law || !json.contains("path")
            ? ProblemFiles{case_of(json, request.law ? Needs::everything : Needs::inputs_given), as_arrays(inputs)}
            : open_verify_files(text("path"), {}, as_arrays(inputs), text("inputs"), request);
    if (!request.law && !json.contains("path")) add_inputs(files, text("inputs"));
    if (inputs.contains("noise") && files.c.dynamics.kind != Dynamics::Kind::langevin)
      refuse("noise: is the Ξ of Langevin dynamics, which this case does not run");
    if (options.has("column") && !options.has("file") && !options.has("names"))
      refuse("column: is for a file or a dict, and x is an array");
    const Choosing choosing{options.has("column") ? std::optional(text("column")) : std::nullopt, request.law,
                            request.steps};
    SavedArrays saved = options.has("file")    ? open_saved(text("file"), files.c, choosing)
                        : options.has("names") ? saved_among(named_arrays(named), json.at("names"), "x", choosing)
                                               : SavedArrays{};
    for (const auto& [name, array] : as_arrays(log)) {
      if (!saved.arrays.emplace(name, array).second)
        refuse("{}: is given twice, as a keyword and as {}", name, saved.arrays.at(name).name());
    }
    const Verdict verdict = verify_files(files, saved, request, progress);
    const Result result = verdict_result(verdict, files.c);
    const std::string page = page_content(verdict, files.c);
    if (options.has("report")) write_page(options["report"].text(), page);
    return json_text({{"verdict", result.json}, {"text", result.text}, {"page", page}});
  });
}

// A command that takes a case and options, and answers in JSON.
template <Needs needs, Json (*command)(const Case&, const Field&, const Progress&)>
std::string answer_of(const std::string& request_text) {
  return released([&](const Progress& progress) {
    const Json json = parse_json(request_text, "case");
    return json_text(command(case_of(json, needs), Field(json, "argument"), progress));
  });
}

std::size_t threads_of(const Field& options) {
  return options.has("threads") ? options["threads"].integer(1, 4096) : 0;
}

Json analyse(const Case& c, const Field& options, const Progress& /*progress*/) {
  return analyze_command(c, options["at"].json(), {options["until"].number(), options["best_delta"].boolean()})
      .json;
}

Json law(const Case& c, const Field& options, const Progress& /*progress*/) {
  return hitting_law_curve(c, options["until"].number(), options["steps"].json());
}

Json sweep(const Case& c, const Field& options, const Progress& progress) {
  Sweep plan{.base = *c.json,
             .name = c.name,
             .runs = options["runs"].integer(1, limits::sweep_runs),
             .until = options["until"].number(),
             .full = options["full"].boolean(),
             .by_final_overlap = options["final"].boolean()};
  for (const Json& N : options.has("dimensions") ? options["dimensions"].json() : Json::array({c.dimension}))
    plan.dimensions.push_back(Field(N, "dimensions").integer(2, limits::dimension));
  for (const auto& item : options["scale"].json().items())
    plan.scales.emplace_back(item.key(), Field(item.value(), "scale").number());
  for (const auto& item : options["vary"].json().items()) plan.add_varied(item.key(), item.value());
  const auto shard = options.has("shard") ? std::optional(Shard::parse(options["shard"].text())) : std::nullopt;
  return sweep_command(plan, options["out"].text(), shard, threads_of(options), progress).json;
}

Json study(const Case& c, const Field& options, const Progress& progress) {
  StudyRequest request{.options = {options["runs"].integer(2, 1000), options["until"].number(),
                                   options["overlap_tolerance"].number(), options["time_tolerance"].number(),
                                   threads_of(options)}};
  request.search = options["search"].boolean();
  if (options.has("precisions")) request.precisions = options["precisions"].json();
  if (options.has("accumulate"))
    request.search_accumulator = parse_precision(options["accumulate"].text()).accumulator;
  return study_command(c, request, options["out"].text(), options["force"].boolean(), progress).json;
}

nb::tuple paths(const std::string& request_text) {
  MemorySink sink;
  const std::string facts = released([&](const Progress& progress) {
    const Json json = parse_json(request_text, "case");
    const Field options(json, "argument");
    const Case c = case_of(json, Needs::everything);
    const OverlapPaths found =
        overlap_paths(c,
                      {options["runs"].integer(1, limits::sweep_runs), options["points"].integer(1, limits::steps),
                       options["quantiles"].json(), options["full"].boolean(), threads_of(options)},
                      progress);
    for (const auto& [name, values] : {std::pair{"overlap", &found.gauges}, {"bands", &found.bands}}) {
      sink.open(name, NpyWriter::Type::float64, {values->columns(), values->rows()});
      sink.append(name, {values->data(), values->size()});
    }
    return json_text(
        {{"step", found.steps}, {"measure", Gauge(c.model).name()}, {"method", found.by_chain ? "chain" : "full"}});
  });
  return nb::make_tuple(facts, sink.hand_over());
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
  module.def("produce", &sgdref::produce);
  module.def("judge", &sgdref::judge);
  module.def("role", &sgdref::role);
  module.def("page", &sgdref::verdict_page);
  module.def("analyse", &sgdref::answer_of<sgdref::Needs::model_only, sgdref::analyse>);
  module.def("law", &sgdref::answer_of<sgdref::Needs::model_only, sgdref::law>);
  module.def("sweep", &sgdref::answer_of<sgdref::Needs::everything, sgdref::sweep>);
  module.def("study", &sgdref::answer_of<sgdref::Needs::everything, sgdref::study>);
  module.def("paths", &sgdref::paths);
}
