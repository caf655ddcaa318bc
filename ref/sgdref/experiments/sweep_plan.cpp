// A sweep's points, and the share of its runs that one process takes.
#include <charconv>
#include <set>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/experiments/sweep.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/theory/chain.hpp"
#include "sgdref/theory/matrix_chain.hpp"

namespace sgdref {
namespace {

void scale_field(Json& json, const std::string& key, double factor, const std::string& file) {
  std::string path = "/" + key;
  std::replace(path.begin(), path.end(), '.', '/');
  const bool plain = key.find('~') == std::string::npos;
  if (!plain || !json.contains(Json::json_pointer(path)) || key == "dimension" || key == "seed") {
    refuse("--scale {:.60}: {} has no such number to scale; nested keys have dots, as in start.overlap", key, file);
  }
  Json& field = json[Json::json_pointer(path)];
  const bool count = key == "steps" || key == "update.batch" || key == "dynamics.samples" || key == "record_every";
  const auto scale = [&](Json& number) {
    const double scaled = Field(number, file, key).number() * factor;
    number = count ? std::ceil(scaled * (1 - 0x1p-50)) : scaled;
  };
  // A number iterates over itself, and a list over its entries.
  for (Json& entry : field) {
    for (Json& number : entry) scale(number);
  }
}

// Sets a varied field, if there is one, and adds it to the label. Returns the value as text.
std::string set_varied(Json& json, const std::string& key, const std::vector<Json>& values, std::size_t k,
                       std::string& label) {
  if (key.empty()) return "";
  set_field(json, key, values[k]);
  std::string text = values[k].is_string() ? values[k].get<std::string>() : values[k].dump();
  label += fmt::format("{}{} = {}", label.empty() ? "" : ", ", key, text);
  return text;
}

bool has_chain_among(Sweep::Chains chains, const Case& c) {
  if (has_chain(c)) return chains != Sweep::Chains::of_the_papers || has_papers_chain(c);
  return chains == Sweep::Chains::of_matrices && prefers_matrix_chain(c);
}

std::optional<std::uint64_t> whole_number(std::string_view text) {
  std::uint64_t value = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
  return parsed.ec == std::errc{} && parsed.ptr == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::optional<std::uint64_t> from_variable(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? std::nullopt : whole_number(text);
}

// The share that this task of that job has drawn, or else the first from `wish` on that no other has.
// Making a link is atomic, on a network's file system too.
std::uint64_t claim_share(const fs::path& folder, std::uint64_t job, std::uint64_t shares, std::uint64_t task,
                          std::uint64_t wish) {
  for (std::uint64_t tried = 0; tried < shares; ++tried) {
    const std::uint64_t share = (wish + tried) % shares;
    const fs::path link = folder / "runs" / fmt::format(".share-{}-{}-of-{}", job, share, shares);
    std::error_code taken;
    fs::create_symlink(std::to_string(task), link, taken);
    if (fs::read_symlink(link) == std::to_string(task)) return share;
  }
  refuse("{}: all {} shares are taken by other tasks of Slurm's array; give --shard K/N", folder.string(), shares);
}

}  // namespace

void Sweep::add_varied(const std::string& key, std::vector<Json> its_values) {
  if (!second_vary.empty()) refuse("--vary {:.60}: at most two fields can be varied", key);
  if (key == vary) refuse("--vary {:.60}: is given twice", key);
  (vary.empty() ? values : second_values) = std::move(its_values);
  (vary.empty() ? vary : second_vary) = key;
}

// A key that format 1 did not have is left out unless it is used, so that a stored sweep keeps its identity.
Json Sweep::identity() const {
  Json json{{"case", base}, {"dimensions", dimensions}, {"runs", runs}, {"until", until}, {"scale", scales},
            {"vary", vary}, {"values", values},         {"full", full}};
  if (!second_vary.empty()) json.update({{"second_vary", second_vary}, {"second_values", second_values}});
  if (by_final_overlap) json["final"] = true;
  if (recovery_is_staying) json["recovery"] = "staying";
  return json;
}

std::vector<SweepPoint> sweep_points(const Sweep& sweep) {
  const Case base = parse_case(sweep.base, sweep.name);
  if (sweep.dimensions.empty()) refuse("--dimensions: the list is empty");
  if (std::set(sweep.dimensions.begin(), sweep.dimensions.end()).size() != sweep.dimensions.size())
    refuse("--dimensions: a dimension is given twice");
  if (!sweep.vary.empty() && sweep.values.empty()) refuse("--vary {}: the list is empty", sweep.vary);
  if (!sweep.second_vary.empty() && sweep.second_values.empty())
    refuse("--vary {}: the list is empty", sweep.second_vary);
  if (std::set<std::string>{sweep.vary, sweep.second_vary} == std::set<std::string>{"delta", "step_size"} ||
      std::set<std::string>{sweep.vary, sweep.second_vary} == std::set<std::string>{"alpha", "steps"})
    refuse("--vary: {} and {} say the same thing, so only one can be varied", sweep.vary, sweep.second_vary);
  if (sweep.vary == "dimension" || sweep.second_vary == "dimension") refuse("--vary dimension: use --dimensions");
  Gauge(base.model).require_level(sweep.until);
  if (base.model.custom &&
      (sweep.dimensions != std::vector<std::uint64_t>{base.dimension} || !sweep.scales.empty()))
    refuse("{}: a custom model has no dimension; use --vary, as in --vary step_size=0.1,0.01",
           sweep.scales.empty() ? "--dimensions" : "--scale");
  if (base.model.custom) std::ignore = Gauge(base.model).of_states(base, drawn_inputs(base));  // for its refusals
  const std::size_t groups = sweep.group_count();
  if (sweep.runs == 0) refuse("--runs: must be at least 1");
  if (sweep.runs > limits::sweep_runs / groups / sweep.dimensions.size())
    refuse("--runs: the limit is {} runs in all", limits::sweep_runs);

  std::vector<SweepPoint> points;
  for (std::size_t group = 0; group < groups; ++group) {
    for (const std::uint64_t N : sweep.dimensions) {
      Json json = sweep.base;
      SweepPoint& point = points.emplace_back();
      point.value = set_varied(json, sweep.vary, sweep.values, group / sweep.second_count(), point.label);
      point.second_value =
          set_varied(json, sweep.second_vary, sweep.second_values, group % sweep.second_count(), point.label);
      if (!base.model.custom) json["dimension"] = N;
      if (!base.model.custom && N < 2) refuse("--dimensions: {} is below 2", N);
      for (const auto& [key, exponent] : sweep.scales)
        scale_field(json, key, std::pow(static_cast<double>(N) / base.N(), exponent), sweep.name);
      point.c = parse_case(json, base.model.custom ? sweep.name : fmt::format("{} (at N = {})", sweep.name, N));
      point.by_chain = !sweep.full && !base.model.custom && has_chain_among(sweep.chains, point.c);
      if (!point.by_chain) require_room(point.c, sizeof(double));
    }
  }
  return points;
}

Shard Shard::parse(const std::string& text) {
  const std::size_t slash = text.find('/');
  const auto index = whole_number(std::string_view(text).substr(0, slash));
  const auto count = whole_number(std::string_view(text).substr(slash + 1));
  if (slash == std::string::npos || !index || !count || *count == 0 || *index > *count)
    refuse("--shard {:.40}: write K/N, with K from 0 to N − 1 or from 1 to N", text);
  return {*index % *count, *count, "--shard " + text};
}

Shard Shard::from_environment(const fs::path& folder) {
  Shard shard;
  if (const auto task = from_variable("SLURM_ARRAY_TASK_ID"), count = from_variable("SLURM_ARRAY_TASK_COUNT");
      task && count) {
    const std::uint64_t stride = std::max<std::uint64_t>(from_variable("SLURM_ARRAY_TASK_STEP").value_or(1), 1);
    const std::uint64_t first = from_variable("SLURM_ARRAY_TASK_MIN").value_or(0);
    const std::optional<std::uint64_t> last = from_variable("SLURM_ARRAY_TASK_MAX");
    if (*count == 0 || *task < first || *task > last.value_or(*task))
      refuse("SLURM_ARRAY_TASK_ID={} is no task of the array that the environment describes; give --shard K/N",
             *task);
    const bool gapless = last && *last - first + 1 == *count;
    const std::uint64_t job = from_variable("SLURM_ARRAY_JOB_ID").value_or(0);
    shard = {gapless ? *task - first : claim_share(folder, job, *count, *task, (*task - first) / stride), *count,
             fmt::format("SLURM_ARRAY_TASK_ID={} and SLURM_ARRAY_TASK_COUNT={}", *task, *count)};
  }
  // The ranks of one array task share its runs.
  constexpr std::array<std::array<const char*, 2>, 3> launchers{{{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                                                 {"PMI_RANK", "PMI_SIZE"},
                                                                 {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}};
  for (const auto& [rank_name, size_name] : launchers) {
    if (const auto rank = from_variable(rank_name), size = from_variable(size_name); rank && size) {
      shard = {shard.index * *size + *rank, shard.count * *size,
               fmt::format("{}{}={} and {}={}", shard.made_by.empty() ? "" : shard.made_by + " and ", rank_name,
                           *rank, size_name, *size)};
      break;
    }
  }
  if (shard.index >= shard.count)
    refuse("the environment makes this process number {} of {}; give --shard K/N", shard.index, shard.count);
  return shard;
}

}  // namespace sgdref
