// `show`: the whole step of a case, as formulas.
#include <boost/algorithm/string/replace.hpp>

#include "sgdref/commands/commands.hpp"
#include "sgdref/language/printer.hpp"
#include "sgdref/model/custom.hpp"

namespace sgdref {
namespace {

// What each stage of the table does, in its order.
constexpr std::array<const char*, std::variant_size_v<Stage>> stage_words{"",
                                                                          "the mean gradient of the batch",
                                                                          "the gradient again, at a point ahead",
                                                                          "clipping",
                                                                          "",
                                                                          "weight decay",
                                                                          "Langevin's noise",
                                                                          "the projection on the tangent space",
                                                                          "momentum, after the first step",
                                                                          "the optimiser",
                                                                          "the move",
                                                                          "the rate of the further parameters",
                                                                          "",
                                                                          "the new state",
                                                                          "a stage of a program's own"};

std::string gradient_name(const Step& step, const Parameter& p) {
  return step.parameters.size() > 1 ? p.name + "_grad" : "g";
}

std::string header_of(const Case& c) {
  std::string text = fmt::format("# One step of the model '{}', on {} sample{}.\n", c.model.kind, c.update.batch,
                                 c.update.batch > 1 ? "s" : "");
  if (c.reuse > 1) text += fmt::format("# Each batch serves {} steps.\n", c.reuse);
  if (c.step_size > 0) text += fmt::format("# eta = {}\n", c.step_size);
  for (const Parameter& p : c.parameters()) {
    const Shape shape = c.model.custom ? p.shape : Shape{p.rows, p.columns};
    text += fmt::format("# parameter {}: {}, {}\n", p.name, shape_text(shape), p.space.name());
  }
  if (!c.model.custom) return text + "# The array 'samples' has a column for each sample.\n";
  for (const CustomModel::Named& input : c.model.custom->inputs) {
    Shape shape = input.shape;
    shape.insert(shape.begin(), c.update.batch);
    text += fmt::format("# input {}: {}\n", input.name, shape_text(shape));
  }
  for (const CustomModel::Named& constant : c.model.custom->constants)
    text += fmt::format("# constant {}: {}\n", constant.name, shape_text(constant.shape));
  return text;
}

// The user's own lines say it better than the operations that they become.
std::string custom_gradient(const CustomModel& model, Step& step, ValuePrinter& printer, const std::string& mark) {
  std::string text;
  if (model.loss && mark.empty()) {
    for (const Line& line : model.loss->lines) {
      text += (line.target.empty() ? "loss = " : "") + line.text + '\n';
      if (&line == &model.loss->lines.back() && !line.target.empty() && line.target != "loss")
        text += "loss = " + line.target + '\n';
    }
  }
  for (const Trained& p : step.parameters) {
    if (p.shift) text += printer.assign(p.name + "_shift", p.shift);
  }
  for (const Trained& p : step.parameters) {
    const std::string name = gradient_name(step, p) + mark;
    text += model.loss ? fmt::format("{} = gradient(loss, {})\n", name,
                                     p.name + (mark.empty() ? "" : " + " + p.name + "_shift"))
                       : fmt::format("{} = logged(\"{}.grad\")\n", name, p.name);
    printer.call(p.G, name);
  }
  return text;
}

// Parameters that have the same lines share them.
std::string rule_text(const stages::Rule& rule, const Step& step) {
  std::vector<std::pair<std::string, std::vector<std::string>>> groups;
  for (std::size_t k = 0; k < rule.recipes.size(); ++k) {
    const stages::Rule::Recipe& recipe = rule.recipes[k];
    const Space& space = step.parameters[k].space;
    std::string text = recipe.settings_text.empty() ? "" : "# " + recipe.settings_text + '\n';
    text += space.constrained()
                ? fmt::format("# project is for the gradient '{}', and retract is '{}', on the space '{}'\n",
                              name(step.c.update.gradient), name(step.c.update.retraction), space.name())
            : recipe.lines->mentions("retract") ? "# Here project(x, v) is v, and retract(x, u) is x + u.\n"
                                                : "";
    if (recipe.rate != 1 || recipe.rates)
      text += recipe.rates ? "eta = eta*rate\n" : fmt::format("eta = eta*{}\n", recipe.rate);
    for (const Line& line : in_force(*recipe.lines, {.on_demand = recipe.settings}).lines)
      text += formula_text(line) + '\n';
    text = fmt::format("{}\n{}", recipe.name.empty() ? "the case's rule" : "the optimiser '" + recipe.name + "'",
                       text);
    auto group = std::ranges::find(groups, text, [](const auto& entry) { return entry.first; });
    if (group == groups.end()) group = groups.insert(group, {text, {}});
    group->second.push_back(step.parameters[k].name);
  }
  std::string all;
  for (const auto& [text, names] : groups)
    all += fmt::format("\n# for x in {}, with its last gradient g: {}", fmt::join(names, ", "), text);
  return all;
}

}  // namespace

Result show_command(const Case& c) {
  const Inputs inputs{.step_size = [](std::uint64_t /*t*/) { return 1.0; }};
  const Training training(c, inputs);
  const std::uint64_t every = std::get<stages::Retract>(training.stages.back()).every;
  BatchReader reader(inputs);
  Step step(c, inputs, reader, {2 * every, false});
  ValuePrinter printer;
  std::string text = header_of(c);
  if (every > 1) text += fmt::format("# Only one step in {} retracts, and the others add the move.\n", every);
  for (const Stage& stage : training.stages) {
    const std::vector<Trained> before = step.parameters;
    record_stage(stage, step);
    if (const auto* rule = std::get_if<stages::Rule>(&stage)) {
      text += rule_text(*rule, step);
      break;
    }
    std::string lines;
    const bool again = std::holds_alternative<stages::LookAhead>(stage);
    if (c.model.custom && (again || std::holds_alternative<stages::MeanGradient>(stage)))
      lines = custom_gradient(*c.model.custom, step, printer, again ? "_ahead" : "");
    for (const auto& [name, buffer] : std::exchange(step.buffers, {}))
      lines += printer.assign(name + "_next", buffer.now);
    for (std::size_t k = 0; k < before.size(); ++k) {
      const Trained& p = step.parameters[k];
      if (p.G) lines += printer.assign(gradient_name(step, p), p.G);
      if (p.U) lines += printer.assign(before.size() > 1 ? p.name + "_move" : "u", p.U);
      if (&p.x.node() != &before[k].x.node()) lines += printer.assign(p.name + "_next", p.x);
    }
    if (!lines.empty()) text += fmt::format("\n# {}\n{}", stage_words.at(stage.index()), lines);
  }
  // The name of a schedule is its place in the case.
  boost::replace_all(text, c.name + ": ", "");
  return {{{"step", text}}, text};
}

}  // namespace sgdref
