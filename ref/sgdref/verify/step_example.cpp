#include "sgdref/verify/step_example.hpp"

#include <nlohmann/json.hpp>

#include "sgdref/io/case_file.hpp"
#include "sgdref/io/folder_writer.hpp"
#include "sgdref/run/run.hpp"

namespace sgdref {
namespace {

using ValueKind = StepChoices::Values;

Case case_at(Json model, const Json& update, std::size_t N, std::uint64_t seed) {
  const bool lacks_teacher = parse_case({{"model", model}}, "steps", Needs::model_only).model.teacher_rank == 0;
  if (lacks_teacher && model.contains("width")) model["teacher"] = {{"width", 1}};
  Case c = parse_case({{"model", model}, {"update", update}}, "steps", Needs::model_only);
  if (c.model.custom || !c.model.further.empty() || c.model.orders().size() > 1)
    refuse("steps: the model must have one parameter and one array in a sample; judge others with a log");
  Json json = *c.json;
  json.update({{"dimension", std::max({N, c.model.rank, c.model.teacher_rank})},
               {"steps", 1},
               {"step_size", 1},
               {"seed", seed},
               {"start", "uniform"}});
  return parse_case(json, "steps");
}

// The start has the even coordinates where there is to be a kink, and a sample the odd ones.
double shaped(ValueKind kind, double entry, bool keeps) {
  switch (kind) {
    // clang-format off
    case ValueKind::normal: return entry;
    case ValueKind::at_a_kink: return keeps ? entry : 0;
    case ValueKind::positive: return std::abs(entry);
    case ValueKind::alike: return 0.7;
      // clang-format on
  }
  unhandled_enumerator();
}

Problem with_step_size(Case c, const StepChoices& choices, const Format& format, double eta) {
  const Rounder round(format.digits > 53 ? binary64 : format.plain(), 0);
  const auto held = [&round](double value) { return round(DoubleDouble(value)); };
  const Inputs drawn = drawn_inputs(c);
  Matrix<double> X = drawn.start;
  for (std::size_t k = 0; k < X.size(); ++k) X[k] = shaped(choices.values, X[k], k % X.rows() % 2 == 0);
  // Columns that must be orthogonal cannot all be alike, or fit into half of the coordinates.
  const bool has_room =
      !c.space().mixes_columns() || (choices.values == ValueKind::at_a_kink && c.dimension >= 2 * X.columns());
  const Matrix<double> start = transpose(entrywise<double>(held, has_room ? c.space().nearest(X) : drawn.start));
  std::vector<double> samples, labels;
  Sample sample;
  for (std::uint64_t row = 0; row < c.update.batch; ++row) {
    drawn.sample(row, sample);
    for (std::size_t k = 0; k < sample.arrays[0].size(); ++k)
      samples.push_back(
          held(std::ldexp(shaped(choices.values, sample.arrays[0][k], k % c.dimension % 2 == 1), choices.scale)));
    labels.push_back(held(sample.label));
  }
  Arrays arrays{{"x", Array::of("x", state_shape(c, {}), {start.begin(), start.end()})},
                {"samples", Array::of("samples", sample_shape(c, 0), samples)},
                {"step_size", Array::of("step_size", {}, {eta})}};
  if (c.model.labelled) arrays.emplace("labels", Array::of("labels", {labels.size()}, labels));
  return make_problem(std::move(c), std::move(arrays), {.any_start = true});
}

// The length of the move. There is none if the run breaks down.
std::optional<double> move_in(const Precision& precision, const std::function<Problem()>& make) {
  try {
    const Problem problem = make();
    const auto path = Path::in(precision, {problem.c, problem.inputs}, 0);
    path->step(1);
    return all_finite(path->rounded()) ? std::optional(norm(path->update())) : std::nullopt;
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace

std::pair<std::size_t, std::size_t> sizes_of_steps(const Json& model, const Json& update) {
  const Case c = case_at(model, update, 2, 0);
  const double most = std::pow(0x1p17 / static_cast<double>(c.update.batch), 1.0 / c.model.orders()[0]);
  return {c.dimension, std::max(c.dimension + 3, static_cast<std::size_t>(std::min(most, 1535.0)))};
}

Problem step_example(const Json& model, const Json& update, StepChoices choices, const Precision& precision) {
  const Case c = case_at(model, update, choices.N, choices.seed);
  const auto made = [&](int more_scale, double eta) {
    return [=, &c, &precision, own = choices]() mutable {
      own.scale += more_scale;
      return with_step_size(c, own, precision.storage, eta);
    };
  };
  // The other way to be safe is for a tiny scale, whose step size must then be a number of the format.
  for (int attempt = 0; attempt < 3 * StepChoices::most_scale; ++attempt) {
    constexpr double trial = 0x1p-40;
    const double slope = move_in(binary64, made(0, trial)).value_or(INFINITY) / trial;
    const int exponent = choices.length - 3 - (std::isnormal(slope) ? std::ilogb(slope) + 1 : 0);
    const double eta = std::ldexp(1.0, exponent);
    const bool is_held = std::abs(exponent) < (1 << (precision.storage.exponent_bits - 1)) - 2;
    if (is_held && std::isfinite(slope) && move_in(precision, made(1, 2 * eta))) return made(0, eta)();
    if (choices.length != 0) {
      choices.length /= 2;
    } else {
      choices.scale += choices.scale < 0 && !is_held ? 1 : -1;
    }
  }
  refuse("steps: no scale of the samples gives a finite step in {}", precision.name());
}

}  // namespace sgdref
