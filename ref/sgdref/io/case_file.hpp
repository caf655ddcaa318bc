// Cases as JSON.
#pragma once

#include <filesystem>

#include "sgdref/case/case.hpp"

namespace sgdref {

enum class Needs {
  everything,
  inputs_given,  // a folder has the samples, so the seed may be absent; so may the step size and the count of steps
  model_only,
};

Case parse_case(const Json& json, const std::string& name, Needs needs = Needs::everything);

// Each setting is "key=value", with dots for nested keys.
Case load_case(const std::filesystem::path& file, const std::vector<std::string>& settings = {},
               Needs needs = Needs::everything);

// Sets one field, or removes it if the value is null. Setting one of two alternatives, such as `delta` and
// `step_size`, removes the other.
void set_field(Json& json, const std::string& dotted_key, const Json& value);
// A value as it is typed on a command line: JSON, or a bare word for a string.
Json setting_value(const std::string& text, const std::string& name);
void apply_settings(Json& json, const std::vector<std::string>& settings);

// Overlaps as a list of rows, or as a number where the model's state is a vector.
Json matrix_json(const Matrix<double>& M, const Model& model);

}  // namespace sgdref
