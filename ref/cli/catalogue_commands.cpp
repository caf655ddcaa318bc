// catalogue list, generate and judge.
#include "front.hpp"

namespace sgdref::cli {

void add_catalogue_commands(Front& front) {
  struct Arguments {
    std::string folder, out, junit, precision, radius;
    std::vector<std::string> only;
    bool force = false;
    Examination examination;

    // The build tree, an installed prefix and the wheel all keep it at the same place beside the program.
    [[nodiscard]] Catalogue catalogue() const {
      return {folder.empty()
                  ? fs::weakly_canonical(fs::canonical("/proc/self/exe").parent_path() / "../share/sgdref/golden")
                  : fs::path(folder),
              only};
    }
  };
  const auto a = std::make_shared<Arguments>();
  CLI::App& parent = *front.app.add_subcommand(
      "catalogue", "The proved goldens: list them, regenerate them, or judge a program on them");
  parent.require_subcommand(1);

  CLI::App& list = front.command(parent, "list", "Each case, and the mistake that it catches", false,
                                 [a] { return list_catalogue(a->catalogue()); });

  CLI::App& generate = front.command(parent, "generate", "Compute the catalogue afresh", false, [a, &front] {
    return generate_catalogue(a->catalogue(), a->out, a->force, front.progress);
  });
  generate.add_option("--out", a->out, "The folder to write")->type_name("DIR")->required();
  generate.add_flag("--force", a->force, "Replace an earlier catalogue");

  CLI::App& judge = front.command(
      parent, "judge", "Run `PROGRAM… FOLDER OUTPUT` on each case, and verify what it writes", false, [a, &front] {
        if (!a->precision.empty()) a->examination.options.precision = parse_precision(a->precision);
        if (!a->junit.empty()) a->examination.junit = a->junit;
        a->examination.options.radius_sqrt_n = a->radius == "sqrt-n";
        return judge_program(a->catalogue(), a->examination, front.progress);
      });
  judge.footer(
      "A program that exits with status 77 skips the case. A skipped case is not a pass: the exit status is then "
      "3.");
  judge.add_option("PROGRAM", a->examination.program, "The program and its own arguments, after --")->required();
  judge.add_option("--precision", a->precision, "By default the type of what it writes");
  judge.add_option("--radius", a->radius, "The radius of its sphere")->check(CLI::IsMember({"1", "sqrt-n"}));
  add_rule_options(judge, a->examination.options);
  judge.add_option("--timeout", a->examination.timeout, "Seconds for each case")->capture_default_str();
  judge.add_option("--junit", a->junit, "Also write JUnit XML")->type_name("FILE");
  judge.add_option("--threads", a->examination.options.threads, "Cases at a time; by default one for each core")
      ->transform(decimal_count)
      ->check(CLI::Range(1, 4096));

  for (CLI::App* sub : {&list, &generate, &judge})
    sub->add_option("--dir", a->folder, "Another catalogue")->type_name("DIR");
  for (CLI::App* sub : {&list, &judge})
    sub->add_option("--only", a->only, "Only the cases that match, as in 'index-*'")
        ->type_name("PATTERN")
        ->allow_extra_args(false);
}

}  // namespace sgdref::cli
