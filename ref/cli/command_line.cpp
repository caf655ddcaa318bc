#include "command_line.hpp"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "sgdref/base/limits.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/report/results.hpp"
#include "sgdref/verify/verdict_text.hpp"

namespace sgdref {
namespace {

// What the line says. Only one command runs, so commands share the options that they have in common.
struct Arguments {
  std::string path, precision, radius;
  std::vector<std::string> settings;
  std::optional<std::string> out;
  bool json = false, force = false;

  std::string run_precision = "double", proof;
  bool samples = false, shortcut = false;

  VerifyRequest verify;
  std::string candidate, tail, report, inputs;
  std::optional<std::string> column;

  LawRequest law;
  std::vector<std::string> at;

  Sweep sweep;
  std::string shard, runs;
  std::optional<std::string> dimensions;
  std::vector<std::string> scales, varied;
  std::size_t threads = 0;

  PathsRequest paths;

  StudyRequest study;
  std::string accumulate;

  Examination examination;
  std::string junit;
  std::vector<std::string> only;
};

constexpr const char* precision_help =
    "float, double, quad, half, bfloat16, tf32, e4m3, e5m2, pN, eXmY; storage+accumulator; amp-bfloat16, amp-half, "
    "amp-e4m3, amp-e5m2, gpu-tf32; options such as :stochastic and :fast-math";

// CLI11 would read a leading zero as octal, and 0x as hexadecimal.
std::string decimal_count(std::string text) {
  if (text.find_first_not_of("0123456789") != std::string::npos)
    throw CLI::ValidationError("must be a whole decimal number, not " + text);
  return text.erase(0, std::min(text.find_first_not_of('0'), text.size() - 1));
}

// A comma inside brackets or quotes belongs to its item.
std::vector<Json> list_of(const std::string& text) {
  std::vector<std::string> words(text.empty() ? 0 : 1);
  int depth = 0;
  bool quoted = false;
  for (const char c : text) {
    quoted = quoted != (c == '"');
    if (!quoted) depth += c == '(' || c == '[' || c == '{' ? 1 : c == ')' || c == ']' || c == '}' ? -1 : 0;
    if (c == ',' && depth == 0 && !quoted) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  if (words.size() > 1 && words.back().empty()) words.pop_back();
  std::vector<Json> items;
  items.reserve(words.size());
  for (const std::string& word : words) items.push_back(setting_value(word, text));
  return items;
}

std::pair<std::string, std::string> key_and_rest(const std::string& flag, const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0) refuse("{} {:.60}: write KEY=…", flag, text);
  return {text.substr(0, equals), text.substr(equals + 1)};
}

// Declares one command after another. Options go to the latest one.
struct CommandLine {
  const Progress& progress;
  Arguments a;
  Result result;
  CLI::App* latest = nullptr;

  // `act` runs once the whole line is parsed.
  void command(CLI::App& parent, const char* name, const char* about, const std::function<Result()>& act) {
    latest = parent.add_subcommand(name, about)->callback([this, act] { result = act(); });
    latest->add_flag("--json", a.json, "Print one JSON object");
  }

  // `usage` is the name, perhaps with a word for the value, as in "--out DIR". Each mention takes one value.
  CLI::Option* option(const std::string& usage, auto& value, const std::string& help) const {
    const std::size_t space = usage.find(' ');
    CLI::Option* added = add(usage.substr(0, space), value, help)->allow_extra_args(false);
    return space == std::string::npos ? added : added->type_name(usage.substr(space + 1));
  }
  CLI::Option* add(const std::string& name, auto& value, const std::string& help) const {
    return latest->add_option(name, value, help);
  }
  // CLI11 would take an empty value for an absent one.
  template <class T>
  CLI::Option* add(const std::string& name, std::optional<T>& value, const std::string& help) const {
    return latest->add_option_function<T>(
        name, [&value](const T& given) { value = given; }, help);
  }

