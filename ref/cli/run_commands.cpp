// run, golden, verify and analyze.
#include "front.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/report/results.hpp"

namespace sgdref::cli {
namespace {

constexpr const char* precision_help =
    "float, double, quad, half, bfloat16, tf32, e4m3, e5m2, pN, eXmY; storage+accumulator; amp-bfloat16, amp-half, "
    "gpu-tf32; options such as :stochastic and :fast-math";

void add_run(Front& front) {
  struct Arguments {
    std::string path, precision = "double";
    std::optional<fs::path> out;
    bool samples = false, shortcut = false, force = false;
  };
  const auto a = std::make_shared<Arguments>();
  CLI::App& sub =
      front.command(front.app, "run", "One run: a summary, and with --out a run folder", true, [a, &front] {
        const Precision precision = parse_precision(a->precision);
        if (a->shortcut) front.settings.emplace_back("shortcut=true");
        const Output output{a->out, a->force};
        return run_command(open_problem(a->path, front.settings, {}, precision), precision, output, a->samples,
                           front.progress);
      });
  sub.add_option("CASE", a->path, "A case file, or a run folder whose inputs to use")->required();
  sub.add_option("--precision", a->precision, precision_help)->capture_default_str();
  auto* out = sub.add_option_function<std::string>(
                     "--out", [a](const std::string& text) { a->out = text; }, "The run folder to write")
                  ->type_name("DIR");
  sub.add_flag("--samples", a->samples, "Write the samples too")->needs(out);
  sub.add_flag("--force", a->force, "Replace an earlier run folder")->needs(out);
  sub.add_flag("--shortcut", a->shortcut, "For normal tensors: the same law without the tensor, in O(Nr²) a step");
}

void add_golden(Front& front) {
  struct Arguments {
    std::string path, out, proof;
    bool force = false;
  };
  const auto a = std::make_shared<Arguments>();
  CLI::App& sub = front.command(front.app, "golden", "A run folder with the exact trajectory", true, [a, &front] {
    const auto proof = a->proof.empty()
                           ? std::nullopt
                           : std::optional(a->proof == "interval" ? Proof::interval : Proof::agreement);
    const ProblemFiles files = open_files(a->path, front.settings, {}, require_room_for_golden);
    return golden_command(make_problem(files.c, files.arrays), proof, {a->out, a->force}, front.progress);
  });
  sub.add_option("CASE", a->path, "A case file, or a run folder whose inputs to use")->required();
  sub.add_option("--out", a->out, "The run folder to write")->type_name("DIR")->required();
  sub.add_option("--proof", a->proof, "By default intervals, where they are affordable")
      ->check(CLI::IsMember({"interval", "agreement"}));
  sub.add_flag("--force", a->force, "Replace an earlier run folder");
}

void add_verify(Front& front) {
  struct Arguments {
    std::string folder, candidate, precision, radius, tail, report, inputs;
    std::optional<std::string> column;
    VerifyRequest request;
  };
  const auto a = std::make_shared<Arguments>();
  CLI::App& sub =
      front.command(front.app, "verify", "Judge a trajectory against a folder's inputs", true, [a, &front] {
        if (!a->precision.empty()) a->request.options.precision = parse_precision(a->precision);
        a->request.options.radius_sqrt_n = a->radius == "sqrt-n";
        if (!a->report.empty()) require_page_path(a->report);
        const VerifyRequest& request = a->request;
        ProblemFiles files = request.law ? ProblemFiles{load_case(a->folder, front.settings)}
                                         : open_verify_files(a->folder, front.settings, {}, a->inputs, request);
        SavedArrays saved = open_saved(a->candidate, files.c, {a->column, request.law, request.steps});
        if (!a->tail.empty()) saved.arrays.insert_or_assign("x_tail", open_npy(a->tail));
        const Verdict verdict = verify_files(files, saved, request, front.progress);
        if (!a->report.empty()) write_page(a->report, page_content(verdict, files.c));
        return verdict_result(verdict, files.c);
      });
  sub.add_option("DIR", a->folder, "A run folder, or a case file for the inputs of its seed")->required();
  sub.add_option("CANDIDATE", a->candidate, "States or overlaps: .npy, .npz, a text table, or a run folder")
      ->required();
  sub.add_option("--precision", a->precision, std::string("By default the file's type. ") + precision_help)
      ->take_last();
  sub.add_option("--radius", a->radius, "The radius of the candidate's sphere")
      ->take_last()
      ->check(CLI::IsMember({"1", "sqrt-n"}));
  sub.add_option("--tail", a->tail, "The x_tail.npy of a quad candidate")->type_name("FILE");
  sub.add_option("--every", a->request.steps.every, "The rows are K steps apart")
      ->type_name("K")
      ->transform(decimal_count)
      ->check(CLI::Range(1.0, 0x1p53));
  sub.add_flag("--no-start", a->request.steps.no_start, "Row 0 is not the start, but the first state after it");
  sub.add_option_function<std::string>(
         "--column", [a](const std::string& name) { a->column = name; },
         "The column of a table, or the array of an archive, to judge")
      ->type_name("NAME");
  sub.add_option("--runs-axis", a->request.runs_axes, "This axis of the log counts runs; nested runs have several")
      ->type_name("K")
      ->delimiter(',')
      ->allow_extra_args(false);
  auto* inputs = sub.add_option("--inputs", a->inputs, "An archive or a table with the samples and the labels")
                     ->type_name("FILE");
  auto* law = sub.add_flag("--law", a->request.law, "The overlaps come from your own generator: test their law")
                  ->excludes(inputs);
  sub.add_option("--false-alarm", a->request.false_alarm_rate, "How often a right program may fail that test")
      ->needs(law)
      ->capture_default_str();
  add_rule_options(sub, a->request.options);
  sub.add_option("--report", a->report, "Also write the verdict as one page, with pictures")
      ->type_name("FILE.html");
  sub.add_flag("--ratios", a->request.options.ratios, "Report error over bound at each step");
  sub.add_option("--threads", a->request.options.threads, "By default all cores")
      ->transform(decimal_count)
      ->check(CLI::Range(1, 4096));
}

void add_analyze(Front& front) {
  struct Arguments {
    std::string path;
    std::vector<std::string> at;
    LawRequest request;
  };
  const auto a = std::make_shared<Arguments>();
  CLI::App& sub = front.command(
      front.app, "analyze", "The law of the hitting time, the best step size, φ and its exponent", true,
      [a, &front] {
        return analyze_command(load_case(a->path, front.settings, Needs::model_only), a->at, a->request);
      });
  sub.add_option("--until", a->request.until, "The overlap whose hitting time is given")
      ->type_name("M")
      ->capture_default_str();
  sub.add_flag_callback(
      "--no-best-delta", [a] { a->request.best_delta = false; }, "Skip the search for the best step size");
  sub.add_option("CASE", a->path, "A case file; only its model is needed")->required();
  sub.add_option("--at", a->at, "Overlaps at which to give φ")
      ->type_name("M,M,…")
      ->delimiter(',')
      ->allow_extra_args(false);
}

}  // namespace

void add_rule_options(CLI::App& sub, VerifyOptions& options) {
  const auto set_bound = [&options](const std::string& name) {
    options.bound = name == "sharp" ? Bound::sharp : Bound::worst_case;
  };
  sub.add_option_function<std::string>("--bound", set_bound,
                                       "On long sums: sharp (measured; the default) or worst-case (proved)")
      ->check(CLI::IsMember({"sharp", "worst-case"}));
  sub.add_option_function<double>(
         "--must-see", [&options](double error) { options.must_see = error; },
         "A pass that could not have shown this relative error of the step is undecided")
      ->type_name("E")
      ->check(CLI::PositiveNumber);
  sub.add_flag("--complete", options.complete, "A log that stops before the case's last step fails");
  sub.add_flag_callback(
      "--no-diagnosis", [&options] { options.diagnose = false; }, "Do not search for what explains a fail");
}

void add_run_commands(Front& front) {
  add_run(front);
  add_golden(front);
  add_verify(front);
  add_analyze(front);
}

}  // namespace sgdref::cli
