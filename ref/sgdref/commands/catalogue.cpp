// `catalogue`.
#include <fnmatch.h>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/base/parallel.hpp"
#include "sgdref/commands/commands.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/io/process.hpp"
#include "sgdref/report/page.hpp"

namespace sgdref {
namespace {

// Each has a name, what it catches, its case and its folder.
Json catalogue_entries(const Catalogue& catalogue) {
  const fs::path file = catalogue.folder / "catalogue.json";
  const Json index = read_json(file);
  std::vector<Json> all;
  for (const Field& entry : Field(index, file.string()).list(10'000)) {
    const std::string name = entry["name"].text();
    if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
      entry["name"].refuse("takes lower-case letters, digits and '-'");
    all.push_back({{"name", name},
                   {"catches", entry["catches"].text()},
                   {"case", entry["case"].json()},
                   {"folder", (catalogue.folder / name).string()}});
  }
  std::vector<bool> chosen(all.size());
  for (const std::string& pattern : catalogue.only.empty() ? std::vector<std::string>{"*"} : catalogue.only) {
    bool found = false;
    for (std::size_t k = 0; k < all.size(); ++k) {
      if (fnmatch(pattern.c_str(), all[k]["name"].get<std::string>().c_str(), 0) == 0) found = chosen[k] = true;
    }
    if (!found) refuse("--only {:.60}: matches no case; `sgdref catalogue list` shows the names", pattern);
  }
  Json entries = Json::array();
  for (std::size_t k = 0; k < all.size(); ++k) {
    if (chosen[k]) entries.push_back(all[k]);
  }
  return entries;
}

std::string last_words(const fs::path& log) {
  const File file(log);
  std::string text(std::min<std::uint64_t>(file.size(), 300), '\0');
  file.read(file.size() - text.size(), text);
  text.erase(text.find_last_not_of(" \r\n") + 1);
  text.erase(0, text.rfind('\n') + 1);
  std::replace_if(
      text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return text.empty() ? "" : ": " + text;
}

// A case catches its mistake only if each of its steps is judged, from the program's own state before it.
void require_every_step(Verdict& verdict, const Case& c) {
  if (!verdict.passed() || (verdict.evidence == Verdict::Evidence::every_step && verdict.steps_judged == c.steps))
    return;
  verdict.outcome = Verdict::Outcome::undecided;
  verdict.reason =
      fmt::format("the program must write the state after each of the case's {} steps, and it wrote only {}",
                  c.steps, verdict.read);
}

Json examine(const Json& entry, const Examination& examination, const Progress& progress) {
  const fs::path folder = entry["folder"].get<std::string>();
  const Problem problem = open_problem(folder);
  // The program gets a copy, so that it cannot damage the catalogue.
  const ScratchFolder scratch;
  fs::copy(folder, scratch / "case");
  std::vector<std::string> arguments = examination.program;
  arguments.insert(arguments.end(), {(scratch / "case").string(), (scratch / "x.npy").string()});
  const Ending ending = run_process(arguments, scratch / "log", examination.timeout, progress);
  if (ending.how == Ending::How::not_started) refuse("{}: {}", arguments[0], ending.text());

  Verdict verdict{.outcome = Verdict::Outcome::fail};
  if (!ending.well()) {
    verdict.reason = fmt::format("the program {}{}", ending.text(), last_words(scratch / "log"));
  } else if (!fs::exists(scratch / "x.npy")) {
    verdict.reason = "the program wrote nothing to the path that it was given";
  } else {
    try {
      // Without its suffix the file is read by its content, which may be text or an archive.
      fs::rename(scratch / "x.npy", scratch / "output");
      verdict = verify_saved(problem, open_saved(scratch / "output", problem.c), {examination.options}, progress);
      require_every_step(verdict, problem.c);
    } catch (const InputError& cause) {
      verdict.reason = cause.what();
    }
  }
  if (verdict.outcome == Verdict::Outcome::fail && verdict.observed.empty())
    verdict.observed = {"There is no log that could be judged."};
  Json json{{"name", entry["name"]}, {"catches", entry["catches"]}};
  json.update(verdict_json(verdict, problem.c));
  if (ending.how == Ending::How::exited && ending.code == skip_status)
    json.update({{"verdict", "skipped"}, {"reason", "the program does not implement this case"}});
  return json;
}

constexpr const char* junit_ending = "</testsuite>\n</testsuites>\n";

std::string junit_xml(const Json& cases, const Json& counts) {
  const int failures = counts["fail"].get<int>() + counts["undecided"].get<int>();
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"sgdref\" tests=\"{}\" "
      "failures=\"{}\" errors=\"0\" skipped=\"{}\">\n",
      cases.size(), failures, counts["skipped"].get<int>());
  for (const Json& one : Json::parse(json_text(cases))) {  // by way of JSON text, which mends bad UTF-8
    const auto text = [](const Json& value) { return escape_markup(value.get<std::string>()); };
    xml += fmt::format(R"(<testcase classname="sgdref.catalogue" name="{}">)", text(one["name"]));
    if (one["verdict"] == "skipped") {
      xml += fmt::format(R"(<skipped message="{}"/>)", text(one["reason"]));
    } else if (one["verdict"] != "pass") {
      xml += fmt::format(R"(<failure type="{}" message="{}">)", text(one["verdict"]), text(one["reason"]));
      xml += text(one["reason"]) + "\n";  // GitLab shows the body alone
      for (const Json& d : one["diagnosis"]) xml += fmt::format("{}: {}\n", text(d["id"]), text(d["message"]));
      for (const Json& sentence : one["observed"]) xml += text(sentence) + "\n";
      xml += "</failure>";
    }
    xml += "</testcase>\n";
  }
  return sealed(xml + junit_ending);
}

bool is_own_junit(const fs::path& file) {
  return is_own_markup(file, "<testsuites>\n<testsuite name=\"sgdref\" tests=\"", junit_ending);
}

// An earlier catalogue is ours where its index and its folders agree. `source` is the index that is to be copied.
bool belongs_to_catalogue(const fs::path& entry, const fs::path& source) {
  const fs::path folder = entry.parent_path();
  const fs::path index = folder / "catalogue.json";
  if (entry == index && has_just_text(index, read_file(source, limits::json_bytes))) return true;
  if (entry != index && !(fs::is_directory(entry) && !fs::is_empty(entry) &&
                          std::all_of(fs::directory_iterator(entry), {}, belongs_to_run_folder)))
    return false;
  // Whoever generates a catalogue in its own place has edited the index, and wants the folders to follow.
  if (fs::equivalent(folder, fs::absolute(source).parent_path())) return true;
  try {
    const Json entries = catalogue_entries({folder});
    const auto is_there = [&](const Json& one) {
      return json_as_written(folder / one["name"].get<std::string>() / "case.json") == one["case"];
    };
    const auto is_this = [&](const Json& one) { return one["name"] == entry.filename().string() && is_there(one); };
    return entry == index ? std::all_of(entries.begin(), entries.end(), is_there)
                          : std::any_of(entries.begin(), entries.end(), is_this);
  } catch (const InputError&) {
    return false;
  }
}

// One message for each first diagnosis, the commonest first: a mistake can pass for another in a single case.
std::string advice(const std::vector<Json>& cases) {
  std::vector<std::pair<Json, int>> counts;
  for (const Json& one : cases) {
    if (one["diagnosis"].empty()) continue;
    const Json& first = one["diagnosis"][0];
    const auto seen = std::ranges::find(counts, first["id"], [](const auto& count) { return count.first["id"]; });
    ++(seen != counts.end() ? *seen : counts.emplace_back(first, 0)).second;
  }
  std::ranges::stable_sort(counts, std::greater(), [](const auto& count) { return count.second; });
  std::string text;
  for (const auto& [diagnosis, n] : counts) {
    text += fmt::format("[{}] in {} case{}: {}\n", diagnosis["id"].get<std::string>(), n, n == 1 ? "" : "s",
                        diagnosis["message"].get<std::string>());
  }
  return text;
}

}  // namespace

Result list_catalogue(const Catalogue& catalogue) {
  const Json entries = catalogue_entries(catalogue);
  Grid table{{{"name", "N", "steps", "catches"}}};
  for (const Json& entry : entries) {
    const Case c = parse_case(entry["case"], entry["name"]);
    table.rows.push_back({entry["name"], std::to_string(c.dimension), std::to_string(c.steps), entry["catches"]});
  }
  return {{{"cases", entries}}, table.text()};
}

Result generate_catalogue(const Catalogue& catalogue, const fs::path& target, bool replace,
                          const Progress& progress) {
  const Json entries = catalogue_entries({catalogue.folder});
  const fs::path source = catalogue.folder / "catalogue.json";
  const std::string index = read_file(source, limits::json_bytes);
  NewFolder out(
      target, replace, [&](const fs::path& entry) { return belongs_to_catalogue(entry, source); },
      "catalogue.json");
  const auto generate = [&](std::size_t k, std::size_t /*thread*/, const Progress& own) {
    const std::string name = entries[k]["name"];
    golden_command(make_problem(parse_case(entries[k]["case"], name), {}), Proof::interval, {out / name}, own);
    // The index vouches for the case.
    Json manifest = read_json(out / name / "manifest.json");
    manifest.erase("case_checksum");
    write_file(out / name / "manifest.json", json_text(manifest));
  };
  parallel_for(entries.size(), 0, generate, progress);
  write_file(out / "catalogue.json", index);
  out.commit();
  return {{{"cases", entries.size()}},
          fmt::format("wrote {} proved goldens in {}\n", entries.size(), target.string())};
}

Result judge_program(const Catalogue& catalogue, const Examination& examination, const Progress& progress) {
  if (examination.program.empty()) refuse("name the program to judge, after --");
  if (!(examination.timeout > 0)) refuse("--timeout: must be positive");
  if (examination.junit) require_replaceable(*examination.junit, is_own_junit);
  const Json entries = catalogue_entries(catalogue);
  std::vector<Json> cases(entries.size());
  Examination each = examination;
  each.options.threads = 1;
  const auto one_case = [&](std::size_t k, std::size_t /*thread*/, const Progress& own) {
    cases[k] = examine(entries[k], each, own);
  };
  parallel_for(entries.size(), examination.options.threads, one_case, progress);

  Json counts{{"pass", 0}, {"fail", 0}, {"undecided", 0}, {"skipped", 0}};
  Grid table{{{"case", "verdict", "ratio", "detail"}}};
  for (const Json& one : cases) {
    const std::string word = one["verdict"];
    counts[word] = counts[word].get<int>() + 1;
    std::string detail = word == "pass" ? "" : one["reason"].get<std::string>();
    if (!one["diagnosis"].empty()) detail += fmt::format(" [{}]", one["diagnosis"][0]["id"].get<std::string>());
    table.rows.push_back({one["name"], word,
                          one["worst_ratio"] == 0 ? "" : fmt::format("{:.2g}", one["worst_ratio"].get<double>()),
                          detail});
  }
  // A skipped case is not a passed one.
  const int status = counts["fail"] != 0 ? 1 : counts["pass"] == cases.size() ? 0 : 3;
  if (examination.junit) replace_own(*examination.junit, junit_xml(cases, counts), is_own_junit);
  return {{{"verdict", status == 0   ? "pass"
                       : status == 1 ? "fail"
                                     : "undecided"},
           {"counts", counts},
           {"cases", cases}},
          fmt::format("{}{}{} passed, {} failed, {} undecided, {} skipped\n", table.text(), advice(cases),
                      counts["pass"].get<int>(), counts["fail"].get<int>(), counts["undecided"].get<int>(),
                      counts["skipped"].get<int>()),
          status};
}

}  // namespace sgdref