  void case_options(const char* name, const char* help) {
    option("--set KEY=VALUE", a.settings, "Override a field of the case, as in model.noise=0.1");
    option(name, a.path, help)->required();
  }

  void threads_option(std::size_t& threads, const char* help = "By default all cores") const {
    option("--threads", threads, help)->transform(decimal_count)->check(CLI::Range(1, 4096));
  }

  // The flags that `verify` and `catalogue judge` share.
  void rule_options(VerifyOptions& options) const {
    const auto set_bound = [&options](const std::string& name) {
      options.bound = name == "sharp" ? Bound::sharp : Bound::worst_case;
    };
    latest
        ->add_option_function<std::string>("--bound", set_bound,
                                           "On long sums: sharp (measured; the default) or worst-case (proved)")
        ->check(CLI::IsMember({"sharp", "worst-case"}));
    option("--must-see E", options.must_see,
           "A pass that could not have shown this relative error of the step is undecided")
        ->check(CLI::PositiveNumber);
    latest->add_flag("--complete", options.complete, "A log that stops before the case's last step fails");
    latest->add_flag_callback(
        "--no-diagnosis", [&options] { options.diagnose = false; }, "Do not search for what explains a fail");
  }

  void read_precision_and_radius(VerifyOptions& options) const {
    if (!a.precision.empty()) options.precision = parse_precision(a.precision);
    options.radius_sqrt_n = a.radius == "sqrt-n";
  }

  void declare_run(CLI::App& app) {
    command(app, "run", "One run: a summary, and with --out a run folder", [this] {
      const Precision precision = parse_precision(a.run_precision);
      if (a.shortcut) a.settings.emplace_back("shortcut=true");
      const Problem problem = open_problem(a.path, a.settings, {}, precision);
      return run_command(problem, precision, {a.out, a.force}, a.samples, progress);
    });
    case_options("CASE", "A case file, or a run folder whose inputs to use");
    option("--precision", a.run_precision, precision_help)->capture_default_str();
    auto* out = option("--out DIR", a.out, "The run folder to write");
    latest->add_flag("--samples", a.samples, "Write the samples too")->needs(out);
    latest->add_flag("--force", a.force, "Replace an earlier run folder")->needs(out);
    latest->add_flag("--shortcut", a.shortcut,
                     "For normal tensors: the same law without the tensor, in O(Nr²) a step");
  }

  void declare_golden(CLI::App& app) {
    command(app, "golden", "A run folder with the exact trajectory", [this] {
      std::optional<Proof> proof;
      if (!a.proof.empty()) proof = a.proof == "interval" ? Proof::interval : Proof::agreement;
      const ProblemFiles files = open_files(a.path, a.settings, {}, require_room_for_golden);
      return golden_command(make_problem(files.c, files.arrays), proof, {a.out, a.force}, progress);
    });
    case_options("CASE", "A case file, or a run folder whose inputs to use");
    option("--out DIR", a.out, "The run folder to write")->required();
    option("--proof", a.proof, "By default intervals, where they are affordable")
        ->check(CLI::IsMember({"interval", "agreement"}));
    latest->add_flag("--force", a.force, "Replace an earlier run folder");
  }

