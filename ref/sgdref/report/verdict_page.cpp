// A verdict as one page.
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "sgdref/diagnosis/explanation_wording.hpp"
#include "sgdref/io/own_files.hpp"
#include "sgdref/report/results.hpp"
#include "sgdref/verify/verdict_text.hpp"

namespace sgdref {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Series, label, style, colour, x, y)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plot, title, x_label, y_label, log_x, log_y, series)

namespace {

constexpr std::string_view page_title = "The verdict of sgdref";

bool is_verdict_page(const fs::path& file) { return is_own_page(file, page_title); }

// A row for each tensor and a column for each kind of array. The darker a cell, the larger its ratio.
void add_place(const Json& places, Report& page) {
  std::vector<std::string> tensors, kinds;
  std::map<std::pair<std::string, std::string>, Json> cells;
  for (const Json& place : places) {
    const std::string tensor = place["parameter"];
    const std::string beside = place["array"].get<std::string>().substr(tensor.size());
    const std::string kind = beside.empty()      ? "step"
                             : beside == ".grad" ? "gradient"
                                                 : "buffer " + beside.substr(1);
    if (std::ranges::count(tensors, tensor) == 0) tensors.push_back(tensor);
    if (std::ranges::count(kinds, kind) == 0) kinds.push_back(kind);
    cells[{tensor, kind}] = place;
  }
  // In the order in which a step makes them.
  std::ranges::stable_sort(kinds, {}, [](const std::string& kind) {
    return kind == "gradient" ? 0 : kind == "step" ? 2 : 1;
  });
  Grid grid{{{"tensor"}}};
  grid.rows[0].insert(grid.rows[0].end(), kinds.begin(), kinds.end());
  std::vector<double> shares;
  for (const std::string& tensor : tensors) {
    auto& row = grid.rows.emplace_back(std::vector{tensor});
    for (const std::string& kind : kinds) {
      const Json& place = cells[{tensor, kind}];
      const bool is_wrong = !place.is_null() && !place["first_step"].is_null();
      const double ratio = is_wrong ? place["ratio"].get<double>() : 0;
      row.push_back(is_wrong ? fmt::format("{:.2g} × its bound; from step {}", ratio, place["first_step"].dump())
                    : place.is_null() ? "not logged"
                                      : "within its bound");
      shares.push_back(is_wrong ? std::min(0.4 + std::log10(ratio) / 10, 1.0) : 0);
    }
  }
  page.table(grid, shares);
}

void add_explanations(const Json& verdict, Report& page) {
  if (verdict["verdict"] != "fail") return;
  page.heading("Where it is wrong");
  if (!verdict["place"].empty()) add_place(verdict["place"], page);
  for (const Json& sentence : verdict["observed"]) page.paragraph(sentence);
  page.heading("What would explain it");
  if (verdict["diagnosis"].empty()) page.paragraph("There is no explanation.");
  for (const Json& entry : verdict["diagnosis"])
    page.paragraph(fmt::format("[{}] {}", entry["id"].get<std::string>(), entry["message"].get<std::string>()));
  if (!verdict["passes_with"].is_null()) {
    page.paragraph("With these words added to the command, the whole log passes:");
    page.verbatim(shell_words(verdict["passes_with"]));
  }
}

}  // namespace

std::string page_content(const Verdict& verdict, const Case& c) {
  Verdict head = verdict;
  head.diagnosis.clear();
  head.observed.clear();
  head.ratios.clear();
  std::vector<std::string> lines;
  std::istringstream text(verdict_text(head));
  for (std::string line; std::getline(text, line) && !line.starts_with("  no e");) lines.push_back(line);
  Json json = verdict_json(verdict, c);
  json.erase("ratios");
  return json_text({{"head", lines}, {"verdict", json}, {"pictures", nlohmann::json(verdict.pictures).dump()}});
}

std::string verdict_page(const std::string& content) {
  const Json json = Json::parse(content);
  const std::vector<std::string> head = json["head"];
  Report page(std::string(page_title), head.at(0));
  for (std::string line : std::span(head).subspan(1)) {
    line.erase(0, line.find_first_not_of(' '));
    line[0] = static_cast<char>(std::toupper(line[0]));
    page.paragraph(line + ".");
  }
  add_explanations(json["verdict"], page);
  for (const Plot& plot : nlohmann::json::parse(json["pictures"].get<std::string>()).get<std::vector<Plot>>()) {
    if (!plot.series.at(0).x.empty()) page.plot(plot);
  }
  return page.html();
}

void require_page_path(const fs::path& path) { require_replaceable(path, is_verdict_page); }

void write_page(const fs::path& path, const std::string& content) {
  replace_own(path, verdict_page(content), is_verdict_page);
}

}  // namespace sgdref
