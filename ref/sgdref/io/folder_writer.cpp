#include "sgdref/io/folder_writer.hpp"

#include <nlohmann/json.hpp>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"
#include "sgdref/io/case_names.hpp"
#include "sgdref/model/custom.hpp"

namespace sgdref {
namespace {

Shape in_rows(std::optional<std::uint64_t> rows, Shape shape) {
  if (rows) shape.insert(shape.begin(), *rows);
  return shape;
}

void append_by_rows(ArraySink& sink, const std::string& name, const Matrix<double>& A) {
  const Matrix<double> T = transpose(A);
  sink.append(name, {T.data(), T.size()});
}

// What is drawn is in binary32. Anything else may need every digit.
void record_custom_inputs(const Case& c, const Inputs& inputs, bool samples, ArraySink& sink,
                          const Progress& progress) {
  const CustomModel& model = *c.model.custom;
  for (const CustomModel::Named& constant : model.constants) {
    const Matrix<double>& entries = inputs.constants->at(constant.name);
    if (std::ranges::equal(entries, constant.entries)) continue;  // the case has them
    sink.open(constant.name, Stored::float64, constant.shape);
    sink.append(constant.name, {entries.data(), entries.size()});
  }
  if (!samples || model.inputs.empty()) return;
  for (const CustomModel::Named& input : model.inputs) {
    const bool is_short = !inputs.in_double.contains(of_input + input.name) && (input.is_random || !input.formula);
    sink.open(input.name, is_short ? Stored::float32 : Stored::float64, in_rows(c.sample_rows(), input.shape));
  }
  Sample sample;
  for (std::uint64_t row = 0; row < c.sample_rows(); ++row) {
    inputs.sample(row, sample);
    const double* next = sample.arrays[0].data();
    for (const CustomModel::Named& input : model.inputs) {
      sink.append(input.name, {next, entries_in(input.shape)});
      next += entries_in(input.shape);
    }
    report(progress, static_cast<double>(row + 1) / static_cast<double>(c.sample_rows()));
  }
}

bool is_run_manifest(const Json& manifest) {
  const Json kind = manifest.value("kind", Json());
  return (kind == "run" || kind == "golden") && manifest.contains("format") &&
         manifest.value("checksums", Json()).is_object();
}

// Users edit a folder's case.json to declare their convention. If it is the very case that is run, it can stay.
bool declares_case(const fs::path& entry, const Json& json) {
  if (entry.filename() != "case.json" || !is_run_manifest(json_as_written(entry.parent_path() / "manifest.json")))
    return false;
  try {
    return read_json(entry) == json;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

Shape state_shape(const Case& c, std::optional<std::uint64_t> rows) {
  return parameter_shape(c.parameters()[0], rows);
}

Shape parameter_shape(const Parameter& p, std::optional<std::uint64_t> rows) { return in_rows(rows, p.shape); }

Shape theta_shape(const Case& c) {
  return c.model.has_columns ? Shape{c.dimension, c.model.teacher_rank} : Shape{c.dimension};
}

Shape overlap_shape(const Case& c, std::uint64_t rows) {
  return c.model.has_columns ? Shape{rows, c.model.teacher_rank, c.model.rank} : Shape{rows};
}

Shape sample_shape(const Case& c, std::size_t array) {
  Shape shape(c.model.orders().at(array) + 1, c.dimension);
  shape[0] = c.sample_rows();
  return shape;
}

Observer record_states(const Case& c, const Inputs& inputs, ArraySink& sink) {
  return [&, parameters = c.parameters()](std::uint64_t t, const State& state) {
    for (const Parameter& p : parameters) {
      Shape shape = parameter_shape(p, c.recorded_rows());
      if (t == 0) sink.open(p.name, Stored::float64, shape);
      const Matrix<double> entries = p.in_c_order(p.taken_from(state.x));
      sink.append(p.name, {entries.data(), entries.size()});
      if (!state.has_tail()) continue;
      shape.push_back(2);
      if (t == 0) sink.open(p.name + "_tail", Stored::float64, shape);
      Matrix<double> pairs =
          beside(p.in_c_order(p.taken_from(state.tail[0])), p.in_c_order(p.taken_from(state.tail[1])));
      pairs.reshape(p.size(), 2);
      append_by_rows(sink, p.name + "_tail", pairs);
    }
    if (t == 0) sink.open("step", Stored::int64, {c.recorded_rows()});
    sink.append("step", std::array{static_cast<double>(t)});
    if (inputs.theta.size() == 0) return true;
    if (t == 0) sink.open("overlap", Stored::float64, overlap_shape(c, c.recorded_rows()));
    append_by_rows(sink, "overlap", overlaps(inputs.theta, state));
    return true;
  };
}

void record_inputs(const Case& c, const Inputs& inputs, bool samples, ArraySink& sink, const Progress& progress) {
  if (inputs.theta.size() != 0) {
    sink.open("theta", Stored::float64, theta_shape(c));
    append_by_rows(sink, "theta", inputs.theta);
  }
  if (inputs.rows && c.reuse == 1) {
    sink.open("rows", Stored::int64, {c.steps, c.update.batch});
    for (std::uint64_t k = 0; k < c.steps * c.update.batch; ++k)
      sink.append("rows", std::array{inputs.listed_row(k, c.update.batch)});
  }
  if (inputs.scheduled) {
    sink.open("step_size", Stored::float64, {c.steps});
    for (std::uint64_t t = 1; t <= c.steps; ++t) sink.append("step_size", std::array{inputs.step_size(t)});
  }
  if (c.model.custom) return record_custom_inputs(c, inputs, samples, sink, progress);
  if (!samples) return;
  if (c.shortcut) refuse("{}: shortcut: it draws no tensors, so there are no samples to write", c.name);

  const auto open = [&](const std::string& name, const Shape& shape) {
    sink.open(name, inputs.in_double.contains(name) ? Stored::float64 : Stored::float32, shape);
  };
  const std::size_t arrays = c.model.orders().size();
  for (std::size_t k = 0; k < arrays; ++k) open(sample_names.at(k), sample_shape(c, k));
  if (c.model.labelled) open("labels", {c.sample_rows()});
  Sample sample;
  for (std::uint64_t row = 0; row < c.sample_rows(); ++row) {
    inputs.sample(row, sample);
    for (std::size_t k = 0; k < arrays; ++k)
      sink.append(sample_names.at(k), {sample.arrays.at(k).data(), sample.arrays.at(k).size()});
    if (c.model.labelled) sink.append("labels", {&sample.label, 1});
    report(progress, static_cast<double>(row + 1) / static_cast<double>(c.sample_rows()));
  }
  if (c.dynamics.kind != Dynamics::Kind::langevin) return;
  open("noise", state_shape(c, c.steps));
  Matrix<double> Xi;
  for (std::uint64_t t = 1; t <= c.steps; ++t) {
    inputs.noise(t, Xi);
    append_by_rows(sink, "noise", Xi);
  }
}

double recorded_bytes(const Case& c, bool states, bool samples) {
  const double state = c.state_entries();
  const double noise = c.dynamics.kind == Dynamics::Kind::langevin ? 4 * state * static_cast<double>(c.steps) : 0;
  return (states ? static_cast<double>(c.recorded_rows()) * (24 * state + 16) : 0) +
         (samples ? 4 * static_cast<double>(c.sample_rows()) * (c.sample_entries() + 1) + noise : 0);
}

bool belongs_to_run_folder(const fs::path& entry) {
  const Json manifest = json_as_written(entry.parent_path() / "manifest.json");
  if (!is_run_manifest(manifest) || !fs::is_regular_file(fs::symlink_status(entry))) return false;
  const std::string name = entry.filename().string();
  if (name == "manifest.json") return true;
  if (name == "report.html") return is_own_page(entry, run_page_title);
  // Stored folders may lack the checksum of their case.
  if (name == "case.json" && !manifest.contains("case_checksum")) return json_as_written(entry).contains("model");
  const Json recorded = name == "case.json" ? manifest["case_checksum"] : manifest["checksums"].value(name, Json());
  return recorded.is_string() && recorded == "crc32:" + checksum(entry);
}

FolderWriter::FolderWriter(const Case& c, const fs::path& target, bool replace, double bytes)
    : case_(c.json),
      folder_(
          target, replace,
          [this](const fs::path& entry) { return belongs_to_run_folder(entry) || declares_case(entry, *case_); },
          "manifest.json") {
  folder_.require_space(bytes);
}

void FolderWriter::open(const std::string& name, Stored type, const Shape& shape) {
  files_.erase(name);
  files_[name] = {type, std::ofstream(folder_ / (name + ".npy"), std::ios::binary)};
  files_[name].second << npy_header(type, shape);
}

void FolderWriter::append(const std::string& name, std::span<const double> values) {
  auto& [type, file] = files_.at(name);
  if (!(file << npy_data(type, values))) refuse_unwritten(folder_ / (name + ".npy"));
}

void FolderWriter::commit(const Json& facts) {
  Json manifest{{"format", folder_format}};
  manifest.update(facts);
  for (auto& [name, entry] : files_) {
    entry.second.close();
    if (!entry.second) refuse_unwritten(folder_ / (name + ".npy"));
    manifest["checksums"][name + ".npy"] = "crc32:" + checksum(folder_ / (name + ".npy"));
  }
  // This one is apart from those that a reader checks. It only tells --force whether the user has edited the case.
  const std::string text = json_text(*case_);
  manifest["case_checksum"] = "crc32:" + checksum_of_text(text);
  const fs::path earlier = folder_.target() / "case.json";
  write_file(folder_ / "case.json", declares_case(earlier, *case_) ? read_file(earlier, limits::json_bytes) : text);
  write_file(folder_ / "manifest.json", json_text(manifest));
  folder_.commit();
}

}  // namespace sgdref