  void declare_verify(CLI::App& app) {
    VerifyRequest& request = a.verify;
    command(app, "verify", "Judge a trajectory against a folder's inputs", [this, &request] {
      read_precision_and_radius(request.options);
      if (!a.report.empty()) require_page_path(a.report);
      if (a.candidate.empty() && !fs::is_directory(a.path))
        refuse("CANDIDATE is required beside a case file; see sgdref --help");
      if (a.candidate.empty()) a.candidate = a.path;
      ProblemFiles files = request.law ? ProblemFiles{load_case(a.path, a.settings)}
                                       : open_verify_files(a.path, a.settings, {}, a.inputs, request);
      SavedArrays saved = open_saved(a.candidate, files.c, {a.column, request.law, request.steps});
      if (!a.tail.empty()) saved.arrays.insert_or_assign("x_tail", open_npy(a.tail));
      std::string announced;
      const auto announce = [&announced](const Verdict& fail) {
        const std::string text = verdict_text(fail);
        announced = text.substr(0, text.find('\n') + 1);
        if (isatty(STDERR_FILENO) != 0) std::cerr << "\r\033[K";  // the line of progress
        std::cout << announced << std::flush;
      };
      if (!a.json) request.options.announce = announce;
      const Verdict verdict = verify_files(files, saved, request, progress);
      if (!a.report.empty()) write_page(a.report, page_content(verdict, files.c));
      Result all = verdict_result(verdict, files.c);
      if (all.text.starts_with(announced)) all.text.erase(0, announced.size());
      return all;
    });
    case_options("DIR", "A run folder, or a case file for the inputs of its seed");
    option("CANDIDATE", a.candidate,
           "States or overlaps: .npy, .npz, a text table, or a run folder. By default DIR");
    option("--precision", a.precision, std::string("By default the file's type. ") + precision_help)->take_last();
    option("--radius", a.radius, "The radius of the candidate's sphere")
        ->take_last()
        ->check(CLI::IsMember({"1", "sqrt-n"}));
    option("--tail FILE", a.tail, "The x_tail.npy of a quad candidate");
    option("--every K", request.steps.every, "The rows are K steps apart")
        ->transform(decimal_count)
        ->check(CLI::Range(1.0, 0x1p53));
    latest->add_flag("--no-start", request.steps.no_start, "Row 0 is not the start, but the first state after it");
    option("--column NAME", a.column, "The column of a table, or the array of an archive, to judge");
    option("--runs-axis K", request.runs_axes, "This axis of the log counts runs; nested runs have several")
        ->delimiter(',');
    auto* inputs = option("--inputs FILE", a.inputs, "An archive or a table with the samples and the labels");
    auto* law = latest->add_flag("--law", request.law,
                                 "The overlaps or the loss come from your own generator: test their law");
    law->excludes(inputs);
    option("--false-alarm", request.false_alarm_rate, "How often a right program may fail that test")
        ->needs(law)
        ->capture_default_str();
    rule_options(request.options);
    option("--report FILE.html", a.report, "Also write the verdict as one page, with pictures");
    latest->add_flag("--ratios", request.options.ratios, "Report error over bound at each step");
    threads_option(request.options.threads);
  }

  void declare_show(CLI::App& app) {
    command(app, "show", "The whole step of a case, as formulas", [this] {
      return show_command(load_case(fs::is_directory(a.path) ? fs::path(a.path) / "case.json" : fs::path(a.path),
                                    a.settings, Needs::inputs_given));
    });
    case_options("CASE", "A case file, or a run folder");
  }

  void declare_analyze(CLI::App& app) {
    command(app, "analyze", "The law of the hitting time, the best step size, φ and its exponent",
            [this] { return analyze_command(load_case(a.path, a.settings, Needs::model_only), a.at, a.law); });
    case_options("CASE", "A case file; only its model is needed");
    option("--until M", a.law.until, "The overlap whose hitting time is given")->capture_default_str();
    latest->add_flag_callback(
        "--no-best-delta", [this] { a.law.best_delta = false; }, "Skip the search for the best step size");
    option("--at M,M,…", a.at, "Overlaps at which to give φ")->delimiter(',');
  }

