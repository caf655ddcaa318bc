// `paths`.
#include <fmt/ranges.h>

#include "sgdref/base/limits.hpp"
#include "sgdref/commands/commands.hpp"
#include "sgdref/report/results.hpp"

namespace sgdref {
namespace {

constexpr const char* paths_index = "paths.json";

bool belongs_to_paths(const fs::path& entry) {
  const Json index = json_as_written(entry.parent_path() / paths_index);
  if (!index.contains("checksums") || !index.contains("limit") || !fs::is_regular_file(entry)) return false;
  return entry.filename() == paths_index ||
         index["checksums"].value(entry.filename().string(), Json()) == "crc32:" + checksum(entry);
}

// Collects the members of one archive.
class ArchiveSink final : public ArraySink {
 public:
  void open(const std::string& name, Stored type, const Shape& shape) override {
    types_[name] = type;
    members[name] = npy_header(type, shape);
  }
  void append(const std::string& name, std::span<const double> values) override {
    members.at(name) += npy_data(types_.at(name), values);
  }

  std::map<std::string, std::string> members;

 private:
  std::map<std::string, Stored> types_;
};

void send(ArraySink& sink, const std::string& name, const Shape& shape, const std::vector<double>& values,
          Stored type = Stored::float64) {
  sink.open(name, type, shape);
  sink.append(name, values);
}

void send_steps(const std::vector<std::uint64_t>& steps, ArraySink& sink) {
  send(sink, "step", {steps.size()}, {steps.begin(), steps.end()}, Stored::int64);
}

}  // namespace

void send_overlaps(const Case& c, const Matrix<double>& states, const Shape& leading, ArraySink& sink) {
  const std::size_t k = c.model.teacher_rank, p = c.model.rank;
  std::vector<std::pair<std::string, Shape>> parts{{"M", {k, p}}, {"Q", {p, p}}};
  for (const Parameter& part : c.model.further) parts.emplace_back(part.name, Shape{part.size()});
  for (std::size_t first = 0; const auto& [name, own] : parts) {
    Shape shape = leading;
    shape.insert(shape.end(), own.begin(), own.end());
    sink.open(name, Stored::float64, shape);
    std::vector<double> in_c_order(entries_in(own));
    for (std::size_t j = 0; j < states.columns(); ++j) {
      for (std::size_t i = 0; i < in_c_order.size(); ++i)
        in_c_order[i] = states(first + (own.size() == 2 ? i / own[1] + i % own[1] * own[0] : i), j);
      sink.append(name, in_c_order);
    }
    first += in_c_order.size();
  }
}

void send_limit(const Case& c, const std::vector<std::uint64_t>& steps, const Limit& limit, ArraySink& sink) {
  Matrix<double> states(limit.states[0].flat().size(), steps.size());
  for (std::size_t k = 0; k < steps.size(); ++k) std::ranges::copy(limit.states[k].flat(), states.column(k));
  send_steps(steps, sink);
  send_overlaps(c, states, {steps.size()}, sink);
  send(sink, "loss", {steps.size()}, limit.loss);
  send(sink, "error", {steps.size()}, limit.error);
}

Result paths_command(const Case& c, const PathsRequest& request, const fs::path& target, bool replace,
                     const Progress& progress) {
  const double values = c.model.custom ? 0
                                       : static_cast<double>(blank_overlaps(c).flat().size()) *
                                             static_cast<double>(request.runs) *
                                             static_cast<double>(std::min(request.points, c.steps) + 1);
  if (values > limits::path_values)
    refuse("--runs and --points: M and Q would have {:.3g} numbers in all, and the limit is {}", values,
           limits::path_values);
  NewFolder folder(target, replace, belongs_to_paths, paths_index);
  folder.require_space(16 * values);
  const OverlapPaths paths = overlap_paths(c, request, part_of(progress, 0, 0.7));
  const std::vector<double> losses = losses_of(c, paths.states, request.threads, part_of(progress, 0.7, 0.9));
  const Shape leading{paths.steps.size(), request.runs};
  ArchiveSink of_runs;
  send_steps(paths.steps, of_runs);
  send_overlaps(c, paths.states, leading, of_runs);
  send(of_runs, "loss", leading, losses);
  write_npz(folder / "paths.npz", of_runs.members);
  std::vector<std::string> files{"paths.npz"};

  const std::size_t broken =
      std::count_if(paths.gauges.column(paths.steps.size() - 1), paths.gauges.column(paths.steps.size()),
                    [](double m) { return std::isnan(m); });
  Result result{{{"format", 1},
                 {"case", *c.json},
                 {"method", paths.by_chain ? "chain" : "full"},
                 {"runs", request.runs},
                 {"broken_runs", broken},
                 {"limit", nullptr}}};
  std::string answer = fmt::format("{} runs of {} steps at N = {}, {}.", request.runs, c.steps, c.dimension,
                                   paths.by_chain ? "by the exact chain of their overlaps" : "simulated in full");
  if (broken > 0) answer += fmt::format(" {} of them broke down, and the figures end where the first did.", broken);
  Limit limit;
  if (const std::optional<std::string> obstacle = limit_obstacle(c)) {
    result.json["no_limit_because"] = *obstacle;
    answer += fmt::format("\nThere is no limit N → ∞ here: {}.", *obstacle);
  } else {
    limit = limit_of(c, paths.steps, request.threads, part_of(progress, 0.9, 1));
    ArchiveSink of_limit;
    send_limit(c, paths.steps, limit, of_limit);
    write_npz(folder / files.emplace_back("limit.npz"), of_limit.members);
    const auto is_known = [](const Overlaps& at) { return all_finite(at.M); };
    const std::uint64_t last =
        paths.steps[std::max<std::size_t>(std::ranges::count_if(limit.states, is_known), 1) - 1];
    const double error = std::accumulate(limit.error.begin(), limit.error.end(), std::nan(""),
                                         [](double a, double b) { return std::fmax(a, b); });
    result.json["limit"] = {{"method", limit.method}, {"error", error}, {"last_step", last}};
    answer += fmt::format("\nThe limit N → ∞ is from {}{}.", limit.method,
                          std::isnan(error) ? "" : fmt::format(", and errs by about {:.1g}", error));
    if (last < c.steps) answer += fmt::format(" It ends at step {}, where it becomes unstable.", last);
    if (c.start.kind != Start::Kind::overlap)
      answer +=
          " A random start has M = 0 in the limit, so the limit cannot time an escape from there or from a "
          "plateau.";
  }

  Report page("sgdref paths", answer);
  for (const auto& [name, plot] : paths_figures(c, paths, losses, limit)) {
    const Drawing drawing = draw_plot(plot);
    page.plot(plot, drawing);
    if (drawing.problem.empty()) write_file(folder / files.emplace_back(name + ".svg"), drawing.svg);
  }
  page.heading("The case");
  page.verbatim(json_text(*c.json));
  write_file(folder / files.emplace_back("report.html"), page.html());
  result.json["files"] = files;
  Json index = result.json;
  for (const std::string& name : files) index["checksums"][name] = "crc32:" + checksum(folder / name);
  write_file(folder / paths_index, json_text(index));
  folder.commit();
  result.text = fmt::format("{}\nwrote {} in {}\n", answer, fmt::join(files, ", "), target.string());
  result.warning = page.problem();
  return result;
}

}  // namespace sgdref
