// Any bytes, as a formula, as a case and as a candidate, must be read or be refused with an InputError.
#include <nlohmann/json.hpp>

#include "sgdref/base/error.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/io/log.hpp"
#include "sgdref/run/run.hpp"
#include "sgdref/special/formula_parser.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sgdref;
  static const ScratchFolder scratch;
  static const Case c = parse_case(
      Json::parse(R"({"model": {"kind": "glm", "family": "linear"}, "dimension": 3, "steps": 3, "delta": 1})"),
      "case");
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  try {
    const Json text = bytes;
    const sgdref::Formula slope = parse_formula(Field(text, "formula"), {"s"}).derivative(0);
    slope(std::span<const double>(std::array{0.5}));
    return 0;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): then it may be a case
  }
  try {
    Json custom = Json::parse(R"json({"model": {"kind": "custom", "inputs": {"y": "randint(3)"},
        "parameters": {"A": [4, 3], "B": [3, 5], "T": [2, 4, 3], "v": [3], "c": []}},
        "steps": 1, "step_size": 0.1, "update": {"batch": 4}})json");
    custom["model"]["loss"] = fmt::format("sum({})", bytes);
    const Case with_loss = parse_case(custom, "case");
    if (with_loss.formula_entries < 1e4)
      run(with_loss, drawn_inputs(with_loss), binary64, [](auto&&...) { return true; });
    return 0;
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): or it is a whole case
  }
  try {
    parse_case(parse_json(bytes, "case"), "case");
    return 0;
  } catch (const InputError&) {
    write_file(scratch / "candidate", bytes);
  }
  try {
    SavedArrays saved = open_saved(scratch / "candidate", c);
    for (auto& entry : saved.arrays) {
      if (entry.second.bytes() < (1 << 20)) entry.second.read_all();
    }
    Log log = make_log(c, std::move(saved.arrays));
    State state;
    for (std::uint64_t row = 0; row < log.rows(); ++row) log.read(row, c, state);
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