  void declare_sweep(CLI::App& app) {
    Sweep& sweep = a.sweep;
    command(app, "sweep", "Hitting times over many seeds, and their slope in N", [this, &sweep] {
      const Case c = load_case(a.path, a.settings);
      sweep.base = *c.json;
      sweep.name = c.name;
      sweep.runs = Field(setting_value(a.runs, "--runs"), "--runs").integer(1, limits::sweep_runs);
      if (!a.dimensions) sweep.dimensions = {c.dimension};
      for (const Json& N : list_of(a.dimensions.value_or("")))
        sweep.dimensions.push_back(Field(N, "--dimensions").integer(2, limits::dimension));
      for (const std::string& scale : a.scales) {
        const auto [key, exponent] = key_and_rest("--scale", scale);
        sweep.scales.emplace_back(key, Field(setting_value(exponent, "--scale"), "--scale " + key).number());
      }
      for (const std::string& varied : a.varied) {
        const auto [key, values] = key_and_rest("--vary", varied);
        sweep.add_varied(key, list_of(values));
      }
      const auto shard = a.shard.empty() ? std::nullopt : std::optional(Shard::parse(a.shard));
      return sweep_command(sweep, a.out.value_or(""), shard, a.threads, progress);
    });
    case_options("CASE", "A case file; its steps cap each run");
    option("--dimensions N,N,…", a.dimensions, "By default the case's");
    option("--runs R", a.runs, "Seeds for each point, from the case's seed on")->required();
    option("--until M", sweep.until, "The overlap at which a run stops; for a custom model, the loss")
        ->capture_default_str();
    option("--scale KEY=E", a.scales, "Multiply a field by (N/the case's dimension)^E");
    option("--vary KEY=V,V,…", a.varied, "Repeat the sweep for each value of a field; twice for a heat map");
    latest->add_flag("--final", sweep.by_final_overlap, "Count a run only if it ends at or above the level");
    latest->add_flag("--full", sweep.full, "Simulate in full even where the chain is exact");
    option("--shard K/N", a.shard, "Do one share of the runs; by default read from mpirun or Slurm");
    threads_option(a.threads);
    option("--out DIR", a.out, "The folder; the same command resumes it")->required();
  }

  void declare_paths(CLI::App& app) {
    command(app, "paths", "Many runs of M, Q and the loss, beside their limit for large N", [this] {
      return paths_command(load_case(a.path, a.settings), a.paths, a.out.value_or(""), a.force, progress);
    });
    case_options("CASE", "A case file");
    option("--runs R", a.paths.runs, "Seeds, from the case's seed on")
        ->transform(decimal_count)
        ->check(CLI::Range(1, 1'000'000))
        ->capture_default_str();
    option("--points K", a.paths.points, "Evenly spaced steps to keep, after the start")
        ->transform(decimal_count)
        ->check(CLI::Range(1, 100'000'000))
        ->capture_default_str();
    latest->add_flag("--full", a.paths.full, "Simulate in full even where the chain is exact");
    threads_option(a.paths.threads);
    option("--out DIR", a.out, "The folder to write")->required();
    latest->add_flag("--force", a.force, "Replace earlier paths");
  }

  void declare_study(CLI::App& app) {
    command(app, "study", "Which precisions will do for a case, and the fewest bits", [this] {
      if (!a.accumulate.empty()) a.study.search_accumulator = parse_precision(a.accumulate).accumulator;
      return study_command(load_case(a.path, a.settings), a.study, a.out.value_or(""), a.force, progress);
    });
    StudyOptions& options = a.study.options;
    case_options("CASE", "A case file");
    option("--precisions P,P,…", a.study.precisions, "The precisions to compare")
        ->delimiter(',')
        ->capture_default_str();
    option("--accumulate P", a.accumulate, "The format of sums in the search for the fewest bits");
    option("--runs", options.runs, "Seeds, from the case's seed on")
        ->transform(decimal_count)
        ->check(CLI::Range(2, 1000))
        ->capture_default_str();
    option("--until", options.until, "The overlap whose hitting time is compared; for a custom model, the loss")
        ->capture_default_str();
    option("--overlap-tolerance", options.overlap_tolerance,
           "A change of the final overlap that does not matter; of a loss, a relative change")
        ->capture_default_str();
    option("--time-tolerance", options.time_tolerance, "A relative change of the hitting time that does not matter")
        ->capture_default_str();
    threads_option(options.threads);
    latest->add_flag(
        "--parts", a.study.by_parts,
        "Also find the fewest bits of the weights, activations, gradients, buffers and sums, each alone");
    latest->add_flag("!--no-search", a.study.search, "Skip the search for the fewest bits");
    option("--out DIR", a.out, "The folder; the same command resumes an unfinished study")->required();
    latest->add_flag("--force", a.force, "Replace an earlier study");
  }

