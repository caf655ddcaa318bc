// Writes a run folder. docs/folder.md describes the files.
#pragma once

#include <fstream>

#include "sgdref/io/npy.hpp"
#include "sgdref/io/result_folder.hpp"
#include "sgdref/run/exact.hpp"

namespace sgdref {

inline constexpr std::uint64_t folder_format = 1;
inline constexpr const char* run_page_title = "sgdref run";
inline constexpr std::array<const char*, 2> sample_names{"samples", "samples_2"};

// The shapes of a case's arrays. A leading axis of `rows` is left out where it is absent.
Shape state_shape(const Case& c, std::optional<std::uint64_t> rows);
Shape parameter_shape(const Parameter& p, std::optional<std::uint64_t> rows);
Shape theta_shape(const Case& c);
Shape overlap_shape(const Case& c, std::uint64_t rows);
Shape sample_shape(const Case& c, std::size_t array);

// Where the arrays of a run go: files, or memory.
class ArraySink {
 public:
  ArraySink() = default;
  ArraySink(const ArraySink&) = delete;
  ArraySink& operator=(const ArraySink&) = delete;
  virtual ~ArraySink() = default;

  // Starts the array afresh.
  virtual void open(const std::string& name, Stored type, const Shape& shape) = 0;
  virtual void append(const std::string& name, std::span<const double> values) = 0;
};

// An observer that sends x, x_tail, step, overlap and any further parameters to the sink, afresh whenever it sees t
// = 0.
Observer record_states(const Case& c, const Inputs& inputs, ArraySink& sink);
// Sends theta, and with `samples` also the samples, labels and Langevin's noise.
void record_inputs(const Case& c, const Inputs& inputs, bool samples, ArraySink& sink,
                   const Progress& progress = {});
// An upper estimate of the bytes that these take.
double recorded_bytes(const Case& c, bool states, bool samples);

// Whether the file is as `run` or `golden` wrote it, by the manifest beside it.
bool belongs_to_run_folder(const fs::path& entry);

class FolderWriter final : public ArraySink {
 public:
  FolderWriter(const Case& c, const fs::path& target, bool replace, double bytes);

  void open(const std::string& name, Stored type, const Shape& shape) override;
  void append(const std::string& name, std::span<const double> values) override;
  [[nodiscard]] fs::path path_of(const std::string& name) const { return folder_ / name; }

  // Adds case.json and the manifest, with the keys of `facts`, and moves the folder into place.
  void commit(const Json& facts);

 private:
  std::shared_ptr<const Json> case_;
  NewFolder folder_;
  std::map<std::string, std::pair<Stored, std::ofstream>> files_;
};

}  // namespace sgdref
