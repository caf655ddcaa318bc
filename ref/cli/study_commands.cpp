// sweep and study.
#include <sstream>

#include "front.hpp"
#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/io/case_file.hpp"

namespace sgdref::cli {
namespace {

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

void add_sweep(Front& front) {
  struct Arguments {
    std::string path, out, shard, runs;
    std::optional<std::string> dimensions;
    std::vector<std::string> scales, varied;
    Sweep sweep;
    std::size_t threads = 0;
  };
  const auto a = std::make_shared<Arguments>();
  CLI::App& sub =
      front.command(front.app, "sweep", "Hitting times over many seeds, and their slope in N", true, [a, &front] {
        const Case c = load_case(a->path, front.settings);
        Sweep& sweep = a->sweep;
        sweep.base = *c.json;
        sweep.name = c.name;
        sweep.runs = Field(setting_value(a->runs, "--runs"), "--runs").integer(1, limits::sweep_runs);
        for (const Json& N : list_of(a->dimensions.value_or(std::to_string(c.dimension))))
          sweep.dimensions.push_back(Field(N, "--dimensions").integer(2, limits::dimension));
        for (const std::string& scale : a->scales) {
          const auto [key, exponent] = key_and_rest("--scale", scale);
          sweep.scales.emplace_back(key, Field(setting_value(exponent, "--scale"), "--scale " + key).number());
        }
        for (const std::string& varied : a->varied) {
          const auto [key, values] = key_and_rest("--vary", varied);
          sweep.add_varied(key, list_of(values));
        }
        return sweep_command(sweep, a->out, a->shard.empty() ? std::nullopt : std::optional(Shard::parse(a->shard)),
                             a->threads, front.progress);
      });
  sub.add_option("CASE", a->path, "A case file; its steps cap each run")->required();
  sub.add_option_function<std::string>(
         "--dimensions", [a](const std::string& text) { a->dimensions = text; }, "By default the case's")
      ->type_name("N,N,…");
  sub.add_option("--runs", a->runs, "Seeds for each point, from the case's seed on")->type_name("R")->required();
  sub.add_option("--until", a->sweep.until, "The overlap at which a run stops")
      ->type_name("M")
      ->capture_default_str();
  sub.add_option("--scale", a->scales, "Multiply a field by (N/the case's dimension)^E")
      ->type_name("KEY=E")
      ->allow_extra_args(false);
  sub.add_option("--vary", a->varied, "Repeat the sweep for each value of a field; twice for a heat map")
      ->type_name("KEY=V,V,…")
      ->allow_extra_args(false);
  sub.add_flag("--final", a->sweep.by_final_overlap, "Count a run only if it ends at or above the level");
  sub.add_flag("--full", a->sweep.full, "Simulate in full even where the chain is exact");
  sub.add_option("--shard", a->shard, "Do one share of the runs; by default read from mpirun or Slurm")
      ->type_name("K/N");
  sub.add_option("--threads", a->threads, "By default all cores")
      ->transform(decimal_count)
      ->check(CLI::Range(1, 4096));
  sub.add_option("--out", a->out, "The folder; the same command resumes it")->type_name("DIR")->required();
}

void add_study(Front& front) {
  struct Arguments {
    std::string path, out, accumulate;
    bool force = false;
    StudyRequest request;
  };
  const auto a = std::make_shared<Arguments>();
  CLI::App& sub = front.command(
      front.app, "study", "Which precisions will do for a case, and the fewest bits", true, [a, &front] {
        if (!a->accumulate.empty()) a->request.search_accumulator = parse_precision(a->accumulate).accumulator;
        return study_command(load_case(a->path, front.settings), a->request, a->out, a->force, front.progress);
      });
  StudyOptions& options = a->request.options;
  sub.add_option("CASE", a->path, "A case file")->required();
  sub.add_option("--precisions", a->request.precisions, "The precisions to compare")
      ->type_name("P,P,…")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->capture_default_str();
  sub.add_option("--accumulate", a->accumulate, "The format of sums in the search for the fewest bits")
      ->type_name("P");
  sub.add_option("--runs", options.runs, "Seeds, from the case's seed on")
      ->transform(decimal_count)
      ->check(CLI::Range(2, 1000))
      ->capture_default_str();
  sub.add_option("--until", options.until, "The overlap whose hitting time is compared")->capture_default_str();
  sub.add_option("--overlap-tolerance", options.overlap_tolerance,
                 "A change of the final overlap that does not matter")
      ->capture_default_str();
  sub.add_option("--time-tolerance", options.time_tolerance,
                 "A relative change of the hitting time that does not matter")
      ->capture_default_str();
  sub.add_option("--threads", options.threads, "By default all cores")
      ->transform(decimal_count)
      ->check(CLI::Range(1, 4096));
  sub.add_flag("!--no-search", a->request.search, "Skip the search for the fewest bits");
  sub.add_option("--out", a->out, "The folder; the same command resumes an unfinished study")
      ->type_name("DIR")
      ->required();
  sub.add_flag("--force", a->force, "Replace an earlier study");
}

}  // namespace

void add_study_commands(Front& front) {
  add_sweep(front);
  add_study(front);
}

}  // namespace sgdref::cli