  // The build tree, an installed prefix and the wheel all keep it at the same place beside the program.
  [[nodiscard]] Catalogue catalogue() const {
    if (!a.path.empty()) return {a.path, a.only};
    return {fs::weakly_canonical(fs::canonical("/proc/self/exe").parent_path() / "../share/sgdref/golden"), a.only};
  }

  void catalogue_options(bool choice_of_cases) {
    option("--dir DIR", a.path, "Another catalogue");
    if (choice_of_cases) option("--only PATTERN", a.only, "Only the cases that match, as in 'index-*'");
  }

  void declare_catalogue(CLI::App& app) {
    CLI::App& parent = *app.add_subcommand(
        "catalogue", "The proved goldens: list them, regenerate them, or judge a program on them");
    parent.require_subcommand(1);

    command(parent, "list", "Each case, and the mistake that it catches",
            [this] { return list_catalogue(catalogue()); });
    catalogue_options(true);

    command(parent, "generate", "Compute the catalogue afresh",
            [this] { return generate_catalogue(catalogue(), a.out.value_or(""), a.force, progress); });
    option("--out DIR", a.out, "The folder to write")->required();
    latest->add_flag("--force", a.force, "Replace an earlier catalogue");
    catalogue_options(false);

    Examination& exam = a.examination;
    command(parent, "judge", "Run `PROGRAM… FOLDER OUTPUT` on each case, and verify what it writes", [this, &exam] {
      read_precision_and_radius(exam.options);
      if (!a.junit.empty()) exam.junit = a.junit;
      return judge_program(catalogue(), exam, progress);
    });
    latest->footer(
        "A program that exits with status 77 skips the case. A skipped case is not a pass: the exit status is then "
        "3.");
    latest->add_option("PROGRAM", exam.program, "The program and its own arguments, after --")->required();
    option("--precision", a.precision, "By default the type of what it writes");
    option("--radius", a.radius, "The radius of its sphere")->check(CLI::IsMember({"1", "sqrt-n"}));
    rule_options(exam.options);
    option("--timeout", exam.timeout, "Seconds for each case")->capture_default_str();
    option("--junit FILE", a.junit, "Also write JUnit XML");
    threads_option(exam.options.threads, "Cases at a time; by default one for each core");
    catalogue_options(true);
  }
};

}  // namespace

Result carry_out(int argc, char** argv, const Progress& progress) {
  CLI::App app{
      "A verified reference for online SGD on the sphere and the Stiefel manifold.\n"
      "Exit status: 0 pass, 1 fail, 2 bad usage or input, 3 undecided.",
      "sgdref"};
  app.require_subcommand(1);
  app.set_version_flag("--version", "sgdref " SGDREF_VERSION);
  CommandLine line{progress};
  line.declare_run(app);
  line.declare_golden(app);
  line.declare_verify(app);
  line.declare_show(app);
  line.declare_analyze(app);
  line.declare_sweep(app);
  line.declare_paths(app);
  line.declare_study(app);
  line.declare_catalogue(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& problem) {
    if (problem.get_exit_code() == 0)
      return {.exit_status = app.exit(problem)};  // which prints the help or the version
    if (app.get_subcommands().empty() && !app.remaining().empty())
      refuse("unknown command '{:.60}'; see sgdref --help", app.remaining()[0]);
    refuse("{}; see sgdref --help", problem.what());
  }
  if (line.a.json) line.result.text = json_text(line.result.json);
  return line.result;
}

}  // namespace sgdref
